//! Keeps track of which agents can be used, and chooses among an agent and its fallbacks.
//!
//! The state is kept for each agent, and only for one command: a new one finds out again with a
//! single request, and so notices a login or an account that the user has changed.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use orc_exec::agent::Agent;
use orc_model::agent::Failure;
use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_sys::progress::Watch;
use parking_lot::Mutex;

use super::backoff::Backoff;
use super::{budget, installation};
use crate::workspace::Workspace;

/// Timers stand still while a laptop sleeps, so a wait looks at the wall clock this often.
const CLOCK_CHECK: Duration = Duration::from_secs(5);

/// A run that has gone on without an agent tries it again after this long, since a person may have
/// paid or signed in.
const RETRY_STOPPED: SignedDuration = SignedDuration::from_hours(1);

/// The agent that some work asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub name: String,
    /// Whether an agent of `run.fallback` may take its place.
    pub may_fall_back: bool,
    /// Whether it has to be installed on this machine.
    pub starts_here: bool,
}

impl Wanted {
    /// Returns the request for a role's agent that always runs on this machine, as a reviewer does.
    pub fn local(name: &str) -> Self {
        Self {
            name: name.into(),
            may_fall_back: true,
            starts_here: true,
        }
    }
}

#[derive(Clone)]
pub enum Choice {
    Use(Box<Agent>),
    Wait(Wait),
    /// No agent can do the work until a person acts.
    Unusable(Error),
}

/// The time until which an agent is left alone.
#[derive(Clone, Debug)]
pub struct Wait {
    pub until: Timestamp,
    /// The failure that has caused it, with the agent's name.
    pub why: String,
    pub is_usage_limit: bool,
}

impl Wait {
    /// Returns how long to sleep before looking at the clock again.
    pub fn next_check(&self) -> Duration {
        let left = self.until.duration_since(Timestamp::now());
        Duration::try_from(left)
            .unwrap_or_default()
            .min(CLOCK_CHECK)
    }
}

#[derive(Default)]
pub struct Availability {
    agents: Mutex<HashMap<String, AgentState>>,
    /// The tasks whose finished work could not be reviewed, so that only the reviewer is missing.
    unreviewed: Mutex<HashSet<TaskId>>,
    /// The notices that are not repeated.
    said: Mutex<HashSet<String>>,
}

struct AgentState {
    backoff: Backoff,
    /// The failure for which the latest pause was made.
    paused_for: Option<Failure>,
    /// Why waiting does not help, and since when.
    stopped: Option<(Error, Timestamp)>,
}

impl AgentState {
    fn stop_reason(&self) -> Option<&Error> {
        let (reason, since) = self.stopped.as_ref()?;
        (Timestamp::now().duration_since(*since) < RETRY_STOPPED).then_some(reason)
    }

    fn wait(&self, agent: &str) -> Option<Wait> {
        let failure = self.paused_for.as_ref()?;
        Some(Wait {
            until: self.backoff.paused_until()?,
            why: failure.of_agent(agent),
            is_usage_limit: matches!(failure, Failure::UsageLimit { .. }),
        })
    }
}

impl Choice {
    /// Tells whether the agent has used up its allowance or its credit. A short pause is only waited
    /// out, and any other fault is one that the user has to learn of.
    fn calls_for_fallback(&self) -> bool {
        match self {
            Self::Use(_) => false,
            Self::Wait(wait) => wait.is_usage_limit,
            Self::Unusable(reason) => reason.code == Code::AgentAccount,
        }
    }
}

impl Availability {
    /// Returns the wanted agent or the first fallback that can start now. Failing that, it returns
    /// the shortest wait for one of them, or why none will come.
    pub fn choose(&self, ws: &Workspace, wanted: &Wanted) -> Result<Choice> {
        let mut best = self.check(ws, &wanted.name, wanted.starts_here)?;
        if !wanted.may_fall_back || !best.calls_for_fallback() {
            return Ok(best);
        }
        for name in &ws.config.run.fallback {
            if *name == wanted.name {
                continue;
            }
            match (self.check(ws, name, wanted.starts_here)?, &mut best) {
                (usable @ Choice::Use(_), _) => return Ok(usable),
                (Choice::Wait(wait), Choice::Wait(shortest)) if shortest.until <= wait.until => {}
                (wait @ Choice::Wait(_), _) => best = wait,
                (Choice::Unusable(also), Choice::Unusable(reason)) => {
                    reason.message += &format!("; {}", also.message);
                }
                (Choice::Unusable(_), _) => {}
            }
        }
        Ok(best)
    }

    /// Returns whether the agent `name` itself can start now.
    fn check(&self, ws: &Workspace, name: &str, starts_here: bool) -> Result<Choice> {
        let found = if starts_here {
            installation::installed(ws, name)
        } else {
            Agent::named(&ws.config, name)
        };
        let agent = match found {
            Ok(agent) => agent,
            Err(missing) => return Ok(Choice::Unusable(missing)),
        };
        if budget::needs_prices(ws, &agent)? {
            return Ok(Choice::Unusable(budget::no_prices(&[name])));
        }
        if let Some(state) = self.agents.lock().get(name) {
            if let Some(reason) = state.stop_reason() {
                return Ok(Choice::Unusable(reason.clone()));
            }
            if let Some(wait) = state.wait(name) {
                return Ok(Choice::Wait(wait));
            }
        }
        Ok(Choice::Use(Box::new(agent)))
    }

    /// Like [`choose`](Self::choose), but sleeps through any wait, and fails if no agent will come.
    pub fn wait_for(&self, ws: &Workspace, wanted: &Wanted, watch: Watch) -> Result<Agent> {
        loop {
            match self.choose(ws, wanted)? {
                Choice::Use(agent) => {
                    self.announce_fallback(wanted, &agent, watch);
                    return Ok(*agent);
                }
                Choice::Wait(wait) => {
                    self.announce_sleep(&wait, watch);
                    watch.cancel.sleep(wait.next_check())?;
                }
                Choice::Unusable(reason) => return Err(reason),
            }
        }
    }

    /// Pauses the agent `name` after a failure of its model, and tells the user. If waiting cannot
    /// help, as with a refused login, it stops the agent.
    pub fn record_failure(&self, ws: &Workspace, name: &str, failure: &Failure, watch: Watch) {
        let pause = self.change(ws, name, |state| {
            let pause = state.backoff.after_failure(failure);
            if let Ok(Some(_)) = pause {
                state.paused_for = Some(failure.clone());
            }
            pause
        });
        let message = failure.of_agent(name);
        match pause {
            Ok(Some(pause)) => {
                watch.notice(&format!("{message}; trying it again in {}", Period(pause)));
            }
            Ok(None) => {}
            Err(reason) => self.stop(ws, name, Error { message, ..reason }),
        }
    }

    /// Takes note that the agent's model has answered.
    pub fn record_answer(&self, ws: &Workspace, name: &str) {
        self.change(ws, name, |state| {
            state.backoff.reset(ws.config.run.backoff.0);
        });
    }

    /// Keeps the agent `name` from being started again.
    pub fn stop(&self, ws: &Workspace, name: &str, reason: Error) {
        self.change(ws, name, |state| {
            state.stopped = Some((reason, Timestamp::now()));
        });
    }

    fn change<T>(&self, ws: &Workspace, name: &str, edit: impl FnOnce(&mut AgentState) -> T) -> T {
        let mut agents = self.agents.lock();
        edit(agents.entry(name.into()).or_insert_with(|| AgentState {
            backoff: Backoff::new(ws.config.run.backoff.0),
            paused_for: None,
            stopped: None,
        }))
    }

    /// Lets the agent `name` be tried again, because a person has asked for that.
    pub fn forget(&self, name: &str) {
        self.agents.lock().remove(name);
    }

    /// Lets every agent be tried again. New settings may name another model or another account.
    pub fn forget_all(&self) {
        self.agents.lock().clear();
    }

    pub fn set_unreviewed(&self, task: &TaskId, is_unreviewed: bool) {
        let mut unreviewed = self.unreviewed.lock();
        if is_unreviewed {
            unreviewed.insert(task.clone());
        } else {
            unreviewed.remove(task);
        }
    }

    pub fn is_unreviewed(&self, task: &TaskId) -> bool {
        self.unreviewed.lock().contains(task)
    }

    /// Tells the user that `agent` takes the wanted one's place, once until that one is back.
    pub fn announce_fallback(&self, wanted: &Wanted, agent: &Agent, watch: Watch) {
        let ending = format!("from `run.fallback` in place of `{}`", wanted.name);
        if agent.name == wanted.name {
            self.said.lock().retain(|notice| !notice.ends_with(&ending));
        } else {
            self.say_once(format!("going on with `{}` {ending}", agent.name), watch);
        }
    }

    /// Tells the user until when orc sleeps for a usage limit.
    pub fn announce_sleep(&self, wait: &Wait, watch: Watch) {
        if wait.is_usage_limit {
            let until = wait.until.to_zoned_datetime(TimeZone::system());
            let until = until.strftime("%F %T %Z");
            self.say_once(format!("sleeping until {until}, as {}", wait.why), watch);
        }
    }

    pub fn say_once(&self, notice: String, watch: Watch) {
        if self.said.lock().insert(notice.clone()) {
            watch.notice(&notice);
        }
    }
}
