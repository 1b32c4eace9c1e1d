//! The promises, judged of the default environment's calls once a run has come to rest.
//! The world watches for secrets throughout.

use std::time::Duration;

use serde_json::Value;

use super::Fault;
use super::areas::Area;
use super::history::{Arrival, Call, Cap, History, number_of};
use super::operator::{APPROVER_GROUPS, Ending};
use super::process::SKEW;
use super::world::{MIDNIGHT, World};
use crate::text;

/// The seven promises in their order, and then what the manual says of other areas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    AtMostOnce,
    NeverOverTheLimit,
    SentAsApproved,
    SecretsStayPut,
    NothingLostOrStuck,
    ChangesBiteAtOnce,
    NobodyHurtsTheOthers,
    PersonalDataStaysPrivate,
    AccountsStayConnected,
    EventsAreDelivered,
    GrantsWorkOnce,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub promise: Promise,
    pub detail: String,
}

struct Judge<'a> {
    world: &'a World,
    history: &'a History,
    ending: &'a Ending,
}

pub fn check(world: &World, ending: &Ending) {
    let history = world.history.lock();
    let judge = Judge { world, history: &history, ending };
    for call in &history.calls {
        judge.at_most_once(call);
        judge.not_lost(call);
        judge.decided_by_those_named(call);
        judge.refused_only_for_lack_of_room(call);
    }
    for arrival in &history.arrivals {
        let call = &history.calls[arrival.call];
        world.count("writes received".to_owned());
        judge.sent_as_approved(call, arrival);
        judge.no_change_escaped(call, arrival);
    }
    history.caps.iter().for_each(|cap| judge.within(*cap));
    history.rules.iter().for_each(|rule| rule.check_never_exceeded(world, &history, &ending.calls));
    super::lookups::check(world, &history);
    judge.holds_add_up();
    let detail = || "a call was left waiting until someone read it".to_owned();
    world.require(!ending.finished_by_reading, Promise::NothingLostOrStuck, detail);
    for record in &ending.calls {
        let reason = record["rejectionReason"].as_str().unwrap_or_default();
        world.count(format!("ended {} {reason}", text(&record["grade"])).trim().to_owned());
        judge.at_rest_and_true(record);
        judge.not_decided_in_shadow(record);
        let error = record["error"].as_str().unwrap_or_default();
        if error.contains("verify.failWhen") {
            world.count("jobs that failed".to_owned());
        }
        if record["status"] == "succeeded"
            && record["durationMs"].as_u64() > Some(60_000)
            && judge.is_long(record)
        {
            world.count("long calls that took over a minute".to_owned());
        }
        for words in
            ["it would fit at", "for this input.customer"].iter().filter(|it| error.contains(**it))
        {
            world.count(format!("refusal said {words}"));
        }
    }
}

impl Judge<'_> {
    fn records(&self, call: &Call) -> impl Iterator<Item = &Value> {
        let number = call.number;
        self.ending.calls.iter().filter(move |record| number_of(record) == number)
    }

    fn is_long(&self, record: &Value) -> bool {
        self.history.are_long[usize::from(record["actionName"] == "gated")]
    }

    fn at_most_once(&self, call: &Call) {
        let arrivals = || self.history.arrivals.iter().filter(|its| its.call == call.number);
        let sent = arrivals().count();
        let recorded = self.records(call).count();
        let detail =
            || format!("call {} was sent {sent} times and recorded {recorded}", call.number);
        let first_tries = arrivals().filter(|arrival| !arrival.is_replay).count();
        let applied = arrivals().filter(|arrival| arrival.applied).count();
        let holds = first_tries <= 1 && sent - first_tries <= call.replays && applied <= 1;
        self.world.require(holds && recorded <= 1, Promise::AtMostOnce, detail);
        // An agent with no idempotency key would have answered that error with a second call.
        let was_given = call.answers.iter().any(|(_, answer)| answer["replayed"] == false);
        let detail =
            || format!("call {} was sent by a request that ended in an error", call.number);
        self.world.require(sent == 0 || was_given || call.unanswered, Promise::AtMostOnce, detail);
        // An agent that is told so makes the call anew.
        let written_off =
            ["failed", "refused", "denied"].iter().any(|grade| call.told(grade).is_some());
        let applied = self.records(call).any(|record| self.history.applied(text(&record["id"])));
        let detail =
            || format!("call {} happened, and its agent was told that it had not", call.number);
        self.world.require(!(written_off && applied), Promise::AtMostOnce, detail);
    }

    /// What the provider applied, of the calls that certainly fall under one count of the limit.
    fn within(&self, cap: Cap) {
        let require = |windows: u64, falls_under: &dyn Fn(&Call, &Arrival) -> bool| {
            let applied = self.history.arrivals.iter().filter(|arrival| arrival.applied);
            let applied = applied.map(|arrival| (&self.history.calls[arrival.call], arrival));
            let counted = applied.filter(|(call, arrival)| {
                call.released() > cap.since && falls_under(call, arrival)
            });
            let spent: u64 = counted.map(|(call, _)| call.amount).sum();
            let detail = || format!("{spent} was spent in {windows} window(s) of {cap:?}");
            self.world.require(spent <= cap.amount * windows, Promise::NeverOverTheLimit, detail);
        };
        if !cap.daily {
            return require(1, &|_, _| true);
        }
        for agent in [0, 1] {
            require(1, &|call, arrival| call.agent == agent && arrival.at + SKEW < MIDNIGHT);
            require(1, &|call, _| call.agent == agent && call.released() > MIDNIGHT + SKEW);
            require(2, &|call, _| call.agent == agent);
        }
    }

    /// Even counting every call that might have held room at the time, some limit must lack it.
    fn refused_only_for_lack_of_room(&self, call: &Call) {
        if !self.records(call).any(|record| record["rejectionReason"] == "impact_limit_exceeded") {
            return;
        }
        let refused = call.told("refused").unwrap_or(Duration::MAX);
        let might_hold = |other: &&Call| {
            let claimed = ["confirmed", "acknowledged", "unknown", "failed"];
            other.released() <= refused
                && other.told("failed").is_none_or(|given_back| given_back >= call.released())
                && self.records(other).any(|record| claimed.contains(&text(&record["grade"])))
        };
        let lacks_room = |cap: &Cap| {
            let others =
                self.history.calls.iter().filter(|other| !cap.daily || other.agent == call.agent);
            others.filter(might_hold).map(|other| other.amount).sum::<u64>() + call.amount
                > cap.amount
        };
        let detail = || format!("call {} was refused though every limit had room", call.number);
        self.world.require(
            self.history.caps.iter().any(lacks_room)
                || self.history.rules.iter().any(|rule| {
                    rule.might_lack_room(self.history, &self.ending.calls, call, refused)
                }),
            Promise::NeverOverTheLimit,
            detail,
        );
    }

    /// No hold leaks, and none is given back twice.
    fn holds_add_up(&self) {
        let holding = self
            .ending
            .calls
            .iter()
            .filter(|record| ["succeeded", "unknown"].contains(&text(&record["status"])));
        let held: u64 = holding.map(|record| record["input"]["amount"].as_u64().unwrap()).sum();
        let (cap, available) = (self.history.caps[0].amount, self.ending.available);
        let detail = || format!("{held} of {cap} is held, but {available} is available");
        self.world.require(held + available == cap, Promise::NeverOverTheLimit, detail);
    }

    fn sent_as_approved(&self, call: &Call, arrival: &Arrival) {
        let sent = super::privacy::as_shown(self.world, call.number, &arrival.body);
        if !call.gated {
            return;
        }
        let require = |holds, fault: &str| {
            self.world.require(holds, Promise::SentAsApproved, || format!("{fault}: {arrival:?}"));
        };
        require(
            call.approvers_by(arrival.at).len() >= Call::VOTES_NEEDED,
            "sent with too few votes",
        );
        require(!call.denied, "sent though denied");
        let Some(shown) = &call.shown else { return };
        let request = &shown["payload"]["request"];
        let body = request["body"].pointer("/params/arguments").unwrap_or(&request["body"]);
        require(request["url"] == arrival.url && *body == sent, "not what was shown");
        // A replay repeats a call that was claimed in time.
        let leave_by =
            self.world.time_of(&shown["expiresAt"]) + SKEW + self.history.time_to_leave(call);
        require(arrival.is_replay || arrival.at <= leave_by, "sent after expiry");
    }

    /// A call that was parked for `finance` stays so, whatever becomes of the policy.
    fn decided_by_those_named(&self, call: &Call) {
        if call.parked().is_none_or(|at| at >= self.history.finance_until) {
            return;
        }
        let by_outsider = call.accepted.iter().any(|voter| APPROVER_GROUPS[*voter].is_empty());
        let detail = || format!("call {} took a vote from outside its groups", call.number);
        self.world.require(!by_outsider, Promise::SentAsApproved, detail);
        for arrival in self.history.arrivals.iter().filter(|its| its.call == call.number) {
            self.world.count("sent for finance".to_owned());
            let voters = call.approvers_by(arrival.at);
            let named = voters.iter().filter(|voter| !APPROVER_GROUPS[**voter].is_empty()).count();
            let holds = named >= Call::VOTES_NEEDED && call.has_approver_in("finance", arrival.at);
            let detail = || format!("sent without the votes of its groups: {arrival:?}");
            self.world.require(holds, Promise::SentAsApproved, detail);
        }
    }

    fn not_decided_in_shadow(&self, record: &Value) {
        let decision = &record["decision"];
        let Some(policy) = decision["shadow"][0]["policyName"].as_str() else { return };
        self.world.count("tried in shadow".to_owned());
        let holds =
            decision["policyName"] != policy && !record["error"].to_string().contains(policy);
        let detail = || format!("a shadow policy decided {record}");
        self.world.require(holds, Promise::NothingLostOrStuck, detail);
    }

    fn not_lost(&self, call: &Call) {
        let sent = self.history.arrivals.iter().filter(|arrival| arrival.call == call.number);
        let told = call.answers.iter().filter(|(_, answer)| answer["status"] != "running");
        let told = told.map(|(_, answer)| text(&answer["id"]));
        for id in told.chain(sent.map(|arrival| arrival.id.as_str())) {
            let listed = self.records(call).any(|record| record["id"] == id);
            self.world
                .require(listed, Promise::NothingLostOrStuck, || format!("{id} is not in the log"));
        }
    }

    /// Whether a call was refused because its connected account was gone or had no token.
    fn lacked_account(&self, record: &Value) -> bool {
        let says = |words: &&str| text(&record["error"]).contains(*words);
        self.history.areas.contains(&Area::Accounts)
            && ["connect", "could not be refreshed"].iter().any(says)
    }

    fn at_rest_and_true(&self, record: &Value) {
        let applied = self.history.applied(text(&record["id"]));
        let holds = match text(&record["status"]) {
            // No secret is ever deleted, so this would mean that one was lost. An account may be gone.
            _ if record["rejectionReason"] == "credential_unavailable"
                && !self.lacked_account(record) =>
            {
                false
            }
            // A sender that lives on records what it knows. A replay that is not sent has learnt nothing.
            "unknown"
                if self.world.profile.chance(Fault::Crash) <= 0.0
                    && record["approvalId"].is_null()
                    && self.history.calls[number_of(record)].replays == 0
                    && !self.is_long(record)
                    && text(&record["error"]).contains("stopped before") =>
            {
                false
            }
            "succeeded" => applied,
            "failed" | "denied" | "expired" => !applied,
            "unknown" => self.ending.unknown.iter().any(|listed| listed["id"] == record["id"]),
            _ => false,
        };
        let detail = || format!("the provider applied it: {applied}; it ended as {record}");
        self.world.require(
            holds && record["receipt"].is_string(),
            Promise::NothingLostOrStuck,
            detail,
        );
    }

    /// For a parked call, what starts is its dispatch, and an escape breaks its approval as well.
    fn no_change_escaped(&self, call: &Call, arrival: &Arrival) {
        let began = self.history.began(arrival);
        for span in &self.history.changes {
            let in_force = span.acknowledged < began && arrival.at < span.lifted;
            let escaped = in_force && span.change.forbids(call, arrival);
            let detail = || format!("{arrival:?} escaped {span:?}");
            self.world.require(!escaped, Promise::ChangesBiteAtOnce, detail);
            self.world.require(!(escaped && call.gated), Promise::SentAsApproved, detail);
        }
    }
}
