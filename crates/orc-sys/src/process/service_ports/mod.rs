//! Makes the ports of a flow's services reachable, although each job has a network of its own.
//!
//! The supervisor of each service answers on a unix socket in a folder that no job can see. It
//! tells on which ports the service listens, and connects to them. The supervisors of the flow's
//! jobs, and the service host for the machine itself, listen on the same ports and relay. They do
//! so only while the service listens, so a connection succeeds only if the service is there.

mod export;
mod import;
mod listening;
mod protocol;

pub(super) use self::export::export;
pub(super) use self::import::{Importer, listen_on_loopback};
pub(super) use self::protocol::{Audience, SocketFolder};
