//! Runs whose calls go by the connected accounts of two end users, who disconnect and connect again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::history::{Arrival, History, number_of};
use super::network::secret;
use super::oauth_provider::{AUTH_HOST, OAuthProvider, Use};
use super::operator::{Cast, Ending};
use super::request::{ApiRequest, encoded, parameter};
use super::shop::HOST;
use super::world::World;
use super::{Promise, callers};
use crate::at;

/// The end users, by the numbers that calls and grants have for them.
pub const END_USERS: [&str; 2] = ["ann", "bob"];

/// The integration, and what has become of its connections.
pub struct Accounts {
    provider: Arc<OAuthProvider>,
    /// By the number of their grants.
    connections: Mutex<BTreeMap<usize, Connection>>,
}

#[derive(Clone, Copy, Debug)]
struct Connection {
    asked: Duration,
    /// When its removal or replacement was acknowledged.
    ended: Duration,
}

impl Accounts {
    /// Declares the integration `shop`, and has each end user connect an account by OAuth.
    pub async fn set_up(cluster: &Cluster, operator: &str) -> Arc<Self> {
        let world = &cluster.world;
        let provider = Arc::new(OAuthProvider::draw(world));
        [HOST, AUTH_HOST].into_iter().for_each(|host| world.add_host(host, provider.clone()));
        let oauth = json!({
            "authorizeUrl": format!("https://{AUTH_HOST}/authorize"),
            "tokenUrl": format!("https://{AUTH_HOST}/token"),
            "clientId": "writ",
            "clientSecret": secret(AUTH_HOST, "client"),
        });
        let integration = json!({"hosts": [HOST], "oauth": oauth});
        cluster.must(ApiRequest::new(operator, "PUT", "/integrations/shop", integration)).await;
        let accounts = Self { provider, connections: Mutex::default() };
        for (end_user, name) in END_USERS.into_iter().enumerate() {
            let owner = json!({"integration": "shop", "endUser": name});
            let link =
                cluster.must(ApiRequest::new(operator, "POST", "/connections/links", owner)).await;
            let state = parameter(crate::text(&link["url"]), "state").unwrap();
            let code = accounts.consent(world, end_user).to_string();
            let back =
                format!("/oauth/callback?{}", encoded(&[("code", &code), ("state", &state)]));
            cluster.must(ApiRequest::to_site("GET", back, String::new())).await;
        }
        Arc::new(accounts)
    }

    fn consent(&self, world: &World, end_user: usize) -> usize {
        let grant = self.provider.consent(world, end_user);
        self.connections
            .lock()
            .insert(grant, Connection { asked: world.now(), ended: Duration::MAX });
        grant
    }

    /// Has each end user perhaps disconnect, and perhaps connect anew, with a call right behind each step.
    pub async fn run(self: Arc<Self>, cluster: Arc<Cluster>, cast: Arc<Cast>) {
        let world = &cluster.world;
        let probe = |end_user| {
            callers::call_for(
                cluster.clone(),
                cast.clone(),
                Duration::from_millis(1),
                Some(end_user),
            )
        };
        join_all((0..END_USERS.len()).map(async |end_user| {
            timeout(world.between(0..150_000), world.last_vote.notified()).await.ok();
            let disconnects = world.chance(0.4);
            if disconnects {
                self.disconnect(&cluster, &cast.operator, end_user).await;
            }
            let probing = async {
                if disconnects {
                    probe(end_user).await;
                }
            };
            let reconnecting = async {
                if world.chance(0.4) {
                    sleep(world.jitter(60_000)).await;
                    self.connect_anew(&cluster, &cast.operator, end_user).await;

                    probe(end_user).await;
                }
            };
            join(probing, reconnecting).await;
        }))
        .await;
    }

    async fn disconnect(&self, cluster: &Cluster, operator: &str, end_user: usize) {
        let path = at("/connections", &listed(cluster, operator, end_user).await);
        let asking = ApiRequest::new(operator, "DELETE", path, Value::Null);
        cluster.must(asking.once(format!("disconnect{end_user}"))).await;
        cluster.world.count("accounts: disconnected".to_owned());
        self.end_first(&cluster.world, end_user);
    }

    async fn connect_anew(&self, cluster: &Cluster, operator: &str, end_user: usize) {
        let world = &cluster.world;
        let tokens = self.provider.tokens(self.consent(world, end_user), 0);
        let body = json!({
            "integration": "shop",
            "endUser": END_USERS[end_user],
            "token": tokens["access_token"],
            "refreshToken": tokens["refresh_token"],
            // With no expiry, a token is used until the provider rejects it.
            "expiresAt": world.chance(0.5).then(|| world.epoch + world.now() + self.provider.lifetime),
        });
        let asking = ApiRequest::new(operator, "POST", "/connections", body);
        // An expiry that has passed before the request gets through is refused.
        if cluster.insist(&asking.once(format!("connect{end_user}"))).await.status < 300 {
            world.count("accounts: connected anew".to_owned());
            self.end_first(world, end_user);
        }
    }

    /// An end user's first grant has that user's own number.
    fn end_first(&self, world: &World, end_user: usize) {
        let mut connections = self.connections.lock();
        let ended = &mut connections.get_mut(&end_user).unwrap().ended;
        *ended = world.now().min(*ended);
    }

    /// Requires that each token went with its own end user's calls while it was connected, and that no
    /// account needs reconnecting unless the provider has refused its grant.
    pub async fn check_ending(&self, cluster: &Cluster, operator: &str, ending: &Ending) {
        let world = &cluster.world;
        for end_user in 0..END_USERS.len() {
            let connection = listed(cluster, operator, end_user).await;
            if connection["status"] == "needs_reconnect" {
                world.count("accounts: grants lost".to_owned());
                let grants = self.provider.grants.lock();
                let was_refused =
                    grants.iter().any(|grant| grant.end_user == end_user && grant.was_refused);
                let detail = || format!("a good grant was given up: {connection}");
                world.require(was_refused, Promise::AccountsStayConnected, detail);
            }
        }
        let (history, uses) = (world.history.lock(), self.provider.uses.lock());
        for used in uses.iter() {
            let record = ending.calls.iter().find(|record| record["id"] == used.id);
            let owner = self.provider.grants.lock()[used.grant].end_user;
            let is_own =
                record.is_some_and(|it| history.calls[number_of(it)].end_user == Some(owner));
            let detail = || format!("a call carried another end user's token: {used:?}");
            world.require(is_own, Promise::SecretsStayPut, detail);
        }
        for arrival in &history.arrivals {
            let used = uses.iter().find(|used| used.is_write && used.id == arrival.id);
            self.check_write(world, &history, arrival, used.expect("each write has a token"));
        }
    }

    fn check_write(&self, world: &World, history: &History, arrival: &Arrival, used: &Use) {
        world.count("accounts: writes sent with a token".to_owned());
        let connection = self.connections.lock()[&used.grant];
        let detail = || format!("{arrival:?} used the account {connection:?}");
        world.require(
            history.began(arrival) <= connection.ended,
            Promise::ChangesBiteAtOnce,
            detail,
        );
        let is_as_shown =
            history.calls[arrival.call].parked().is_none_or(|at| connection.asked <= at);
        world.require(is_as_shown, Promise::SentAsApproved, detail);
    }
}

/// An end user's connection, or null.
async fn listed(cluster: &Cluster, operator: &str, end_user: usize) -> Value {
    let path = format!("/connections?integration=shop&endUser={}", END_USERS[end_user]);
    cluster.must(ApiRequest::get(operator, path)).await[0].clone()
}
