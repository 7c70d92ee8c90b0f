//! Resolves an agent's name to its command line, from `orc.toml` and the built-in agents.

use std::collections::BTreeMap;
use std::path::Path;

use orc_model::agent::Dialect;
use orc_model::config::{CommandLine, Config, NetworkSetting, Prices, variable_reference};
use orc_model::error::{Code, Error, Result};
use orc_model::sandbox::{Endpoint, HostRule};
use orc_model::suggest;
use orc_sys::host::{Env, Host};

use super::built_in;
use super::built_in::{BUILT_IN, Launch};

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub dialect: Dialect,
    /// The start of the command line, to which arguments can be appended.
    pub(super) command: Vec<String>,
    /// The user's own arguments.
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    /// The entries of `agents.NAME.hosts`, or `None` if that key is not set.
    pub hosts: Option<Vec<HostRule>>,
    pub prices: Option<Prices>,
    /// The value of `sandbox.network`, which the agent shares with all jobs.
    pub(super) shared_network: NetworkSetting,
}

impl Agent {
    /// Returns the agent of this name, whether or not it is installed.
    pub fn named(config: &Config, name: &str) -> Result<Self> {
        let built_in = BUILT_IN.iter().find(|agent| agent.name == name);
        let settings = match config.agents.get(name) {
            Some(settings) => settings.clone(),
            None if built_in.is_some() => Default::default(),
            None => return Err(unknown_agent(config, name)),
        };
        let gets_arguments = built_in.is_some() || !settings.args.is_empty();
        let command = match settings.command {
            Some(command) if gets_arguments => words_before_arguments(&command),
            Some(command) => command.argv(&[]),
            None if built_in.is_some() => vec![name.to_owned()],
            None => {
                return Err(Error::usage(
                    Code::Config,
                    format!("the agent `{name}` has no command"),
                )
                .hint(format!("set `command` under [agents.{name}] in orc.toml")));
            }
        };
        Ok(Self {
            name: name.into(),
            dialect: built_in.map_or(Dialect::Plain, |agent| agent.dialect),
            command,
            args: settings.args,
            env: settings.env,
            hosts: settings.hosts,
            prices: settings.prices,
            shared_network: config.sandbox.network.clone(),
        })
    }

    /// Returns the agent of this name with the full path of its program, and fails if that is not
    /// installed.
    ///
    /// A relative path starts at `root`, never in the worker's tree.
    pub fn installed(config: &Config, host: &Host, root: &Path, name: &str) -> Result<Self> {
        let mut agent = Self::named(config, name)?;
        let program = &agent.command[0];
        let Some(found) = host.find(program, root) else {
            return Err(missing_program(name, program));
        };
        agent.command[0] = found.to_string_lossy().into_owned();
        Ok(agent)
    }

    /// Returns an agent that is only a shell command.
    pub fn shell(command: &str) -> Self {
        Self {
            name: "sh".into(),
            dialect: Dialect::Plain,
            command: CommandLine::Shell(command.into()).argv(&[]),
            args: Vec::new(),
            env: BTreeMap::new(),
            hosts: Some(Vec::new()),
            prices: None,
            shared_network: NetworkSetting::Allowed(Vec::new()),
        }
    }

    /// Returns the agent's whole command line: its program, orc's arguments for a built-in agent,
    /// the user's arguments, and those that resume a conversation.
    pub fn argv(&self, launch: &Launch) -> Vec<String> {
        let mut argv = self.command.clone();
        argv.extend(built_in::args(self.dialect, launch));
        argv.extend_from_slice(&self.args);
        argv.extend(built_in::resume(self.dialect, launch));
        argv
    }

    pub fn is_built_in(&self) -> bool {
        self.dialect != Dialect::Plain
    }

    /// Returns the words of the user's `command` and `args`. A shell line is split into its words.
    pub(super) fn words(&self) -> Vec<String> {
        let mut words = match self.command.as_slice() {
            [shell, flag, line, ..] if Path::new(shell).ends_with("sh") && flag == "-c" => {
                shlex::split(line).unwrap_or_default()
            }
            command => command.to_vec(),
        };
        words.extend_from_slice(&self.args);
        words
    }

    /// Returns `agents.NAME.env`, with each value of the form `$NAME` taken from the user's
    /// environment. It leaves out a variable whose source is not set.
    pub(super) fn resolved_env(&self, host: &Host) -> Env {
        let mut env = Env::new();
        for (name, value) in &self.env {
            let value = match variable_reference(value) {
                Some(source) => host.var(source),
                None => Some(value.as_ref()),
            };
            if let Some(value) = value {
                env.insert(name.into(), value.into());
            }
        }
        env
    }

    /// Returns `host` with the agent's own variables on top of the user's.
    pub(super) fn host_with_env(&self, host: &Host) -> Host {
        let mut combined = host.clone();
        combined.env.extend(self.resolved_env(host));
        combined
    }

    /// Tells whether `sandbox.network` or the agent's `hosts` allow `endpoint`.
    pub(super) fn is_allowed_to_reach(&self, endpoint: &Endpoint) -> bool {
        let NetworkSetting::Allowed(shared) = &self.shared_network else {
            return true;
        };
        let mut rules = shared.iter().chain(self.hosts.iter().flatten());
        rules.any(|rule| rule.matches(endpoint))
    }
}

/// Returns the words of `command` in a form to which arguments can be appended.
fn words_before_arguments(command: &CommandLine) -> Vec<String> {
    // A shell line gets the `"$@"` that passes arguments on only if it is given some, so it is
    // given a placeholder.
    let mut words = command.argv(&[String::new()]);
    words.pop();
    words
}

fn unknown_agent(config: &Config, name: &str) -> Error {
    let built_in = BUILT_IN.iter().map(|agent| agent.name);
    let known = built_in.chain(config.agents.keys().map(String::as_str));
    Error::usage(Code::UnknownAgent, format!("there is no agent `{name}`"))
        .hint(suggest::hint(name, known))
}

/// Returns the error for an agent whose program is not installed.
fn missing_program(agent: &str, program: &str) -> Error {
    let is_path = Path::new(program).components().count() > 1;
    let expected = if is_path {
        "an executable file"
    } else {
        "on PATH"
    };
    Error::usage(
        Code::AgentMissing,
        format!("the agent `{agent}` needs `{program}`, which is not {expected}"),
    )
    .hint("install it, or choose another agent with --agent or in orc.toml")
}
