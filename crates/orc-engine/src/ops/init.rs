//! Writes a first `orc.toml`, with the checks that the repos' manifests suggest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_ecosystem::ignored::marks_a_project;
use orc_ecosystem::{Candidate, Project, RepoFiles, joint_setup};
use orc_exec::agent::{Agent, BUILT_IN};
use orc_git::Repo;
use orc_git::layout::RepoLocation;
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
    /// The repos of the workspace that its manifests refer to.
    pub needs: Vec<RepoName>,
    /// The tracked paths that its `setup` or its checks rewrite.
    pub volatile: Vec<String>,
    /// The programs that its commands need and that are not installed.
    pub missing_programs: Vec<String>,
    /// Whether its remote is on a forge, so that work should land by pull requests.
    pub by_pull_request: bool,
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

/// Writes `orc.toml`. With `as_workspace`, the folder becomes a workspace of the repos in it, even
/// inside a repo.
pub fn init(host: &Host, as_workspace: bool) -> Result<Report> {
    let place = if as_workspace {
        workspace_of_children(&host.cwd)?
    } else {
        workspace::locate(host)?
    };
    let path = place.root.join(CONFIG);
    if path.symlink_metadata().is_ok() {
        let message = format!("{} exists already", path.display());
        return Err(Error::usage(Code::ConfigExists, message)
            .hint("edit it, or remove it to get a new proposal"));
    }
    let report = Report {
        path,
        agent: first_installed_agent(host, &place.root)?,
        repos: place
            .members
            .iter()
            .map(|member| propose(host, &place, member))
            .collect::<Result<_>>()?,
    };
    files::replace(&report.path, render(&report, &place))?;
    if as_workspace {
        place.declare()?;
    }
    Ok(report)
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

/// Suggests a repo's settings from the first candidate of each of its projects, and pull requests
/// if its remote is on a known forge.
fn propose(host: &Host, place: &Place, member: &RepoLocation) -> Result<Proposed> {
    let defaults = Config::default();
    let repo = Repo::new(
        &Arc::new(host.clone()),
        member,
        defaults.repo(&member.name),
        defaults.run.git_timeout.0,
    );
    let projects = find_projects(host, &repo)?;
    let chosen: Vec<&Candidate> = projects
        .iter()
        .filter_map(|project| project.candidates.first())
        .collect();
    let is_needed = |name: &RepoName| {
        let mut needs = chosen.iter().flat_map(|candidate| &candidate.needs);
        *name != member.name && needs.any(|needed| needed == name.as_str())
    };
    let names = place.members.iter().map(|other| other.name.clone());
    let missing_programs = projects.iter().filter_map(Project::missing_program);
    Ok(Proposed {
        name: member.name.clone(),
        checks: chosen.iter().flat_map(|one| one.tests.clone()).collect(),
        setup: joint_setup(chosen.iter().copied()),
        needs: names.filter(is_needed).collect(),
        volatile: chosen.iter().flat_map(|one| one.volatile.clone()).collect(),
        missing_programs: missing_programs.map(String::from).collect(),
        by_pull_request: site_of(&repo).is_ok(),
    })
}

/// Returns the projects among the files that `repo` tracks, each with its candidates.
fn find_projects(host: &Host, repo: &Repo) -> Result<Vec<Project>> {
    let mut paths = BTreeSet::new();
    if let Some(head) = repo.git.resolve("HEAD")? {
        for entry in repo.git.entries(&head)? {
            paths.extend(entry.path.to_str().map(String::from));
        }
    }
    // A new project may not have committed its manifest yet.
    for path in files::children(&repo.root) {
        let name = files::file_name(&path);
        if marks_a_project(&name) {
            paths.insert(name.to_string());
        }
    }
    let proposal = orc_ecosystem::propose(&RepoFiles {
        paths: &paths,
        read: &|path| std::fs::read(repo.root.join(path)).ok(),
        is_installed: &|program| host.find(program, &repo.root).is_some(),
    });
    Ok(proposal.projects)
}

/// Returns the text of `orc.toml`.
fn render(report: &Report, place: &Place) -> String {
    let mut text = String::from("[run]\n");
    if let Some(agent) = &report.agent {
        text.push_str(&format!("agent = {}\n", Value::from(agent.as_str())));
    } else {
        text.push_str(
            "# No agent was found on PATH. Install one, or name a command under [agents.NAME].\n",
        );
        text.push_str("# agent = \"claude\"\n");
    }
    text.push_str("# workers = 4\n# attempts = 3\n# timeout = \"45m\"\n");
    for repo in &report.repos {
        if place.lone {
            text.push_str("\n[repo]\n");
        } else {
            text.push_str(&format!("\n[repos.{}]\n", toml_key(repo.name.as_str())));
        }
        text.push_str(&render_settings(repo));
    }
    text
}

/// Returns the lines of one repo's table in `orc.toml`.
fn render_settings(repo: &Proposed) -> String {
    let mut text = String::new();
    if repo.by_pull_request {
        text.push_str("landing = \"pr\"  # or \"local\", to commit to your own base\n");
    }
    for program in &repo.missing_programs {
        text.push_str(&format!(
            "# `{program}` is not on PATH. Install it before you run orc.\n"
        ));
    }
    if !repo.needs.is_empty() {
        let names: Vec<&str> = repo.needs.iter().map(RepoName::as_str).collect();
        text.push_str(&format!("needs = {}\n", Value::from(names)));
    }
    if !repo.volatile.is_empty() {
        text.push_str(&format!(
            "volatile = {}\n",
            Value::from(repo.volatile.clone())
        ));
    }
    if let Some(setup) = &repo.setup {
        text.push_str(&format!("setup = {}\n", Value::from(setup.as_str())));
    }
    if repo.checks.is_empty() {
        text.push_str("# Without checks, every change waits for `orc decide`.\n");
        text.push_str("# checks = [\"make test\"]\n");
    } else {
        text.push_str(&format!("checks = {}\n", Value::from(repo.checks.clone())));
    }
    text
}

/// Returns `name` as a TOML key, in quotes if it needs them.
fn toml_key(name: &str) -> String {
    let is_bare = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_bare {
        name.to_owned()
    } else {
        Value::from(name).to_string()
    }
}
