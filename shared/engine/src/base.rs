//! The lower services, wired together once for a process. Each higher one takes what it uses from here.

use std::sync::Arc;

use crate::Settings;
use crate::approvals::Approvals;
use crate::config::Config;
use crate::connections::Connections;
use crate::identity::Authenticator;
use crate::ledger::{Budgets, Ledger};
use crate::listings::Listings;
use crate::outbox::Outbox;
use crate::ports::{Ports, SystemKey, Vault};
use crate::receipts::Receipts;
use crate::runtime::workload::Capacity;
use crate::runtime::{Clock, Room, Tasks};
use crate::secrets::{PrivacyKeys, Sealer, Secrets};
use crate::storage::{Backlog, Lineage, Scheduler, Storage};

/// The services that reach no provider and that every kind of process builds on. Making it asks
/// nothing of the ports.
#[derive(Clone)]
pub struct Base {
    pub settings: Arc<Settings>,
    pub clock: Arc<Clock>,
    pub tasks: Arc<Tasks>,
    pub capacity: Arc<Capacity>,
    /// The room for requests that wait for a provider or for an outcome.
    pub(crate) in_flight: Room,
    pub(crate) vault: Arc<dyn Vault>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) secrets: Arc<Secrets>,
    /// Encrypts tokens and masked values for the store.
    pub(crate) sealer: Arc<Sealer>,
    pub(crate) config: Arc<Config>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) receipts: Arc<Receipts>,
    pub(crate) authenticator: Arc<Authenticator>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) budgets: Arc<Budgets>,
    pub(crate) connections: Arc<Connections>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) listings: Arc<Listings>,
}

impl Base {
    /// Wires the services to a deployment's ports.
    pub fn new(ports: Ports, settings: Settings) -> Self {
        let Ports { store, queue, vault, clock } = ports;
        let (settings, clock) = (Arc::new(settings), Arc::new(Clock::new(clock)));
        let storage = Arc::new(Storage::new(store, &clock, settings.retention));
        let scheduler = Arc::new(Scheduler::new(queue, &clock));
        let sealer = Arc::new(Sealer::new(&vault, SystemKey::Sealing, &clock));
        let keys = Arc::new(PrivacyKeys::new(&sealer, &storage, &clock));
        let config = Arc::new(Config::new(&storage, &settings, &keys));
        let outbox = Arc::new(Outbox::new(&storage, &scheduler, &clock));
        let budgets = Arc::new(Budgets::new(&storage, &clock));
        Self {
            tasks: Arc::default(),
            capacity: Arc::default(),
            in_flight: Room::new(settings.max_in_flight),
            backlog: Arc::new(Backlog::new(&scheduler)),
            lineage: Arc::new(Lineage::new(&storage)),
            secrets: Arc::new(Secrets::new(&vault)),
            receipts: Arc::new(Receipts::new(&storage, &vault)),
            authenticator: Arc::new(Authenticator::new(&config, &storage, &vault, &clock)),
            listings: Arc::new(Listings::new(&storage, &scheduler, &clock)),
            ledger: Arc::new(Ledger::new(&storage, &keys, &clock)),
            connections: Arc::new(Connections::new(&storage, &sealer, &clock)),
            approvals: Arc::new(Approvals::new(&storage, &scheduler, &outbox, &budgets, &clock)),
            budgets,
            sealer,
            settings,
            clock,
            vault,
            storage,
            scheduler,
            config,
            outbox,
        }
    }
}
