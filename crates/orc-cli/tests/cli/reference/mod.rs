//! The generated pages under `docs/reference`, against the program.

mod configuration;
mod mcp;
mod page;
mod schema;
