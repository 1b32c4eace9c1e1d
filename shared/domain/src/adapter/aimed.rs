//! An adapter joined to its origin and secret: what all adapters' requests and replies share.

use http::HeaderName;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;
use url::Url;

use super::{Adapter, AdapterSpec, Effect, Kind, Origins};
use crate::action::{Method, Placement, SecretUse};
use crate::fault::Faults;
use crate::id::InvocationId;
use crate::impact::Impact;
use crate::reply::Reply;
use crate::request::{Credential, Encoding, Rendered, Slotted};
use crate::rule::{self, refuse};

pub struct Aimed {
    kind: &'static Kind,
    adapter: Box<dyn Adapter>,
    origin: Url,
    secret: String,
}

impl Aimed {
    pub fn new(spec: &AdapterSpec, origins: &Origins) -> Result<Self, Faults> {
        let (kind, adapter) = spec.configured()?;
        let origin = origins.get(kind.provider()).map_or(kind.origin, Url::as_str);
        let origin = Url::parse(origin).map_err(|error| refuse(error.to_string()))?;
        Ok(Self { kind, adapter, origin, secret: spec.credential_secret.clone() })
    }

    pub fn secret_use(&self) -> SecretUse {
        let (name, origin) = (self.secret.clone(), self.origin.clone());
        SecretUse { name, placement: Placement::Header, origin }
    }

    pub fn can_replay(&self) -> bool {
        self.kind.idempotent
    }

    /// `input` has been prepared.
    pub fn effect(&self, input: &Value, id: InvocationId) -> Result<Box<dyn Effect>, Faults> {
        self.adapter.effect(input, id).map_err(|faults| faults.under("input"))
    }

    pub(crate) fn impact(&self, input: &Value) -> Vec<Impact> {
        self.adapter.impact(input)
    }

    /// The GET that an adapter asked for.
    pub fn read(&self, path: &str) -> Rendered {
        let mut bearer = Slotted::from("Bearer ".to_owned());
        bearer.push_slot(Credential::Secret(self.secret.as_str().into()), Encoding::Header);
        let fixed = self.kind.headers.iter();
        let fixed =
            fixed.map(|(name, value)| (HeaderName::from_static(name), value.to_string().into()));
        Rendered {
            method: Method::Get,
            url: format!("{}{path}", self.origin.as_str().trim_end_matches('/')).into(),
            headers: fixed.chain([(AUTHORIZATION, bearer)]).collect(),
            body: None,
        }
    }

    pub fn write(&self, effect: &dyn Effect, id: InvocationId, basis: Option<&str>) -> Rendered {
        let write = effect.write(basis);
        let mut request = self.read(&write.path);
        request.headers.push((CONTENT_TYPE, write.content_type.to_string().into()));
        if self.kind.idempotent {
            request
                .headers
                .push((HeaderName::from_static("idempotency-key"), id.to_string().into()));
        }
        Rendered { method: self.kind.method, body: Some(write.body.into()), ..request }
    }

    /// The id of what was written, if the reply has one that can go in a URL as it is.
    pub(crate) fn reference(&self, reply: &Reply) -> Option<String> {
        let body = reply.json().filter(|_| reply.is_success())?;
        rule::word(1..=255, "_-")(body.pointer(self.kind.reference)?.clone()).ok()
    }
}
