//! Puts the operator's secrets where the document asks for credentials.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::inputs::encode;
use super::openapi::{OpenApi, Operation};
use super::options::{Auth, Options, SECRET, slot};
use super::parameter::Parameter;
use super::tree::{items, members};
use crate::fault::{Faults, join};

const AUTHORIZATION: &str = "Authorization";
/// Names that mean a credential in a header or a query, without their `x-` and their punctuation.
const CREDENTIAL_NAMES: [&str; 7] = [
    "accesstoken",
    "apikey",
    "apitoken",
    "authtoken",
    "authorization",
    "oauthtoken",
    "privatetoken",
];

/// Where a credential goes. The places are in the order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place<'a> {
    Bearer,
    Header(&'a str),
    Basic,
    Cookie(&'a str),
    Query(&'a str),
}

/// A document's security schemes, and the secrets that were given for them.
pub(super) struct Security<'a> {
    options: &'a Options,
    schemes: IndexMap<&'a str, Place<'a>>,
    /// The name of the secret for each place that has one.
    secrets: Vec<(Place<'a>, &'a str)>,
}

/// The templates that carry one operation's credentials.
#[derive(Default)]
pub(super) struct Credentials {
    pub headers: IndexMap<String, String>,
    pub query: Vec<String>,
    /// The action's `auth`.
    pub auth: Option<Value>,
    pub warnings: Vec<String>,
}

impl<'a> Place<'a> {
    /// `None` for a scheme that takes more than a fixed value, such as Digest or mutual TLS.
    fn of_scheme(scheme: &'a Value) -> Option<Self> {
        let is = |name: &str| {
            scheme["scheme"].as_str().is_some_and(|its| its.eq_ignore_ascii_case(name))
        };
        match scheme["type"].as_str()? {
            "oauth2" | "openIdConnect" => Some(Self::Bearer),
            "http" if is("bearer") => Some(Self::Bearer),
            "http" if is("basic") => Some(Self::Basic),
            "basic" => Some(Self::Basic),
            "apiKey" => Self::named(scheme["in"].as_str()?, scheme["name"].as_str()?),
            _ => None,
        }
    }

    fn named(place: &str, name: &'a str) -> Option<Self> {
        match place {
            "header" => Some(Self::Header(name)),
            "query" => Some(Self::Query(name)),
            "cookie" => Some(Self::Cookie(name)),
            _ => None,
        }
    }

    fn header(self) -> Option<&'a str> {
        match self {
            Self::Bearer | Self::Basic => Some(AUTHORIZATION),
            Self::Header(name) => Some(name),
            Self::Cookie(_) => Some("Cookie"),
            Self::Query(_) => None,
        }
    }

    fn is_header(self, name: &str) -> bool {
        self.header().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

impl<'a> Security<'a> {
    /// Reads the schemes, and gives each secret of `options` its place.
    pub fn new(api: &OpenApi<'a>, options: &'a Options) -> Result<Self, Faults> {
        let (root, resolve) = (api.references.root, |value| api.references.resolve(value).ok());
        let listed = root.get("securityDefinitions");
        let listed = listed.or_else(|| resolve(&resolve(&root["components"])?["securitySchemes"]));
        let read = |(name, scheme)| Some((name, Place::of_scheme(resolve(scheme)?)?));
        let schemes = listed.into_iter().flat_map(members).filter_map(read).collect();
        let mut security = Self { options, schemes, secrets: Vec::new() };
        let Some(auth) = &options.auth else { return Ok(security) };

        let mut faults = Faults::default();
        for (scheme, secret) in &auth.schemes {
            match security.schemes.get(scheme.as_str()) {
                Some(place) => security.secrets.push((*place, secret)),
                None => {
                    let known = Vec::from_iter(security.schemes.keys().copied()).join(", ");
                    let message = format!(
                        "{scheme} is not among the document's security schemes that Writ can send: [{known}]"
                    );
                    faults.add(join("auth.schemes", scheme), message);
                }
            }
        }
        let place = security.main_place(api, auth);
        if place.is_none() && auth.secret_name.is_some() && !auth.schemes.is_empty() {
            faults.add("auth.secretName", "would not be used, since auth.schemes already gives every security scheme a secret");
        }
        security.secrets.extend(place.zip(auth.secret_name.as_deref()));
        if auth.user.is_none() && security.secrets.iter().any(|(place, _)| *place == Place::Basic) {
            faults.add(
                "auth.user",
                "is required, as the document asks for Basic authentication; give {{secret}} if the \
                 secret is itself the user name",
            );
        }
        faults.or(security)
    }

    /// The place of `auth.secretName`: the one that the operator names, or that most operations take.
    fn main_place(&self, api: &OpenApi<'a>, auth: &'a Auth) -> Option<Place<'a>> {
        if let Some(name) = &auth.header_name {
            return Some(Place::Header(name));
        }
        if auth.user.is_some() && self.secret_at(Place::Basic).is_none() {
            return Some(Place::Basic);
        }
        let mut uses: IndexMap<&str, usize> = self.schemes.keys().map(|name| (*name, 0)).collect();
        for operation in &api.operations {
            for (name, _) in items(api.inherited(operation, "security")).flat_map(members) {
                uses.entry(name).and_modify(|count| *count += 1);
            }
        }
        let open = self.schemes.iter().filter(|(_, place)| self.secret_at(**place).is_none());
        let (_, place) = open.min_by_key(|(name, place)| (Reverse(uses[**name]), **place))?;
        // A template spells out a header's whole value.
        let is_spelt_out = *place == Place::Basic && auth.value_template.is_some();
        Some(if is_spelt_out { Place::Header(AUTHORIZATION) } else { *place })
    }

    fn secret_at(&self, wanted: Place) -> Option<&'a str> {
        self.secrets.iter().find(|(place, _)| *place == wanted).map(|(_, secret)| *secret)
    }

    /// Whether the operator's own header, by `auth.headerName` or `headers`, fills `place`.
    fn is_fixed(&self, place: Place) -> bool {
        self.options.fixed_header_names().any(|name| place.is_header(name))
    }

    /// Whether `parameter` holds a credential, by a scheme or by its name, and so is no input.
    pub fn is_credential(&self, parameter: &Parameter) -> bool {
        let Parameter { name, place, fields, .. } = *parameter;
        let by_scheme = self.schemes.values().any(|its| match place {
            "header" => its.is_header(name),
            _ => Place::named(place, name) == Some(*its),
        });
        let bare = name.to_lowercase().trim_start_matches("x-").replace(['-', '_'], "");
        let is_sent_openly = matches!(place, "header" | "query");
        by_scheme
            || (is_sent_openly && CREDENTIAL_NAMES.contains(&bare.as_str()))
            || (place == "header" && bare == "token")
            || (place != "path" && is_described_as_credential(name, fields["description"].as_str()))
    }

    /// The credentials of `operation`, whose `parameters` are those that hold one.
    pub fn credentials(
        &self,
        api: &OpenApi<'a>,
        operation: &Operation<'a>,
        parameters: &[Parameter<'a>],
    ) -> Credentials {
        let mut credentials = Credentials::default();
        let auth = self.options.auth.as_ref();
        let (mut sent, missing) = self.choose(api, operation);
        if let Some(secret) = auth.and_then(|auth| auth.secret_name.as_deref()) {
            if let Some(name) = auth.and_then(|auth| auth.header_name.as_deref()) {
                sent.retain(|(place, _)| !place.is_header(name));
                sent.push((Place::Header(name), secret));
            } else if self.secrets.is_empty() {
                // With no scheme, a parameter is all that the document says of the place.
                let named = parameters.iter().find_map(|its| Place::named(its.place, its.name));
                let named = named.filter(|place| !place.is_header(AUTHORIZATION));
                sent.push((named.unwrap_or(Place::Bearer), secret));
            }
        }
        for (place, secret) in &sent {
            credentials.add(*place, secret, auth);
        }
        if auth.is_none() && !missing.is_empty() {
            credentials
                .warn("the document asks for a credential, and none is sent; import with auth");
        } else if !missing.is_empty()
            && (missing.len() > 1 || auth.is_none_or(|its| its.header_name.is_none()))
        {
            credentials
                .warn(format!("no secret is sent for the scheme {:.200}", missing.join(" and ")));
        }
        for Parameter { name, place, is_required, .. } in parameters {
            let own = Place::named(place, name);
            let fills = |(its, _): &(Place, _)| {
                own == Some(*its) || (*place == "header" && its.is_header(name))
            };
            if !sent.iter().any(fills) && (*is_required || sent.is_empty()) {
                credentials.warn(format!("{name:.100} in the {place:.20} is taken for a credential, so it is no input and is not sent"));
            }
        }
        credentials
    }

    /// The secrets for the best of the operation's choices, and the schemes of it that have none.
    fn choose(
        &self,
        api: &OpenApi<'a>,
        operation: &Operation<'a>,
    ) -> (Vec<(Place<'a>, &'a str)>, Vec<&'a str>) {
        let choices: Vec<_> = items(api.inherited(operation, "security")).collect();
        let is_public = operation.fields.get("security").is_some() && !self.schemes.is_empty();
        let weigh = |choice: &&'a Value| {
            let (mut sent, mut missing, mut met) = (Vec::new(), Vec::new(), 0);
            for (name, _) in members(choice) {
                let own = self.options.auth.as_ref().and_then(|auth| auth.schemes.get(name));
                let secret = |place| own.map(String::as_str).or(self.secret_at(place));
                match self.schemes.get(name).map(|place| (*place, secret(*place))) {
                    Some((place, _)) if self.is_fixed(place) => met += 1,
                    Some((place, Some(secret))) => sent.push((place, secret)),
                    _ => missing.push(name),
                }
            }
            (met + sent.len(), sent, missing)
        };
        let best =
            choices.iter().map(weigh).min_by_key(|(met, _, missing)| (*met == 0, missing.len()));
        match best {
            Some((_, sent, missing)) if !self.schemes.is_empty() => {
                // An operator who gives a user name knows of a scheme that the document does not.
                let is_undeclared =
                    |(place, _): &&(Place, _)| !self.schemes.values().any(|its| its == place);
                let undeclared = self.secrets.iter().filter(is_undeclared).copied();
                let sent: Vec<_> = sent.into_iter().chain(undeclared.clone()).collect();
                let is_replaced = missing.len() == 1 && undeclared.count() > 0;
                (sent, if is_replaced { Vec::new() } else { missing })
            }
            Some((_, _, missing)) if self.options.auth.is_none() => (Vec::new(), missing),
            None if is_public => Default::default(),
            _ => (self.secrets.clone(), Vec::new()),
        }
    }
}

impl Credentials {
    fn add(&mut self, place: Place, secret: &str, auth: Option<&Auth>) {
        let main = auth.filter(|auth| auth.secret_name.as_deref() == Some(secret));
        let template = main.and_then(|auth| auth.value_template.as_deref());
        let plain = if place == Place::Bearer { "Bearer {{secret}}" } else { SECRET };
        let value = slot(template.unwrap_or(plain), secret);
        match place {
            Place::Basic => {
                let user = auth.and_then(|auth| auth.user.as_deref()).unwrap_or_default();
                let password = if user.contains(SECRET) { "" } else { &value };
                self.auth =
                    Some(json!({"basic": {"user": slot(user, secret), "password": password}}));
            }
            Place::Query(name) => self.query.push(format!("{}={value}", encode(name))),
            Place::Cookie(name) => {
                let all = self.headers.entry("Cookie".into()).or_default();
                all.extend([if all.is_empty() { "" } else { "; " }, &encode(name), "=", &value]);
            }
            Place::Bearer | Place::Header(_) => {
                self.headers.extend(place.header().map(|name| (name.to_owned(), value)));
            }
        }
        let was_chosen = main.is_some_and(|auth| auth.header_name.is_some());
        if matches!(place, Place::Header(_))
            && place.is_header(AUTHORIZATION)
            && template.is_none()
            && !was_chosen
        {
            self.warn("Authorization holds the secret alone; if the provider wants a word before it, give valueTemplate");
        }
    }

    fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

/// Whether a field called `token` is a credential. As often it is a cursor, or a record's id.
pub(super) fn is_described_as_credential(name: &str, description: Option<&str>) -> bool {
    let says_so = |text: &str| {
        let text = text.to_lowercase();
        ["authentication token", "auth token"].iter().any(|words| text.starts_with(words))
    };
    name == "token" && description.is_some_and(says_so)
}
