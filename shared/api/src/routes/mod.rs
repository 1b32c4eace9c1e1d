//! One module for each resource. A route is declared once, on its handler.

pub mod actions;
pub mod approvals;
pub mod audit;
pub mod changes;
pub mod checkups;
pub mod compatibility;
pub mod connections;
pub mod description;
pub mod direct;
pub mod effects;
pub mod environments;
pub mod extensions;
pub mod import;
pub mod integrations;
pub mod invocations;
pub mod invoke;
pub mod issuers;
pub mod keys;
pub mod limits;
pub mod manifest;
pub mod oauth;
pub mod policies;
pub mod previews;
pub mod principals;
pub mod privacy;
pub mod recovery;
pub mod secrets;
pub mod servers;
pub mod snapshot;
pub mod status;
pub mod webhooks;

/// What nearly every module of routes uses.
mod prelude {
    use std::sync::Arc;

    pub use axum::extract::State;
    pub use axum::response::Response;
    pub use serde::Serialize;
    pub use utoipa::ToSchema;
    pub use writ_domain::fields::Read;
    pub use writ_engine::identity::{Permit, can};
    pub use writ_engine::runtime::workload::{HEAVY, offload};
    pub use writ_engine::services::{
        AdminServices, ApproveServices, InvokeServices, ManifestServices, SignOnServices,
    };

    pub use crate::http::extract::{Auth, Edit, Query, Segment};
    pub use crate::http::failure::Result;
    pub use crate::http::router::Router;
    pub(crate) use crate::http::router::routes;
    pub use crate::http::success::{Cursor, Success, created, ok};

    /// The services of the function that a handler belongs to.
    pub type Services<S> = State<Arc<S>>;
}
