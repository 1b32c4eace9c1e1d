//! SIGKILL under load. `WRIT_TEST_KILLS` says how many times.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tempfile::tempdir;

use super::*;

pub const CALLERS: usize = 16;
pub const AMOUNT: u64 = 7;
/// How many more calls the limit has room for after each start. Some rounds use it up.
const ROOM: u64 = 20;

/// Where a run's servers keep their data, which decides what a caller may meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// A data folder, which is there for as long as its one server is.
    Sqlite,
    /// A database that crashes too, and whose servers race to approve and deny each request.
    Postgres,
}

/// What the callers know.
#[derive(Default)]
pub struct Orders {
    placed: u64,
    /// Asked for with no answer, and so to be asked for again under the same key.
    pub unanswered: Vec<u64>,
    pub answered: BTreeMap<u64, Value>,
}

impl Orders {
    pub fn new_order(&mut self) -> u64 {
        self.placed += 1;
        self.placed
    }
}

/// Has the orders that [`place`] marks wait for approval, sets a limit, and returns its path.
pub async fn govern(keys: &Keys) -> String {
    let policy = json!({"name": "gate", "matchKind": "action", "conditions": {"gated": true}});
    keys.operator.post("/approval-policies", policy).await.created();
    keys.limit(1).await
}

pub fn kills(usually: u64) -> u64 {
    std::env::var("WRIT_TEST_KILLS").map_or(usually, |kills| kills.parse().unwrap())
}

/// `None` if the server or its store died first, and null for a vote that cannot be counted.
pub async fn post(storage: Storage, client: &Client, path: &str, body: Value) -> Option<Value> {
    let reply = client.request(Method::POST, path).json(&body).send().await.ok()?;
    if reply.status() == 503 && storage == Storage::Postgres {
        return None;
    }
    let is_uncounted = reply.status() == 409
        && match storage {
            // The limit has no room for the call.
            Storage::Sqlite => path.ends_with("/approve"),
            Storage::Postgres => path.starts_with("/approvals"),
        };
    assert!(reply.status().is_success() || is_uncounted, "{:?}", reply.text().await);
    Some(reply.json::<Value>().await.ok()?["data"].take())
}

/// Every fourth order needs an approval, and so is sent by a queue worker.
pub async fn place(storage: Storage, keys: &Keys, order: u64) -> Option<Value> {
    let input = json!({"order": order, "amount": AMOUNT, "gated": order.is_multiple_of(4)});
    let agent = keys.agent.once(&format!("order-{order}"));
    let call = post(storage, &agent, "/actions/send/invoke", json!({"input": input})).await?;
    if call["status"] == "pending_approval" {
        let path = format!("/approvals/{}/approve", text(&call["approvalId"]));
        post(storage, &keys.approver, &path, json!({})).await?;
    }
    Some(call)
}

async fn call_until_killed(keys: &Keys, orders: &Mutex<Orders>) {
    loop {
        let order = {
            let mut orders = orders.lock();
            orders.unanswered.pop().unwrap_or_else(|| orders.new_order())
        };
        match place(Storage::Sqlite, keys, order).await {
            Some(call) => orders.lock().answered.insert(order, call),
            None => return orders.lock().unanswered.push(order),
        };
    }
}

#[tokio::test]
async fn nothing_is_sent_twice_lost_or_over_a_limit_however_the_server_dies() {
    let kills = kills(4);
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    let mut server = Process::serve(home.path(), "", "").await;
    let mut keys = server.set_up(&provider).await;
    let (limit, orders) = (govern(&keys).await, Mutex::<Orders>::default());

    let mut cap = AMOUNT - 1;
    for round in 0..kills {
        cap += ROOM * AMOUNT;
        keys.operator.patch(&limit, json!({"amount": cap})).await.ok();
        let enough = orders.lock().answered.len() + 1 + (round as usize * 13) % 41;
        let kill = async {
            while orders.lock().answered.len() < enough {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            server.child.kill().await.unwrap();
        };
        let callers = join_all((0..CALLERS).map(|_| call_until_killed(&keys, &orders)));
        let round =
            tokio::time::timeout(Duration::from_secs(90), async { tokio::join!(callers, kill) });
        round.await.expect("the server lives until it is killed");
        assert!(provider.count() as u64 * AMOUNT <= cap, "over the limit");
        server = Process::serve(home.path(), "", "").await;
        keys.follow(&server);
    }

    println!(
        "{kills} kills, {}",
        settle(Storage::Sqlite, &keys, orders.into_inner(), (&limit, cap), &provider).await
    );
}

/// Asks again for what was never answered, checks every promise, and sums up the run.
pub async fn settle(
    storage: Storage,
    keys: &Keys,
    orders: Orders,
    (limit, cap): (&str, u64),
    provider: &Provider,
) -> String {
    let Orders { unanswered, mut answered, .. } = orders;
    for order in unanswered {
        answered.insert(order, place(storage, keys, order).await.unwrap());
    }
    keys.operator.until("/actions/invocations?status=running", json!([])).await;
    let calls = keys.all_calls().await;
    let held = compare(storage, &calls, &answered, provider);
    assert!(held * AMOUNT <= cap);
    has(&keys.operator.get(limit).await.ok(), json!({"available": cap - held * AMOUNT}));
    let unknown = calls.iter().filter(|call| call["status"] == "unknown").count();
    let (recorded, sent) = (calls.len(), provider.count());
    format!("{recorded} calls, {sent} sent, {unknown} unknown, {held} held or used")
}

/// Holds the records against what callers were told and the provider received. Returns how many
/// calls count against the limit.
fn compare(
    storage: Storage,
    calls: &[Value],
    answered: &BTreeMap<u64, Value>,
    provider: &Provider,
) -> u64 {
    let mut sends = BTreeMap::<u64, usize>::new();
    for request in provider.received() {
        *sends.entry(request.json()["order"].as_u64().unwrap()).or_default() += 1;
    }
    assert_eq!(calls.len(), answered.len(), "each order has one record");
    let mut held = 0;
    for call in calls {
        let order = call["input"]["order"].as_u64().unwrap();
        let (told, sent) = (&answered[&order], sends.remove(&order).unwrap_or(0));
        assert_eq!(call["id"], told["id"]);
        let was_open = matches!(text(&told["status"]), "pending_approval" | "running");
        assert!(was_open || call["status"] == told["status"], "told {told}, but {call}");
        match (text(&call["status"]), sent) {
            ("succeeded", 1) | ("unknown", 0 | 1) => held += 1,
            ("pending_approval", 0) => {}
            ("denied", 0) if storage == Storage::Postgres => {}
            // Its claim landed, and the store was away until the time to send had passed.
            ("failed", 0) if storage == Storage::Postgres && call["rejectionReason"].is_null() => {}
            ("failed", 0) => has(call, json!({"rejectionReason": "impact_limit_exceeded"})),
            _ => panic!("sent {sent} times: {call}"),
        }
    }
    assert!(sends.is_empty(), "sent with no record: {sends:?}");
    held
}
