//! Deciding past calls again under a change, oldest first. The API calls it a replay.
//!
//! Each call is decided twice, with the change and without it, and each side keeps its own counts.
//! A call is reported when the change's verdict differs both from the other side's and from what
//! happened. So what earlier changes would have done is not put down to this one.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rules::{PastCall, Rules, Verdict, demand};
use crate::id::InvocationId;
use crate::impact::CALLS;
use crate::limit::{Limit, Per, Span};
use crate::policy::DecisionSource;

/// A backtest that has come some way. It can be stored, and go on in another process.
#[derive(Serialize, Deserialize)]
pub struct Backtest {
    before: Side,
    after: Side,
    /// The last call that has been judged.
    pub last: Option<InvocationId>,
    pub report: BacktestReport,
}

/// What a backtest has found so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacktestReport {
    /// The span of the calls. Every limit's count starts empty at `since`.
    pub since: Timestamp,
    pub until: Timestamp,
    /// How far it has come.
    pub through: Timestamp,
    /// How many calls it has read.
    pub calls: u64,
    /// How many of them would have been decided differently.
    pub changed_count: u64,
    /// Those of them that are on this page.
    pub changed: Vec<ChangedCall>,
    /// How many calls it could not judge, for each reason.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub unjudged: BTreeMap<Unjudged, u64>,
    /// The cursor of the next page, until the replay is complete.
    pub next_cursor: Option<String>,
}

/// A call that would have been decided differently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangedCall {
    pub invocation_id: InvocationId,
    pub action_name: String,
    pub was: Verdict,
    pub now: Verdict,
}

/// Why it is not known what a change would have made of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unjudged {
    LookupsNotKept,
    ActionRedefined,
    CountBeganEarlier,
    InputNotKept,
}

impl Unjudged {
    /// The reason in words.
    pub fn words(self) -> &'static str {
        match self {
            Self::LookupsNotKept => "rules read their lookups, whose values were not kept",
            Self::ActionRedefined => "the change alters their action's impact, adapter or lookups",
            Self::InputNotKept => "their inputs are masked or erased",
            Self::CountBeganEarlier => {
                "a limit refused them because of calls from before the replay's start"
            }
        }
    }
}

/// One configuration, and what its limits would have counted.
#[derive(Serialize, Deserialize)]
struct Side {
    rules: Rules,
    /// By the limit's place, and then by bucket.
    counts: Vec<BTreeMap<String, Count>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Count {
    used: u64,
    /// Each amount, after the millisecond at which it stops counting.
    holds: VecDeque<(i64, u64)>,
}

impl Count {
    fn used_at(&mut self, now: Timestamp) -> u64 {
        while let Some((_, amount)) =
            self.holds.pop_front_if(|(end, _)| *end <= now.as_millisecond())
        {
            self.used -= amount;
        }
        self.used
    }

    fn add(&mut self, span: Span, amount: u64, now: Timestamp) {
        let end = match span {
            Span::Calendar(period) => period.window(now).end.unwrap_or(Timestamp::MAX),
            Span::Rolling(length) => now + length.duration(),
        };
        self.used += amount;
        match self.holds.back_mut() {
            Some((last, held)) if *last == end.as_millisecond() => *held += amount,
            _ => self.holds.push_back((end.as_millisecond(), amount)),
        }
    }
}

/// Whether the value that `limit` counts by was not kept with the call.
fn is_blind(limit: &Limit, call: &PastCall) -> bool {
    match limit.per {
        Some(_) if !call.record.privacy.shows_input() => true,
        Some(Per::Lookup(_)) => call.lookups.is_null(),
        _ => false,
    }
}

impl Side {
    fn new(rules: Rules) -> Self {
        Self { counts: rules.limits.iter().map(|_| BTreeMap::new()).collect(), rules }
    }

    /// Puts a call to the limits, given what the policies say, and counts it if it would have gone.
    fn judge(&mut self, call: &PastCall, by_policies: Verdict) -> Verdict {
        if matches!(by_policies, Verdict::Denied | Verdict::Disabled) {
            return by_policies;
        }
        let (record, mut demands) = (call.record, Vec::new());
        let now = record.created_at();
        for (place, limit) in self.rules.limits_on(call).filter(|(_, its)| !is_blind(its, call)) {
            let Some((bucket, amount)) = demand(limit, call) else { return Verdict::OverLimit };
            let used = self.counts[place].get_mut(&bucket).map_or(0, |count| count.used_at(now));
            if used.saturating_add(amount) > limit.amount {
                return Verdict::OverLimit;
            }
            demands.push((place, limit, bucket, amount));
        }
        // A call that a rule stopped at the time is assumed to succeed now. One that failed, or that
        // people denied, is not.
        let was_stopped = match Verdict::recorded(record) {
            Verdict::NeedsApproval => by_policies == Verdict::Allowed && !record.was_attempted(),
            verdict => verdict != Verdict::Allowed,
        };
        for (place, limit, bucket, amount) in demands {
            let was_spent = limit.dimension == CALLS && record.was_attempted();
            if was_stopped || was_spent || record.is_counted() {
                self.counts[place].entry(bucket).or_default().add(limit.span, amount, now);
            }
        }
        by_policies
    }
}

impl Backtest {
    /// A backtest of the calls from `since` to `until`, which has judged none yet.
    pub fn new(before: Rules, after: Rules, since: Timestamp, until: Timestamp) -> Self {
        let report = BacktestReport {
            since,
            until,
            through: since,
            calls: 0,
            changed_count: 0,
            changed: Vec::new(),
            unjudged: BTreeMap::new(),
            next_cursor: Some(1.to_string()),
        };
        Self { before: Side::new(before), after: Side::new(after), last: None, report }
    }

    /// Judges the next call.
    pub fn take(&mut self, call: &PastCall) {
        let record = call.record;
        let verdict = self.judge(call);
        self.last = Some(record.id);
        self.report.through = record.created_at();
        self.report.calls += 1;
        match verdict {
            Ok(None) => {}
            Ok(Some(now)) => {
                self.report.changed_count += 1;
                self.report.changed.push(ChangedCall {
                    invocation_id: record.id,
                    action_name: record.action.name.clone(),
                    was: Verdict::recorded(record),
                    now,
                });
            }
            Err(why) => *self.report.unjudged.entry(why).or_default() += 1,
        }
    }

    /// Ends a page, and forgets the counts that have emptied, which keeps a stored backtest small.
    pub fn end_page(&mut self, next: Option<u32>) {
        self.report.next_cursor = next.map(|page| page.to_string());
        if next.is_none() {
            self.report.through = self.report.until;
        }
        let now = self.report.through;
        for buckets in self.before.counts.iter_mut().chain(&mut self.after.counts) {
            buckets.retain(|_, count| count.used_at(now) > 0);
        }
    }

    /// The change's verdict on a call, if it differs from both the old rules' and the recorded one.
    fn judge(&mut self, call: &PastCall) -> Result<Option<Verdict>, Unjudged> {
        let (record, action) = (call.record, call.record.action.id);
        let (old, new) = (&self.before.rules, &self.after.rules);
        let lacks_lookups = record.decision.source == DecisionSource::Lookup
            || (call.lookups.is_null()
                && [old, new].iter().any(|its| its.decides_by_lookups(action)));
        let is_undecidable = lacks_lookups || !record.privacy.shows_input();
        let decide = |rules: &Rules| match rules.actions.contains_key(&action) && is_undecidable {
            true => record.decision.effect.into(),
            false => rules.decide(call),
        };
        let decided = (decide(old), decide(new));
        let doubt = self.doubt(call, lacks_lookups);
        let (without, with) =
            (self.before.judge(call, decided.0), self.after.judge(call, decided.1));
        let was = Verdict::recorded(record);
        if let Some(why) = doubt {
            return Err(why);
        }
        if was == Verdict::OverLimit
            && without != was
            && without == with
            && self.alters_limits(call, |_| true)
        {
            return Err(Unjudged::CountBeganEarlier);
        }
        Ok((with != without && with != was).then_some(with))
    }

    /// Why the verdicts on a call say nothing about the change, if they do not.
    fn doubt(&self, call: &PastCall, lacks_lookups: bool) -> Option<Unjudged> {
        let (old, new, action) = (&self.before.rules, &self.after.rules, call.record.action.id);
        let (was, is) = (old.actions.get(&action), new.actions.get(&action)?);
        if was.is_some_and(|was| was.measured_by != is.measured_by) {
            return Some(Unjudged::ActionRedefined);
        }
        let is_by_input = |limit: &Limit| limit.per.is_some();
        if !call.record.privacy.shows_input()
            && (!old.decides_like(new, action) || self.alters_limits(call, is_by_input))
        {
            return Some(Unjudged::InputNotKept);
        }
        let is_blind = (lacks_lookups && !old.decides_like(new, action))
            || self.alters_limits(call, |limit| is_blind(limit, call));
        is_blind.then_some(Unjudged::LookupsNotKept)
    }

    /// Whether the sides differ in those of a call's limits that pass `test`.
    fn alters_limits(&self, call: &PastCall, test: impl Fn(&Limit) -> bool) -> bool {
        let [old, new] = [&self.before, &self.after].map(|side| {
            side.rules.limits_on(call).map(|(_, limit)| limit).filter(|limit| test(limit))
        });
        old.ne(new)
    }
}
