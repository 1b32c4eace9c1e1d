//! Three servers under racing load, killed in turn, on a database that crashes too.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::super::crash::{AMOUNT, CALLERS, Orders, Storage, govern, kills, place, post, settle};
use super::*;

const SERVERS: usize = 3;
/// How many more calls the limit has room for in each round. Some rounds use it up.
const ROOM: u64 = 50;
const KILLS_PER_DATABASE_CRASH: u64 = 20;
/// A repeat of a dead server's call waits for its outcome, and its caller moves on sooner.
const CALLER_TIMEOUT: Duration = Duration::from_secs(2);
/// A dead server's calls are given up after a minute.
const STALL_TIMEOUT: Duration = Duration::from_mins(3);

struct Load {
    keys: Keys,
    urls: Mutex<Vec<String>>,
    orders: Mutex<Orders>,
    is_over: AtomicBool,
}

impl Load {
    /// Places each order at two servers at once, under one idempotency key.
    async fn call(&self) {
        while !self.is_over.load(Relaxed) {
            let order = self.orders.lock().new_order();
            let [one, other] = [0, 1].map(|step| self.place_at(order as usize + step, order));
            let answers = tokio::join!(one, other);
            if let (Some(one), Some(other)) = &answers {
                assert_eq!(one["id"], other["id"]);
            }
            match answers.0.or(answers.1) {
                Some(call) => drop(self.orders.lock().answered.insert(order, call)),
                None => {
                    self.orders.lock().unanswered.push(order);
                    sleep(CALLER_TIMEOUT / 4).await;
                }
            }
        }
    }

    async fn place_at(&self, server: usize, order: u64) -> Option<Value> {
        let mut keys = self.keys.clone();
        keys.agent.url = self.urls.lock()[server % SERVERS].clone();
        keys.approver.url = self.urls.lock()[(server + 1) % SERVERS].clone();
        let place = async {
            let call = place(Storage::Postgres, &keys, order).await?;
            // One that the limit had no room for would otherwise use up the budget of waiting requests.
            if call["status"] == "pending_approval" {
                let path = format!("/approvals/{}/deny", text(&call["approvalId"]));
                post(Storage::Postgres, &keys.approver, &path, json!({})).await?;
            }
            Some(call)
        };
        timeout(CALLER_TIMEOUT, place).await.ok()?
    }

    async fn wait_for_answers(&self, more: usize) {
        let (enough, start) = (self.orders.lock().answered.len() + more, Instant::now());
        while self.orders.lock().answered.len() < enough {
            assert!(start.elapsed() < STALL_TIMEOUT, "the servers stopped answering");
            sleep(Duration::from_millis(1)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nothing_is_sent_twice_lost_or_over_a_limit_however_servers_and_the_database_die() {
    let (it, provider, kills) = (Deployment::new().await, Provider::start().await, kills(6));
    let mut servers = join_all([(); SERVERS].map(|()| it.serve())).await;
    let keys = servers[0].set_up(&provider).await;
    let (limit, mut cap, mut crashes) = (govern(&keys).await, AMOUNT - 1, 0);
    let urls = Mutex::new(servers.iter().map(|server| server.root.url.clone()).collect());
    let load = Load { keys, urls, orders: Mutex::default(), is_over: AtomicBool::new(false) };

    let destroy = async {
        for round in 0..kills {
            let victim = round as usize % SERVERS;
            assert!(provider.count() as u64 * AMOUNT <= cap, "over the limit");
            cap += ROOM * AMOUNT;
            let operator = load.keys.at(&servers[victim]).operator;
            let raise = async || operator.patch(&limit, json!({"amount": cap})).await.status;
            eventually(async || (raise().await == 200).then_some(()).ok_or("not raised")).await;
            load.wait_for_answers(1 + (round as usize * 13) % 31).await;
            if round % KILLS_PER_DATABASE_CRASH == 2 {
                it.database.crash().await;
                it.database.resume().await;
                crashes += 1;
            }
            servers[victim].child.kill().await.unwrap();
            servers[victim] = it.serve().await;
            load.urls.lock()[victim] = servers[victim].root.url.clone();
        }
        load.is_over.store(true, Relaxed);
    };
    tokio::join!(join_all((0..CALLERS).map(|_| load.call())), destroy);

    let (keys, start) = (load.keys.at(&servers[0]), Instant::now());
    while keys.operator.get("/actions/invocations?status=running").await.ok() != json!([]) {
        assert!(start.elapsed() < STALL_TIMEOUT, "calls are stuck");
        sleep(Duration::from_secs(1)).await;
    }
    let summary =
        settle(Storage::Postgres, &keys, load.orders.into_inner(), (&limit, cap), &provider).await;
    println!("{kills} kills, {crashes} crashes of the database, {summary}");
    assert!(!it.log().contains(POSTGRES_PASSWORD));
}
