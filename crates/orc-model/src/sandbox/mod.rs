//! The sandbox's rules for the network, and what it has refused a job.

mod access;
mod address;
mod cause;
mod denial;
mod endpoint;
mod host_rule;
mod job_denials;
mod network;

pub use self::address::AddressClass;
pub use self::cause::has_any;
pub use self::denial::{Denial, DenialKind, allow_command, allow_hint, describe_denials};
pub use self::endpoint::Endpoint;
pub use self::host_rule::HostRule;
pub use self::job_denials::{DenialRecord, JobDenials};
pub use self::network::{Connection, ConnectionOutcome, Network};
