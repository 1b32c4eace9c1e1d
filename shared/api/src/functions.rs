//! Which function serves which routes. The local server serves them all.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::Method;
use axum::middleware::from_fn;
use utoipa::openapi::OpenApi;
use writ_engine::services::{
    AdminServices, ApproveServices, HttpServices, InvokeServices, ManifestServices, Services,
    SignOnServices,
};

use crate::console;
use crate::http::deferral::defer;
use crate::http::{frame, router, span};
use crate::routes::{self};
use crate::versions::API_PREFIXES;

/// One of the five functions of a deployment that answer HTTP requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Function {
    Manifest,
    Invoke,
    Approve,
    Admin,
    SignOn,
}

/// A method and path, and the function that serves them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub method: Method,
    /// A route of the API stands once for both of its versions, under `/api/{version}`.
    pub path: String,
    pub function: Function,
}

/// A function's routes: those of the API, and those outside it.
struct Routes<S> {
    api: router::Router<S>,
    site: router::Router<S>,
}

/// The OpenAPI documents of a function's [`Routes`].
pub(crate) struct Description {
    pub api: OpenApi,
    pub site: OpenApi,
}

impl<S: HttpServices> Routes<S> {
    fn mount(self) -> Router<Arc<S>> {
        let api = self.api.served;
        API_PREFIXES.iter().fold(self.site.served, |all, prefix| all.nest(prefix, api.clone()))
    }

    fn serve(self, services: S) -> Router {
        let (clock, capacity) = (services.clock().clone(), services.capacity().clone());
        frame::around(self.mount().with_state(Arc::new(services)), clock, capacity)
    }

    fn describe(self) -> Description {
        Description { api: self.api.describe(), site: self.site.describe() }
    }
}

fn of_manifest() -> Routes<ManifestServices> {
    Routes {
        api: routes::manifest::api()
            .merge(routes::compatibility::api())
            .merge(routes::description::api()),
        site: routes::status::site().merge(routes::oauth::metadata()),
    }
}

fn of_invoke() -> Routes<InvokeServices> {
    let api = [
        routes::invoke::api(),
        routes::previews::api(),
        routes::invocations::api(),
        routes::effects::api(),
        routes::direct::api(),
        routes::snapshot::api(),
    ];
    Routes {
        api: api.into_iter().fold(router::Router::new(), router::Router::merge),
        site: crate::mcp::site().merge(routes::connections::site()),
    }
}

fn of_approve() -> Routes<ApproveServices> {
    Routes { api: routes::approvals::api(), site: console::router().into() }
}

fn of_admin() -> Routes<AdminServices> {
    let api = [
        routes::actions::api(),
        routes::audit::api(),
        routes::changes::api(),
        routes::checkups::api(),
        routes::connections::api(),
        routes::environments::api(),
        routes::extensions::api(),
        routes::import::api(),
        routes::integrations::api(),
        routes::issuers::api(),
        routes::keys::api(),
        routes::limits::api(),
        routes::policies::api(),
        routes::principals::api(),
        routes::privacy::api(),
        routes::recovery::api(),
        routes::secrets::api(),
        routes::servers::api(),
        routes::webhooks::api(),
    ];
    let mut api = api.into_iter().fold(router::Router::new(), router::Router::merge);
    api.served = api.served.route_layer(from_fn(defer));
    Routes { api, site: console::accounts_router().into() }
}

fn of_sign_on() -> Routes<SignOnServices> {
    Routes {
        api: router::Router::new(),
        site: routes::oauth::site().merge(console::sign_on_router().into()),
    }
}

pub(crate) fn descriptions() -> [(Function, Description); 5] {
    [
        (Function::Manifest, of_manifest().describe()),
        (Function::Invoke, of_invoke().describe()),
        (Function::Approve, of_approve().describe()),
        (Function::Admin, of_admin().describe()),
        (Function::SignOn, of_sign_on().describe()),
    ]
}

/// Serves the `manifest` function. Each function has its own entry point, so that its binary holds
/// no other's handlers.
pub fn manifest(services: ManifestServices) -> Router {
    let mut routes = of_manifest();
    routes.site = routes.site.merge(crate::mcp::redirect_from_slash());
    routes.serve(services)
}

/// Serves the `invoke` function.
pub fn invoke(services: InvokeServices) -> Router {
    let (clock, capacity) = (services.clock.clone(), services.capacity.clone());
    frame::around(span::around(of_invoke().mount()).with_state(Arc::new(services)), clock, capacity)
}

/// Serves the `approve` function.
pub fn approve(services: ApproveServices) -> Router {
    of_approve().serve(services)
}

/// Serves the `admin` function.
pub fn admin(services: AdminServices) -> Router {
    of_admin().serve(services)
}

/// Serves the `sign-on` function.
pub fn sign_on(services: SignOnServices) -> Router {
    of_sign_on().serve(services)
}

/// Serves every function's routes in one router.
pub fn everything(services: &Services) -> Router {
    // Mounting is most of the cost of starting another gateway in one process.
    type Mounted<S> = LazyLock<Router<Arc<S>>>;
    static MANIFEST: Mounted<ManifestServices> = LazyLock::new(|| of_manifest().mount());
    static INVOKE: Mounted<InvokeServices> = LazyLock::new(|| of_invoke().mount());
    static APPROVE: Mounted<ApproveServices> = LazyLock::new(|| of_approve().mount());
    static ADMIN: Mounted<AdminServices> = LazyLock::new(|| of_admin().mount());
    static SIGN_ON: Mounted<SignOnServices> = LazyLock::new(|| of_sign_on().mount());
    let all = Router::new()
        .merge(MANIFEST.clone().with_state(services.manifest.clone()))
        .merge(span::around(INVOKE.clone()).with_state(services.invoke.clone()))
        .merge(APPROVE.clone().with_state(services.approve.clone()))
        .merge(ADMIN.clone().with_state(services.admin.clone()))
        .merge(SIGN_ON.clone().with_state(services.sign_on.clone()));
    frame::around(all, services.base.clock.clone(), services.base.capacity.clone())
}

/// Every route, so that a test can compare the deployment template with them.
pub fn routes() -> Vec<Route> {
    let pages = [
        (Function::Approve, &console::ROUTES[..]),
        (Function::Admin, &console::ACCOUNTS_ROUTES),
        (Function::SignOn, &console::SIGN_ON_ROUTES),
    ];
    let mut found = Vec::new();
    for (function, routes) in pages {
        let route = |(method, path): (_, &str)| Route { method, path: path.into(), function };
        found.extend(routes.iter().cloned().map(route));
    }
    for (function, Description { api, site }) in descriptions() {
        for (prefix, document) in [("/api/{version}", api), ("", site)] {
            for (path, item) in document.paths.paths {
                let methods = [
                    (Method::GET, item.get),
                    (Method::POST, item.post),
                    (Method::PUT, item.put),
                    (Method::PATCH, item.patch),
                    (Method::DELETE, item.delete),
                ];
                let served = methods.into_iter().filter(|(_, operation)| operation.is_some());
                found.extend(served.map(|(method, _)| Route {
                    method,
                    path: format!("{prefix}{path}"),
                    function,
                }));
            }
        }
    }
    found
}
