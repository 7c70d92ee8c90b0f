//! Exchanges commits with remotes and with other machines.

mod default_branch;
pub(crate) mod fetch;
pub(crate) mod mirror;
mod missing_objects;
pub(crate) mod names;
mod publish;
mod push;
