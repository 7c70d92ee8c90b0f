//! The MCP server, which lets an outside agent create worktrees and merge verified work.

mod call;
mod descriptions;
mod failure;
mod handler;
mod lines;
mod methods;
mod order;
mod pages;
mod params;
mod request;
mod server;
mod sizes;
mod transport;

pub use self::server::serve;
