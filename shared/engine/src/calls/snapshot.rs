//! One document made of the outputs of many reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use utoipa::ToSchema;
use writ_domain::invocation::{Input, Status};
use writ_domain::sizes;

use super::invoke::{Invoke, Invoker};
use crate::config::Action;
use crate::identity::{Caller, Permit, can};
use crate::{Error, Result};

const MAX_CONCURRENT_CALLS: usize = 64;
/// The size of all the outputs together. Written as text inside JSON, they still fit a Lambda's reply.
const MAX_SIZE: usize = sizes::REPLY_READ;

/// The present state of the connected systems.
#[derive(Default, Serialize, ToSchema)]
pub struct Snapshot {
    /// Each action's output, at its `snapshotKey`.
    #[schema(value_type = Object)]
    data: BTreeMap<String, Node>,
    errors: Vec<SnapshotError>,
}

/// An action whose output is missing from the snapshot, and why.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotError {
    action: String,
    snapshot_key: String,
    message: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Node {
    Output(Box<RawValue>),
    Branch(BTreeMap<String, Node>),
}

/// Why one action's output is left out.
#[derive(Debug, thiserror::Error)]
enum Omission {
    #[error(
        "Another action's snapshotKey is the same as this one, or one of them is inside the other."
    )]
    KeyTaken,

    #[error("The reply is too large, or is not text.")]
    UnusableReply,
    #[error("{0}")]
    CallFailed(String),
    #[error(transparent)]
    Error(#[from] Error),
}

/// Takes snapshots.
pub struct Snapshots {
    invoker: Arc<Invoker>,
}

impl Snapshots {
    pub(crate) fn new(invoker: &Arc<Invoker>) -> Self {
        Self { invoker: invoker.clone() }
    }

    /// Calls every action that has a place in the snapshot and is open to the caller. A read that
    /// fails is listed among the errors, and spoils nothing else.
    #[crate::boxed]
    pub async fn take(&self, caller: &Caller) -> Result<Snapshot> {
        let Ok(caller) = &caller.permit() else { return Ok(Snapshot::default()) };
        let live = caller.revision.live_actions().await?;
        let mut reads = Vec::new();
        for action in live.iter().filter(|action| action.is_open_to(caller.principal())) {
            if let Some(key) = action.definition.snapshot_placement() {
                reads.push(async move { (action, key, self.output_of(caller, action).await) });
            }
        }
        let mut outputs = stream::iter(reads).buffered(MAX_CONCURRENT_CALLS);
        let (mut snapshot, mut size) = (Snapshot::default(), 0);
        while let Some((action, key, output)) = outputs.next().await {
            let placed = output.and_then(|output| {
                let with_it = size + output.get().len();
                sizes::check("snapshot with this output", with_it, MAX_SIZE)
                    .map_err(Error::from)?;
                place(&mut snapshot.data, key, output).map(|()| size = with_it)
            });
            let Err(omission) = placed else { continue };
            if let Omission::Error(error) = &omission
                && error.is_server_fault()
            {
                tracing::warn!(cause = error.cause(), "a part of a snapshot was not read");
            }
            let (action, snapshot_key) = (action.definition.name.clone(), key.to_owned());
            snapshot.errors.push(SnapshotError {
                action,
                snapshot_key,
                message: omission.to_string(),
            });
        }
        Ok(snapshot)
    }

    async fn output_of(
        &self,
        caller: &Permit<can::Invoke>,
        action: &Action,
    ) -> Result<Box<RawValue>, Omission> {
        let plain = Invoke::plain(action.id.to_string(), Input::default());
        // Looking at a snapshot must never put a request in front of a person.
        let invoke = Invoke { may_await_approval: false, ..plain };
        let call = self.invoker.invoke(caller, invoke).await?;
        let state = call.record.state();
        let Some(reply) = call.reply.filter(|_| state.status() == Status::Succeeded) else {
            let why = state.error().unwrap_or("Its outcome could not be recorded.");
            return Err(Omission::CallFailed(why.to_owned()));
        };
        let whole = Some(reply).filter(|reply| !reply.truncated && !reply.base64);
        let output =
            whole.and_then(|reply| reply.output().or_else(|| to_raw_value(&reply.body).ok()));
        output.ok_or(Omission::UnusableReply)
    }
}

fn place(
    tree: &mut BTreeMap<String, Node>,
    key: &str,
    output: Box<RawValue>,
) -> Result<(), Omission> {
    match key.split_once('.') {
        None if tree.contains_key(key) => Err(Omission::KeyTaken),
        None => {
            tree.insert(key.to_owned(), Node::Output(output));
            Ok(())
        }
        Some((first, rest)) => {
            match tree.entry(first.to_owned()).or_insert(Node::Branch(BTreeMap::new())) {
                Node::Branch(inner) => place(inner, rest, output),
                Node::Output(_) => Err(Omission::KeyTaken),
            }
        }
    }
}
