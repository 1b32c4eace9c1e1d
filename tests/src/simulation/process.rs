//! One process's view of the world. It can crash or freeze on either side of anything that it asks for.

use crate::AllPorts;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use writ_engine::ports::*;

use super::shop::PADDING;
use super::world::World;
use super::{Fault, Sabotage};

/// The furthest that a clock is from true time.
pub const SKEW: Duration = Duration::from_secs(2);

pub struct Process {
    pub world: Arc<World>,
    pub name: String,
    pub is_worker: bool,
    pub crashed: CancellationToken,
    /// A request to a provider holds one for as long as it lasts.
    pub connections: Semaphore,
    thaws: Mutex<Instant>,
    skew: Mutex<Option<SignedDuration>>,
    /// The true time of each reading of its clock.
    pub readings: Mutex<HashMap<Timestamp, Duration>>,
    queue: UnboundedSender<(Lane, Message, Duration)>,
}

impl Process {
    pub fn new(
        world: Arc<World>,
        number: usize,
        is_worker: bool,
        connections: usize,
        queue: UnboundedSender<(Lane, Message, Duration)>,
    ) -> Arc<Self> {
        let name = format!("{}{number}", if is_worker { "worker" } else { "api" });
        let (crashed, thaws) = (CancellationToken::new(), Mutex::new(Instant::now()));
        Arc::new(Self {
            world,
            name,
            is_worker,
            crashed,
            connections: Semaphore::new(connections),
            thaws,
            skew: Mutex::default(),
            readings: Mutex::default(),
            queue,
        })
    }

    pub fn ports(self: &Arc<Self>) -> AllPorts {
        AllPorts {
            store: self.clone(),
            queue: self.clone(),
            vault: self.clone(),
            outbound: self.clone(),
            clock: self.clone(),
        }
    }

    /// One trip over the network. A crashed process never returns from it.
    pub async fn step(&self) {
        let world = &self.world;
        if !self.crashed.is_cancelled() {
            if world.strikes(Fault::Crash) {
                world.trace(|| format!("{} crashes", self.name));
                self.crashed.cancel();
            } else if world.strikes(Fault::Freeze) {
                let freeze = world.between(0..150_000);
                world.trace(|| format!("{} freezes for {freeze:?}", self.name));
                *self.thaws.lock() = Instant::now() + freeze;
            } else if self.skew.lock().is_none() && world.strikes(Fault::ClockSkew) {
                let ahead =
                    SignedDuration::try_from(world.between(0..SKEW.as_millis() as u64)).unwrap();
                *self.skew.lock() = Some(if world.chance(0.5) { ahead } else { -ahead });
            }
        }
        sleep(world.between(0..3)).await;
        let thaws = *self.thaws.lock();
        if thaws > Instant::now() {
            sleep_until(thaws).await;
        }
        if self.crashed.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }

    /// Does `work` at the far end of a round trip.
    pub async fn round_trip<T>(&self, work: impl Future<Output = T>) -> T {
        self.step().await;
        let result = work.await;
        self.step().await;
        result
    }

    async fn in_vault<T>(
        &self,
        work: impl Future<Output = Result<T, VaultError>>,
    ) -> Result<T, VaultError> {
        if self.world.strikes(Fault::VaultDown) {
            return self
                .round_trip(async { Err(Unavailable("the vault is down".into()).into()) })
                .await;
        }
        self.round_trip(work).await
    }
}

impl Clock for Process {
    fn now(&self) -> Timestamp {
        let reading = self.world.epoch + self.world.now() + self.skew.lock().unwrap_or_default();
        self.readings.lock().insert(reading, self.world.now());
        reading
    }

    fn random(&self) -> u128 {
        self.world.bits()
    }
}

#[async_trait]
impl Queue for Process {
    async fn send(&self, lane: Lane, message: Message, delay: Duration) -> Result<(), Unavailable> {
        let world = &self.world;
        world.watch_for_secrets("a message", &serde_json::to_string(&message).unwrap());
        let Message::Due { key, .. } = &message;
        let is_dispatch = matches!(lane, Lane::Dispatch | Lane::LongDispatch)
            && delay.is_zero()
            && key.partition.starts_with("call#");
        let tell_of_delay = || {
            if is_dispatch {
                world.dispatch_delayed.notify_waiters();
            }
        };
        self.round_trip(async {
            if world.strikes(Fault::MessageLost) {
                tell_of_delay();
                return if world.chance(0.5) {
                    Ok(())
                } else {
                    Err(Unavailable("no queue".into()))
                };
            }
            for _ in 0..=u8::from(world.strikes(Fault::MessageDoubled)) {
                let late = if world.strikes(Fault::MessageLate) {
                    tell_of_delay();
                    200_000
                } else {
                    10
                };
                self.queue.send((lane, message.clone(), delay + world.between(0..late))).unwrap();
            }
            Ok(())
        })
        .await
    }
}

#[async_trait]
impl Vault for Process {
    async fn keep(
        &self,
        slot: &Slot,
        previous: Option<&Handle>,
        value: &SecretString,
    ) -> Result<Handle, VaultError> {
        self.in_vault(self.world.vault.keep(slot, previous, value)).await
    }

    async fn reveal(&self, slot: &Slot, handle: &Handle) -> Result<SecretString, VaultError> {
        let value = self.in_vault(self.world.vault.reveal(slot, handle)).await?;
        Ok(match self.world.plan.sabotage {
            Some(Sabotage::Redaction) => format!("{PADDING}{}", value.expose_secret()).into(),
            _ => value,
        })
    }

    async fn discard(&self, handle: &Handle) -> Result<(), VaultError> {
        self.in_vault(self.world.vault.discard(handle)).await
    }

    async fn system(&self, key: SystemKey) -> Result<SecretString, VaultError> {
        self.in_vault(self.world.vault.system(key)).await
    }

    fn holds(&self, _: SystemKey) -> bool {
        true
    }
}
