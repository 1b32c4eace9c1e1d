//! A gateway with one adapter action, and the stand-in for its provider.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use writ_tests::*;

pub const KEY: &str = "provider-key-0123456789";
/// So few that a search must turn pages.
pub const PAGE: usize = 2;

pub trait StandIn: Send + 'static {
    fn answer(&mut self, request: &Received, path: &str, query: &HashMap<String, String>)
    -> Answer;
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Line {
    #[default]
    Sound,
    /// A write is dropped before it does anything.
    DropsWrites,
    /// A write is carried out and its reply lost. Reads fail from then on, until the line is mended.
    DropsReplies,
    DropsReads,
}

pub struct Stage<S> {
    writ: Gateway,
    pub state: Arc<Mutex<S>>,
    line: Arc<Mutex<Line>>,
}

impl<S> Deref for Stage<S> {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.writ
    }
}

pub async fn gateway() -> Gateway {
    let writ = Gateway::local_with(|options, provider| {
        let aimed = |name: &str| (name.to_owned(), provider.origin.parse().unwrap());
        options.provider_url = ["stripe", "github", "resend"].map(aimed).into();
    })
    .await;
    writ.operator.put("/secrets/KEY", json!({"value": KEY})).await.ok();
    writ
}

pub fn adapter(kind: &str, config: Value) -> Value {
    json!({"adapter": {"type": kind, "config": config, "credentialSecret": "KEY"}})
}

impl<S: StandIn> Stage<S> {
    pub async fn start(state: S, action: Value) -> Self {
        let writ = gateway().await;
        writ.action(action).await;
        let (state, line) = (Arc::new(Mutex::new(state)), Arc::<Mutex<Line>>::default());
        let stage = Self { writ, state: state.clone(), line: line.clone() };
        stage.provider.answer(move |request| {
            if request.header("authorization") != Some(&format!("Bearer {KEY}")) {
                return Answer::json(401, json!({"message": "Bad credentials"}));
            }
            let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
            let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            let mut line = line.lock();
            match (*line, request.is_read()) {
                (Line::DropsWrites, false) => Answer::hang_up(),
                (Line::DropsReads, true) => Answer::new(503, ""),
                (Line::DropsReplies, false) => {
                    state.lock().answer(request, path, &query);
                    *line = Line::DropsReads;
                    Answer::hang_up()
                }
                _ => state.lock().answer(request, path, &query),
            }
        });
        stage
    }

    pub fn line(&self, line: Line) {
        *self.line.lock() = line;
    }

    /// Makes a call that is left `unknown` by a fault in the line.
    pub async fn lose(&self, fault: Line, input: Value) -> Value {
        self.line(fault);
        let call = self.agent.invoke("send", input).await.ok();
        has(&call, json!({"status": "unknown"}));
        call
    }

    pub async fn effect(&self, call: &Value, deed: &str) -> Reply {
        self.operator.post(&format!("{}/{deed}", at("/actions/effects", call)), json!({})).await
    }

    pub async fn review(&self, call: &Value) -> Value {
        let approval =
            self.approver.get(&format!("/approvals/{}", text(&call["approvalId"]))).await;
        approval.ok()["payload"]["review"].clone()
    }
}

/// One page of a list that goes on after an item's id.
pub fn page(newest_first: Vec<Value>, after: Option<&String>) -> Answer {
    let start =
        after.map_or(0, |id| 1 + newest_first.iter().position(|item| item["id"] == *id).unwrap());
    let rest = &newest_first[start..];
    let data = &rest[..rest.len().min(PAGE)];
    Answer::json(200, json!({"object": "list", "data": data, "has_more": rest.len() > PAGE}))
}

pub fn confirmed() -> Value {
    json!({"status": "succeeded", "grade": "confirmed", "readBack": "matched"})
}

pub fn refused(reason: &str) -> Value {
    json!({"status": "failed", "grade": "refused", "rejectionReason": reason})
}
