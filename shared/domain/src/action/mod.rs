//! Actions: what an operator declares, and the program that it compiles to.

mod auth;
mod check;
mod definition;
mod destination;
mod govern;
mod implied_schema;
mod manifest;
mod metadata;
mod program;
mod read_back;
mod route;
mod select;
mod server;
mod spec;
mod templates;
mod tool;
mod tool_call;
mod verify;
mod warnings;

pub use self::auth::{Auth, AwsAuth, BasicAuth};
pub use self::check::Check;
pub(crate) use self::definition::is_reserved;
pub use self::definition::{Definition, DefinitionDraft};
pub use self::destination::{CredentialUse, Uses};
pub use self::govern::governed_changes;
pub use self::manifest::{MAX_PORTABLE_NAME_LENGTH, ManifestEntry, tool_name};
pub use self::metadata::{DEFAULT_SCOPE, DEFAULT_VENDOR, Metadata, vendor_name};
pub use self::program::{Prepared, Program};
pub use self::route::{Route, RouteTable};
pub use self::server::Server;
pub use self::spec::{MAX_TIMEOUT_SECONDS, Spec};
pub use self::tool::{ToolSpec, server_name};
pub use self::verify::Verify;
pub use crate::finding::{Finding, ReadBackPlan};
pub use crate::method::Method;
pub use crate::secret_use::{Placement, SecretUse};
