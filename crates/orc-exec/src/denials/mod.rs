//! Finds out what the sandbox has refused a job.
//!
//! The proxy records the hosts. The kernel tells nobody of the rest, so paths, ports and variables
//! are inferred from the job's output, and are named only if the job really lacks them while orc
//! has them.

mod command_text;
mod finder;
mod output_ends;
mod paths;
mod ports;
mod variables;
mod warnings;

pub use self::finder::DenialFinder;
pub use self::paths::as_configured;
pub use self::warnings::warning;
