//! Decides what an environment is made of: its mode, and the commits that it runs.

use orc_git::Repo;
use orc_model::config::Config;
use orc_model::config::services::{Mode, Service};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_sys::progress::Watch;
use sha2::{Digest, Sha256};

use super::compose;
use crate::checks::Trees;
use crate::machine::Machine;

/// Tells which commit of a repo the services run.
pub type CommitOf<'a> = &'a dyn Fn(&Repo) -> Result<Oid>;

pub struct Plan<'a> {
    pub mode: Mode,
    /// The repos that have services, and those that they need.
    pub trees: Trees<'a>,
    /// Those of them that have services.
    pub serving: Vec<&'a Repo>,
    /// The same for two plans that run the same files in the same way.
    pub fingerprint: String,
}

/// Whether `orc.toml` asks for an environment. Compose files that merely exist do not put Docker before every landing.
pub fn is_configured(config: &Config) -> bool {
    !config.services.is_empty() || config.env.mode == Some(Mode::Compose)
}

/// The configuration that an environment depends on.
pub fn definition(config: &Config) -> String {
    serde_json::json!([config.services, config.env]).to_string()
}

pub fn repo_of<'a>(machine: &'a Machine, service: &Service) -> Result<&'a Repo> {
    // Loading the configuration has made sure that a service without a repo has just one to choose from.
    service
        .repo
        .as_ref()
        .map_or_else(|| Ok(&machine.repos()[0]), |name| machine.repo(name))
}

impl<'a> Plan<'a> {
    /// `None` if there is nothing to run.
    pub fn of(machine: &'a Machine, commit_of: CommitOf, watch: Watch) -> Result<Option<Self>> {
        let chosen = machine.config.env.mode;
        let mode = chosen.unwrap_or(if machine.config.services.is_empty() {
            Mode::Compose
        } else {
            Mode::Host
        });
        let mut serving = Vec::new();
        for repo in machine.repos() {
            let is_its_own =
                |service| repo_of(machine, service).is_ok_and(|own| own.name == repo.name);
            let serves = match mode {
                Mode::Host => machine.config.services.values().any(is_its_own),
                Mode::Compose => match commit_of(repo) {
                    Err(error) if error.code == Code::NoCommits => false,
                    commit => compose::has_file(repo, &commit?)?,
                },
            };
            serving.extend(serves.then_some(repo));
        }
        if serving.is_empty() {
            return Ok(None);
        }
        if mode == Mode::Compose
            && let Some(why) = compose::silence(machine, watch)?
        {
            if chosen.is_some() {
                return Err(Error::failed(
                    Code::NoDocker,
                    format!("Docker does not answer: {why}"),
                )
                .hint("start it, or define [services] and take `mode` out of [env] in orc.toml"));
            }
            watch.notice(&format!(
                "the compose files are not used, as Docker does not answer: {why}"
            ));
            return Ok(None);
        }

        let needed = serving
            .iter()
            .flat_map(|repo| machine.repos.needed_by(repo).into_iter().chain([*repo]));
        let needed: Vec<&RepoName> = needed.map(|repo| &repo.name).collect();
        let (mut trees, mut digest) = (
            Vec::new(),
            Sha256::new_with_prefix(definition(&machine.config)),
        );
        for repo in machine
            .repos()
            .iter()
            .filter(|repo| needed.contains(&&repo.name))
        {
            let commit = commit_of(repo)?;
            // By tree, since each merge with what was fetched is a new commit.
            digest.update(
                serde_json::json!([repo.name, repo.git.tree_of(&commit)?, repo.settings.setup])
                    .to_string(),
            );
            digest.update(repo.included_digest()?);
            trees.push((repo, commit));
        }
        Ok(Some(Self {
            mode,
            trees,
            serving,
            fingerprint: hex::encode(digest.finalize()),
        }))
    }
}
