//! Checks the agents of a run before it starts, so that no fault shows only in the night.

use std::collections::BTreeSet;

use orc_model::config::Approval;
use orc_model::error::Result;
use orc_model::records::{Scope, Step};
use orc_model::roles::Role;
use orc_model::task::Status;
use orc_model::task_kind::TaskKind;
use orc_sys::progress::Watch;

use super::options::Options;
use crate::agents::{budget, installation};
use crate::runners;
use crate::workspace::Workspace;

const WORKER_ROLES: [Role; 3] = [Role::Implementer, Role::TestAuthor, Role::Fixer];

/// Refuses a run whose budget could not stop one of its agents, and warns of a fallback that is not
/// installed.
pub fn check_agents(ws: &Workspace, scope: &Scope, options: &Options, watch: Watch) -> Result<()> {
    if ws.config.run.budget_usd.is_some() {
        let names = agents_of_run(ws, scope, options)?;
        budget::require_prices(ws, names.iter().map(String::as_str))?;
    }
    if !runners::is_remote(ws) {
        for name in &ws.config.run.fallback {
            if let Err(missing) = installation::installed(ws, name) {
                watch.notice(&format!("{missing}, so `run.fallback` skips it"));
            }
        }
    }
    Ok(())
}

/// Returns the names of the agents that the run may start, apart from the fallbacks.
fn agents_of_run(ws: &Workspace, scope: &Scope, options: &Options) -> Result<BTreeSet<String>> {
    let tasks = ws.store.read(|db| db.unfinished_tasks(scope))?;
    let mut names = BTreeSet::new();
    let mut needs_roles = options.keep_watching || tasks.is_empty();
    for task in tasks {
        let may_get_worker = matches!(task.state.status, Status::Open | Status::InProgress)
            && task.next_step != Step::Check;
        match task.agent {
            _ if matches!(task.kind, TaskKind::Exec(_)) => {}
            Some(own) if may_get_worker => {
                names.insert(own);
            }
            Some(_) => {}
            None => needs_roles = true,
        }
    }
    if needs_roles {
        names.extend(WORKER_ROLES.map(|role| options.agent_for(&ws.config, role).to_owned()));
    }
    let mut gates = ws.repos().iter().flat_map(|repo| &repo.settings.gates);
    if ws.config.has_reviewer() || gates.any(|gate| gate.approval == Approval::Agent) {
        names.insert(ws.config.reviewer().into());
    }
    Ok(names)
}
