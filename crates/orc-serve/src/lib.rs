//! orc's servers, and its only async code. They hold no rule: each request is one call of the engine.

pub mod mcp;
pub mod ui;
