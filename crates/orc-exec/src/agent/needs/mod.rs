//! Works out what an agent needs beyond what every job gets: its model's hosts, its keys, and the
//! files of its program and its settings.
//!
//! Only the user's own environment and files are read, never a worker's tree or private folder.

mod claude;
mod cloud;
mod codex;
mod commands;
mod finder;
mod gemini;
mod grants;
mod installation;
mod mcp;
mod opencode;
mod programs;
mod settings_files;
#[cfg(test)]
mod tests;

use std::path::Path;

use orc_model::agent::Dialect;
use orc_sys::host::Host;

use self::finder::Finder;
pub use self::grants::{CloudLogin, Needs, Problem};
use super::Agent;

impl Needs {
    /// Reads the needs of `agent` from the user's environment and settings. `root` is the
    /// workspace's.
    pub fn of(agent: &Agent, host: &Host, root: &Path) -> Self {
        let mut finder = Finder::new(agent, host, root);
        match agent.dialect {
            Dialect::Plain => {}
            Dialect::Claude => claude::find(&mut finder),
            Dialect::Codex => codex::find(&mut finder),
            Dialect::Gemini => gemini::find(&mut finder),
            Dialect::Opencode => opencode::find(&mut finder),
        }
        installation::find(&mut finder);
        finder.finish()
    }
}
