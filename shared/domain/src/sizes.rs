//! The sizes past which Writ refuses work or cuts a reply.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The body of a request to Writ, or of one to a provider.
pub const REQUEST: usize = MIB;
/// A request that holds an OpenAPI document.
pub const IMPORT_REQUEST: usize = 5 * MIB;
/// An OpenAPI document that the command line reads, with the files that it refers to.
pub const IMPORT_FILE: usize = 64 * MIB;
/// A change, with all its parts.
pub const CHANGE: usize = 64 * MIB;
/// One request for a change, or one of its parts.
pub const CHANGE_REQUEST: usize = 5 * MIB;
/// A call's input, as compact JSON.
pub const INPUT: usize = 256 * KIB;
/// An action's definition, as compact JSON.
pub const DEFINITION: usize = 128 * KIB;
/// A secret's value, or an account's token.
pub const SECRET: usize = 8 * KIB;
/// A URL, once input is in it.
pub const RENDERED_URL: usize = 32 * KIB;
/// One header's value, once input is in it.
pub const RENDERED_HEADER: usize = 16 * KIB;
/// How much of a provider's reply is read.
pub const REPLY_READ: usize = MIB;
/// How much of a provider's reply is stored.
pub const REPLY_STORED: usize = 64 * KIB;
/// The output of one lookup.
pub const LOOKUP: usize = 64 * KIB;
/// One page of a list, which keeps it inside a Lambda's reply.
pub const PAGE: usize = 4 * MIB;
/// One page of MCP tools, or one resource. It is escaped again inside a Lambda's reply.
pub const TOOL_PAGE: usize = MIB;
/// All the pages of an MCP server's list of tools.
pub const TOOL_LIST: usize = 3 * MIB;
/// The levels of nesting in any JSON.
pub const JSON_DEPTH: usize = 64;
/// How many limits may count one call.
pub const LIMITS_PER_CALL: usize = 10;
/// How many actions that are not archived an environment may have.
pub const LIVE_ACTIONS: u32 = 5_000;

/// A size as the manual writes it, such as `256 KiB`.
pub fn name(bytes: usize) -> String {
    if bytes.is_multiple_of(MIB) {
        format!("{} MiB", bytes / MIB)
    } else {
        format!("{} KiB", bytes / KIB)
    }
}

/// Something that is larger than its maximum size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The {what} is {}over the maximum of {}.", .bytes.map(|bytes| format!("{bytes} bytes, ")).unwrap_or_default(), name(*.limit))]
pub struct TooLarge {
    what: &'static str,
    bytes: Option<usize>,
    limit: usize,
}

impl TooLarge {
    /// The error for something that was not read to its end.
    pub fn unmeasured(what: &'static str, limit: usize) -> Self {
        Self { what, bytes: None, limit }
    }
}

/// Refuses `what` if its size is past `limit`.
pub fn check(what: &'static str, bytes: usize, limit: usize) -> Result<(), TooLarge> {
    if bytes > limit { Err(TooLarge { what, bytes: Some(bytes), limit }) } else { Ok(()) }
}
