//! A flow's services: started on exact trees, with leased ports, and ended without a trace.

mod compose;
mod evidence;
mod home;
mod host;
mod plan;
mod probe;
mod state;

use orc_git::Repo;
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_model::records::{CheckResult, Flow};
use orc_sys::files::Lock;
use orc_sys::process::ServiceClient;
use orc_sys::progress::{Stage, Watch};

use self::home::Home;
use self::plan::Plan;
pub use self::plan::{CommitOf, definition, is_configured};
pub use self::state::{Health, ServiceState, State, Status};
use crate::checks;
use crate::machine::Machine;
use crate::tree::{Purpose, Slot};

pub struct NotUp {
    pub repo: Option<RepoName>,
    /// Its `output` has the service's last lines.
    pub result: CheckResult,
}

/// An environment in use. While it lives, nobody else starts or stops that flow's, and [`down`] waits.
#[derive(Default)]
pub struct Running {
    variables: Vec<(String, String)>,
    /// Set if it was started for this use.
    started: Option<(ServiceClient, Home)>,
    /// Whether it takes the place of one that the user had up.
    stays: bool,
    _turn: Option<Lock>,
}

impl Running {
    pub fn variables(&self) -> Vec<(String, String)> {
        self.variables.clone()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some((keeper, home)) = self.started.take() else {
            return;
        };
        let stays = if self.stays {
            home.leave_up(keeper).is_ok()
        } else {
            drop(keeper);
            false
        };
        if !stays {
            // Only records are left to write, and the next command sees from the locks that it is down.
            let _ = home.close();
        }
    }
}

/// The environment of `flow` on `trees`, or with no flow a throwaway one. `trees` has every repo that has a commit.
pub fn for_checks(
    machine: &Machine,
    flow: Option<&Flow>,
    trees: &[(&Repo, Oid)],
    watch: Watch,
) -> Result<Result<Running, NotUp>> {
    let commit_of = |repo: &Repo| match trees.iter().find(|(other, _)| other.name == repo.name) {
        Some((_, commit)) => Ok(commit.clone()),
        None => Err(Error::failed(
            Code::NoCommits,
            format!("repo `{}` has no commit to run its services on", repo.name),
        )),
    };
    match Plan::of(machine, &commit_of, watch)? {
        Some(plan) => provide(machine, flow, &plan, watch),
        None => Ok(Ok(Running::default())),
    }
}

/// Leaves the flow's environment running as the flow is now. Says whether it had to be started.
pub fn up(
    machine: &Machine,
    flow: &Flow,
    commit_of: CommitOf,
    watch: Watch,
) -> Result<Result<(State, bool), NotUp>> {
    let plan = Plan::of(machine, commit_of, watch)?.ok_or_else(|| {
        Error::usage(
            Code::NoServices,
            format!("`{}` has no services to run", flow.branch),
        )
        .hint(
            "add [services.NAME] to orc.toml, or commit a compose.yaml and see that Docker answers",
        )
    })?;
    let mut running = match provide(machine, Some(flow), &plan, watch)? {
        Ok(running) => running,
        Err(not_up) => return Ok(Err(not_up)),
    };
    let started = running
        .started
        .take()
        .map(|(keeper, home)| home.leave_up(keeper))
        .transpose()?
        .is_some();
    Ok(Ok((Home::of(machine, Some(flow))?.state()?, started)))
}

/// How the flow's environment is doing, and whether the flow or the configuration has moved on since it started.
pub fn status(
    machine: &Machine,
    flow: &Flow,
    commit_of: CommitOf,
    watch: Watch,
) -> Result<(State, bool)> {
    let state = examine(machine, &Home::of(machine, Some(flow))?, watch)?;
    let is_stale = matches!(state.status, Status::Ready | Status::Partial)
        && Plan::of(machine, commit_of, watch)?
            .is_none_or(|plan| plan.fingerprint != state.fingerprint);
    Ok((state, is_stale))
}

/// Returns once no process of the flow's environment is left. Says whether it was up.
pub fn down(machine: &Machine, flow: &Flow, watch: Watch) -> Result<bool> {
    let home = Home::of(machine, Some(flow))?;
    if !home.folder.exists() {
        return Ok(false);
    }
    let _turn = home.turn(watch)?;
    stop(machine, &home, watch)
}

fn stop(machine: &Machine, home: &Home, watch: Watch) -> Result<bool> {
    let was_up = home.is_alive();
    home.cut_lifeline(watch)?;
    compose::finish(machine, home, watch)?;
    home.close()?;
    Ok(was_up)
}

/// The recorded state, with each service asked again.
fn examine(machine: &Machine, home: &Home, watch: Watch) -> Result<State> {
    let mut state = home.state()?;
    if state.status == Status::Ready {
        match state.mode {
            Some(Mode::Compose) => compose::examine(machine, home, &mut state, watch)?,
            _ => host::examine(machine, home, &mut state, watch)?,
        }
        if state
            .services
            .iter()
            .any(|service| service.health != Health::Ready)
        {
            state.status = Status::Partial;
        }
    }
    Ok(state)
}

fn provide(
    machine: &Machine,
    flow: Option<&Flow>,
    plan: &Plan,
    watch: Watch,
) -> Result<Result<Running, NotUp>> {
    let home = Home::of(machine, flow)?;
    let _turn = Some(home.turn(watch)?);
    // Whoever started it for checks would still have the turn, so that orc was killed and this is on its way down.
    if !home.is_left_up() {
        stop(machine, &home, watch)?;
    }
    let found = examine(machine, &home, watch)?;
    if found.status == Status::Ready && found.fingerprint == plan.fingerprint {
        evidence::write(&home, &found)?;
        return Ok(Ok(Running {
            variables: found.variables(),
            started: None,
            stays: true,
            _turn,
        }));
    }
    let stays = stop(machine, &home, watch)?;

    watch.stage(Stage::Setup);
    let mut state = State::starting(plan);
    let outcome = boot(machine, &home, plan, &mut state, watch);
    state.status = if matches!(outcome, Ok(Ok(_))) {
        Status::Ready
    } else {
        Status::Failed
    };
    let saved = home.save(&state);
    if state.status == Status::Failed {
        let _ = home.close();
    }
    let outcome = outcome?;
    saved?;
    Ok(outcome.map(|keeper| Running {
        variables: state.variables(),
        started: Some((keeper, home)),
        stays,
        _turn,
    }))
}

/// Whatever had started has ended by the time that this returns without a keeper.
fn boot(
    machine: &Machine,
    home: &Home,
    plan: &Plan,
    state: &mut State,
    watch: Watch,
) -> Result<Result<ServiceClient, NotUp>> {
    let slot = Slot::side_by_side_for(machine, Purpose::Service, &plan.trees)?;
    state.slot = slot.path().into();
    let mut keeper = home.open(machine, state)?;
    for (repo, _) in &plan.trees {
        if let Some(result) = checks::set_up(machine, &slot, repo, watch)? {
            state.boot_log = result.describe(&format!(" in `{}`", repo.name));
            return Ok(Err(NotUp {
                repo: Some(repo.name.clone()),
                result,
            }));
        }
    }
    let boot = Boot {
        machine,
        home,
        plan,
        slot: &slot,
        watch,
    };
    let failure = match plan.mode {
        Mode::Host => host::start(boot, &mut keeper, state)?,
        Mode::Compose => compose::start(boot, &mut keeper, state)?,
    };
    Ok(failure.map_or(Ok(keeper), Err))
}

/// What either mode starts from: trees that are laid and set up.
#[derive(Clone, Copy)]
struct Boot<'a> {
    machine: &'a Machine,
    home: &'a Home,
    plan: &'a Plan<'a>,
    slot: &'a Slot,
    watch: Watch<'a>,
}

impl Boot<'_> {
    fn lease(&self, keeper: &mut ServiceClient) -> Result<u16> {
        keeper.lease(self.machine.host().state_home()?.join("ports"))
    }
}
