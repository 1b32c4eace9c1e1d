//! One principal floods a host that never answers, while another makes a few calls to a healthy one.

use std::sync::Arc;

use futures_util::future::{join, join_all};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cluster::Cluster;
use super::network::{Exchange, Host, NO_CONNECTION};
use super::request::{ApiRequest, ApiResponse};
use super::tenant::{Tenant, numbered};
use super::world::World;
use super::{Fault, Promise};

/// How many connections the one API process has. A share of so few is soon full.
const CONNECTIONS: usize = 12;
const FLOOD: usize = CONNECTIONS + 4;
/// Beside a principal that has its whole share at one host, there is room for this many calls of another.
const QUIET_CALLS: usize = 3;
const HUNG_HOST: &str = "hung.test";

struct Hung;

impl Host for Hung {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        exchange.mishap = Some(Fault::ProviderStalls);
        (200, Value::Null)
    }
}

/// Runs the flood among faults, on a process that has no other callers. The quiet principal's calls
/// may fail by those faults, but never for what the flood holds.
pub async fn run(world: &Arc<World>) {
    let cluster = Cluster::start_with(world, 1, 1, CONNECTIONS);
    world.add_host(HUNG_HOST, Arc::new(Hung));
    let tenant = Tenant::create(&cluster, "flood").await;
    tenant.declare("direct", json!({})).await;
    tenant.declare("hung", json!({"urlTemplate": format!("https://{HUNG_HOST}/")})).await;
    let (flooder, quiet) =
        (tenant.key("flooder", "agent").await, tenant.key("quiet", "agent").await);

    world.set_stormy(true);
    let is_full = Mutex::new(false);
    let flooding = join_all((0..FLOOD).map(async |number| {
        sleep(world.jitter(1_000)).await;
        let told =
            cluster.ask(&ApiRequest::invoke(&flooder, "hung", numbered(number, false).1)).await;
        if told.as_ref().is_some_and(found_no_place) {
            world.count("flood: calls turned away at their share".to_owned());
            *is_full.lock() = true;
        }
    }));
    let calling = join_all((0..QUIET_CALLS).map(async |number| {
        sleep(world.between(500..8_000)).await;
        let ((action, input), was_full) = (numbered(number, false), *is_full.lock());
        let Some(told) = cluster.ask(&ApiRequest::invoke(&quiet, action, input)).await else {
            return;
        };
        let is_hurt =
            found_no_place(&told) || told.data["error"].to_string().contains(NO_CONNECTION);
        let detail =
            || format!("a flood kept a quiet call out: {} {}", told.data["error"], told.body);
        world.require(!is_hurt, Promise::NobodyHurtsTheOthers, detail);
        if was_full && told.data["status"] == "succeeded" {
            world.count("flood: quiet calls that succeeded beside it".to_owned());
        }
    }));
    join(flooding, calling).await;
    world.set_stormy(false);
}

fn found_no_place(told: &ApiResponse) -> bool {
    told.body["error"]["message"].to_string().contains("too many calls in flight")
}
