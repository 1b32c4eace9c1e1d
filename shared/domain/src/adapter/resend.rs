//! `resend.email_send`: sends one email from one domain.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Adapter, Fact, Kind, Operation, Preflight, Replies, SKEW, Stop, TAG, TAG_PLACEHOLDER, Write,
    configure, typed,
};
use crate::backend::encoded;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::finding::{Finding, Miss};
use crate::id::InvocationId;
use crate::impact::{EMAILS, Impact, ImpactDeclaration};
use crate::json;
use crate::method::Method;
use crate::rule::{self, refuse};

pub(super) const KIND: Kind = Kind {
    name: "resend.email_send",
    origin: "https://api.resend.com",
    method: Method::Post,
    headers: &[],
    idempotent: true,
    reference: "/id",
    side_effect: "Sends an email to everyone in to, cc and bcc. It cannot be recalled.",
    configure: configure::<Config>,
};

const FIRST_PAGE: &str = "/emails?limit=100";
const ONE_ADDRESS: &str = "must be one address, as ann@example.com or Ann <ann@example.com>, \
                           with none of <>@,;:\"()[]\\ in the name";

struct Config {
    domain: String,
    from_addresses: Option<Vec<String>>,
}

impl Read for Config {
    fn read(fields: &mut Fields) -> Option<Self> {
        let domain = fields.required("domain", rule::word(3..=253, "-."));
        let sender = |value| {
            let text = rule::string(value)?;
            match address(&text) {
                Some(found) if domain.as_ref().is_none_or(|own| is_at(found, own)) => {
                    Ok(found.to_owned())
                }
                _ => Err(refuse("must be one address at the action's domain")),
            }
        };
        let from_addresses = fields.optional("fromAddresses", rule::list(1..=50, sender));
        Some(Self { domain: domain?, from_addresses })
    }
}

/// The bare address in a mailbox. Nothing that a mail system could read as two gets through, since
/// that would be counted, and shown, as one.
fn address(mailbox: &str) -> Option<&str> {
    let is_special = |c: char| c.is_control() || "<>@,;:\"()[]\\".contains(c);
    let named = mailbox.strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let (name, address) = named.unwrap_or(("", mailbox));
    let (local, domain) = address.split_once('@')?;
    let is_atom = |part: &str| {
        !part.is_empty() && !part.contains(|c: char| is_special(c) || c.is_whitespace())
    };
    (is_atom(local) && is_atom(domain) && !name.contains(is_special)).then_some(address)
}

fn is_at(address: &str, domain: &str) -> bool {
    address.split_once('@').is_some_and(|(_, found)| found.eq_ignore_ascii_case(domain))
}

impl Config {
    fn senders(&self) -> String {
        match &self.from_addresses {
            Some(all) => format!("one of {}", all.join(", ")),
            None => format!("an address at {}", self.domain),
        }
    }

    fn may_send_as(&self, address: &str) -> bool {
        let is_listed = |all: &Vec<String>| all.iter().any(|one| one.eq_ignore_ascii_case(address));
        is_at(address, &self.domain) && self.from_addresses.as_ref().is_none_or(is_listed)
    }
}

impl Adapter for Config {
    fn sketch(&self) -> Write {
        let schema = self.input_schema();
        let names = schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
        let mut body: Value =
            names.map(|name| (name.clone(), format!("{{{{input.{name}}}}}"))).collect();
        body["tags"] = json!([{"name": TAG, "value": TAG_PLACEHOLDER}]);
        Write {
            path: "/emails".into(),
            content_type: mime::APPLICATION_JSON,
            body: body.to_string(),
        }
    }

    fn input_schema(&self) -> Value {
        let mailbox = |description: &str| json!({"type": "string", "maxLength": 320, "description": description});
        let list = |least: u8, description: &str| {
            let items = mailbox("One address");
            json!({"type": "array", "items": items, "minItems": least, "maxItems": 50, "description": description})
        };
        json!({
            "type": "object",
            "properties": {
                "from": mailbox(&format!("The sender: {}. It may be written Name <address>", self.senders())),
                "to": list(1, "The recipients"),
                "subject": {"type": "string", "minLength": 1, "maxLength": 998, "description": "One line"},
                "cc": list(0, "Who gets a copy"),
                "bcc": list(0, "Who gets a hidden copy"),
                "replyTo": mailbox("Where replies go"),
                "html": {"type": "string", "minLength": 1, "description": "The body as HTML. Give html, text or both"},
                "text": {"type": "string", "minLength": 1, "description": "The body as plain text"},
            },
            "required": ["from", "to", "subject"],
            "additionalProperties": false,
        })
    }

    fn outline(&self) -> ImpactDeclaration {
        ImpactDeclaration::exactly(
            "count(input.to) + count(input.cc) + count(input.bcc)",
            EMAILS,
            EMAILS,
        )
    }

    fn impact(&self, input: &Value) -> Vec<Impact> {
        let count = |field| input[field].as_array().map_or(0, |all| all.len() as u64);
        vec![self.outline().measured(Some(count("to") + count("cc") + count("bcc")))]
    }

    fn operation(&self, input: &Value, id: InvocationId) -> Result<Box<dyn Operation>, Faults> {
        let (input, mut faults): (Input, _) = (typed(input)?, Faults::default());
        match address(&input.from) {
            None => faults.add("from", ONE_ADDRESS),
            Some(from) if !self.may_send_as(from) => {
                faults.add("from", format!("must be {}", self.senders()))
            }
            Some(_) => {}
        }
        for (field, all) in [("to", &input.to), ("cc", &input.cc), ("bcc", &input.bcc)] {
            for (index, _) in all.iter().enumerate().filter(|(_, one)| address(one).is_none()) {
                faults.add(format!("{field}.{index}"), ONE_ADDRESS);
            }
        }
        if input.reply_to.as_deref().is_some_and(|one| address(one).is_none()) {
            faults.add("replyTo", ONE_ADDRESS);
        }
        if input.subject.contains(char::is_control) {
            faults.add("subject", "must be one line, with no control characters");
        }
        if input.html.is_none() && input.text.is_none() {
            faults.add("text", "is required unless html is given");
        }
        faults.or(Box::new(NewEmail { input, id }))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all(deserialize = "camelCase"))]
struct Input {
    from: String,
    to: Vec<String>,
    subject: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cc: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bcc: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

struct NewEmail {
    input: Input,
    id: InvocationId,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    input: &'a Input,
    tags: [Tag; 1],
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Tag {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Email {
    id: String,
    subject: Option<String>,
    to: Option<Vec<String>>,
    created_at: Option<String>,
    last_event: Option<String>,
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Email>,
    has_more: bool,
}

impl NewEmail {
    fn tag(&self) -> Tag {
        Tag { name: TAG.to_owned(), value: self.id.to_string() }
    }

    fn resembles(&self, email: &Email) -> bool {
        let bare = |mailbox: &String| address(mailbox).map(str::to_lowercase);
        email.subject.as_deref().map(str::trim) == Some(self.input.subject.trim())
            && email
                .to
                .iter()
                .flatten()
                .any(|one| bare(one) == self.input.to.first().and_then(bare))
    }

    /// The list is newest first and has no tags, so each email that could be this one is fetched.
    fn search(&self, resend: &Replies) -> Result<Option<Email>, Stop> {
        let is_earlier = |email: &Email| {
            let time = email.created_at.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
            time.is_some_and(|time| time < self.id.0.time() - SKEW)
        };
        let mut seen = vec![FIRST_PAGE.to_owned()];
        loop {
            let Page { data, has_more } = resend.get(&seen[seen.len() - 1])?;
            for listed in data.iter().filter(|email| self.resembles(email)) {
                let email: Email = resend.get(&format!("/emails/{}", encoded(&listed.id)))?;
                if email.tags.iter().flatten().any(|tag| *tag == self.tag()) {
                    return Ok(Some(email));
                }
            }
            let last = data.last().filter(|last| has_more && !is_earlier(last));
            let next = last.map(|last| format!("{FIRST_PAGE}&after={}", encoded(&last.id)));
            let Some(next) = next.filter(|next| !seen.contains(next)) else { return Ok(None) };
            seen.push(next);
        }
    }
}

impl Operation for NewEmail {
    /// Nothing is read: the safest key can only send, and Resend refuses a domain that is not its team's.
    fn preflight(&self, _: &Replies) -> Result<Preflight, Stop> {
        let Input { from, to, subject, cc, bcc, reply_to, .. } = &self.input;
        let lists = [
            ("From", std::slice::from_ref(from)),
            ("To", to),
            ("Cc", cc),
            ("Bcc", bcc),
            ("Reply to", reply_to.as_slice()),
        ];
        let lists = lists.into_iter().filter(|(_, all)| !all.is_empty());
        let lists = lists.map(|(label, all)| Fact::addresses(label, all));
        Ok(Preflight {
            facts: lists.chain([Fact::text("Subject", subject)]).collect(),
            basis: None,
        })
    }

    fn write(&self, _: Option<&str>) -> Write {
        let body = json::to_text(&Body { input: &self.input, tags: [self.tag()] });
        Write { path: "/emails".into(), content_type: mime::APPLICATION_JSON, body }
    }

    fn find(&self, reference: Option<&str>, resend: &Replies) -> Result<Finding, Stop> {
        let path = reference.map_or_else(|| FIRST_PAGE.to_owned(), |id| format!("/emails/{id}"));
        if resend.answer(&path)?.body["name"] == "restricted_api_key" {
            return Ok(Finding::Unreadable("The Resend key can send, but not read.".into()));
        }
        let found = if reference.is_some() { resend.look_up(&path)? } else { self.search(resend)? };
        let Some(Email { id, last_event, .. }) = found else {
            return Ok(Finding::Mismatch(Miss::new("Resend has no email for this call.")));
        };
        let event = last_event.as_deref().unwrap_or("queued");
        let says = format!("The last event of the email {id:.100} is {event:.40}.");
        Ok(match event {
            "sent" | "delivered" | "delivery_delayed" | "opened" | "clicked" | "complained" => {
                Finding::Matched
            }
            "failed" | "canceled" => Finding::Failed(says),
            // Other recipients may have it, so it still counts.
            "bounced" | "suppressed" => Finding::FellShort(says),
            _ => Finding::InProgress(says),
        })
    }
}
