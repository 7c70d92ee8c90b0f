//! The dashboard: pages that are rendered on the server, and one script that keeps them current.

mod actions;
mod diff;
mod flow;
mod format;
mod graph;
mod guard;
mod layout;
mod overview;
mod routes;
mod server;
mod state;
mod task;
mod tasks;
mod timeline;

pub use self::server::Dashboard;
