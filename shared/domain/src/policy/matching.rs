//! An environment's compiled policies, and finding those that match a request.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::condition::{CompileError, Condition, EvaluationError, Evaluator};
use super::precedence::Match;
use super::{Decision, Policy, PolicyMode, ShadowDecision, Subject};
use crate::json;

/// The work of a decision that is too short to hold up other requests.
const MAX_QUICK_STEPS: usize = 10_000;
/// Keeps a call's record small. Those that differ are kept first.
const MAX_SHADOW_DECISIONS: usize = 20;

/// Why it is not known whether a policy matches.
#[derive(Debug, thiserror::Error)]
enum MatchError {
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Evaluation(#[from] EvaluationError),
    #[error("the input that gives the call's amount is absent")]
    AmountAbsent,
}

/// One request's evaluators: one for each mode, so that shadow policies spend no real policy's budget.
#[derive(Default)]
struct Evaluators<'a> {
    enforce: OnceCell<Evaluator<'a>>,
    shadow: OnceCell<Evaluator<'a>>,
    /// A lower budget than the usual one.
    max_steps: Option<usize>,
}

impl<'a> Evaluators<'a> {
    /// The evaluator of a mode. It is made when a condition first needs it.
    fn of(&self, mode: PolicyMode, subject: &Subject<'a>) -> &Evaluator<'a> {
        let cell = if mode == PolicyMode::Shadow { &self.shadow } else { &self.enforce };
        cell.get_or_init(|| {
            let evaluator = Evaluator::new(subject);
            if let Some(steps) = self.max_steps {
                evaluator.budget().lower_to(steps);
            }
            evaluator
        })
    }

    fn are_within_budget(&self) -> bool {
        let mut used = self.enforce.get().into_iter().chain(self.shadow.get());
        used.all(|evaluator| evaluator.budget().spend(0).is_ok())
    }
}

struct Compiled {
    policy: Policy,
    condition: Option<Arc<Result<Condition, CompileError>>>,
}

/// An environment's enabled policies, compiled and in order.
#[derive(Default)]
pub struct Policies {
    ranked: Vec<Compiled>,
}

impl Policies {
    /// Drops the disabled policies, ranks the rest and compiles their conditions.
    pub fn compile(policies: impl IntoIterator<Item = Policy>) -> Self {
        Self::default().recompile(policies)
    }

    /// Does as [`Self::compile`], but shares the conditions that these policies already have.
    pub fn recompile(&self, policies: impl IntoIterator<Item = Policy>) -> Self {
        let known: HashMap<_, _> = self
            .ranked
            .iter()
            .filter_map(|its| its.policy.terms.condition.as_deref().zip(its.condition.as_ref()))
            .collect();
        let condition = |source: &str| {
            known
                .get(source)
                .map_or_else(|| Arc::new(Condition::compile(source)), |same| Arc::clone(same))
        };
        let compile = |policy: Policy| Compiled {
            condition: policy.terms.condition.as_deref().map(condition),
            policy,
        };
        let mut all: Vec<_> =
            policies.into_iter().filter(|policy| policy.terms.enabled).map(compile).collect();
        all.sort_by_key(|compiled| compiled.policy.rank());
        Self { ranked: all }
    }

    /// Decides one request, and notes what each shadow policy would have made of it.
    pub fn decide(&self, subject: &Subject) -> Decision {
        self.decide_with(subject, &Evaluators::default())
    }

    /// The same decision, unless its conditions take more than a small part of their budget.
    pub fn decide_quickly(&self, subject: &Subject) -> Option<Decision> {
        let evaluators = Evaluators { max_steps: Some(MAX_QUICK_STEPS), ..Evaluators::default() };
        let decision = self.decide_with(subject, &evaluators);
        evaluators.are_within_budget().then_some(decision)
    }

    /// Whether deciding this request could read its input.
    pub fn read_input_of(&self, subject: &Subject) -> bool {
        self.ranked.iter().any(|Compiled { policy, condition }| {
            (condition.is_some() || policy.terms.conditions.is_some())
                && policy.concerns(subject.action.map(|(id, _)| id))
        })
    }

    fn decide_with<'a>(&self, subject: &Subject<'a>, evaluators: &Evaluators<'a>) -> Decision {
        let enforced = self.matches(PolicyMode::Enforce, subject, evaluators);
        let real = Decision::of(enforced.iter(), subject);
        let try_out = |found: &Match| {
            let with_it = Decision::of(enforced.iter().chain([found]), subject);
            ShadowDecision::new(found.policy, found.error.clone(), &with_it, &real)
        };
        let mut shadow: Vec<_> =
            self.matches(PolicyMode::Shadow, subject, evaluators).iter().map(try_out).collect();
        shadow.sort_by_key(|tried| !tried.differs);
        shadow.truncate(MAX_SHADOW_DECISIONS);
        Decision { shadow, ..real }
    }

    /// Tries the policies of one mode, in order. Their conditions share one budget of work.
    fn matches<'a>(
        &self,
        mode: PolicyMode,
        subject: &Subject<'a>,
        evaluators: &Evaluators<'a>,
    ) -> Vec<Match<'_>> {
        let evaluator = || evaluators.of(mode, subject);
        let mut matches = Vec::new();
        let is_tried = |policy: &Policy| policy.terms.mode == mode && applies_to(policy, subject);
        for Compiled { policy, condition } in self.ranked.iter().filter(|its| is_tried(&its.policy))
        {
            let by_condition = || match condition {
                None => Ok(true),
                Some(compiled) => {
                    Ok(evaluator().holds((**compiled).as_ref().map_err(Clone::clone)?)?)
                }
            };
            // A matcher that is false settles it, even where the other cannot be evaluated.
            let matched = match reaches_amount(policy, subject) {
                Ok(false) => Ok(false),
                by_amount => {
                    by_condition().and_then(|holds| if holds { by_amount } else { Ok(false) })
                }
            };
            if !matches!(matched, Ok(false)) {
                matches.push(Match { policy, error: matched.err().map(|error| error.to_string()) });
            }
        }
        matches
    }
}

/// The matchers that can always be evaluated.
fn applies_to(policy: &Policy, subject: &Subject) -> bool {
    let terms = &policy.terms;
    let names = |wanted: &Option<String>, given: Option<&str>| {
        wanted.is_none() || wanted.as_deref() == given
    };
    let mut conditions = terms.conditions.iter().filter_map(Value::as_object).flatten();
    policy.concerns(subject.action.map(|(id, _)| id))
        && names(&terms.match_agent_id, subject.agent)
        && names(&terms.match_user_id, subject.end_user)
        && conditions.all(|(name, wanted)| {
            subject.input.get(name).is_some_and(|given| json::equal(given, wanted))
        })
}

fn reaches_amount(policy: &Policy, subject: &Subject) -> Result<bool, MatchError> {
    match (policy.terms.min_amount, subject.amount()) {
        (None, _) => Ok(true),
        (Some(_), None) => Ok(false),
        (Some(_), Some(None)) => Err(MatchError::AmountAbsent),
        (Some(min), Some(Some(amount))) => Ok(amount >= min),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::fields::{Read, patched};
    use crate::id::Serial;
    use crate::policy::{Effect, PolicyTerms};

    static NO_GROUPS: BTreeSet<String> = BTreeSet::new();

    fn compile(policies: &[Value]) -> Policies {
        let (now, serial) = (Timestamp::UNIX_EPOCH, Serial::first_at(Timestamp::UNIX_EPOCH));
        let policy = |terms: &Value| Policy {
            id: serial.into(),
            version: 1,
            terms: PolicyTerms::from_value(patched(
                &json!({"name": "p", "matchKind": "any"}),
                terms.clone(),
            ))
            .unwrap(),
            match_action_id: None,
            change_note: None,
            deleted: false,
            created_at: now,
            updated_at: now,
            updated_by: "operator".into(),
        };
        Policies::compile(policies.iter().map(policy))
    }

    #[test]
    fn a_quick_decision_is_the_full_one_or_none() {
        let policies = compile(&[
            json!({"condition": "input.n.all(a, input.n.all(b, a == b))", "effect": "auto_deny"}),
        ]);
        for (length, is_quick) in [(3, true), (120, false)] {
            let input = json!({"n": vec![0; length]});
            let subject = Subject::free_form(&input, None, None);
            let full = policies.decide(&subject);
            assert_eq!((full.effect, &full.error), (Effect::AutoDeny, &None));
            assert_eq!(policies.decide_quickly(&subject), is_quick.then_some(full));
        }
    }

    fn decide(policies: &[Value], input: Value, gated: bool) -> (Effect, u8) {
        let action = Some((Serial::first_at(Timestamp::UNIX_EPOCH).into(), "refund"));
        let subject = Subject {
            action,
            input: &input,
            impact: &[],
            lookups: &Value::Null,
            agent: Some("bot"),
            groups: &NO_GROUPS,
            end_user: None,
            gated,
        };
        let decision = compile(policies).decide(&subject);
        (decision.effect, decision.required_approvals)
    }

    #[test]
    fn recompiling_shares_the_conditions_that_did_not_change() {
        let before = compile(&[
            json!({"condition": "input.a > 1", "priority": 1}),
            json!({"condition": "input.b > 1", "priority": 2}),
        ]);
        let mut policies: Vec<_> = before.ranked.iter().map(|its| its.policy.clone()).collect();
        policies[1].terms.condition = Some("input.b > 2".into());
        let after = before.recompile(policies);
        let address =
            |all: &Policies, at: usize| all.ranked[at].condition.as_ref().map(Arc::as_ptr);
        assert_eq!(address(&before, 0), address(&after, 0));
        assert_ne!(address(&before, 1), address(&after, 1));
    }

    #[test]
    fn the_lowest_priority_decides_and_among_equals_the_strictest() {
        let allow = json!({"effect": "auto_approve", "priority": 1});
        assert_eq!(
            decide(&[json!({"effect": "auto_deny"}), allow], json!({}), false),
            (Effect::AutoApprove, 0)
        );
        let equals =
            [json!({"effect": "auto_approve"}), json!({"requiredApprovals": 3}), json!({})];
        assert_eq!(decide(&equals, json!({}), false), (Effect::RequireApproval, 3));
    }

    #[test]
    fn a_policy_that_cannot_be_evaluated_is_a_floor_unless_it_approves() {
        let allow = json!({"effect": "auto_approve", "priority": 1});
        let broken = json!({"condition": "input.missing > 1", "requiredApprovals": 2});
        assert_eq!(decide(&[allow, broken], json!({}), false), (Effect::RequireApproval, 2));
        let broken_allow =
            json!({"effect": "auto_approve", "priority": 1, "condition": "input.missing > 1"});
        assert_eq!(
            decide(&[broken_allow, json!({})], json!({}), false),
            (Effect::RequireApproval, 1)
        );
    }

    #[test]
    fn no_policy_lifts_an_actions_own_gate() {
        assert_eq!(
            decide(&[json!({"effect": "auto_approve"})], json!({}), true),
            (Effect::RequireApproval, 1)
        );
    }

    #[test]
    fn numbers_compare_and_multiply_however_they_are_written() {
        let policy =
            [json!({"effect": "auto_deny", "condition": "input.n * 2 >= 10 && agent.id == 'bot'"})];
        assert_eq!(decide(&policy, json!({"n": 5.0}), false).0, Effect::AutoDeny);
        assert_eq!(decide(&policy, json!({"n": 4}), false).0, Effect::AutoApprove);
    }

    #[test]
    fn a_condition_that_runs_too_long_counts_as_not_evaluated() {
        let policy = [json!({"condition": "input.l.exists(a, input.l.exists(b, a + b < 0))"})];
        assert_eq!(
            decide(&policy, json!({"l": vec![1; 2000]}), false),
            (Effect::RequireApproval, 1)
        );
    }
}
