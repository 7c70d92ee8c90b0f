//! Starts, reuses, inspects and stops environments.

use orc_git::Repo;
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::process::ServiceClient;
use orc_sys::progress::{Stage, Watch};

use super::access::ServiceAccess;
use super::boot::{Boot, NotUp, Startup};
use super::env_dir::EnvDir;
use super::plan::{Plan, Source, SourceOf};
use super::state::{Health, State, Status};
use super::{compose, exec, host};
use crate::checks;
use crate::machine::Machine;
use crate::tree::{Purpose, Slot, make_parents};

/// An environment for checks or for an agent. Its services stop when this value is dropped, and
/// [`remove`] waits for that.
#[derive(Default)]
pub struct Running {
    access: ServiceAccess,
    started: Option<(ServiceClient, EnvDir)>,
    _lock: Option<Lock>,
}

impl Running {
    /// Returns what a job needs to reach the services.
    pub fn access(&self) -> &ServiceAccess {
        &self.access
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((client, dir)) = self.started.take() {
            // This stops the services.
            drop(client);
            // Only records are left to write. If that fails, the next command sees from the locks
            // that it is down.
            let _ = dir.clean_up();
        }
    }
}

/// Starts an environment on `trees`, with new ports and no data. With a `flow`, it leaves evidence
/// in that flow's folder.
///
/// `trees` has every repo that has a commit.
pub fn for_checks(
    machine: &Machine,
    flow: Option<&Flow>,
    trees: &[(&Repo, Oid)],
    watch: Watch,
) -> Result<Startup<Running>> {
    let source_of = |repo: &Repo| match trees.iter().find(|(other, _)| other.name == repo.name) {
        Some((_, commit)) => Ok(Source::from(commit.clone())),
        None => Err(Error::failed(
            Code::NoCommits,
            format!("repo `{}` has no commit to run its services on", repo.name),
        )),
    };
    match flow {
        Some(flow) => start_for_one_use(
            machine,
            EnvDir::for_checks(machine, flow),
            &source_of,
            watch,
        ),
        None => throwaway(machine, &source_of, watch),
    }
}

/// Starts an environment that belongs to no flow.
pub fn throwaway(machine: &Machine, source_of: SourceOf, watch: Watch) -> Result<Startup<Running>> {
    start_for_one_use(machine, EnvDir::throwaway(machine), source_of, watch)
}

fn start_for_one_use(
    machine: &Machine,
    dir: EnvDir,
    source_of: SourceOf,
    watch: Watch,
) -> Result<Startup<Running>> {
    let Some(plan) = Plan::new(machine, source_of, watch)? else {
        return Ok(Startup::Ready(Running::default()));
    };
    let lock = dir.lock(watch)?;
    Ok(match restart(machine, &dir, &plan, watch)? {
        Startup::Ready((client, state)) => Startup::Ready(Running {
            access: state.access(),
            started: Some((client, dir)),
            _lock: Some(lock),
        }),
        Startup::Failed(not_up) => Startup::Failed(not_up),
    })
}

/// An environment that is left running.
pub struct Up {
    pub state: State,
    /// This is false if it was running already.
    pub was_started: bool,
}

/// Leaves the flow's environment running on the flow's present code.
pub fn up(
    machine: &Machine,
    flow: &Flow,
    source_of: SourceOf,
    watch: Watch,
) -> Result<Startup<Up>> {
    let Some(plan) = Plan::new(machine, source_of, watch)? else {
        return Err(Error::usage(
            Code::NoServices,
            format!("flow `{}` has no services to run", flow.branch),
        )
        .hint("add [services.NAME] to orc.toml, or commit a compose.yaml and start Docker"));
    };
    let dir = EnvDir::kept(machine, flow);
    let _lock = dir.lock(watch)?;
    // If it is up although it was not left running, the orc that started it has been killed, and it
    // is shutting down.
    if dir.was_left_running() {
        let state = probe_state(machine, &dir, watch)?;
        let is_current = state.fingerprint == plan.fingerprint && !dir.is_edited();
        if state.status == Status::Ready && is_current {
            dir.write_evidence(&state)?;
            return Ok(Startup::Ready(Up {
                state,
                was_started: false,
            }));
        }
    }
    match restart(machine, &dir, &plan, watch)? {
        Startup::Ready((client, state)) => {
            dir.leave_running(client)?;
            Ok(Startup::Ready(Up {
                state,
                was_started: true,
            }))
        }
        Startup::Failed(not_up) => Ok(Startup::Failed(not_up)),
    }
}

/// An environment as it is found now.
pub struct Probed {
    pub state: State,
    /// Whether the flow or the configuration has changed since it started.
    pub is_stale: bool,
}

/// Returns the present state of the flow's environment.
pub fn status(machine: &Machine, flow: &Flow, source_of: SourceOf, watch: Watch) -> Result<Probed> {
    let dir = EnvDir::kept(machine, flow);
    let state = probe_state(machine, &dir, watch)?;
    if !matches!(state.status, Status::Ready | Status::Partial) {
        return Ok(Probed {
            state,
            is_stale: false,
        });
    }
    let plan = Plan::new(machine, source_of, watch)?;
    let is_stale = dir.is_edited() || plan.is_none_or(|plan| plan.fingerprint != state.fingerprint);
    Ok(Probed { state, is_stale })
}

/// Stops the flow's environment, and waits until none of its processes is left. Returns whether it
/// was up.
pub fn down(machine: &Machine, flow: &Flow, watch: Watch) -> Result<bool> {
    let dir = EnvDir::kept(machine, flow);
    if !dir.path.exists() {
        return Ok(false);
    }
    let _lock = dir.lock(watch)?;
    stop(machine, &dir, watch)
}

/// Stops the flow's environments, and deletes all that is kept for the flow: its ports, its data and
/// its slots.
pub fn remove(machine: &Machine, flow: &Flow, watch: Watch) -> Result<()> {
    let mut first_error = None;
    for dir in [
        EnvDir::kept(machine, flow),
        EnvDir::for_checks(machine, flow),
    ] {
        match remove_environment(machine, &dir, watch) {
            // The services have stopped all the same, so the slots can go.
            Err(error) if error.code == Code::ComposeDown => {
                first_error.get_or_insert(error);
            }
            result => result?,
        }
    }
    Slot::remove_all_of(machine, &flow.id)?;
    first_error.map_or(Ok(()), Err)
}

fn remove_environment(machine: &Machine, dir: &EnvDir, watch: Watch) -> Result<()> {
    if !dir.path.exists() {
        return Ok(());
    }
    let _lock = dir.lock(watch)?;
    stop(machine, dir, watch)?;
    compose::remove_volumes(machine, dir, watch)?;
    files::remove(&dir.path)
}

/// Stops the environment, whose lock the caller holds. Returns whether it was up.
fn stop(machine: &Machine, dir: &EnvDir, watch: Watch) -> Result<bool> {
    let was_up = dir.is_running();
    exec::stop_all(dir, watch)?;
    compose::save_logs(machine, dir, &dir.state()?, watch)?;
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

/// Stops whatever runs in the environment, whose lock the caller holds, and starts `plan` there.
fn restart(
    machine: &Machine,
    dir: &EnvDir,
    plan: &Plan,
    watch: Watch,
) -> Result<Startup<(ServiceClient, State)>> {
    stop(machine, dir, watch)?;
    files::remove(&dir.container_logs())?;

    watch.stage(Stage::Setup);
    let mut state = plan.initial_state();
    let outcome = start(machine, dir, plan, &mut state, watch);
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
        Startup::Ready(client) => Startup::Ready((client, state)),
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
    let slot = check_out(machine, dir, plan)?;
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
    if dir.kept_for.is_some() {
        let repos: Vec<_> = plan.trees.iter().map(|(repo, _)| *repo).collect();
        slot.restore_data(&repos)?;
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

/// Returns a slot with the plan's files. A kept environment has its own, whose data is set aside.
fn check_out(machine: &Machine, dir: &EnvDir, plan: &Plan) -> Result<Slot> {
    let Some(flow) = &dir.kept_for else {
        return Slot::side_by_side_for(machine, Purpose::Service, &plan.trees);
    };
    let slot = Slot::for_serving(machine, flow)?;
    files::remove(&Slot::service_locks(slot.path()))?;
    slot.set_data_aside(machine.repos())?;
    slot.check_out_side_by_side(&plan.trees)?;
    dir.forget_edits()?;
    for (path, content) in &plan.extra_files {
        let file = make_parents(slot.path(), path)?;
        files::remove(&file)?;
        files::write(&file, content)?;
    }
    Ok(slot)
}
