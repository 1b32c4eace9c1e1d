//! Checking a change against the secrets that exist, and the integrations that it would leave.

use std::collections::HashMap;

use super::findings::Findings;
use super::outcome::{Entry, Outcome};
use crate::action::CredentialUse;
use crate::adapter::BoundAdapter;
use crate::change::edit::{Change, SecretEdit};
use crate::change::item::{Item, Kind, NamedIntegration};
use crate::change::snapshot::{Credentials, Snapshot};
use crate::change::step::Verb;
use crate::connection::{ConnectionUse, Integration, OAuth, Target, built_in};
use crate::credential::CredentialError;
use crate::fault::Faults;
use crate::remedy::Remedy;
use crate::secret::Secret;
use crate::secret_use::SecretUse;

/// The most webhooks of an environment. One worker sends an event to all of them at once.
const MAX_WEBHOOKS: usize = 20;

/// Checks every use of a credential, and gives the secrets that the change pins.
pub(super) fn check(
    snapshot: &Snapshot,
    outcome: &Outcome,
    change: &Change,
    findings: &mut Findings,
) -> Vec<Secret> {
    let Some(credentials) = &snapshot.credentials else { return Vec::new() };
    check_webhooks(outcome, findings);
    let mut known = Known::new(credentials, outcome);
    for edit in change.edits.iter().filter(|edit| edit.item.is_none()) {
        findings.add_under(Some(edit), "", known.faults_of(&edit.uses));
    }
    for (entry, step) in outcome.steps().filter(|(entry, _)| entry.is_live()) {
        match &step.item {
            Item::Integration(new) => {
                findings.add_under(entry.edit, "", known.faults_of_client(entry, new));
            }
            Item::Server(server) => {
                findings.add_under(entry.edit, "", known.faults_of(entry.new_uses()));
                known.pin(&server.secret_uses());
            }
            Item::Action(action) if entry.new_uses().next().is_some() => {
                findings.add_under(entry.edit, "", known.faults_of(entry.new_uses()));
                known.pin(&action.spec.uses(&credentials.provider_urls).secrets);
            }
            _ => {}
        }
    }
    let pinned =
        known.credentials.secrets.into_iter().flatten().zip(credentials.secrets.iter().flatten());
    pinned.filter_map(|(after, before)| (after != *before).then_some(after)).collect()
}

fn check_webhooks(outcome: &Outcome, findings: &mut Findings) {
    let count = outcome.live().filter(|item| item.kind() == Kind::Webhook).count();
    for (entry, step) in outcome.steps().filter(|(_, step)| step.verb == Verb::Create) {
        let Item::Webhook(webhook) = &step.item else { continue };
        if step.secret != SecretEdit::Given {
            let name = webhook.name.clone();
            let fault = format!("there is no webhook {name}, and a change cannot hold its URL");
            let fault =
                Faults::one("name", fault).with_remedy(Some(Remedy::CreateWebhook { name }));
            findings.add_under(entry.edit, "", fault);
        } else if count > MAX_WEBHOOKS {
            findings.add(
                entry.edit,
                "",
                format!("an environment holds at most {MAX_WEBHOOKS} webhooks"),
            );
        }
    }
}

/// The credentials as the steps so far would leave them.
struct Known {
    credentials: Credentials,
    integrations: HashMap<String, Integration>,
}

impl Known {
    fn new(credentials: &Credentials, outcome: &Outcome) -> Self {
        let declared = outcome.live().filter_map(|item| match item {
            Item::Integration(one) => Some((one.id.clone(), one.terms.clone())),
            _ => None,
        });
        let shipped = built_in().map(|(id, terms)| (id.to_owned(), terms));
        Self { credentials: credentials.clone(), integrations: shipped.chain(declared).collect() }
    }

    fn pin(&mut self, uses: &[SecretUse]) {
        self.credentials.secrets.iter_mut().flatten().for_each(|secret| secret.pin(uses));
    }

    fn faults_of<'a>(&self, uses: impl IntoIterator<Item = &'a (String, CredentialUse)>) -> Faults {
        let mut faults = Faults::default();
        for (field, wanted) in uses {
            if let Err(error) = self.check(wanted) {
                faults.add_under(field, error.into());
            }
        }
        faults
    }

    /// Refuses OAuth URLs that may not carry a credential, and keeps a client secret to the client
    /// that it was given for. A URL on the account's own host is checked when it is used.
    fn faults_of_client(&self, entry: &Entry, new: &NamedIntegration) -> Faults {
        let mut faults = Faults::default();
        let Some(oauth) = &new.terms.oauth else { return faults };
        for (field, url) in
            [("oauth.authorizeUrl", &oauth.authorize_url), ("oauth.tokenUrl", &oauth.token_url)]
        {
            let check = |url| self.credentials.egress.check_transport(&url);
            if let Some(Err(error)) = OAuth::endpoint(url, None).map(check) {
                faults.add_under(field, error.into());
            }
        }
        let keeps_secret = entry.edit.is_some_and(|edit| edit.secret == SecretEdit::Kept);
        if let Some(before) = entry.before().filter(|before| before.has_secret && keeps_secret)
            && matches!(&before.item, Item::Integration(old) if !new.terms.has_client_of(&old.terms))
        {
            let message = "must be given again, or set to null, when the client, its grant or its token URL changes, or when a host is added for a token that Writ fetches by itself";
            let remedy = Remedy::StoreClientSecret { id: new.id.clone() };
            faults.merge(Faults::one("oauth.clientSecret", message).with_remedy(Some(remedy)));
        }
        faults
    }

    fn check(&self, wanted: &CredentialUse) -> Result<(), CredentialError> {
        match wanted {
            // An author without `secrets:read` is refused later, and must not learn which secrets exist.
            _ if self.credentials.secrets.is_none() => Ok(()),
            CredentialUse::Secret(wanted) => self.check_secret(wanted),
            CredentialUse::Adapter(spec) => {
                BoundAdapter::new(spec, &self.credentials.provider_urls)
                    .map_or(Ok(()), |adapter| self.check_secret(&adapter.secret_use()))
            }
            CredentialUse::Connection(wanted) => self.check_connection(wanted),
        }
    }

    fn check_secret(&self, wanted: &SecretUse) -> Result<(), CredentialError> {
        self.secret(&wanted.name)?.admits(wanted)?;
        self.credentials.egress.check_transport(&wanted.origin)
    }

    fn check_connection(&self, wanted: &ConnectionUse) -> Result<(), CredentialError> {
        let id = &wanted.integration;
        let integration = self.integrations.get(id);
        let integration = integration.ok_or_else(|| CredentialError::NoIntegration(id.clone()))?;
        integration.admits(id, &wanted.target)?;
        for (name, placement) in &wanted.secrets {
            let secret = self.secret(name)?;
            let fits = secret.allowed_placements.iter().flatten().any(|own| own == placement);
            if !secret.is_pinned() || !fits {
                return Err(CredentialError::NeedsExplicitPins(name.clone()));
            }
        }
        match &wanted.target {
            Target::Literal(origin) => self.credentials.egress.check_transport(origin),
            Target::AccountHost { .. } => Ok(()),
        }
    }

    fn secret(&self, name: &str) -> Result<&Secret, CredentialError> {
        let found = self.credentials.secrets.iter().flatten().find(|secret| secret.name == name);
        found.ok_or_else(|| CredentialError::NoSecret(name.to_owned()))
    }
}
