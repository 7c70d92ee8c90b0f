//! Starts, reuses, inspects and stops environments.

use orc_git::Repo;
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_sys::files::Lock;
use orc_sys::process::ServiceClient;
use orc_sys::progress::{Stage, Watch};

use super::access::ServiceAccess;
use super::boot::{Boot, NotUp, Startup};
use super::env_dir::EnvDir;
use super::plan::{CommitOf, Plan};
use super::state::{Health, State, Status};
use super::{compose, host};
use crate::checks;
use crate::machine::Machine;
use crate::tree::{Purpose, Slot};

/// An environment in use. While this value lives, nobody else starts or stops that flow's, and
/// [`down`] waits.
#[derive(Default)]
pub struct Running {
    access: ServiceAccess,
    /// This is set if the environment was started for this use, and not found running.
    started: Option<Started>,
    _lock: Option<Lock>,
}

struct Started {
    client: ServiceClient,
    dir: EnvDir,
    /// Whether it replaced an environment that the user had up, in which case it keeps running
    /// afterwards.
    replaced_another: bool,
}

impl Running {
    /// Returns what a job needs to reach the services.
    pub fn access(&self) -> &ServiceAccess {
        &self.access
    }
}

impl Drop for Running {
    /// Stops the services if they were started for this use. If they took the place of an
    /// environment that was up, they stay up in its stead.
    fn drop(&mut self) {
        let Some(Started {
            client,
            dir,
            replaced_another,
        }) = self.started.take()
        else {
            return;
        };
        if replaced_another {
            if dir.leave_running(client).is_ok() {
                return;
            }
        } else {
            // This stops the services.
            drop(client);
        }
        // Only records are left to write. If that fails, the next command sees from the locks that
        // it is down.
        let _ = dir.clean_up();
    }
}

/// Provides the environment of `flow` on `trees`, or with no flow a throwaway one.
///
/// `trees` has every repo that has a commit.
pub fn for_checks(
    machine: &Machine,
    flow: Option<&Flow>,
    trees: &[(&Repo, Oid)],
    watch: Watch,
) -> Result<Startup<Running>> {
    let commit_of = |repo: &Repo| match trees.iter().find(|(other, _)| other.name == repo.name) {
        Some((_, commit)) => Ok(commit.clone()),
        None => Err(Error::failed(
            Code::NoCommits,
            format!("repo `{}` has no commit to run its services on", repo.name),
        )),
    };
    let Some(plan) = Plan::new(machine, &commit_of, watch)? else {
        return Ok(Startup::Ready(Running::default()));
    };
    reuse_or_start(machine, flow, &plan, watch)
}

/// An environment that is left running.
pub struct Up {
    pub state: State,
    /// This is false if it was running already.
    pub was_started: bool,
}

/// Leaves the flow's environment running on the flow's present commits.
pub fn up(
    machine: &Machine,
    flow: &Flow,
    commit_of: CommitOf,
    watch: Watch,
) -> Result<Startup<Up>> {
    let Some(plan) = Plan::new(machine, commit_of, watch)? else {
        return Err(Error::usage(
            Code::NoServices,
            format!("flow `{}` has no services to run", flow.branch),
        )
        .hint("add [services.NAME] to orc.toml, or commit a compose.yaml and start Docker"));
    };
    let mut running = match reuse_or_start(machine, Some(flow), &plan, watch)? {
        Startup::Ready(running) => running,
        Startup::Failed(not_up) => return Ok(Startup::Failed(not_up)),
    };
    let was_started = running.started.is_some();
    if let Some(started) = running.started.take() {
        started.dir.leave_running(started.client)?;
    }
    let state = EnvDir::new(machine, Some(flow)).state()?;
    Ok(Startup::Ready(Up { state, was_started }))
}

/// An environment as it is found now.
pub struct Probed {
    pub state: State,
    /// Whether the flow or the configuration has changed since it started.
    pub is_stale: bool,
}

/// Returns the present state of the flow's environment.
pub fn status(machine: &Machine, flow: &Flow, commit_of: CommitOf, watch: Watch) -> Result<Probed> {
    let state = probe_state(machine, &EnvDir::new(machine, Some(flow)), watch)?;
    if !matches!(state.status, Status::Ready | Status::Partial) {
        return Ok(Probed {
            state,
            is_stale: false,
        });
    }
    let plan = Plan::new(machine, commit_of, watch)?;
    let is_stale = plan.is_none_or(|plan| plan.fingerprint != state.fingerprint);
    Ok(Probed { state, is_stale })
}

/// Stops the flow's environment, and waits until none of its processes is left. Returns whether it
/// was up.
pub fn down(machine: &Machine, flow: &Flow, watch: Watch) -> Result<bool> {
    let dir = EnvDir::new(machine, Some(flow));
    if !dir.path.exists() {
        return Ok(false);
    }
    let _lock = dir.lock(watch)?;
    stop(machine, &dir, watch)
}

/// Stops the environment, whose lock the caller holds. Returns whether it was up.
fn stop(machine: &Machine, dir: &EnvDir, watch: Watch) -> Result<bool> {
    let was_up = dir.is_running();
    dir.stop_service_host(watch)?;
    compose::remove_containers(machine, dir, watch)?;
    dir.clean_up()?;
    Ok(was_up)
}

/// Returns the recorded state, with the health of each service probed again.
fn probe_state(machine: &Machine, dir: &EnvDir, watch: Watch) -> Result<State> {
    let mut state = dir.state()?;
    if state.status != Status::Ready {
        return Ok(state);
    }
    match state.mode {
        Some(Mode::Compose) => compose::update_health(machine, dir, &mut state, watch)?,
        Some(Mode::Host) | None => host::update_health(machine, dir, &mut state, watch)?,
    }
    if state
        .services
        .iter()
        .any(|service| service.health != Health::Ready)
    {
        state.status = Status::Partial;
    }
    Ok(state)
}

/// Uses the environment that is running if it is healthy and matches `plan`. Otherwise it starts a
/// new one.
fn reuse_or_start(
    machine: &Machine,
    flow: Option<&Flow>,
    plan: &Plan,
    watch: Watch,
) -> Result<Startup<Running>> {
    let dir = EnvDir::new(machine, flow);
    let lock = dir.lock(watch)?;
    // An environment that was not left running was started for checks. If it is still up although
    // its lock was free, the orc that started it has been killed, and it is shutting down.
    if !dir.was_left_running() {
        stop(machine, &dir, watch)?;
    }
    let found = probe_state(machine, &dir, watch)?;
    if found.status == Status::Ready && found.fingerprint == plan.fingerprint {
        dir.write_evidence(&found)?;
        return Ok(Startup::Ready(Running {
            access: found.access(),
            started: None,
            _lock: Some(lock),
        }));
    }
    let replaced_another = stop(machine, &dir, watch)?;

    watch.stage(Stage::Setup);
    let mut state = plan.initial_state();
    let outcome = start(machine, &dir, plan, &mut state, watch);
    state.status = match outcome {
        Ok(Startup::Ready(_)) => Status::Ready,
        Ok(Startup::Failed(_)) | Err(_) => Status::Failed,
    };
    let saved = dir.save(&state);
    if state.status == Status::Failed {
        let _ = dir.clean_up();
    }
    // An error from the start says more than one from saving its state.
    let outcome = outcome?;
    saved?;
    Ok(match outcome {
        Startup::Ready(client) => Startup::Ready(Running {
            access: state.access(),
            started: Some(Started {
                client,
                dir,
                replaced_another,
            }),
            _lock: Some(lock),
        }),
        Startup::Failed(not_up) => Startup::Failed(not_up),
    })
}

/// Checks the trees out, sets them up and starts the services. If it fails, whatever had started
/// has ended.
fn start(
    machine: &Machine,
    dir: &EnvDir,
    plan: &Plan,
    state: &mut State,
    watch: Watch,
) -> Result<Startup<ServiceClient>> {
    let slot = Slot::side_by_side_for(machine, Purpose::Service, &plan.trees)?;
    state.slot = slot.path().into();
    let mut client = dir.start_service_host(machine.host(), state)?;
    for (repo, _) in &plan.trees {
        if let Some(result) = checks::set_up(machine, &slot, repo, watch)? {
            state.boot_log = result.describe(&format!(" in `{}`", repo.name));
            return Ok(Startup::Failed(NotUp {
                repo: Some(repo.name.clone()),
                result,
            }));
        }
    }
    let boot = Boot {
        machine,
        dir,
        plan,
        slot: &slot,
        watch,
    };
    let outcome = match plan.mode {
        Mode::Host => host::start(boot, &mut client, state)?,
        Mode::Compose => compose::start(boot, &mut client, state)?,
    };
    Ok(match outcome {
        Startup::Ready(()) => Startup::Ready(client),
        Startup::Failed(not_up) => Startup::Failed(not_up),
    })
}
