//! The only way from a sandboxed job to other hosts.

mod connection_log;

pub use self::connection_log::ConnectionLog;
