//! The provider's replies to a back end's reads.
//!
//! A back end's step is run again after each reply is fetched, until it asks for no more. So it is
//! written as if it could wait, and is still a pure function of what the provider said.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::utf8_percent_encode;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ReadRequest;
use crate::credential::CredentialError;
use crate::fault::Faults;
use crate::reply::Reply;
use crate::request::ALL_BUT_UNRESERVED;

/// The most reads in one step, which bounds a search through pages.
const MAX_READS: usize = 30;
const MAX_QUOTED_SIZE: usize = 500;

/// Why a step has no result yet.
#[derive(Debug)]
pub enum Stop<Read = String> {
    /// It needs the reply to this read. An adapter names one by its path and query.
    Read(Read),
    Obstacle(Obstacle),
}

/// Why a call cannot go ahead, found before anything was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// The input does not fit the provider's records.
    #[error(transparent)]
    InvalidInput(Faults),
    /// The credential is missing, rejected, or of the wrong account.
    #[error(transparent)]
    Credential(#[from] CredentialError),
    /// The provider gave no usable answer.
    #[error("{0}")]
    Unreachable(String),
}

impl<Read> Stop<Read> {
    pub(crate) fn invalid_input(path: &str, message: impl Into<String>) -> Self {
        Self::Obstacle(Obstacle::InvalidInput(Faults::one(path, message)))
    }

    pub(crate) fn credential(why: String) -> Self {
        Self::Obstacle(CredentialError::Rejected(why).into())
    }

    pub(crate) fn unreachable(why: String) -> Self {
        Self::Obstacle(Obstacle::Unreachable(why))
    }
}

/// The replies that have been fetched for one step, by the names of their reads.
#[derive(Default)]
pub struct Replies(HashMap<String, Answer>);

pub(crate) struct Answer {
    pub reply: Reply,
    /// Null unless the reply is whole JSON.
    pub body: Value,
}

impl Replies {
    /// Keeps the reply to a read that the step asked for.
    pub fn add(&mut self, read: ReadRequest, reply: Reply) {
        let body = reply.json().unwrap_or_default();
        self.0.insert(read.name, Answer { reply, body });
    }

    /// Every reply that has been fetched.
    pub fn all(&self) -> impl Iterator<Item = &Reply> {
        self.0.values().map(|answer| &answer.reply)
    }

    /// The reply to the read of this name, if it has been fetched.
    pub(crate) fn reply(&self, name: &str) -> Option<&Reply> {
        self.0.get(name).map(|answer| &answer.reply)
    }

    /// The reply, whatever its status.
    pub(crate) fn answer(&self, path: &str) -> Result<&Answer, Stop> {
        self.0.get(path).ok_or_else(|| match self.0.len() {
            ..MAX_READS => Stop::Read(path.to_owned()),
            _ => Stop::unreachable(format!("the search was given up after {MAX_READS} reads")),
        })
    }

    /// `None` for a 404.
    pub(crate) fn look_up<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Stop> {
        match self.answer(path)?.reply.status {
            404 => Ok(None),
            _ => self.get(path).map(Some),
        }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Stop> {
        let Answer { reply, body } = self.answer(path)?;
        if reply.is_success() && reply.unreadable {
            return Err(Stop::unreachable(format!("the reply to GET {path} could not be decoded")));
        }
        if reply.is_success() {
            return T::deserialize(body).map_err(|error| {
                let error = quoted(&error.to_string());
                Stop::unreachable(format!(
                    "the reply to GET {path} has an unexpected shape: {error}"
                ))
            });
        }
        let said = body["error"]["message"].as_str().or(body["message"].as_str());
        let said = said.map(|said| format!(" ({})", quoted(said))).unwrap_or_default();
        let why = format!("the provider answered {} to GET {path}{said}", reply.status);
        Err(match reply.status {
            _ if reply.is_rate_limited() => Stop::unreachable(why + ": its rate limit is used up"),
            401 | 403 => Stop::credential(why),
            _ => Stop::unreachable(why),
        })
    }
}

/// A provider's words, whole or not at all. A mask would not recognise a value that had been cut.
fn quoted(words: &str) -> String {
    match words.len() {
        ..=MAX_QUOTED_SIZE => words.to_owned(),
        size => format!("a message of {size} bytes"),
    }
}

/// Text as one path segment or query value.
pub(crate) fn encoded(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED)
}
