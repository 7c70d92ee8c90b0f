//! Writes a first `orc.toml`, with checks that it has tried on each repo's base.
//!
//! [`draft`] does the slow part and writes no configuration, so Ctrl-C leaves none behind.
//!
//! | File | Job |
//! |---|---|
//! | `projects` | Finds a repo's projects and their candidates |
//! | `search` | Decides which candidate to try next, and which to keep |
//! | `attempt` | Tries one choice, and grades it |
//! | `repo` | Runs that search for a repo, and says what it found |
//! | `settings` | A repo's settings, and their text |

mod attempt;
mod projects;
mod repo;
mod search;
mod settings;

use std::path::{Path, PathBuf};

use orc_exec::agent::{Agent, BUILT_IN};
use orc_model::error::{Code, Error, Result};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::progress::Watch;
use serde::Serialize;
use toml::Value;

pub use self::repo::{Cause, Proposed, UncheckedFolder};
pub use self::settings::{Settings, list_line};
use crate::workspace::{CONFIG, Place, Workspace, config_with_text};
use crate::{proof, workspace};

#[derive(Debug, Serialize)]
pub struct Report {
    pub path: PathBuf,
    /// The user's own default if that is installed, or else the first built-in agent that is.
    pub agent: Option<String>,
    pub repos: Vec<Proposed>,
    /// Whether the file is that of one repo, so that no command has to name the repo.
    #[serde(skip)]
    pub is_lone: bool,
}

/// A configuration that has been tried, and is not written yet.
pub struct Draft {
    pub report: Report,
    place: Place,
    as_workspace: bool,
}

/// Returns where `orc.toml` would go, if nothing is configured here, not even by the user's own
/// defaults.
pub fn missing(host: &Host) -> Result<Option<PathBuf>> {
    let place = workspace::locate(host)?;
    let config = workspace::load_config(host, &place)?;
    let path = place.root.join(CONFIG);
    let has_checks = place
        .members
        .iter()
        .any(|member| !config.repo(&member.name).checks.is_empty());
    // A file that has gone missing is for its owner to put back.
    let had_file = workspace::has_seen_config(&place);
    if path.symlink_metadata().is_ok() || has_checks || had_file {
        return Ok(None);
    }
    Ok(Some(path))
}

/// Finds and proves the settings of each repo. With `as_workspace`, the folder is to become a
/// workspace of the repos in it, even inside a repo.
pub fn draft(host: &Host, as_workspace: bool, watch: Watch) -> Result<Draft> {
    let place = if as_workspace {
        workspace_of_children(&host.cwd)?
    } else {
        workspace::locate(host)?
    };
    let path = place.root.join(CONFIG);
    refuse_existing(&path)?;
    let agent = first_installed_agent(host, &place.root)?;

    // A repo's trees hold what its siblings need too, so all are guessed before any is proved.
    let ws = Workspace::with_config(host, &place, config_with_text(host, &place, "")?);
    let mut found = Vec::new();
    let mut repos = Vec::new();
    for repo in ws.repos() {
        let in_repo = projects::find(&ws, repo, watch.cancel)?;
        repos.push(Proposed::guess(&place, repo, &in_repo));
        found.push(in_repo);
    }
    for (index, in_repo) in found.iter().enumerate() {
        if in_repo.obstacle.is_none() && !in_repo.projects.is_empty() {
            repos[index] = repos[index].tried(host, &place, &in_repo.projects, &repos, watch)?;
        }
    }
    watch.cancel.check()?;
    Ok(Draft {
        report: Report {
            path,
            agent,
            repos,
            is_lone: place.lone,
        },
        place,
        as_workspace,
    })
}

impl Draft {
    /// Writes `orc.toml`, and records the proofs so that the first run does not repeat them.
    pub fn write(self, host: &Host) -> Result<Report> {
        let Self { report, place, .. } = self;
        let text = render(host, &report, &place)?;
        let ws = Workspace::with_config(host, &place, config_with_text(host, &place, &text)?);
        for repo in &report.repos {
            if let Some(proof) = &repo.proof {
                proof::store(&ws, ws.repo(&repo.name)?, proof)?;
            }
        }
        // The user may have written one while the checks ran.
        refuse_existing(&report.path)?;
        files::replace(&report.path, text)?;
        if self.as_workspace {
            place.declare()?;
        }
        Ok(report)
    }
}

fn refuse_existing(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let message = format!("{} exists already", path.display());
        return Err(Error::usage(Code::ConfigExists, message)
            .hint("edit it, or remove it to get a new proposal"));
    }
    Ok(())
}

fn workspace_of_children(folder: &Path) -> Result<Place> {
    Place::of_children(folder).ok_or_else(|| {
        let message = format!("there is no repo in {}", folder.display());
        Error::usage(Code::Loose, message).hint("clone one here first")
    })
}

/// Returns the user's default agent if it is installed, or else the first built-in one that is.
fn first_installed_agent(host: &Host, root: &Path) -> Result<Option<String>> {
    let personal = workspace::personal_config(host)?;
    let built_in = BUILT_IN.iter().map(|agent| agent.name);
    let installed = std::iter::once(personal.run.agent.as_str())
        .chain(built_in)
        .find(|name| Agent::installed(&personal, host, root, name).is_ok());
    Ok(installed.map(String::from))
}

/// Returns the text of `orc.toml`.
fn render(host: &Host, report: &Report, place: &Place) -> Result<String> {
    let mut text = String::from("[run]\n");
    if let Some(agent) = &report.agent {
        text += &format!("agent = {}\n", Value::from(agent.as_str()));
    } else {
        text +=
            "# No agent was found on PATH. Install one, or name a command under [agents.NAME].\n";
        text += "# agent = \"claude\"\n";
    }
    text += "# workers = 4\n# attempts = 3\n# timeout = \"45m\"\n";

    let mut protected = Vec::new();
    for repo in &report.repos {
        text += &format!("\n{}\n", repo.table);
        if repo.by_pull_request {
            text += "landing = \"pr\"  # or \"local\", to commit to your own base\n";
        }
        for program in &repo.missing_programs {
            text += &format!("# `{program}` is not on PATH. Install it before you run orc.\n");
        }
        text += &repo.settings.to_toml();
        let top = if place.lone { "" } else { repo.name.as_str() };
        for unchecked in &repo.unchecked_folders {
            protected.push(format!("{top}/{}", unchecked.folder));
        }
    }
    if !protected.is_empty() {
        // This list replaces the one in the user's own defaults.
        let personal = workspace::personal_config(host)?;
        protected.extend(
            personal
                .gate
                .protected
                .written()
                .iter()
                .map(ToString::to_string),
        );
        text += "\n[gate]\n# A change here waits for `orc decide`, because no check tests it.\n";
        text += &list_line("protected", &protected);
    }
    Ok(text)
}
