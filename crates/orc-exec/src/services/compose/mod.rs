//! Runs the repos' compose files as one project.
//!
//! Compose itself reads each file, in the sandbox, so `include`, `env_file` and variables reach no
//! more than a check could. Docker is given only what orc has made of the result.

mod containers;
mod generate;
mod images;
mod mount_points;
mod policy;
mod project;

pub(super) use self::containers::{
    remove_containers, remove_volumes, save_logs, start, update_health,
};
