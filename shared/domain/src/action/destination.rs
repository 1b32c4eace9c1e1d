//! Where an action's requests, and the secrets in them, can go.

use super::Spec;
use super::read_back::ReadBackRule;
use crate::adapter::AdapterSpec;
use crate::connection::{ConnectionUse, Target};
use crate::request::Credential;
use crate::secret_use::{Placement, SecretUse};
use crate::template::{Mention, Parser, Part, UrlTemplate};

/// What a caller of the action can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// One host, with no credential.
    FixedAndAnonymous,
    Privileged,
}

/// One use of a credential, to be judged when its action is saved.
#[derive(Clone, Debug)]
pub enum CredentialUse {
    Secret(SecretUse),
    /// Where its secret goes depends on the deployment.
    Adapter(AdapterSpec),
    Connection(ConnectionUse),
}

/// Every way in which a write or its read-back uses a credential, each once.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub secrets: Vec<SecretUse>,
    pub connection: Option<ConnectionUse>,
    /// Whether input or a connected account chooses the host.
    pub has_open_host: bool,
    /// Each use in a template, with the field that makes it.
    pub(super) by_field: Vec<(String, CredentialUse)>,
}

/// Checks that credentials, governed calls and read-backs go to one host that input cannot choose,
/// and lists the uses of credentials.
pub(super) fn check(
    parser: &mut Parser,
    spec: &Spec,
    url: &UrlTemplate,
    read_back: Option<&ReadBackRule>,
) -> Uses {
    let Some(target) = url.target() else {
        let has_credential =
            parser.mentions.iter().any(|mention| matches!(mention.part, Part::Credential(_)));
        if has_credential || spec.is_governed() {
            let message = "must have a literal host, since the action uses a secret or is governed";
            parser.faults.add("urlTemplate", message);
        }
        return Uses { has_open_host: true, ..Uses::default() };
    };
    if read_back.is_some_and(|rule| rule.template.url.target() != Some(target)) {
        parser.faults.add(
            "verify.url",
            format!("must have the action's own scheme, host and port: {target}"),
        );
    }
    let (mut secrets, mut at_account_host, mut by_field) = (Vec::new(), Vec::new(), Vec::new());
    for Mention { field, part, placement } in &parser.mentions {
        let Part::Credential(Credential::Secret(name)) = part else { continue };
        let Target::Literal(origin) = target else {
            at_account_host.push((name.to_string(), *placement));
            continue;
        };
        let used =
            SecretUse { name: name.to_string(), placement: *placement, origin: origin.clone() };
        by_field.push((field.clone(), CredentialUse::Secret(used.clone())));
        if !secrets.contains(&used) {
            secrets.push(used);
        }
    }
    let has_open_host = matches!(target, Target::AccountHost { .. });
    let connection = check_connection(parser, target, at_account_host).map(|(field, used)| {
        by_field.push((field, CredentialUse::Connection(used.clone())));
        used
    });
    Uses { secrets, connection, has_open_host, by_field }
}

/// Finds the action's use of a connected account, with the field that makes it. An action may use
/// only one integration.
fn check_connection(
    parser: &mut Parser,
    target: &Target,
    secrets: Vec<(String, Placement)>,
) -> Option<(String, ConnectionUse)> {
    let mut tokens = parser.mentions.iter().filter_map(|mention| match &mention.part {
        Part::Credential(Credential::Connection(id)) => Some((&mention.field, id)),
        _ => None,
    });
    let Some((field, id)) = tokens.next() else {
        if let Target::AccountHost { .. } = target {
            parser.faults.add(
                "urlTemplate",
                "{{connection.host}} needs a header with {{connection:<integration>}}",
            );
        }
        return None;
    };
    for (field, _) in tokens.filter(|(_, other)| *other != id) {
        parser.faults.add(
            field,
            format!("an action can use only one integration, and this one already uses {id}"),
        );
    }
    let used = ConnectionUse { integration: id.to_string(), target: target.clone(), secrets };
    Some((field.clone(), used))
}
