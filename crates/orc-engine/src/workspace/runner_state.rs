//! What a workspace remembers about where its jobs run.

use std::collections::HashSet;
use std::sync::OnceLock;

use orc_exec::runner::nomad::Nomad;
use orc_model::config::nomad::RunnerKind;
use orc_model::names::RepoName;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Runners {
    /// The runner that a flag has chosen for the rest of this process.
    pub chosen: OnceLock<RunnerKind>,
    /// The client of the cluster, once a job has needed it.
    pub nomad: OnceLock<Nomad>,
    /// The repos that cannot run on the cluster, of which the user has been told.
    pub local_only_repos: Mutex<HashSet<RepoName>>,
}

impl Runners {
    /// Returns the state for a reloaded configuration, in which a flag's choice still holds.
    pub(crate) fn with_same_choice(&self) -> Self {
        Self {
            chosen: self.chosen.clone(),
            ..Self::default()
        }
    }
}
