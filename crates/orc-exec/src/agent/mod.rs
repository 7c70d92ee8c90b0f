//! Agents: the programs that do the work, and how each is started.

mod assignment;
mod built_in;
mod credential_store;
mod definition;
mod home;
mod hosts;
mod issuer;
mod job;
mod json_file;
mod keychain;
mod keys;
mod layout;
mod login;
#[cfg(test)]
mod login_tests;
mod needs;
mod seed;
mod subscription;
#[cfg(test)]
mod tests;

pub use self::assignment::{Assignment, written_proposal};
pub use self::built_in::{BUILT_IN, Launch};
pub use self::definition::Agent;
pub use self::home::{EarlierState, Home};
pub use self::hosts::{is_background_traffic, model_hosts};
pub use self::job::{AgentExit, AgentHost, AgentJob, OutputSink};
pub use self::needs::{CloudLogin, Needs, Problem};
