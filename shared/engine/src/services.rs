//! The services that each function of a deployment is given, and nothing else. Only `invoke`,
//! `sign-on` and the workers are given a way out to providers.

use std::sync::Arc;

use crate::Settings;
use crate::base::Base;
use crate::calls::{
    CallLog, CallStore, Investigations, Invoker, Pipeline, Previews, PublicCalls, ReadBacks,
    Replays, Screen, Snapshots, Supervisor,
};
use crate::changes::{
    Accounts, Actions, AuditLog, Environments, Extensions, FailedDeliveries, Halts, History,
    Importer, Integrations, Issuers, Keys, Limits, Masks, Planner, Policies, Principals, Publisher,
    SecretAdmin, Servers, StoreRecovery, Webhooks,
};
use crate::checkup::Checkups;
use crate::config::Config;
use crate::connections::{Callbacks, OAuthClients};
use crate::erasures::Erasures;
use crate::identity::{Authenticator, Sessions};
use crate::inbox::{Inbox, Reveals};
use crate::ledger::Ledger;
use crate::listings::Listings;
use crate::ports::{Outbound, Ports};
use crate::proposals::Proposals;
use crate::readiness::Readiness;
use crate::receipts::Receipts;
use crate::runtime::Clock;
use crate::runtime::workload::Capacity;
use crate::sign_on::{Authorizations, Clients, Confirmations, SignIns, TokenEndpoint};
use crate::workers::Workers;

/// What every function that answers HTTP requests has.
pub trait HttpServices: Send + Sync + 'static {
    /// The service that says who a request is from.
    fn authenticator(&self) -> &Authenticator;

    /// The source of time and of request ids.
    fn clock(&self) -> &Arc<Clock>;

    /// The room for bytes in flight and for heavy work.
    fn capacity(&self) -> &Arc<Capacity>;
}

macro_rules! answer_http {
    ($($services:ty),*) => {$(
        impl HttpServices for $services {
            fn authenticator(&self) -> &Authenticator {
                &self.authenticator
            }

            fn clock(&self) -> &Arc<Clock> {
                &self.clock
            }

            fn capacity(&self) -> &Arc<Capacity> {
                &self.capacity
            }
        }
    )*};
}

answer_http!(ManifestServices, InvokeServices, ApproveServices, AdminServices, SignOnServices);

/// What the `manifest` function has: it only reads.
pub struct ManifestServices {
    pub settings: Arc<Settings>,
    pub clock: Arc<Clock>,
    pub capacity: Arc<Capacity>,
    pub authenticator: Arc<Authenticator>,
    pub config: Arc<Config>,
    pub receipts: Arc<Receipts>,
    pub readiness: Readiness,
}

impl ManifestServices {
    /// Takes the services from a process's base.
    pub fn new(base: &Base) -> Self {
        let Base { settings, clock, authenticator, config, receipts, .. } = base.clone();
        let (capacity, readiness) = (base.capacity.clone(), Readiness::of_reader(&base.storage));
        Self { capacity, settings, clock, authenticator, config, receipts, readiness }
    }
}

/// What the `invoke` function has: all that agents do, and what else needs a provider's answer.
pub struct InvokeServices {
    pub settings: Arc<Settings>,
    pub clock: Arc<Clock>,
    pub capacity: Arc<Capacity>,
    pub authenticator: Arc<Authenticator>,
    pub config: Arc<Config>,
    pub ledger: Arc<Ledger>,
    pub screen: Screen,
    pub invoker: Arc<Invoker>,
    pub public_calls: PublicCalls,
    pub previews: Arc<Previews>,
    pub snapshots: Snapshots,
    pub log: Arc<CallLog>,
    pub investigations: Investigations,
    pub read_backs: Arc<ReadBacks>,
    pub replays: Arc<Replays>,
    pub inbox: Inbox,
    pub callbacks: Arc<Callbacks>,
}

impl InvokeServices {
    /// Wires the services of a process that runs no workers.
    pub fn new(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        Self::with_pipeline(base, &Pipeline::new(base, outbound), outbound)
    }

    fn with_pipeline(base: &Base, pipeline: &Pipeline, outbound: &Arc<dyn Outbound>) -> Self {
        let Base {
            settings,
            clock,
            authenticator,
            config,
            ledger,
            connections,
            storage,
            tasks,
            ..
        } = base.clone();
        let previews = Arc::new(Previews::new(base, &pipeline.preflights));
        let invoker = Arc::new(Invoker::new(base, pipeline, &previews));
        let log = Arc::new(CallLog::new(base, &pipeline.calls, &pipeline.supervisor));
        let oauth = OAuthClients::new(outbound, &base.secrets, &clock);
        let callbacks =
            Callbacks::new(connections, oauth, config.clone(), storage, tasks, clock.clone());
        Self {
            capacity: base.capacity.clone(),
            screen: Screen::new(base),
            public_calls: PublicCalls::new(base, &pipeline.sender),
            snapshots: Snapshots::new(&invoker),
            investigations: Investigations::new(&pipeline.calls, &clock),
            read_backs: pipeline.read_backs.clone(),
            replays: Arc::new(Replays::new(base, pipeline)),
            inbox: Inbox::new(base, &pipeline.calls, &log),
            callbacks: Arc::new(callbacks),
            settings,
            clock,
            authenticator,
            config,
            ledger,
            invoker,
            previews,
            log,
        }
    }
}

/// What the `approve` function has: approvals, and all that the console shows and does.
pub struct ApproveServices {
    pub deliveries: FailedDeliveries,
    pub listings: Arc<Listings>,
    pub settings: Arc<Settings>,
    pub clock: Arc<Clock>,
    pub capacity: Arc<Capacity>,
    pub authenticator: Arc<Authenticator>,
    pub ledger: Arc<Ledger>,
    pub sessions: Sessions,
    pub inbox: Inbox,
    pub reveals: Reveals,
    pub log: Arc<CallLog>,
    pub investigations: Investigations,
    pub policies: Policies,
    pub limits: Limits,
    pub halts: Halts,
    pub principals: Principals,
    pub audit: AuditLog,
    pub history: History,
}

impl ApproveServices {
    /// Wires the services of a process that serves nothing else.
    pub fn new(base: &Base) -> Self {
        let calls = Arc::new(CallStore::new(base));
        let log = Arc::new(CallLog::new(base, &calls, &Arc::new(Supervisor::new(base, &calls))));
        Self::sharing(base, &calls, &log, &Arc::new(Publisher::new(base)))
    }

    fn sharing(
        base: &Base,
        calls: &Arc<CallStore>,
        log: &Arc<CallLog>,
        publisher: &Arc<Publisher>,
    ) -> Self {
        let Base { settings, clock, authenticator, ledger, .. } = base.clone();
        Self {
            capacity: base.capacity.clone(),
            sessions: Sessions::new(&authenticator, &base.storage, &base.vault, &clock),
            inbox: Inbox::new(base, calls, log),
            reveals: Reveals::new(Inbox::new(base, calls, log), publisher),
            deliveries: FailedDeliveries::new(base),
            listings: base.listings.clone(),
            log: log.clone(),
            investigations: Investigations::new(calls, &clock),
            policies: Policies::new(publisher, &Arc::new(Planner::new(base))),
            limits: Limits::new(base, publisher),
            halts: Halts::new(base, publisher),
            principals: Principals::new(base, publisher),
            audit: AuditLog::new(&base.storage, &base.config),
            history: History::new(base),
            settings,
            clock,
            authenticator,
            ledger,
        }
    }
}

/// What the `admin` function has: all of configuration. It goes out only to discover a server's OAuth.
pub struct AdminServices {
    pub clock: Arc<Clock>,
    pub capacity: Arc<Capacity>,
    pub authenticator: Arc<Authenticator>,
    pub environments: Environments,
    pub halts: Halts,
    pub principals: Principals,
    pub keys: Keys,
    pub issuers: Issuers,
    pub actions: Actions,
    pub importer: Importer,
    pub extensions: Extensions,
    pub policies: Policies,
    pub limits: Limits,
    pub secrets: SecretAdmin,
    pub integrations: Integrations,
    pub servers: Servers,
    pub masks: Masks,
    pub erasures: Erasures,
    pub listings: Arc<Listings>,
    pub accounts: Accounts,
    pub webhooks: Webhooks,
    pub deliveries: FailedDeliveries,
    pub audit: AuditLog,
    pub history: History,
    pub proposals: Proposals,
    pub recovery: StoreRecovery,
    pub checkups: Checkups,
    /// For the console's page of own accounts, which is served here since it handles credentials.
    pub console: Arc<ApproveServices>,
}

impl AdminServices {
    /// Wires the services of a process that serves nothing else.
    pub fn new(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        Self::sharing(base, &Arc::new(Publisher::new(base)), outbound)
    }

    fn sharing(base: &Base, publisher: &Arc<Publisher>, outbound: &Arc<dyn Outbound>) -> Self {
        let Base { clock, authenticator, config, storage, .. } = base.clone();
        let planner = &Arc::new(Planner::new(base));
        Self {
            capacity: base.capacity.clone(),
            environments: Environments::new(publisher, &config),
            halts: Halts::new(base, publisher),
            principals: Principals::new(base, publisher),
            keys: Keys::new(base, publisher),
            issuers: Issuers::new(base, publisher),
            console: Arc::new(ApproveServices::new(base)),
            importer: Importer::new(publisher, planner, &base.listings),
            extensions: Extensions::new(publisher),
            policies: Policies::new(publisher, planner),
            limits: Limits::new(base, publisher),
            secrets: SecretAdmin::new(publisher, &clock),
            integrations: Integrations::new(publisher, planner, outbound),
            servers: Servers::new(publisher, planner),
            masks: Masks::new(publisher, planner),
            erasures: Erasures::new(base, publisher),
            listings: base.listings.clone(),
            accounts: Accounts::new(base, publisher),
            webhooks: Webhooks::new(publisher, planner, &clock),
            deliveries: FailedDeliveries::new(base),
            audit: AuditLog::new(&storage, &config),
            actions: Actions::new(publisher, planner),
            history: History::new(base),
            proposals: Proposals::new(base, publisher, planner),
            recovery: StoreRecovery::new(base, publisher),
            checkups: Checkups::new(base),
            clock,
            authenticator,
        }
    }
}

/// What the `sign-on` function has: the authorisation server, and a way out to issuers.
pub struct SignOnServices {
    pub settings: Arc<Settings>,
    pub clock: Arc<Clock>,
    pub capacity: Arc<Capacity>,
    pub authenticator: Arc<Authenticator>,
    pub sessions: Arc<Sessions>,
    pub clients: Clients,
    pub sign_ins: SignIns,
    pub authorizations: Authorizations,
    pub tokens: TokenEndpoint,
}

impl SignOnServices {
    /// Wires the services to a process's base and its outbound client.
    pub fn new(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        let Base { settings, clock, capacity, authenticator, .. } = base.clone();
        let sessions = Arc::new(Sessions::new(&authenticator, &base.storage, &base.vault, &clock));
        let confirmations = Arc::new(Confirmations::new(base, outbound));
        Self {
            clients: Clients::new(outbound, &clock),
            sign_ins: SignIns::new(base, &confirmations, &sessions),
            authorizations: Authorizations::new(base),
            tokens: TokenEndpoint::new(base, &confirmations),
            settings,
            clock,
            capacity,
            authenticator,
            sessions,
        }
    }
}

/// Every function's services, for a process that is the whole gateway.
#[derive(Clone)]
pub struct Services {
    pub base: Base,
    pub manifest: Arc<ManifestServices>,
    pub invoke: Arc<InvokeServices>,
    pub approve: Arc<ApproveServices>,
    pub admin: Arc<AdminServices>,
    pub sign_on: Arc<SignOnServices>,
    pub workers: Arc<Workers>,
}

impl Services {
    /// Wires everything to one set of ports.
    pub fn new(ports: Ports, outbound: Arc<dyn Outbound>, settings: Settings) -> Self {
        let base = Base::new(ports, settings);
        let (pipeline, publisher) =
            (Pipeline::new(&base, &outbound), Arc::new(Publisher::new(&base)));
        let invoke = InvokeServices::with_pipeline(&base, &pipeline, &outbound);
        Self {
            manifest: Arc::new(ManifestServices {
                readiness: Readiness::of_gateway(&base.storage, &base.vault),
                ..ManifestServices::new(&base)
            }),
            approve: Arc::new(ApproveServices::sharing(
                &base,
                &pipeline.calls,
                &invoke.log,
                &publisher,
            )),
            admin: Arc::new(AdminServices::sharing(&base, &publisher, &outbound)),
            sign_on: Arc::new(SignOnServices::new(&base, &outbound)),
            workers: Arc::new(Workers::with_pipeline(&base, &pipeline, &publisher, &outbound)),
            invoke: Arc::new(invoke),
            base,
        }
    }
}
