//! The quick set of the simulation, and the proof that it can fail.

mod local {
    use std::collections::BTreeSet;
    use std::sync::Arc;
    use std::time::Duration;

    use writ_engine::testing::MemoryStore;
    use writ_tests::simulation::{Fault, Plan, Promise, Report, Sabotage, contend, run, run_crowd};

    writ_tests::store_suite!((Arc::new(MemoryStore::default()), ()));

    fn runs(sabotage: Option<Sabotage>) -> impl Iterator<Item = (u64, Report)> {
        (0..100).map(move |seed| (seed, run(Plan { seed, sabotage, ..Plan::default() })))
    }

    #[test]
    fn the_promises_hold_under_every_fault_and_in_every_area() {
        let mut seen = BTreeSet::new();
        for (seed, report) in runs(None) {
            assert_eq!(report.violations, [], "see it with `simulate replay {seed}`");
            seen.extend(report.counts.into_keys());
        }
        let faults = Fault::ALL.map(|(fault, _)| format!("fault {fault:?}"));
        let endings = ["confirmed", "acknowledged", "unknown", "failed", "denied"]
            .map(|grade| format!("ended {grade}"));
        let refusals =
            ["impact_limit_exceeded", "action_changed", "authority_revoked", "approval_expired"];
        let refusals = refusals.map(|reason| format!("ended refused {reason}"));
        let policies = ["vote forbidden", "sent for finance", "tried in shadow"].map(String::from);
        let limits = ["it would fit at", "for this input.customer"]
            .map(|words| format!("refusal said {words}"));
        for expected in [
            "writes that rested on a lookup",
            "jobs that failed",
            "masked calls sent",
            "erasures that ended done",
            "erasures that ended waiting",
            "tools that answered",
            "calls turned away for their session",
            "long calls that took over a minute",
            "accounts: writes sent with a token",
            "accounts: tokens refreshed",
            "accounts: tokens rejected",
            "accounts: disconnected",
            "accounts: connected anew",
            "adapter: refunds made",
            "adapter: refunds read back",
            "adapter: replays sent",
            "adapter: votes on facts that had changed",
            "MCP in: calls with a key",
            "MCP in: calls without a key",
            "MCP in: repeats known by their key",
            "MCP in: repeats known by their arguments",
            "MCP in: writes made anew once the guard had ended",
            "webhooks: events delivered at once",
            "webhooks: events delivered after a failed try",
            "webhooks: events listed as failed",
            "sign-on: JWTs exchanged",
            "sign-on: codes redeemed",
            "sign-on: refresh tokens redeemed",
            "sign-on: tokens ended by a second use",
            "sign-on: votes taken",
            "sign-on: writes sent under a token",
            "sign-on: requests after a removal",
            "flood: calls turned away at their share",
            "flood: quiet calls that succeeded beside it",
        ] {
            assert!(seen.contains(expected), "no run had: {expected}");
        }
        for answer in ["2 answered applied", "32 answered applied", "32 answered pending_approval"]
        {
            assert!(seen.contains(&format!("rollout of {answer}")), "no rollout of {answer}");
        }
        for expected in
            faults.iter().chain(&endings).chain(&refusals).chain(&limits).chain(&policies)
        {
            assert!(seen.contains(expected), "no run had: {expected}");
        }
    }

    #[test]
    fn a_seed_replays_exactly() {
        for seed in 0..8 {
            let [first, second] =
                [(); 2].map(|()| run(Plan { seed, trace: true, ..Plan::default() }).trace);
            assert!(first.len() > 50 && first.len() == second.len(), "seed {seed}");
            first.iter().zip(&second).for_each(|(first, second)| assert_eq!(first, second));
        }
    }

    #[test]
    fn each_broken_check_is_caught() {
        for (sabotage, promise) in [
            (Sabotage::Claim, Promise::AtMostOnce),
            (Sabotage::Repeat, Promise::AtMostOnce),
            (Sabotage::IdempotencyKey, Promise::AtMostOnce),
            (Sabotage::Limit, Promise::NeverOverTheLimit),
            (Sabotage::Dispatch, Promise::SentAsApproved),
            (Sabotage::Facts, Promise::SentAsApproved),
            (Sabotage::Owner, Promise::SecretsStayPut),
            (Sabotage::Pin, Promise::SecretsStayPut),
            (Sabotage::Redaction, Promise::SecretsStayPut),
            (Sabotage::Sweep, Promise::NothingLostOrStuck),
            (Sabotage::Halt, Promise::ChangesBiteAtOnce),
            (Sabotage::Overlay, Promise::ChangesBiteAtOnce),
            (Sabotage::Disconnect, Promise::ChangesBiteAtOnce),
            (Sabotage::Grant, Promise::ChangesBiteAtOnce),
            (Sabotage::Shares, Promise::NobodyHurtsTheOthers),
            (Sabotage::Lease, Promise::AccountsStayConnected),
            (Sabotage::Outbox, Promise::EventsAreDelivered),
            (Sabotage::Code, Promise::GrantsWorkOnce),
            (Sabotage::Mask, Promise::PersonalDataStaysPrivate),
            (Sabotage::Erasure, Promise::PersonalDataStaysPrivate),
        ] {
            let mut violations = runs(Some(sabotage)).flat_map(|(_, report)| report.violations);
            assert!(violations.any(|violation| violation.promise == promise), "{sabotage:?}");
        }
    }

    #[test]
    fn a_rolling_window_that_overflows_is_caught() {
        let mut violations = runs(Some(Sabotage::Limit)).flat_map(|(_, report)| report.violations);
        assert!(violations.any(|violation| violation.detail.contains("window: Some")));
    }

    fn crowds(sabotage: Option<Sabotage>) -> impl Iterator<Item = (u64, Report)> {
        (0..5).map(move |seed| (seed, run_crowd(Plan { seed, sabotage, ..Plan::default() })))
    }

    #[test]
    fn a_split_count_stays_exact_under_faults_changes_of_its_cap_and_an_old_function() {
        let mut seen = BTreeSet::new();
        for (seed, report) in crowds(None) {
            assert_eq!(report.violations, [], "see it with `simulate replay {seed} --crowd`");
            seen.extend(report.counts.into_keys());
        }
        for expected in
            ["holds from a share kept", "holds from a share given back", "spent by an old function"]
        {
            assert!(seen.contains(expected), "no run had: {expected}");
        }
    }

    #[test]
    fn a_loan_that_is_not_counted_is_caught() {
        let mut violations = crowds(Some(Sabotage::Loan)).flat_map(|(_, report)| report.violations);
        assert!(violations.any(|violation| violation.detail.contains("was spent under")));
    }

    #[test]
    fn contending_callers_spend_a_limit_exactly_and_several_times_as_fast_as_one_item_allows() {
        for window in [None, Some(Duration::from_secs(30))] {
            let contention = contend(100, 1_000, window);
            assert_eq!((contention.sent, contention.claimed_at_first_refusal), (1_000, 1_000));
            // The time is simulated. One item allows 100 calls a second.
            let is_fast = contention.rate() > 250.0 && contention.percent_unavailable() < 1.0;
            assert!(is_fast, "{contention}");
        }
    }
}
