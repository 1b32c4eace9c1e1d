//! A router that can describe its routes in OpenAPI, and does so only when it is asked. Building
//! their schemas would otherwise be most of a function's start-up.

use std::sync::Arc;

use axum::handler::Handler;
use axum::routing::MethodRouter;
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

/// What builds the operations of one path, and their schemas.
type Describe<S> = fn() -> UtoipaMethodRouter<Arc<S>>;

/// The [`Endpoint`] of handlers that have `#[utoipa::path]`, all with the same path.
macro_rules! routes {
    ($($handler:ident),+) => {
        pastey::paste! {
            $crate::http::router::Endpoint::new(|| utoipa_axum::routes!($($handler),+))
                $(.on::<[<__path_ $handler>], _>($handler))+
        }
    };
}
pub(crate) use routes;

/// The handlers of one path.
pub struct Endpoint<S> {
    path: String,
    handlers: MethodRouter<Arc<S>>,
    describe: Describe<S>,
}

impl<S: Send + Sync + 'static> Endpoint<S> {
    pub fn new(describe: Describe<S>) -> Self {
        Self { path: String::new(), handlers: MethodRouter::new(), describe }
    }

    /// Adds a handler for the path and methods that `P` declares.
    pub fn on<P: utoipa::Path, T: 'static>(self, handler: impl Handler<T, Arc<S>>) -> Self {
        let handlers = P::methods().iter().fold(self.handlers, |handlers, method| {
            handlers.on(method.to_method_filter(), handler.clone())
        });
        Self { path: P::path(), handlers, ..self }
    }
}

/// Routes that are served with the services `S`.
pub struct Router<S> {
    pub served: axum::Router<Arc<S>>,
    described: Vec<Describe<S>>,
}

impl<S: Send + Sync + 'static> Router<S> {
    pub fn new() -> Self {
        axum::Router::new().into()
    }

    pub fn routes(mut self, endpoint: Endpoint<S>) -> Self {
        self.described.push(endpoint.describe);
        Self { served: self.served.route(&endpoint.path, endpoint.handlers), ..self }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.described.extend(other.described);
        Self { served: self.served.merge(other.served), ..self }
    }

    pub fn describe(self) -> OpenApi {
        let endpoints = self.described.into_iter().map(|describe| describe());
        endpoints.fold(OpenApiRouter::new(), OpenApiRouter::routes).into_openapi()
    }
}

/// Routes that the OpenAPI document leaves out.
impl<S> From<axum::Router<Arc<S>>> for Router<S> {
    fn from(served: axum::Router<Arc<S>>) -> Self {
        Self { served, described: Vec::new() }
    }
}
