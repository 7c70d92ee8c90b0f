//! Agents: the programs that do the work, and how each is started.

mod assignment;
mod built_in;
mod confined;
mod home;
mod job;
mod layout;
mod login;
mod seed;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use orc_model::agent::Dialect;
use orc_model::config::{CommandLine, Config};
use orc_model::error::{Code, Error, Result};
use orc_model::suggest;
use orc_sys::host::Host;

pub use self::assignment::{Assignment, written_proposal};
pub use self::built_in::{BUILT_IN, Launch};
pub use self::home::Home;
pub use self::job::{AgentHost, AgentJob, OutputSink};

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub dialect: Dialect,
    /// Takes any further words as its arguments.
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Agent {
    /// The agent of this name, whether or not it is installed.
    pub fn named(config: &Config, name: &str) -> Result<Self> {
        let built_in = BUILT_IN.iter().find(|agent| agent.name == name);
        let Some(settings) = config
            .agents
            .get(name)
            .cloned()
            .or(built_in.map(|_| Default::default()))
        else {
            let known = BUILT_IN
                .iter()
                .map(|agent| agent.name)
                .chain(config.agents.keys().map(String::as_str));
            return Err(
                Error::usage(Code::UnknownAgent, format!("there is no agent `{name}`"))
                    .hint(suggest::hint(name, known)),
            );
        };
        let command = match (settings.command, built_in) {
            (Some(command), _) => {
                open_ended(&command, built_in.is_some() || !settings.args.is_empty())
            }
            (None, Some(_)) => vec![name.to_owned()],
            (None, None) => {
                return Err(Error::usage(
                    Code::Config,
                    format!("the agent `{name}` has no command"),
                )
                .hint(format!("set `command` under [agents.{name}] in orc.toml")));
            }
        };
        let dialect = built_in.map_or(Dialect::Plain, |agent| agent.dialect);
        Ok(Self {
            name: name.into(),
            dialect,
            command,
            args: settings.args,
            env: settings.env,
        })
    }

    /// The same, ready to start. A relative program is found from the root, never in the worker's tree.
    pub fn installed(config: &Config, host: &Host, root: &Path, name: &str) -> Result<Self> {
        let mut agent = Self::named(config, name)?;
        let program = &mut agent.command[0];
        let Some(found) = host.find(&*program, root) else {
            let place = if Path::new(program).components().count() > 1 {
                "an executable file"
            } else {
                "on PATH"
            };
            return Err(Error::usage(
                Code::AgentMissing,
                format!("the agent `{name}` needs `{program}`, which is not {place}"),
            )
            .hint("install it, or choose another agent with --agent or in orc.toml"));
        };
        *program = found.to_string_lossy().into_owned();
        Ok(agent)
    }

    /// A shell command in the place of an agent.
    pub fn shell(command: &str) -> Self {
        let command = CommandLine::Shell(command.into()).argv(&[]);
        Self {
            name: "sh".into(),
            dialect: Dialect::Plain,
            command,
            args: Vec::new(),
            env: BTreeMap::new(),
        }
    }

    pub fn argv(&self, launch: &Launch) -> Vec<String> {
        let (own, resume) = (
            built_in::args(self.dialect, launch),
            built_in::resume(self.dialect, launch),
        );
        [&self.command[..], &own, &self.args, &resume].concat()
    }
}

/// The words of `command` up to its arguments. A shell line passes arguments on only if it is told of some.
fn open_ended(command: &CommandLine, has_args: bool) -> Vec<String> {
    let stand_in = Vec::from_iter(has_args.then(String::new));
    let mut words = command.argv(&stand_in);
    words.truncate(words.len() - stand_in.len());
    words
}
