//! The fields of a query or a form.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::http::Uri;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use writ_domain::fields::Fields;
use writ_engine::{PageRequest, Result};

use crate::http::body;
use crate::http::success::Cursor;

const MAX_FORM_SIZE: usize = 64 * 1024;
const TIME_FIELDS: [&str; 2] = ["since", "until"];

/// A field that was left blank is absent.
#[derive(Clone, Default)]
pub struct Params(BTreeMap<String, String>);

impl Params {
    pub fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub async fn of_form(form: Body) -> Result<Self> {
        Ok(Self::parse(&body::bytes(form, MAX_FORM_SIZE).await.map_err(|failure| failure.0)?))
    }

    pub fn parse(encoded: &[u8]) -> Self {
        // A browser sends each line break as two characters, having counted it as one.
        let fields = form_urlencoded::parse(encoded)
            .map(|(name, value)| (name.into_owned(), value.trim().replace("\r\n", "\n")));
        Self(fields.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether any of these fields is given.
    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.0.contains_key(*name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// A time. One with no zone, as a browser without script sends it, is in UTC.
    pub fn time(&self, name: &str) -> Option<Timestamp> {
        let text = self.get(name)?;
        let civil = || text.parse::<DateTime>().ok().filter(|_| !text.contains('['));
        text.parse().ok().or_else(|| Offset::UTC.to_timestamp(civil()?).ok())
    }

    /// Reads the named fields into a command, by the rules that the API reads it with.
    pub fn read<T>(
        &self,
        names: &[&str],
        read: impl FnOnce(&mut Fields) -> Option<T>,
    ) -> Result<T> {
        let given = names.iter().filter_map(|&name| {
            let time = TIME_FIELDS.contains(&name).then(|| self.time(name)).flatten();
            Some((name, time.map_or(self.get(name)?.to_owned(), |time| time.to_string())))
        });
        Ok(Fields::read(given.collect(), read)?)
    }

    /// The position that `cursor` names in a list that is all in memory.
    pub fn offset(&self) -> Result<usize> {
        self.read(&["cursor"], |fields| Some(Cursor::read(fields).cursor))
    }

    pub fn page(&self, limit: usize) -> Result<PageRequest> {
        let read = |fields: &mut Fields| Some(PageRequest { limit, ..PageRequest::read(fields) });
        self.read(&["cursor"], read)
    }

    pub fn with(&self, name: &str, value: Option<&str>) -> Self {
        let mut fields = self.0.clone();
        match value {
            Some(value) => fields.insert(name.to_owned(), value.to_owned()),
            None => fields.remove(name),
        };
        Self(fields)
    }

    /// Moves the named fields out.
    pub fn take(&mut self, names: &[&str]) -> Self {
        Self(names.iter().filter_map(|name| self.0.remove_entry(*name)).collect())
    }

    /// These fields and `more`.
    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// The same list from its first page.
    pub fn rewound(&self) -> Self {
        self.with("cursor", None).with("back", None)
    }

    /// These as a query.
    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    /// The address of `path` with these as its query.
    pub fn link(&self, path: &str) -> String {
        if self.0.is_empty() { path.to_owned() } else { format!("{path}?{}", self.encoded()) }
    }
}

/// A form that has nothing to report.
impl From<()> for Params {
    fn from((): ()) -> Self {
        Self::default()
    }
}
