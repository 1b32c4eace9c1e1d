//! The MCP endpoint, on the wire.

mod clients;
mod parked;
mod repeats;
mod results;
mod tools;
mod transport;
