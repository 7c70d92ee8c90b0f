//! Writes a first `orc.toml`, with the checks that the repos' manifests suggest.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use orc_exec::agent::{Agent, BUILT_IN};
use orc_git::Repo;
use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::host::Host;
use serde::Serialize;
use toml::Value;

use crate::pulls::site_of;
use crate::workspace;
use crate::workspace::{CONFIG, Place};

#[derive(Debug, Serialize)]
pub struct Report {
    pub path: PathBuf,
    /// The user's own default if that is installed, or else the first built-in agent that is.
    pub agent: Option<String>,
    pub repos: Vec<Proposed>,
}

#[derive(Debug, Serialize)]
pub struct Proposed {
    pub name: RepoName,
    pub checks: Vec<String>,
    pub setup: Option<String>,
    /// Whether its remote is on a forge, so that work should land by pull requests.
    pub by_pull_request: bool,
}

/// Where `orc.toml` would go, if nothing is configured here: neither by one, nor by the user's own defaults.
pub fn missing(host: &Host) -> Result<Option<PathBuf>> {
    let place = workspace::locate(host)?;
    let (path, config) = (
        place.root.join(CONFIG),
        workspace::load_config(host, &place)?,
    );
    let has_checks = place
        .members
        .iter()
        .any(|member| !config.repo(&member.name).checks.is_empty());
    // One that has gone missing is for its owner to put back.
    let had_one = workspace::has_seen_config(&place);
    Ok((path.symlink_metadata().is_err() && !has_checks && !had_one).then_some(path))
}

/// With `as_workspace`, the folder becomes a workspace of the repos in it, even if it lies inside another repo.
pub fn init(host: &Host, as_workspace: bool) -> Result<Report> {
    let no_repos = || {
        Error::usage(
            Code::Loose,
            format!("there is no repo in {}", host.cwd.display()),
        )
        .hint("clone one here first")
    };
    let place = if as_workspace {
        Place::of_children(&host.cwd).ok_or_else(no_repos)?
    } else {
        workspace::locate(host)?
    };
    let path = place.root.join(CONFIG);
    if path.symlink_metadata().is_ok() {
        return Err(Error::usage(
            Code::ConfigExists,
            format!("{} exists already", path.display()),
        )
        .hint("edit it, or remove it to get a new proposal"));
    }
    let propose = |member: &orc_git::layout::RepoLocation| {
        let read = |name: &str| std::fs::read(member.root.join(name)).ok();
        let orc_ecosystem::Proposal { checks, setup } = orc_ecosystem::propose(&read);
        let defaults = Config::default();
        let repo = Repo::new(
            &Arc::new(host.clone()),
            member,
            defaults.repo(&member.name),
            defaults.run.git_timeout.0,
        );
        Proposed {
            name: member.name.clone(),
            checks,
            setup,
            by_pull_request: site_of(&repo).is_ok(),
        }
    };
    let personal = workspace::personal_config(host)?;
    let mut agents = [personal.run.agent.as_str()]
        .into_iter()
        .chain(BUILT_IN.iter().map(|agent| agent.name));
    let agent = agents
        .find(|name| Agent::installed(&personal, host, &place.root, name).is_ok())
        .map(Into::into);
    let report = Report {
        path,
        agent,
        repos: place.members.iter().map(propose).collect(),
    };
    files::replace(&report.path, render(&report, place.lone))?;
    if as_workspace {
        place.declare()?;
    }
    Ok(report)
}

fn render(report: &Report, lone: bool) -> String {
    let mut text = match &report.agent {
        Some(agent) => format!("[run]\nagent = {}\n", Value::from(agent.as_str())),
        None => "[run]\n# No agent was found on PATH. Install one, or name a command under [agents.NAME].\n# agent = \"claude\"\n".into(),
    };
    text.push_str("# workers = 4\n# attempts = 3\n# timeout = \"45m\"\n");
    for Proposed {
        name,
        checks,
        setup,
        by_pull_request,
    } in &report.repos
    {
        let is_bare = name
            .as_str()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let key = if is_bare {
            name.to_string()
        } else {
            Value::from(name.as_str()).to_string()
        };
        let _ = writeln!(
            text,
            "\n[{}]",
            if lone {
                "repo".into()
            } else {
                format!("repos.{key}")
            }
        );
        if *by_pull_request {
            text.push_str("landing = \"pr\"  # or \"local\", to commit to your own base\n");
        }
        if let Some(setup) = setup {
            let _ = writeln!(text, "setup = {}", Value::from(setup.as_str()));
        }
        let _ = match checks.as_slice() {
            [] => writeln!(
                text,
                "# Without checks, every change waits for `orc decide`.\n# checks = [\"make test\"]"
            ),
            _ => writeln!(text, "checks = {}", Value::from(checks.clone())),
        };
    }
    text
}
