//! Picks the next ready task that has an agent to work on it, and takes a lease on it.
//!
//! A task whose agent is paused is passed over. One whose agent cannot be used at all is held, unless
//! that is the run's own agent: then the run stops, and no task is to blame.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use orc_exec::agent::Agent;
use orc_model::config::Approval;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Outcome, Scope, Step, Task};
use orc_model::roles::Role;
use orc_model::schedule::{Demand, Next, WhenIdle};
use orc_model::task::{Change, Reason};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, Lease};
use orc_sys::progress::Watch;

use super::notify;
use super::options::Options;
use crate::agents::availability::{Availability, Choice, Wait, Wanted};
use crate::runners;
use crate::workspace::Workspace;

/// Nothing announces that an agent has been installed, so `--watch` looks again.
const AGENT_RETRY: Duration = Duration::from_secs(5);

pub(super) struct Picker<'a> {
    scope: &'a Scope,
    options: &'a Options,
    availability: &'a Availability,
    watch: Watch<'a>,
    /// What has been found out about the agents in this round.
    choices: HashMap<Wanted, Choice>,
    /// The shortest wait of the tasks that were passed over in this round.
    wait: Option<Wait>,
    /// Why tasks were passed over in this round that waiting does not help.
    stopped: Option<Error>,
    /// The tasks that are held for an agent, each with the agent's name and the reason.
    held: HashMap<TaskId, (String, Error)>,
    /// The tasks of which the `notify` hook has been told.
    notified: HashSet<TaskId>,
}

/// What can be done with a task.
enum Route {
    /// It starts with this agent, which was chosen for the request if there is one.
    Start(Box<Agent>, Option<Wanted>),
    Wait(Wait),
    /// It is held, because the agent of this name cannot be used.
    Hold(String, Error),
    /// It cannot start, because an agent that the whole run needs cannot be used.
    Stop(Error),
}

impl<'a> Picker<'a> {
    pub fn new(
        scope: &'a Scope,
        options: &'a Options,
        availability: &'a Availability,
        watch: Watch<'a>,
    ) -> Self {
        Self {
            scope,
            options,
            availability,
            watch,
            choices: HashMap::new(),
            wait: None,
            stopped: None,
            held: HashMap::new(),
            notified: HashSet::new(),
        }
    }

    /// Forgets what the last round has found.
    pub fn begin_round(&mut self) {
        self.choices.clear();
        self.wait = None;
        self.stopped = None;
    }

    /// Releases the tasks that are held for an agent, if they have one now.
    pub fn release_held_tasks(&mut self, ws: &Workspace) -> Result<()> {
        let ids = ws.store.read(|db| db.held_for(Reason::Agent, self.scope))?;
        for id in &ids {
            let task = ws.store.read(|db| db.task(id))?;
            if let Route::Hold(agent, reason) = self.route(ws, &task)? {
                self.held.insert(task.id, (agent, reason));
                continue;
            }
            self.held.remove(id);
            ws.store.write(|db| {
                if db.task(id)?.state.reason() == Some(Reason::Agent) {
                    db.change(id, &Change::Retry, "its agent is tried again")?;
                }
                Ok(())
            })?;
        }
        // A person has retried any other, and may have signed in or paid.
        for (_, (agent, _)) in self.held.extract_if(|id, _| !ids.contains(id)) {
            self.availability.forget(&agent);
            self.choices.clear();
        }
        Ok(())
    }

    /// Leases the most urgent ready task that can start to `owner`, or returns `None` if there is
    /// none.
    ///
    /// `busy` are the tasks that still have a thread. One that has just been sent back is ready
    /// before its thread has ended, and is passed over until then.
    pub fn lease_next_task(
        &mut self,
        ws: &Workspace,
        owner: &Owner,
        busy: &HashSet<&TaskId>,
    ) -> Result<Option<(Lease, Agent)>> {
        // The first few nearly always have one that can start, and a backlog may be long.
        let few = busy.len() + 1;
        for limit in [Some(few as u32), None] {
            let ready = ws.store.read(|db| db.ready(self.scope, limit))?;
            for task in ready.iter().filter(|task| !busy.contains(&task.id)) {
                if let Some(leased) = self.try_to_lease(ws, task, owner)? {
                    return Ok(Some(leased));
                }
            }
            if ready.len() < few {
                break;
            }
        }
        Ok(None)
    }

    /// Leases `task` if it can start, and otherwise takes note of why it cannot.
    fn try_to_lease(
        &mut self,
        ws: &Workspace,
        task: &Task,
        owner: &Owner,
    ) -> Result<Option<(Lease, Agent)>> {
        match self.route(ws, task)? {
            Route::Start(agent, wanted) => {
                let lease = ws.store.write(|db| {
                    if !is_still_ready(db, task)? {
                        return Ok(None);
                    }
                    db.lease(&task.id, owner).map(Some)
                })?;
                if let (Some(_), Some(wanted)) = (&lease, &wanted) {
                    self.availability
                        .announce_fallback(wanted, &agent, self.watch);
                }
                return Ok(lease.map(|lease| (lease, *agent)));
            }
            Route::Wait(wait) => {
                if self.wait.as_ref().is_none_or(|it| wait.until < it.until) {
                    self.wait = Some(wait);
                }
            }
            Route::Hold(agent, reason) => self.hold(ws, task, agent, reason)?,
            Route::Stop(reason) => {
                self.stopped.get_or_insert(reason);
            }
        }
        Ok(None)
    }

    fn hold(&mut self, ws: &Workspace, task: &Task, agent: String, reason: Error) -> Result<()> {
        let change = Change::Hold(Reason::Agent, explain_hold(task, &agent, &reason));
        let held = ws.store.write(|db| {
            if !is_still_ready(db, task)? {
                return Ok(None);
            }
            db.change(&task.id, &change, "").map(Some)
        })?;
        if let Some(held) = held {
            self.held.insert(task.id.clone(), (agent, reason));
            self.watch.settled(&held, None);
            if self.notified.insert(task.id.clone()) {
                notify::attention(ws, task, &held, self.watch);
            }
        }
        Ok(())
    }

    /// Decides what can be done with `task`. Its agent is its own, or else that of `--agent`, or else
    /// the one that is configured for its role.
    fn route(&mut self, ws: &Workspace, task: &Task) -> Result<Route> {
        if task.next_step == Step::Check && self.availability.is_unreviewed(&task.id) {
            let reviewer = Wanted::local(ws.config.reviewer());
            match self.choose(ws, &reviewer)? {
                Choice::Use(_) => {}
                Choice::Wait(wait) => return Ok(Route::Wait(wait)),
                Choice::Unusable(why) if is_always_reviewed(ws, task) => {
                    return Ok(Route::Stop(why));
                }
                Choice::Unusable(why) => return Ok(self.hold_or_stop(ws, reviewer.name, why)),
            }
        }
        if let TaskKind::Exec(command) = &task.kind {
            return Ok(Route::Start(Box::new(Agent::shell(command)), None));
        }
        // An attempt that is under way on the cluster has its agent, and finished work needs none.
        let under_way = ws.store.read(|db| db.remote_attempt(&task.id))?;
        let is_finished = task.next_step == Step::Check && task.patch_set.is_some();
        if under_way.is_some() || is_finished {
            let started = under_way.and_then(|it| Agent::named(&ws.config, &it.agent).ok());
            let agent = match started {
                Some(agent) => agent,
                None => Agent::named(&ws.config, self.options.default_agent(&ws.config))?,
            };
            return Ok(Route::Start(Box::new(agent), None));
        }
        // No worker is paid for work that nobody can review.
        if is_always_reviewed(ws, task)
            && let Choice::Unusable(why) = self.choose(ws, &Wanted::local(ws.config.reviewer()))?
        {
            return Ok(Route::Stop(why));
        }
        let of_role = self.options.agent_for(&ws.config, task.kind.role());
        let wanted = Wanted {
            name: task.agent.as_deref().unwrap_or(of_role).into(),
            may_fall_back: task.agent.is_none(),
            starts_here: ws.store.read(|db| runners::runs_here(ws, db, task))?,
        };
        if let Some(agent) = self.agent_that_asked(ws, task, &wanted)? {
            return Ok(Route::Start(agent, None));
        }
        Ok(match self.choose(ws, &wanted)? {
            Choice::Use(agent) => Route::Start(agent, Some(wanted)),
            Choice::Wait(wait) => Route::Wait(wait),
            // The run may be going on with a fallback, which this task does not take.
            Choice::Unusable(why) if self.has_fallback(ws, &wanted)? => {
                Route::Hold(wanted.name, why)
            }
            Choice::Unusable(why) => self.hold_or_stop(ws, wanted.name, why),
        })
    }

    /// Returns the agent whose question has been answered, if it can start and the user has named
    /// no agent. It may have been a fallback or that of `--agent`, and only it has the conversation.
    fn agent_that_asked(
        &mut self,
        ws: &Workspace,
        task: &Task,
        wanted: &Wanted,
    ) -> Result<Option<Box<Agent>>> {
        if task.agent.is_some() || self.options.agent.is_some() || task.next_step != Step::Rework {
            return Ok(None);
        }
        let last = ws.store.read(|db| db.interrupted_attempt(&task.id))?;
        let Some(asked) = last.filter(|last| last.outcome == Some(Outcome::Question)) else {
            return Ok(None);
        };
        let same_agent = Wanted {
            name: asked.agent,
            may_fall_back: false,
            starts_here: wanted.starts_here,
        };
        Ok(match self.choose(ws, &same_agent)? {
            Choice::Use(agent) => Some(agent),
            Choice::Wait(_) | Choice::Unusable(_) => None,
        })
    }

    fn choose(&mut self, ws: &Workspace, wanted: &Wanted) -> Result<Choice> {
        if let Some(known) = self.choices.get(wanted) {
            return Ok(known.clone());
        }
        let choice = self.availability.choose(ws, wanted)?;
        self.choices.insert(wanted.clone(), choice.clone());
        Ok(choice)
    }

    fn has_fallback(&mut self, ws: &Workspace, wanted: &Wanted) -> Result<bool> {
        let any = Wanted {
            may_fall_back: true,
            ..wanted.clone()
        };
        Ok(!matches!(self.choose(ws, &any)?, Choice::Unusable(_)))
    }

    /// Returns the route of a task that needs the unusable `agent`.
    fn hold_or_stop(&self, ws: &Workspace, agent: String, why: Error) -> Route {
        if agent == self.options.agent_for(&ws.config, Role::Implementer) {
            Route::Stop(why)
        } else {
            Route::Hold(agent, why)
        }
    }

    /// Returns the wait of the tasks that this round has passed over.
    pub fn wait(&self) -> Option<&Wait> {
        self.wait.as_ref()
    }

    /// Returns how the round ends if tasks wait for an agent, or if the run's agent has stopped. A
    /// run stops only once the other agents have nothing left to wait for.
    pub fn early_end(&self) -> Option<Next> {
        let demand = Demand {
            has_ready_task: self.wait.is_some(),
            is_stopped: self.stopped.is_some() && self.wait.is_none(),
            pause: self.wait().map(Wait::next_check),
        };
        let looks_again = self.options.when_idle() == WhenIdle::Watch && !self.held.is_empty();
        let retry = looks_again.then_some(Next::Wait(Some(AGENT_RETRY)));
        demand.early_end().or(retry)
    }

    /// Returns why the run's agent could not go on, or else why another one has failed in this run.
    pub fn into_stop_reason(self) -> Option<Error> {
        let reasons = self.held.into_values().map(|(_, reason)| reason);
        let failures = reasons.filter(|reason| !is_fault_of_settings(reason));
        self.stopped
            .or(failures.min_by(|a, b| a.message.cmp(&b.message)))
    }
}

/// Tells whether `task` is ready, and still needs the agent that was chosen for it.
fn is_still_ready(db: &Db, task: &Task) -> Result<bool> {
    // This scope also has the task's children.
    let scope = Scope {
        tasks: Some(vec![task.id.clone()]),
        ..Scope::default()
    };
    let now = db
        .ready(&scope, None)?
        .into_iter()
        .find(|it| it.id == task.id);
    Ok(now.is_some_and(|now| now.agent == task.agent && now.next_step == task.next_step))
}

fn is_always_reviewed(ws: &Workspace, task: &Task) -> bool {
    let Some(Ok(repo)) = task.repo.as_ref().map(|name| ws.repo(name)) else {
        return false;
    };
    let mut gates = repo.settings.gates.iter();
    gates.any(|gate| gate.approval == Approval::Agent)
}

fn is_fault_of_settings(reason: &Error) -> bool {
    matches!(
        reason.code,
        Code::AgentMissing | Code::UnknownAgent | Code::Config | Code::NoPrices
    )
}

/// Returns the message of a task that is held because `agent` cannot be used. It ends with a hint
/// of one line.
fn explain_hold(task: &Task, agent: &str, reason: &Error) -> String {
    let mut hint = match reason.code {
        Code::AgentMissing => "install it".into(),
        Code::UnknownAgent => format!("define it under [agents.{agent}] in orc.toml"),
        Code::NoPrices => format!(
            "add `prices = {{ input = …, output = … }}`, in dollars per million tokens, under \
             [agents.{agent}] in orc.toml"
        ),
        // What follows the instruction is about the run as a whole.
        _ => {
            let hint = reason.hint.as_deref().unwrap_or("fix the cause");
            hint.split(';').next().unwrap_or(hint).to_owned()
        }
    };
    if task.next_step != Step::Check {
        let id = task.id.unambiguous();
        hint += &format!(", or choose another agent with `orc task edit {id} --agent NAME`");
    }
    format!("{}\nhint: {hint}", reason.message)
}
