//! The MCP server and the dashboard, which are orc's only async code.
//!
//! They hold no rules: each request becomes a call of the engine.

pub mod mcp;
pub mod ui;
