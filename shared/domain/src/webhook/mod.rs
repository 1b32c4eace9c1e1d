//! Webhooks as an operator declares them, and which events each one gets.

mod delivery;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

pub use self::delivery::{Notice, Receiver};
use crate::address::web_url;
use crate::event::{Event, EventType};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::id::WebhookId;
use crate::{access, rule};

/// The form of the requests that a webhook gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// Standard Webhooks.
    #[default]
    Standard,
    /// A Slack incoming webhook.
    Slack,
}

/// All that anyone may know of a webhook. Its URL is often a credential, so only the host is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub id: WebhookId,
    pub name: String,
    pub host: String,
    pub format: Format,
    pub events: BTreeSet<EventType>,
    /// If there are any, it is told only of what one of these groups is asked to decide.
    #[serde(default)]
    pub groups: BTreeSet<String>,
    pub created_at: Timestamp,
}

impl Webhook {
    /// Whether it is to be told of `event`.
    pub fn takes(&self, event: &Event) -> bool {
        self.events.contains(&event.kind)
            && (self.groups.is_empty() || !self.groups.is_disjoint(&event.data.approver_groups))
    }
}

/// A webhook as a file has it, without its URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WebhookTerms {
    /// That of a webhook which exists.
    pub name: String,
    #[schema(required = false)]
    pub format: Format,
    /// By default, all but `invocation.finished`.
    #[schema(required = false)]
    pub events: BTreeSet<EventType>,
    /// Only the events of requests and calls that one of these groups is asked to decide.
    #[schema(required = false)]
    pub groups: BTreeSet<String>,
}

/// The events that belong to no group, and their names.
const GROUPLESS_EVENTS: [(EventType, &str); 2] = [
    (EventType::Configured, "configuration.changed"),
    (EventType::LimitNearlyFull, "limit.nearly_full"),
];

impl WebhookTerms {
    /// Terms without the events that a webhook for some groups never gets.
    fn new(
        name: String,
        format: Format,
        mut events: BTreeSet<EventType>,
        groups: BTreeSet<String>,
    ) -> Self {
        if !groups.is_empty() {
            for (kind, _) in GROUPLESS_EVENTS {
                events.remove(&kind);
            }
        }
        Self { name, format, events, groups }
    }

    fn read_named(fields: &mut Fields, name: String) -> Self {
        let format = fields.optional("format", rule::choice).unwrap_or_default();
        let events = fields.optional("events", rule::set(1..=EventType::ALL.len(), rule::choice));
        let groups = fields.optional("groups", access::groups()).unwrap_or_default();
        for (kind, name) in GROUPLESS_EVENTS {
            if !groups.is_empty() && events.as_ref().is_some_and(|named| named.contains(&kind)) {
                fields
                    .fault("events", format!("{name} is never sent to a webhook that has groups; leave out this event, or groups"));
            }
        }
        Self::new(name, format, events.unwrap_or_else(EventType::defaults), groups)
    }

    /// The webhook with these terms, whose URL is at `host`.
    pub fn describe(self, id: WebhookId, host: String) -> Webhook {
        let Self { name, format, events, groups } = self;
        Webhook { id, name, host, format, events, groups, created_at: id.0.time() }
    }
}

impl Read for WebhookTerms {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = fields.required("name", rule::label(1..=200));
        Some(Self::read_named(fields, name.unwrap_or_default()))
    }
}

impl From<&Webhook> for WebhookTerms {
    fn from(webhook: &Webhook) -> Self {
        let Webhook { name, format, events, groups, .. } = webhook.clone();
        Self::new(name, format, events, groups)
    }
}

/// A request to create a webhook.
#[derive(ToSchema)]
pub struct NewWebhook {
    /// By default, the URL's host.
    pub name: Option<String>,
    #[schema(value_type = String, write_only)]
    pub url: Url,
    #[schema(required = false)]
    pub format: Format,
    /// By default, all but `invocation.finished`.
    #[schema(required = false)]
    pub events: BTreeSet<EventType>,
    /// Only the events of requests and calls that one of these groups is asked to decide.
    #[schema(required = false)]
    pub groups: BTreeSet<String>,
}

impl Read for NewWebhook {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = fields.optional("name", rule::label(1..=200));
        let url = fields.required("url", receiver_url);
        let WebhookTerms { format, events, groups, .. } =
            WebhookTerms::read_named(fields, String::new());
        Some(Self { name, url: url?, format, events, groups })
    }
}

fn receiver_url(value: Value) -> Result<Url, Faults> {
    let plain = |url: &Url| url.username().is_empty() && url.password().is_none();
    let url = web_url(&rule::text(1..=2048)(value)?).filter(plain);
    url.ok_or_else(|| rule::refuse("must be an https URL with no user name"))
}

impl NewWebhook {
    /// The host of its URL.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// All of it but its URL.
    pub fn terms(&self) -> WebhookTerms {
        let name = self.name.as_deref().unwrap_or(self.host()).to_owned();
        let (events, groups) = (self.events.clone(), self.groups.clone());
        WebhookTerms { name, format: self.format, events, groups }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn the_terms_of_a_webhook_for_some_groups_can_be_read_again_when_they_are_spelt_out() {
        let given = serde_json::json!({"name": "finance", "groups": ["finance"]});
        let terms = WebhookTerms::from_value(given).unwrap();
        assert_eq!(WebhookTerms::from_value(json::to_value(&terms)).unwrap(), terms);
    }
}
