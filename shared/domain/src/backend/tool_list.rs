//! Reading the list of an MCP server's tools, a page at a time.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Obstacle, ReadRequest};
use crate::reply::Reply;
use crate::request::Rendered;
use crate::{json, sizes};

const MAX_PAGES: usize = 200;

/// The pages so far.
#[derive(Default)]
pub struct ToolList {
    tools: Vec<Value>,
    cursor: Option<String>,
    pages: usize,
    bytes: usize,
}

#[derive(Deserialize)]
struct Response {
    result: Page,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl ToolList {
    /// The request for the next page, unless the last has been read.
    pub fn next_read(&self, endpoint: &Rendered) -> Option<ReadRequest> {
        let params = match &self.cursor {
            Some(cursor) => json!({"cursor": cursor}),
            None if self.pages == 0 => json!({}),
            None => return None,
        };
        let body = json::to_text(&json!({"method": "tools/list", "params": params}));
        Some(ReadRequest::declared(
            String::new(),
            Rendered { body: Some(body.into()), ..endpoint.clone() },
        ))
    }

    /// Takes the server's reply to that request.
    pub fn add(&mut self, reply: &Reply) -> Result<(), Obstacle> {
        let refuse = |why: String| Err(Obstacle::Unreachable(why));
        (self.pages, self.bytes) = (self.pages + 1, self.bytes + reply.body.len());
        if !reply.is_success() {
            return refuse(format!("the server answered {}", reply.status));
        }
        if reply.truncated {
            return refuse(format!(
                "a page of its list is larger than {}",
                sizes::name(sizes::REPLY_READ)
            ));
        }
        let Some(Response { result }) =
            reply.json().and_then(|body| serde_json::from_value(body).ok())
        else {
            return refuse("the server's answer is not a list of tools".into());
        };
        self.tools.extend(result.tools.into_iter().filter(|tool| tool["name"].is_string()));
        self.cursor = result.next_cursor.filter(|cursor| !cursor.is_empty());
        if self.pages > MAX_PAGES
            || self.bytes > sizes::TOOL_LIST
            || self.tools.len() > sizes::LIVE_ACTIONS as usize
        {
            let limit = sizes::name(sizes::TOOL_LIST);
            return refuse(format!(
                "its list of tools is longer than the maximum of {MAX_PAGES} pages, 5,000 tools or {limit}"
            ));
        }
        Ok(())
    }

    /// The tools, each as the server wrote it.
    pub fn finish(self) -> Vec<Value> {
        self.tools
    }
}
