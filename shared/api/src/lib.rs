//! Writ's HTTP API, MCP server and console.
