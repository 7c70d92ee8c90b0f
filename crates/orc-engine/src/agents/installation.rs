//! Finds out whether an agent's program is installed, also where a shell command starts it.

use std::path::Path;

use orc_exec::agent::Agent;
use orc_model::config::CommandLine;
use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;

use crate::workspace::Workspace;

/// The first words of a command that need no program on the user's `PATH`.
const NOT_ON_PATH: &[&str] = &[
    "!", ".", ":", "bd", "cd", "command", "eval", "exit", "export", "set", "source", "time",
];

/// Returns the agent `name`, and fails if its program is known to be missing.
pub fn installed(ws: &Workspace, name: &str) -> Result<Agent> {
    let agent = Agent::installed(&ws.config, ws.host(), ws.root(), name)?;
    // A relative path starts at the worker's tree, which does not exist yet.
    if let Some(settings) = ws.config.agents.get(name)
        && let Some(CommandLine::Shell(line)) = &settings.command
        && !settings.env.contains_key("PATH")
        && let Some(program) = missing_program(ws.host(), ws.root(), line)
        && (program.starts_with('/') || !program.contains('/'))
        && !NOT_ON_PATH.contains(&program.as_str())
    {
        let message = format!("the agent `{name}` needs `{program}`, which is not installed");
        return Err(Error::usage(Code::AgentMissing, message).hint(format!(
            "install it, or change `command` under [agents.{name}] in orc.toml"
        )));
    }
    Ok(agent)
}

/// Returns the program of a shell command if it cannot be found. A line that only a shell can parse
/// is not judged.
pub fn missing_program(host: &Host, folder: &Path, line: &str) -> Option<String> {
    if line.trim().contains(['\n', ';', '&', '|', '(', '`']) {
        return None;
    }
    // An assignment to PATH is not skipped, because it changes where the program is found.
    let is_prefix =
        |word: &String| word == "exec" || (word.contains('=') && !word.starts_with("PATH="));
    let program = shlex::split(line)?
        .into_iter()
        .find(|word| !is_prefix(word))?;
    let needs_a_shell = program.contains(['$', '~', '=', '<', '>']);
    if needs_a_shell || host.find(&program, folder).is_some() {
        return None;
    }
    Some(program)
}
