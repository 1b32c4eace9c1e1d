//! The log of calls, and following it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use miette::Result;
use serde_json::Value;

use super::calls::is_open;
use super::flow::Run;
use super::table::LOG;
use crate::client::{Client, PAGE, Request};
use crate::terminal::{Table, Text};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A call is listed by when it began, but may be stored as late as it ends. So each poll looks a
/// little way back, and now and then one looks back further than any request lasts.
const NEAR: SignedDuration = SignedDuration::from_secs(2);
const FAR: SignedDuration = SignedDuration::from_secs(45);
const POLLS_BETWEEN_FAR_LOOKS: u64 = 20;
/// The filters that a call may match only later. They are applied here and not by the gateway, so
/// that the call is being watched when it changes.
const CHANGING: [&str; 3] = ["status", "grade", "mismatched"];

impl Run<'_> {
    pub async fn log(&self, request: Request) -> Result<()> {
        let Self { client, given, terminal } = *self;
        if !given.get_flag("follow") {
            return self.show_newest(request, LOG).await;
        }
        let (wanted, query) = request
            .query
            .iter()
            .cloned()
            .partition::<Vec<_>, _>(|(name, _)| CHANGING.contains(name));
        let mut watch = Watch::start(client, Request { query, ..request.clone() }).await?;
        let mut table = Table::new(LOG);
        let mut show = |mut calls: Vec<Value>| {
            calls.retain(|call| wanted.iter().all(|(name, value)| value_for(name, call) == *value));
            terminal.print(&if terminal.json {
                Text::lines(&calls.iter().map(|call| format!("{call}\n")).collect::<String>())
            } else {
                table.rows(&calls)
            })
        };
        for period in self.periods(&request).await?.windows(2) {
            let page = request.clone().with("since", period[0]).with("until", period[1]);
            let mut calls = client.list(page.with("limit", PAGE)).await?;
            calls.reverse();
            calls.iter().for_each(|call| watch.remember(call));
            show(calls)?;
            if terminal.is_closed() {
                return Ok(());
            }
        }
        for poll in (1u64..).take_while(|_| !terminal.is_closed()) {
            tokio::time::sleep(POLL_INTERVAL).await;
            show(watch.poll(poll.is_multiple_of(POLLS_BETWEEN_FAR_LOOKS)).await?)?;
        }
        Ok(())
    }

    /// The times that divide the calls so far into periods of about a page, oldest first. The log
    /// comes newest first, so this is what lets it be shown the other way without being held.
    async fn periods(&self, request: &Request) -> Result<Vec<Timestamp>> {
        let mut times = Vec::new();
        self.each_page(request.clone(), self.wanted(request), |page| {
            if times.is_empty() {
                times.extend(page.first().map(|call| began(call) + SignedDuration::from_micros(1)));
            }
            times.extend(page.last().map(began));
            Ok(())
        })
        .await?;
        times.dedup();
        times.reverse();
        Ok(times)
    }
}

struct Seen {
    began: Timestamp,
    state: [Value; CHANGING.len()],
    may_change: bool,
}

struct Watch<'a> {
    client: &'a Client,
    request: Request,
    seen: BTreeMap<String, Seen>,
    /// By the gateway's clock, which may differ from this machine's.
    latest: Timestamp,
}

impl<'a> Watch<'a> {
    /// Takes in the calls that are already there.
    async fn start(client: &'a Client, request: Request) -> Result<Self> {
        let last = client.first(1, request.clone().with("limit", 1)).await?;
        let latest = last.first().map_or(Timestamp::UNIX_EPOCH + FAR, began);
        let mut watch = Self { client, request, seen: BTreeMap::new(), latest };
        watch.read_since(latest - FAR, drop).await?;
        Ok(watch)
    }

    /// The calls that are new or have changed, oldest first.
    async fn poll(&mut self, far: bool) -> Result<Vec<Value>> {
        let (since, mut news) = (self.latest - if far { FAR } else { NEAR }, Vec::new());
        self.read_since(since, |call| news.push(call)).await?;
        if far {
            self.seen.retain(|_, seen| seen.may_change || seen.began >= since);
            let older = self.seen.iter().rev().filter(|(_, seen)| seen.began < since);
            for id in Vec::from_iter(older.map(|(id, _)| id.clone())) {
                let call = self.client.send(Request::get(&["actions", "invocations", &id])).await?;
                news.extend(self.is_news(&call).then_some(call));
            }
        }
        news.reverse();
        Ok(news)
    }

    /// Gives `take` the news among the calls since a time, newest first. It holds one page of them.
    async fn read_since(&mut self, since: Timestamp, mut take: impl FnMut(Value)) -> Result<()> {
        let floor = self.request.query.iter().find(|(name, _)| *name == "since");
        let floor = floor.and_then(|(_, time)| time.parse().ok()).unwrap_or(Timestamp::MIN);
        let mut next =
            Some(self.request.clone().with("since", floor.max(since)).with("limit", PAGE));
        while let Some(request) = next {
            let page;
            (page, next) = self.client.page(request).await?;
            page.into_iter().filter(|call| self.is_news(call)).for_each(&mut take);
        }
        Ok(())
    }

    /// Takes in a call that has been shown, unless no poll could show it again.
    fn remember(&mut self, call: &Value) {
        if may_change(call) || began(call) >= self.latest - FAR {
            self.is_news(call);
        }
    }

    fn is_news(&mut self, call: &Value) -> bool {
        let state = CHANGING.map(|name| value_for(name, call));
        let seen = Seen { began: began(call), state: state.clone(), may_change: may_change(call) };
        self.latest = self.latest.max(seen.began);
        let before = self.seen.insert(call["id"].as_str().unwrap_or_default().to_owned(), seen);
        before.is_none_or(|before| before.state != state)
    }
}

/// The value of a `CHANGING` filter that would find the call now.
fn value_for(filter: &str, call: &Value) -> Value {
    if filter != "mismatched" {
        return call[filter].clone();
    }
    let is_unconfirmed = call["status"] == "succeeded" && call["grade"] != "confirmed";
    (is_unconfirmed && call["readBack"] == "mismatch").to_string().into()
}

fn may_change(call: &Value) -> bool {
    is_open(call) || call["status"] == "unknown" || call["readBack"] == "pending"
}

fn began(call: &Value) -> Timestamp {
    call["createdAt"].as_str().and_then(|time| time.parse().ok()).unwrap_or_default()
}
