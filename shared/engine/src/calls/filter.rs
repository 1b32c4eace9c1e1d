//! Which calls a reader of the log wants, and the narrowest lists that hold them.

use jiff::Timestamp;
use utoipa::IntoParams;
use writ_domain::access;
use writ_domain::fields::Fields;
use writ_domain::id::ActionId;
use writ_domain::invocation::{Grade, Invocation, Outcome, Stage, State, Status};
use writ_domain::policy::ShadowDecision;
use writ_domain::rule::{self, from_text};

use crate::config::Revision;
use crate::ports::Index;
use crate::storage::layout::Sharded;

/// A filter on the log of calls. Every part that is set must hold.
#[derive(Clone, Debug, Default, PartialEq, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CallFilter {
    /// A name or id. A name that no action has now means the last that had it.
    pub action: Option<String>,
    #[param(inline)]
    pub status: Option<Status>,
    /// A call that is not governed has no grade of its own, and is listed by its state unless it succeeded.
    #[param(inline)]
    pub grade: Option<Grade>,
    #[param(inline)]
    pub outcome: Option<Outcome>,
    #[param(inline)]
    pub stage: Option<Stage>,
    /// Whether the call holds room that is neither used for certain nor given back.
    pub unresolved: Option<bool>,
    /// Whether it is reported as done although its last read-back did not match.
    pub mismatched: Option<bool>,
    pub principal: Option<String>,
    #[param(rename = "endUserId")]
    pub end_user: Option<String>,
    /// Whether a shadow policy would have decided otherwise.
    #[param(rename = "shadowDiffers")]
    pub shadow_differs: Option<bool>,
    /// A shadow policy that matched, by its id or the name that it had. `shadowDiffers` is then of it alone.
    #[param(rename = "shadowPolicy")]
    pub shadow_policy: Option<String>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
    #[param(ignore)]
    pub governed_only: bool,
}

impl CallFilter {
    /// Reads the filter from a query.
    pub fn read(fields: &mut Fields) -> Self {
        Self {
            action: fields.optional("action", rule::text(1..=100)),
            status: fields.optional("status", rule::choice),
            grade: fields.optional("grade", rule::choice),
            outcome: fields.optional("outcome", rule::choice),
            stage: fields.optional("stage", rule::choice),
            unresolved: fields.optional("unresolved", from_text(rule::boolean)),
            mismatched: fields.optional("mismatched", from_text(rule::boolean)),
            principal: fields.optional("principal", access::principal()),
            end_user: fields.optional("endUserId", access::end_user()),
            shadow_differs: fields.optional("shadowDiffers", from_text(rule::boolean)),
            shadow_policy: fields.optional("shadowPolicy", rule::label(1..=200)),
            since: fields.optional("since", rule::time),
            until: fields.optional("until", rule::time),
            governed_only: false,
        }
    }

    fn admits_state(&self, state: &State) -> bool {
        let unresolved = matches!(state.outcome(), Outcome::Pending | Outcome::Unknown);
        self.status.is_none_or(|status| status == state.status())
            && self.grade.is_none_or(|grade| grade == state.grade())
            && self.outcome.is_none_or(|outcome| outcome == state.outcome())
            && self.stage.is_none_or(|stage| stage == state.stage())
            && self.unresolved.is_none_or(|wanted| wanted == unresolved)
    }

    fn admits_shadow(&self, all: &[ShadowDecision]) -> bool {
        match (&self.shadow_policy, self.shadow_differs) {
            (Some(policy), differs) => all.iter().any(|tried| {
                tried.is_of(policy) && differs.is_none_or(|differs| differs == tried.differs)
            }),
            (None, Some(differs)) => differs == all.iter().any(|tried| tried.differs),
            (None, None) => true,
        }
    }

    pub(super) fn admits(
        &self,
        record: &Invocation,
        action: Option<ActionId>,
        now: Timestamp,
    ) -> bool {
        let state = if record.is_overdue(now) { &State::Expired } else { record.state() };
        self.admits_state(state)
            && (record.governed || !self.governed_only)
            && (self.grade.is_none() || self.grade == state.listed_grade(record.governed))
            && self.mismatched.is_none_or(|wanted| wanted == record.is_mismatched())
            && action.is_none_or(|id| id == record.action.id)
            && self.principal.as_ref().is_none_or(|name| *name == record.caller.principal)
            && (self.end_user.is_none() || self.end_user == record.caller.end_user)
            && self.admits_shadow(&record.decision.shadow)
    }

    /// The narrowest lists that hold every call that the filter admits.
    pub(super) fn lists(
        &self,
        revision: &Revision,
        action: Option<ActionId>,
    ) -> (Option<Index>, Vec<Sharded>) {
        let environment = &revision.environment;
        let mut statuses: Vec<_> =
            State::kinds().iter().filter(|s| self.admits_state(s)).map(State::status).collect();
        if statuses.contains(&Status::Expired) {
            // No worker may have got to it yet.
            statuses.extend([Status::PendingApproval, Status::Running]);
        }
        statuses.sort();
        statuses.dedup();
        // Format 1 kept no list of mismatches, so an environment that began in it may have others.
        if self.mismatched == Some(true) && revision.head.keyed {
            (Some(Index::Status), vec![Sharded::mismatched(environment)])
        } else if !statuses.contains(&Status::Succeeded) {
            (
                Some(Index::Status),
                statuses
                    .into_iter()
                    .map(|status| Sharded::by_status(environment, status))
                    .collect(),
            )
        } else if let Some(name) = &self.end_user {
            (Some(Index::EndUser), vec![Sharded::by_name(environment, name)])
        } else if let Some(action) = action {
            (Some(Index::Action), vec![Sharded::by_action(action)])
        } else if let Some(name) = &self.principal {
            (Some(Index::Principal), vec![Sharded::by_name(environment, name)])
        } else {
            (None, vec![Sharded::calls(environment)])
        }
    }
}
