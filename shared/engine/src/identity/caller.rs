//! Who has been authenticated: a principal in one environment, or the holder of the root key.

use std::sync::{Arc, OnceLock};

use writ_domain::access::{self, Party, Principal, Scope};
use writ_domain::digest::Digest;
use writ_domain::fault::Faults;
use writ_domain::id::ChangeId;

use crate::config::Revision;
use crate::runtime::Deadline;
use crate::runtime::workload;
use crate::storage::IdempotencyKey;
use crate::{Error, Result};

/// A principal, with its environment's configuration as that stood when the request began.
#[derive(Clone)]
pub struct Caller {
    pub revision: Arc<Revision>,
    principal: Arc<Principal>,
    end_user: Option<String>,
    /// The request's idempotency key, when it is a write other than a call.
    pub(crate) idempotency_key: Option<Box<IdempotencyKey>>,
    pub(crate) deferral: Option<Arc<Deferral>>,
    pub(crate) deadline: Deadline,
}

/// Whether a write may wait for approval, and the change that it became if it was not made at once.
#[derive(Default)]
pub struct Deferral {
    pub(crate) proposes: bool,
    change: OnceLock<ChangeId>,
}

impl Deferral {
    /// For a write that `proposes` to wait for approval if it needs any, or else is then refused.
    pub fn new(proposes: bool) -> Self {
        Self { proposes, ..Self::default() }
    }

    /// The change that the write became. Its answer then only says what that change would leave.
    pub fn change(&self) -> Option<ChangeId> {
        self.change.get().copied()
    }

    pub(crate) fn note(&self, change: ChangeId) {
        self.change.get_or_init(|| change);
    }
}

/// The holder of the root key.
pub struct Root {
    pub(crate) idempotency_key: Option<Box<IdempotencyKey>>,
    pub(crate) deadline: Deadline,
}

/// Whoever a credential has proved a request to come from.
pub enum Identity {
    Root(Root),
    Caller(Caller),
}

impl Identity {
    /// The caller, for what a principal does in an environment.
    pub fn caller(self) -> Result<Caller> {
        match self {
            Self::Caller(caller) => Ok(caller),
            Self::Root(_) => Err(Error::RootHasNoScopes),
        }
    }

    /// The root key's holder, for what only that key does.
    pub fn root(self) -> Result<Root> {
        match self {
            Self::Root(root) => Ok(root),
            Self::Caller(_) => Err(Error::Forbidden(
                "Only the root key manages environments, keys and issuers, and recovers a copied store."
                    .into(),
            )),
        }
    }

    /// Has this request's write tell `deferral` if it becomes a change.
    pub fn set_deferral(&mut self, deferral: Option<Arc<Deferral>>) {
        if let Self::Caller(caller) = self {
            caller.deferral = deferral;
        }
    }

    /// Names the write that this request makes, so that a repeat of it gets the first answer. The
    /// same request for another end user is no repeat.
    pub fn set_idempotency_key(&mut self, mut key: IdempotencyKey) {
        if let Self::Caller(Caller { end_user: Some(end_user), .. }) = self {
            key.request = Digest::of_parts([key.request.as_str(), end_user]);
        }
        let (Self::Caller(Caller { idempotency_key, .. })
        | Self::Root(Root { idempotency_key, .. })) = self;
        *idempotency_key = Some(Box::new(key));
    }
}

impl Caller {
    pub(super) fn new(
        revision: Arc<Revision>,
        principal: Arc<Principal>,
        deadline: Deadline,
    ) -> Self {
        workload::assign(&revision.environment, &principal.name);
        let end_user = principal.end_user.clone();
        Self { revision, principal, end_user, idempotency_key: None, deferral: None, deadline }
    }

    /// Who acts, and with what scopes.
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// The principal's name.
    pub fn name(&self) -> &str {
        &self.principal.name
    }

    /// The environment's name.
    pub fn environment(&self) -> &str {
        &self.revision.environment
    }

    /// The end user for whom this request acts.
    pub fn end_user(&self) -> Option<&str> {
        self.end_user.as_deref()
    }

    /// The end user that a request is about: its own, or else the one that it names. A request that
    /// acts for an end user can name no other.
    pub(crate) fn end_user_meant(&self, named: Option<&str>) -> Result<Option<String>> {
        match (self.end_user(), named) {
            (Some(own), Some(named)) if own != named => {
                Err(Error::Forbidden(format!("This request acts only for the end user {own}.")))
            }
            (own, named) => Ok(own.or(named).map(str::to_owned)),
        }
    }

    /// The caller as records name it.
    pub(crate) fn party(&self) -> Party {
        let (principal, authority) = (self.name().to_owned(), self.principal.authority);
        let groups = self.principal.groups.clone();
        let client = self.principal.token.as_ref().map(|token| Box::new(token.client.clone()));
        Party { principal, authority, groups, end_user: self.end_user.clone(), client }
    }

    /// Whether a record is the caller's own. A request for one end user owns nothing of another's.
    pub(crate) fn owns(&self, owner: &Party) -> bool {
        owner.principal == self.name()
            && (self.end_user.is_none() || self.end_user == owner.end_user)
    }

    /// Refuses a record that is somebody else's, unless the caller holds `scope`.
    pub(crate) fn check_owns_or_holds(&self, owner: &Party, scope: Scope) -> Result<()> {
        if self.owns(owner) { Ok(()) } else { self.check_holds(scope.0) }
    }

    /// Refuses the principal that made a request: nobody approves or resolves what they asked for.
    pub(crate) fn check_is_not(&self, owner: &Party, verb: &str) -> Result<()> {
        if owner.principal != self.name() {
            return Ok(());
        }
        Err(Error::Forbidden(format!(
            "The principal that made a request cannot {verb} it; someone else must."
        )))
    }

    /// Refuses a caller that lacks a scope which the data decides, such as an action's own.
    pub(crate) fn check_holds(&self, scope: &str) -> Result<()> {
        if self.principal.holds(scope) {
            Ok(())
        } else {
            Err(Error::MissingScope(scope.to_owned()))
        }
    }

    /// Has the request act for its own principal as end user.
    pub(super) fn act_for_itself(self) -> Self {
        Self { end_user: Some(self.principal.name.clone()), ..self }
    }

    /// Has the request act for the end user that it names.
    pub(super) fn act_for(mut self, named: Option<&str>) -> Result<Self> {
        let Some(named) = named else { return Ok(self) };
        let named = access::end_user()(named.into())
            .map_err(|fault| Faults::one("Writ-End-User", fault.to_string()))?;
        match &self.end_user {
            Some(bound) if *bound == named => {}
            Some(bound) => {
                return Err(Error::Forbidden(format!(
                    "This key or token acts only for the end user {bound}."
                )));
            }
            None => self.check_holds(Scope::END_USERS_ACT.0)?,
        }
        self.end_user = Some(named);
        Ok(self)
    }
}
