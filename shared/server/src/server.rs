//! Wires a store to the engine, and starts and stops everything in order.

use std::sync::Arc;

use axum::Router;
use writ_egress::Guarded;
use writ_engine::ports::{Clock, Maintenance, Ports, Store, Vault};
use writ_engine::{Services, Settings};

use crate::listener::{Listener, max_connections};
use crate::metrics;
use crate::queue::TimerQueue;
use crate::task_group::TaskGroup;
use crate::workers::WorkerPool;

/// What a server keeps its data in, and tells the time by.
pub struct Backing<S> {
    pub store: Arc<S>,
    pub vault: Arc<dyn Vault>,
    pub clock: Arc<dyn Clock>,
}

/// A gateway in this process. Dropping it stops it without waiting.
pub struct Server {
    services: Services,
    store: Arc<dyn Maintenance>,
    queue: Arc<TimerQueue>,
    gateway: TaskGroup,
    /// What must outlast the gateway's last call, such as the metrics.
    beside: TaskGroup,
}

impl Server {
    /// Wires the services. Nothing runs until [`Self::serve`], so the store can be recovered first.
    pub fn new<S: Store + Maintenance + 'static>(backing: Backing<S>, settings: Settings) -> Self {
        let (Backing { store, vault, clock }, queue) = (backing, Arc::new(TimerQueue::default()));
        let ports = Ports { store: store.clone(), queue: queue.clone(), vault, clock };
        // Each request in flight holds a connection. If more could be in flight than there are
        // connections, one principal's share of them could take every connection.
        let settings =
            Settings { max_in_flight: settings.max_in_flight.min(max_connections()), ..settings };
        let services = Services::new(ports, Guarded::shared(settings.egress.clone()), settings);
        Self { services, store, queue, gateway: TaskGroup::default(), beside: TaskGroup::default() }
    }

    /// Every function's services.
    pub fn services(&self) -> &Services {
        &self.services
    }

    /// Starts the workers, and answers requests on `listener`.
    pub fn serve(&self, listener: Listener) {
        let pool = WorkerPool {
            workers: self.services.workers.clone(),
            queue: self.queue.clone(),
            store: self.store.clone(),
            clock: self.services.base.clock.clone(),
        };
        self.gateway.spawn(|stop| pool.run(stop));
        self.gateway.spawn(|stop| listener.serve(writ_api::everything(&self.services), stop));
    }

    /// Serves Prometheus metrics at `/metrics` on `listener`.
    pub fn serve_metrics(&self, listener: Listener) {
        self.serve_beside(
            listener,
            metrics::router(self.store.clone(), self.services.workers.clone()),
        );
    }

    /// Serves another router until the gateway's last call has finished.
    pub fn serve_beside(&self, listener: Listener, router: Router) {
        self.beside.spawn(|stop| listener.serve(router, stop));
    }

    /// Takes no more calls, finishes those in flight, and closes the store.
    pub async fn stop(self) {
        self.gateway.stop().await;
        self.services.base.tasks.drain().await;
        self.beside.stop().await;
        let _ = tokio::task::spawn_blocking(move || self.store.close()).await;
    }
}
