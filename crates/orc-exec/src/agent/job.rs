//! Starts an agent's process. Workers, reviewers and planners all start here, on this machine and
//! on a node.

use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::agent::Dialect;
use orc_model::error::Result;
use orc_model::sandbox::{Connection, ConnectionOutcome, Denial};
use orc_sys::process::{End, Job, Program, Stream};
use orc_sys::progress::Watch;
use orc_sys::proxy::ConnectionLog;

use super::keys::is_model_key;
use super::login::Login;
use super::{Agent, Assignment, EarlierState, Home, Launch, Needs};
use crate::bd_channel::BdAnswerer;
use crate::denials::DenialFinder;
use crate::machine::Machine;
use crate::tree::Slot;

/// How often a running agent's login is checked, and the budget compared with what all
/// agents have spent.
const TICK: Duration = Duration::from_secs(3);

/// Receives an agent's output as it comes, and may ask for the agent to be stopped.
pub type OutputSink<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> ControlFlow<()>;

pub struct AgentJob<'a> {
    pub agent: &'a Agent,
    pub assignment: &'a Assignment,
    pub slot: &'a Slot,
    /// The folder, the variables and the sandbox. The agent supplies the arguments.
    pub program: Program,
    /// Whether it carries on an interrupted attempt of the same agent, in the same slot.
    pub continues: bool,
    /// The id of the conversation to resume.
    pub conversation: Option<&'a str>,
    /// What it may still spend.
    pub budget_usd: Option<f64>,
}

/// The callbacks through which a running agent reaches whoever started it.
pub struct AgentHost<'a> {
    pub output: OutputSink<'a>,
    /// Answers the agent's calls of `bd`, on a thread of its own.
    pub bd: BdAnswerer<'a>,
    /// Is called once the process has ended, so that a call of `bd` that still waits can be given
    /// up.
    pub on_end: &'a dyn Fn(),
}

/// How an agent's process has ended.
pub struct AgentExit {
    pub end: End,
    pub denials: Vec<Denial>,
    /// Whether the user's login has been refreshed since it started.
    pub has_newer_login: bool,
}

impl AgentJob<'_> {
    /// Runs the agent to its end, and returns how the process ended.
    ///
    /// Meanwhile it answers the agent's `bd` calls, and keeps its login fresh.
    pub fn run(mut self, machine: &Machine, host: AgentHost, watch: Watch) -> Result<AgentExit> {
        let needs = Needs::of(self.agent, machine.host(), machine.root());
        // The user's variables come first, so that a `PATH` among them still gets orc's `bd` in
        // front.
        needs.grant(&mut self.program);
        let (prompt, channel) =
            self.assignment
                .install(machine.host(), self.slot, &mut self.program)?;
        let mut home = self.prepare_home_and_arguments(machine, &needs)?;
        home.keep_login_fresh(&needs, watch);
        if let Some(login) = &mut home.login {
            login.mark_start();
        }
        let withheld_keys = self.agent.withheld_keys(machine.host(), &self.program.env);
        let connections = ConnectionLog::default();
        let mut finder = DenialFinder::new(machine, self.slot, &self.program);
        if self.agent.dialect != Dialect::Plain {
            finder.expect_json();
        }
        let job = Job {
            connections: Some(&connections),
            cancel: Some(watch.cancel),
            stdin: Some(prompt),
            busy: Some(self.slot.busy()),
            silence: Some(machine.config.run.silence.0),
            tick: Some(TICK),
            suspends_with_orc: true,
            ..Job::new(self.program, machine.config.run.timeout.0)
        };
        let end = channel.serve_during(host.bd, || {
            let end = job.run(machine.host(), |stream, bytes| {
                if stream == Stream::Tick {
                    home.keep_login_fresh(&needs, watch);
                }
                finder.push(bytes);
                (host.output)(stream, bytes)
            });
            (host.on_end)();
            end
        });
        home.report_changed_login(watch);
        let mut has_newer_login = false;
        if matches!(end, Ok(End::Exited(_) | End::Stopped)) {
            // A token may expire between two ticks, as it does while a laptop sleeps.
            home.keep_login_fresh(&needs, watch);
            has_newer_login = home
                .login
                .as_ref()
                .is_some_and(Login::has_changed_since_start);
        }
        if let Some(problem) = withheld_keys
            && matches!(end, Ok(End::Exited(1..)))
        {
            watch.notice(&format!("{}; {}", problem.message, problem.hint));
        }
        let connections = connections.all();
        let mut denials = finder.finish(&connections);
        if needs_refused_hosts_itself(machine, self.agent, &connections) {
            for denial in denials.iter_mut().filter(|it| it.endpoint().is_some()) {
                denial.agent = Some(self.agent.name.clone());
            }
        }
        if machine.config.agents.contains_key(&self.agent.name) {
            for denial in denials.iter_mut().filter(|it| is_model_key(it)) {
                denial.agent = Some(self.agent.name.clone());
            }
        }
        Ok(AgentExit {
            end: end?,
            denials,
            has_newer_login,
        })
    }

    /// Fills the agent's private state folder, and gives the program its command line and access to
    /// that folder. The folder's earlier state is kept only if this run continues an earlier one.
    fn prepare_home_and_arguments(&mut self, machine: &Machine, needs: &Needs) -> Result<Home> {
        let sandbox = machine.sandbox()?;
        let folder = self.slot.agent_folder();
        // A custom agent has no conversation to name, and may keep what it likes in its folder.
        let keeps_folder =
            self.conversation.is_some() || (self.continues && self.agent.dialect == Dialect::Plain);
        let earlier = if keeps_folder {
            EarlierState::Keep
        } else {
            EarlierState::Discard
        };
        let mut home = Home::new(self.agent, machine.host(), &folder);
        home.seed(earlier, &mut self.program)?;
        let argv = self.agent.argv(&Launch {
            resume: self.conversation,
            sandboxed: sandbox.is_on(),
            budget_usd: self.budget_usd,
        });
        self.program.allow(|rules| rules.write([&folder]));
        self.slot
            .allow_paths(&mut self.program, &needs.paths(sandbox))?;
        self.slot.allow_scripts(&mut self.program, &argv)?;
        self.program.argv = argv.into_iter().map(Into::into).collect();
        Ok(home)
    }
}

/// Tells whether a refused host may be that of the agent's model, which no check should get.
///
/// orc knows nothing of a custom agent's hosts. A built-in agent that has reached some host has found
/// its model, so the others were for the commands that it ran.
fn needs_refused_hosts_itself(
    machine: &Machine,
    agent: &Agent,
    connections: &[Connection],
) -> bool {
    if agent.dialect == Dialect::Plain {
        // The shell command of a fan-out is no configured agent.
        return machine.config.agents.contains_key(&agent.name);
    }
    let is_allowed = |it: &Connection| matches!(it.outcome, ConnectionOutcome::Allowed { .. });
    !connections.iter().any(is_allowed)
}
