//! Writ's own scopes, and the roles that hold them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One of Writ's own scopes. A key may also hold names of the user's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope(pub &'static str);

impl Scope {
    pub const ACTIONS_GOVERN: Self = Self("actions:govern");
    pub const ACTIONS_INVOKE: Self = Self("actions:invoke");
    pub const ACTIONS_READ: Self = Self("actions:read");
    pub const ACTIONS_RESOLVE: Self = Self("actions:resolve");
    pub const ACTIONS_WRITE: Self = Self("actions:write");
    pub const APPROVALS_DECIDE: Self = Self("approvals:decide");
    pub const APPROVALS_READ: Self = Self("approvals:read");
    pub const APPROVALS_WRITE: Self = Self("approvals:write");
    pub const AUDIT_READ: Self = Self("audit:read");
    pub const CALLS_ERASE: Self = Self("calls:erase");
    pub const END_USERS_ACT: Self = Self("end-users:act");
    pub const ENVIRONMENTS_HALT: Self = Self("environments:halt");
    pub const LIMITS_READ: Self = Self("impact-limits:read");
    pub const LIMITS_WRITE: Self = Self("impact-limits:write");
    pub const POLICIES_READ: Self = Self("policies:read");
    pub const POLICIES_WRITE: Self = Self("policies:write");
    pub const SECRETS_READ: Self = Self("secrets:read");
    pub const SECRETS_WRITE: Self = Self("secrets:write");
    pub const WEBHOOKS_WRITE: Self = Self("webhooks:write");

    /// Whether a scope is one of Writ's, and not a name of the user's own.
    pub fn is_built_in(name: &str) -> bool {
        let families = "actions approvals audit changes end-users environments impact-limits policies secrets webhooks";
        name == Self::CALLS_ERASE.0
            || name
                .split_once(':')
                .is_some_and(|(family, _)| families.split(' ').any(|own| own == family))
    }
}

impl AsRef<str> for Scope {
    fn as_ref(&self) -> &str {
        self.0
    }
}

/// A named set of scopes that a key or a grant can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    Approver,
    Auditor,
    Operator,
}

impl Role {
    /// The names of the roles that hold `scope`, as a list for people.
    pub fn holding(scope: &str) -> String {
        let roles = [
            (Role::Agent, "agent"),
            (Role::Approver, "approver"),
            (Role::Auditor, "auditor"),
            (Role::Operator, "operator"),
        ];
        let holds = |(role, _): &(Role, _)| role.scopes().iter().any(|held| held.0 == scope);
        let names: Vec<_> = roles.into_iter().filter(holds).map(|(_, name)| name).collect();
        if names.is_empty() { "none".into() } else { names.join(", ") }
    }

    /// The scopes that the role holds.
    pub fn scopes(self) -> Vec<Scope> {
        let auditor = [
            Scope::ACTIONS_READ,
            Scope::APPROVALS_READ,
            Scope::AUDIT_READ,
            Scope::LIMITS_READ,
            Scope::POLICIES_READ,
        ];
        let manage = [
            Scope::ACTIONS_RESOLVE,
            Scope::ACTIONS_WRITE,
            Scope::APPROVALS_WRITE,
            Scope::ENVIRONMENTS_HALT,
            Scope::LIMITS_WRITE,
            Scope::POLICIES_WRITE,
            Scope::SECRETS_READ,
            Scope::SECRETS_WRITE,
            Scope::WEBHOOKS_WRITE,
        ];
        match self {
            Role::Agent => vec![Scope::ACTIONS_INVOKE],
            Role::Approver => {
                vec![Scope::APPROVALS_READ, Scope::APPROVALS_DECIDE, Scope::ACTIONS_READ]
            }
            Role::Auditor => auditor.to_vec(),
            Role::Operator => [&auditor[..], &manage[..]].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_role_governs_or_acts_for_end_users() {
        for role in [Role::Agent, Role::Approver, Role::Auditor, Role::Operator] {
            assert!(!role.scopes().contains(&Scope::ACTIONS_GOVERN));
            assert!(!role.scopes().contains(&Scope::END_USERS_ACT));
            assert!(role.scopes().iter().all(|scope| Scope::is_built_in(scope.0)));
        }
    }
}
