//! What a run's areas add to it: their setting up, their actors and their checks.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use tokio::task::JoinSet;

use super::accounts::Accounts;
use super::areas::Area;
use super::cluster::Cluster;
use super::operator::{self, Cast};
use super::refunds::Stripe;
use super::repeats::Repeats;
use super::rollouts::Rollouts;
use super::sign_on::SignOn;
use super::webhooks::{self, Receiver};
use super::{callers, flood, privacy, promises};

/// The default environment's cast, and the state of each area that the run has.
pub struct Scenes {
    cluster: Arc<Cluster>,
    pub cast: Arc<Cast>,
    accounts: Option<Arc<Accounts>>,
    stripe: Option<Arc<Stripe>>,
    repeats: Option<Arc<Repeats>>,
    rollouts: Option<Arc<Rollouts>>,
    sign_on: Option<Arc<SignOn>>,
    receivers: Vec<Arc<Receiver>>,
}

impl Scenes {
    /// Sets everything up, before any fault.
    pub async fn set_up(cluster: &Arc<Cluster>) -> Self {
        let world = &cluster.world;
        let operator = operator::member(cluster, "operator", "operator").await.key;
        let accounts =
            only_if(world.has(Area::Accounts), Accounts::set_up(cluster, &operator)).await;
        let cast = Arc::new(operator::set_up(cluster, operator).await);
        Self {
            cluster: cluster.clone(),
            accounts,
            stripe: world.has(Area::Refunds).then(|| Stripe::set_up(world)),
            repeats: only_if(world.has(Area::McpClients), Repeats::set_up(cluster)).await,
            rollouts: only_if(world.has(Area::Rollouts), Rollouts::set_up(cluster)).await,
            sign_on: only_if(world.has(Area::SignOn), SignOn::set_up(cluster)).await,
            receivers: only_if(
                world.has(Area::Webhooks),
                webhooks::set_up(cluster, &cast.operator),
            )
            .await
            .unwrap_or_default(),
            cast,
        }
    }

    /// Starts the areas' own actors.
    pub fn start(&self) -> JoinSet<()> {
        let mut actors = JoinSet::new();
        if let Some(accounts) = self.accounts.clone() {
            actors.spawn(accounts.run(self.cluster.clone(), self.cast.clone()));
        }
        if let Some(stripe) = self.stripe.clone() {
            actors.spawn(stripe.refund_elsewhere(self.cluster.world.clone()));
        }
        if let Some(repeats) = self.repeats.clone() {
            actors.spawn(repeats.run());
        }
        if let Some(rollouts) = self.rollouts.clone() {
            actors.spawn(rollouts.run());
        }
        if let Some(sign_on) = self.sign_on.clone() {
            actors.spawn(sign_on.run());
        }
        actors
    }

    /// Judges a run that has come to rest. The last steps bring faults back for a while.
    pub async fn check_ending(&self) {
        let (cluster, cast, world) = (&self.cluster, &self.cast, &self.cluster.world);
        let ending = operator::survey(cluster, cast).await;
        callers::follow_up(cluster, cast).await;
        promises::check(world, &ending);
        if let Some(accounts) = &self.accounts {
            accounts.check_ending(cluster, &cast.operator, &ending).await;
        }
        if let Some(stripe) = &self.stripe {
            stripe.check_ending(world);
        }
        if let Some(repeats) = &self.repeats {
            repeats.check_ending().await;
        }
        if let Some(rollouts) = &self.rollouts {
            rollouts.check_ending().await;
        }
        for receiver in &self.receivers {
            receiver.check_ending(cluster, &cast.operator, &ending).await;
        }
        if world.has(Area::Privacy) {
            privacy::erase(cluster, cast).await;
        }
        if let Some(sign_on) = &self.sign_on {
            sign_on.check_ending().await;
        }
        if world.has(Area::Flood) {
            flood::run(world).await;
        }
    }
}

fn only_if<F: Future>(is_wanted: bool, work: F) -> OptionFuture<F> {
    is_wanted.then_some(work).into()
}
