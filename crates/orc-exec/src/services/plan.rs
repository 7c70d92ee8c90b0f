//! Decides what an environment is made of: its mode, and the commits that it runs.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::config::services::{Mode, Service};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::progress::Watch;
use sha2::{Digest, Sha256};

use super::state::{State, Status};
use super::{config, docker};
use crate::checks::Trees;
use crate::machine::Machine;

const COMPOSE_FILES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
];

/// The code that the services of one repo run.
#[derive(Clone)]
pub struct Source {
    pub commit: Oid,
    /// The path and content of files that go on top of the commit, because no commit may hold them.
    pub extra_files: Vec<(PathBuf, Vec<u8>)>,
}

impl From<Oid> for Source {
    fn from(commit: Oid) -> Self {
        Self {
            commit,
            extra_files: Vec::new(),
        }
    }
}

/// Tells which code of a repo the services run.
pub type SourceOf<'a> = &'a dyn Fn(&Repo) -> Result<Source>;

pub(super) struct Plan<'a> {
    pub mode: Mode,
    /// The repos that have services, and the repos that those need.
    pub trees: Trees<'a>,
    /// The extra files of all sources, with paths that start at the top of the slot.
    pub extra_files: Vec<(PathBuf, Vec<u8>)>,
    pub repos_with_services: Vec<&'a Repo>,
    /// A digest that is equal for two plans that run the same files in the same way.
    pub fingerprint: String,
}

impl<'a> Plan<'a> {
    /// Decides which repos have services, and on which commits they run. The plan's fingerprint
    /// tells whether a running environment can be reused. Returns `None` if there is nothing to
    /// run.
    pub fn new(machine: &'a Machine, source_of: SourceOf, watch: Watch) -> Result<Option<Self>> {
        let mode = config::mode(&machine.config);
        let mut repos_with_services = Vec::new();
        for repo in machine.repos() {
            let has_services = match mode {
                Mode::Host => has_host_service(machine, repo),
                Mode::Compose => has_compose_file(repo, source_of)?,
            };
            if has_services {
                repos_with_services.push(repo);
            }
        }
        if repos_with_services.is_empty() {
            return Ok(None);
        }
        if mode == Mode::Compose && !can_use_docker(machine, watch)? {
            return Ok(None);
        }

        let mut trees = Vec::new();
        let mut digest = Sha256::new_with_prefix(config::definition(&machine.config));
        digest.update(format!("{:?}", machine.config.sandbox));
        let mut extra_files = Vec::new();
        for repo in with_needed_repos(machine, &repos_with_services) {
            let source = source_of(repo)?;
            for (path, content) in source.extra_files {
                digest.update(path.as_os_str().as_encoded_bytes());
                digest.update(Sha256::digest(&content));
                extra_files.push((PathBuf::from(repo.name.as_str()).join(path), content));
            }
            let commit = source.commit;
            // The tree counts and not the commit, since each merge with what was fetched makes a
            // new commit.
            let tree = repo.git.tree_of(&commit)?;
            digest.update(serde_json::json!([repo.name, tree, repo.settings.setup]).to_string());
            digest.update(repo.included_digest()?);
            trees.push((repo, commit));
        }
        Ok(Some(Self {
            mode,
            trees,
            extra_files,
            repos_with_services,
            fingerprint: hex::encode(digest.finalize()),
        }))
    }

    /// Returns the state of a new start of this plan.
    pub fn initial_state(&self) -> State {
        let commits = self
            .trees
            .iter()
            .map(|(repo, commit)| (repo.name.clone(), commit.clone()));
        State {
            status: Status::Provisioning,
            mode: Some(self.mode),
            commits: commits.collect(),
            id: ulid::Ulid::generate().to_string(),
            fingerprint: self.fingerprint.clone(),
            ..State::default()
        }
    }
}

/// Returns the repo in which `service` runs.
pub(super) fn repo_of<'a>(machine: &'a Machine, service: &Service) -> Result<&'a Repo> {
    match &service.repo {
        Some(name) => machine.repo(name),
        // Loading the configuration has made sure that there is only one repo to choose from.
        None => Ok(&machine.repos()[0]),
    }
}

fn has_host_service(machine: &Machine, repo: &Repo) -> bool {
    let mut services = machine.config.services.values();
    services.any(|service| repo_of(machine, service).is_ok_and(|owner| owner.name == repo.name))
}

/// Returns whether the commit that `repo` would run has a compose file at its top. A repo without
/// commits has none.
fn has_compose_file(repo: &Repo, source_of: SourceOf) -> Result<bool> {
    let commit = match source_of(repo) {
        Ok(source) => source.commit,
        Err(error) if error.code == Code::NoCommits => return Ok(false),
        Err(error) => return Err(error),
    };
    let entries = repo.git.entries(&commit)?;
    Ok(entries.iter().any(|entry| {
        COMPOSE_FILES
            .iter()
            .any(|name| entry.path.as_os_str() == *name)
    }))
}

/// Tells whether Docker is available. It is an error if it is not, and `orc.toml` asks for it.
fn can_use_docker(machine: &Machine, watch: Watch) -> Result<bool> {
    let Some(reason) = docker::why_unavailable(machine, watch)? else {
        return Ok(true);
    };
    if machine.config.env.mode.is_some() {
        return Err(Error::failed(
            Code::NoDocker,
            format!("cannot connect to Docker: {reason}"),
        )
        .hint("start Docker, or define [services] and remove `mode` from [env] in orc.toml"));
    }
    watch.notice(&format!(
        "the compose files are not used, because orc cannot connect to Docker: {reason}"
    ));
    Ok(false)
}

/// Returns `repos` and the repos that they need, in the order of the workspace.
fn with_needed_repos<'a>(machine: &'a Machine, repos: &[&'a Repo]) -> Vec<&'a Repo> {
    let mut wanted = repos.to_vec();
    for repo in repos {
        wanted.extend(machine.repos.needed_by(repo));
    }
    let is_wanted = |repo: &&Repo| wanted.iter().any(|other| other.name == repo.name);
    machine.repos().iter().filter(is_wanted).collect()
}
