//! Agents: the programs that do the work, and how each is started.

mod assignment;
mod built_in;
mod definition;
mod home;
mod job;
mod json_file;
mod layout;
mod login;
mod seed;
#[cfg(test)]
mod tests;

pub use self::assignment::{Assignment, written_proposal};
pub use self::built_in::{BUILT_IN, Launch};
pub use self::definition::Agent;
pub use self::home::{EarlierState, Home};
pub use self::job::{AgentExit, AgentHost, AgentJob, OutputSink};
