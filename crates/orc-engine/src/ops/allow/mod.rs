//! Adds to what the sandbox allows, and releases the tasks that waited for it.

mod edit;
mod entry;

use std::path::PathBuf;

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::records::{Scope, Task};
use orc_model::sandbox::{Denial, DenialKind};
use orc_sys::files::Lock;
use orc_sys::sandbox::SECRETS;
use serde::Serialize;

pub use self::entry::{KindFlag, Request};
use crate::denials;
use crate::scheduler::{Release, release_denied};
use crate::workspace::{CONFIG, Workspace};

#[derive(Debug, Serialize)]
pub struct Report {
    pub file: PathBuf,
    pub allowed: Vec<Allowed>,
    /// The tasks that waited for it, and are ready again.
    pub released: Vec<Task>,
}

#[derive(Debug, Serialize)]
pub struct Allowed {
    #[serde(flatten)]
    pub access: Denial,
    pub setting: String,
    /// False if the configuration allowed it already.
    pub added: bool,
}

/// Performs `orc allow`. It changes nothing unless every name can be used.
pub fn allow(ws: &Workspace, request: &Request) -> Result<Report> {
    if ws.host().var("ORC_BD").is_some() {
        let message = "an agent that orc runs cannot change its own sandbox";
        return Err(Error::usage(Code::NotPermitted, message)
            .hint("say in your result what was refused, and a person will decide"));
    }
    let entries = entry::parse_all(ws.host(), request)?;
    if let Some(agent) = &request.agent {
        Agent::named(&ws.config, agent)?;
    }

    // Two commands at once would otherwise each lose the other's entry.
    let _lock = Lock::wait(&ws.host().state_home()?.join("allow.lock"))?;
    let allowed = ws.with_current_config(|ws| add_entries(ws, &entries))?;
    let released = release_denied(ws.current()?, &Scope::default(), Release::Allowed)?;
    Ok(Report {
        file: ws.root().join(CONFIG),
        allowed,
        released,
    })
}

/// Writes those of `entries` into `orc.toml` that the configuration does not allow yet.
fn add_entries(ws: &Workspace, entries: &[Denial]) -> Result<Vec<Allowed>> {
    // This refuses a file that the user has not accepted, which the edit must not do for them.
    ws.require_config()?;
    let mut allowed: Vec<Allowed> = Vec::new();
    let mut new = Vec::new();
    for entry in entries {
        if allowed.iter().any(|known| known.access == *entry) {
            continue;
        }
        refuse_if_never_passed(entry)?;
        // Naming the hosts of an agent is also what tells `doctor` that it has them.
        let is_for_agent = entry.agent.is_some();
        let is_covered = ws.config.sandbox.enabled && denials::is_allowed(ws, entry);
        let is_listed = edit::is_listed(&ws.config, entry);
        let added = !is_listed && (is_for_agent || !is_covered);
        if added {
            new.push(entry.clone());
        }
        allowed.push(Allowed {
            access: entry.clone(),
            setting: entry.setting(),
            added,
        });
    }
    if !new.is_empty() {
        ws.rewrite_config(&edit::with_entries(&ws.config, &new)?)?;
    }
    Ok(allowed)
}

/// Refuses a variable that no setting passes to a job, such as the token of a forge.
fn refuse_if_never_passed(entry: &Denial) -> Result<()> {
    if entry.kind != DenialKind::Variable || !SECRETS.contains(&entry.name.as_str()) {
        return Ok(());
    }
    let message = format!(
        "no job gets `{}`, since it would let the job act as you",
        entry.name
    );
    Err(Error::usage(Code::NotPermitted, message)
        .hint("give the job a token with fewer rights under another name, and allow that"))
}
