//! Defines what both ways of starting an environment take and return.

use orc_model::names::RepoName;
use orc_model::records::CheckResult;
use orc_sys::progress::Watch;

use super::env_dir::EnvDir;
use super::plan::Plan;
use crate::machine::Machine;
use crate::tree::Slot;

/// An environment that is being started. Its trees are checked out and set up.
#[derive(Clone, Copy)]
pub(super) struct Boot<'a> {
    pub machine: &'a Machine,
    pub dir: &'a EnvDir,
    pub plan: &'a Plan<'a>,
    pub slot: &'a Slot,
    pub watch: Watch<'a>,
}

/// Says why an environment did not start. That is a fault of the change, like a check that fails,
/// and not an error.
pub struct NotUp {
    pub repo: Option<RepoName>,
    /// Its `output` has the service's last lines.
    pub result: CheckResult,
}

/// The outcome of starting an environment, or of one step towards that.
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each start of an environment"
)]
pub enum Startup<T> {
    Ready(T),
    Failed(NotUp),
}
