//! The only way from a sandboxed job to other hosts.
//!
//! The proxy runs on threads of the orc process that runs the job, outside the sandbox. Its caller
//! accepts the job's connections, so a job that uses no network costs no thread.

mod connection_log;
mod connector;
mod environment;
mod error;
mod head;
mod http;
mod plain_http;
mod relay;
mod server;
mod sockets;
mod socks;
#[cfg(test)]
mod tests;
mod upstream;

pub use self::connection_log::ConnectionLog;
pub use self::environment::point_at_proxy;
pub use self::error::ConnectError;
pub use self::relay::relay;
pub use self::server::Proxy;
