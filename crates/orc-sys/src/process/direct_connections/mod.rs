//! Lets programs that ignore the proxy variables, such as `psql`, reach allowed hosts from a job's
//! own network.
//!
//! 1. The job's resolver is orc. It answers an allowed name with a made-up address, and records
//!    any other name as refused.
//! 2. All foreign addresses are routed to `lo`, where Linux drops a connection's first packet in
//!    silence. orc reads a copy of that packet from a raw socket.
//! 3. If the host is allowed, orc listens on that address and port, sends the packet again, and
//!    gives the connection to the proxy. Otherwise it records the refusal and answers with a reset.
//!
//! No packet leaves the job's network, and nothing is set up for a host before the job asks for it.

mod dns;
mod interceptor;
mod name_files;
mod packet;
mod routes;
mod setup;
mod socket_source;

pub use self::interceptor::Interceptor;
pub use self::setup::set_up;
