//! The MCP endpoint, on the wire.

mod tools;
