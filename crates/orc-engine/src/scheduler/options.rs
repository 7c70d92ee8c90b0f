//! What the flags of a run change about the configuration.

use std::num::NonZeroU32;

use orc_exec::agent::Agent;
use orc_model::config::nomad::RunnerKind;
use orc_model::config::{Autonomy, Config};
use orc_model::error::Result;
use orc_model::roles::Role;
use orc_model::schedule::WhenIdle;

use crate::agents;
use crate::workspace::Workspace;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub workers: Option<NonZeroU32>,
    /// The agent for the tasks that name none of their own.
    pub agent: Option<String>,
    pub autonomy: Option<Autonomy>,
    /// It holds for the rest of the process, so that the gate checks where the workers ran.
    pub runner: Option<RunnerKind>,
    /// Whether spending is counted from zero again.
    pub reset_budget: bool,
    /// Whether the run keeps waiting for more work.
    pub keep_watching: bool,
}

impl Options {
    pub(super) fn when_idle(&self) -> WhenIdle {
        if self.keep_watching {
            WhenIdle::Watch
        } else {
            WhenIdle::Exit
        }
    }

    pub(super) fn autonomy(&self, config: &Config) -> Autonomy {
        self.autonomy.unwrap_or(config.run.autonomy)
    }

    pub(super) fn workers(&self, config: &Config) -> usize {
        self.workers.unwrap_or(config.run.workers).get() as usize
    }

    /// Returns the agent for the tasks in `role` that name none of their own.
    pub(super) fn agent_for<'a>(&'a self, config: &'a Config, role: Role) -> &'a str {
        self.agent.as_deref().unwrap_or(config.agent_for(role))
    }

    pub(super) fn default_agent<'a>(&'a self, config: &'a Config) -> &'a str {
        self.agent.as_deref().unwrap_or(&config.run.agent)
    }

    /// Returns the workspace with the configuration that is on disk, provided that workers can run
    /// under it.
    pub(crate) fn usable_config<'a>(&self, ws: &'a Workspace) -> Result<&'a Workspace> {
        let ws = ws.current()?;
        Agent::named(&ws.config, self.default_agent(&ws.config))?;
        for name in &ws.config.run.fallback {
            if let Err(mut error) = Agent::named(&ws.config, name) {
                error.message = format!("in `run.fallback`: {}", error.message);
                return Err(error);
            }
        }
        agents::require_autonomy(self.autonomy(&ws.config))?;
        Ok(ws)
    }
}
