//! Works on pooled trees, in which workers and checks run.
//!
//! Such a tree is untrusted. The job in it has a private git directory of its own. orc reads the
//! job's results through a second one, the control directory, and inside the sandbox.

mod check_out;
mod hook_staging;
mod ignored;
mod index;
mod lfs;
mod private_config;
mod private_dir;
mod tags;
mod unfinished;
mod worker_refs;

pub use self::index::Staged;
pub use self::private_config::Role;
