//! Agents: the programs that do the work, and how each is started.

mod session;

use std::collections::BTreeMap;
use std::path::Path;

use orc_model::agent::Dialect;
use orc_model::config::Config;
use orc_model::suggest;

pub use self::session::{Finished, Session};
use crate::error::{Error, Result};
use crate::host::Host;

pub struct BuiltIn {
    /// Also the name of its program.
    pub name: &'static str,
    dialect: Dialect,
    args: &'static [&'static str],
}

pub const BUILT_IN: &[BuiltIn] = &[BuiltIn {
    name: "claude",
    dialect: Dialect::Claude,
    args: &[
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--allowedTools",
        "Bash",
        "--permission-mode",
        "acceptEdits",
    ],
}];

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    dialect: Dialect,
    argv: Vec<String>,
    env: BTreeMap<String, String>,
}

impl Agent {
    /// The agent of this name, whether or not it is installed.
    pub fn named(config: &Config, name: &str) -> Result<Self> {
        let built_in = BUILT_IN.iter().find(|agent| agent.name == name);
        let Some(settings) = config.agents.get(name).cloned().or(built_in.map(|_| Default::default())) else {
            let known = BUILT_IN.iter().map(|agent| agent.name).chain(config.agents.keys().map(String::as_str));
            return Err(
                Error::usage("unknown_agent", format!("there is no agent `{name}`")).hint(suggest::hint(name, known))
            );
        };
        let own = built_in.into_iter().flat_map(|agent| agent.args).map(ToString::to_string);
        let args: Vec<String> = own.chain(settings.args).collect();
        let argv = match (settings.command, built_in) {
            (Some(command), _) => command.argv(&args),
            (None, Some(_)) => [vec![name.to_owned()], args].concat(),
            (None, None) => {
                return Err(Error::usage("config", format!("the agent `{name}` has no command"))
                    .hint(format!("set `command` under [agents.{name}] in orc.toml")));
            }
        };
        Ok(Self { name: name.into(), dialect: built_in.map_or(Dialect::Plain, |a| a.dialect), argv, env: settings.env })
    }

    /// The same, ready to start. A relative program is found from the root, never in the worker's tree.
    pub fn installed(config: &Config, host: &Host, root: &Path, name: &str) -> Result<Self> {
        let mut agent = Self::named(config, name)?;
        let program = &mut agent.argv[0];
        let Some(found) = host.find(&*program, root) else {
            let place = if Path::new(program).components().count() > 1 { "an executable file" } else { "on PATH" };
            return Err(Error::usage(
                "agent_missing",
                format!("the agent `{name}` needs `{program}`, which is not {place}"),
            )
            .hint("install it, or choose another agent with --agent or in orc.toml"));
        };
        *program = found.to_string_lossy().into_owned();
        Ok(agent)
    }
}
