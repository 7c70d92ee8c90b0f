//! Confines a job where the machine refuses namespaces, as Ubuntu 24.04 and Docker do.
//!
//! The job shares the machine's network and mounts. Landlock confines its files, and a seccomp
//! filter has it wait while its supervisor makes the calls that Landlock cannot judge. The
//! supervisor acts on its own copy of the arguments, so the job cannot change them after the check.

mod address;
mod bpf;
mod call;
mod filters;
mod handler;
mod install;
mod ip;
mod ports;
mod servers;
mod shared_memory;
mod socket_tables;
mod sockets;
mod start;
mod terminals;
mod unix;

pub use self::handler::CallHandler;
pub use self::install::{check_notifier, refuse_network, refuse_ways_out_of_namespaces};
pub use self::ip::{NetworkEvent, ProxyPort};
pub use self::start::{start, start_without_notifier};
