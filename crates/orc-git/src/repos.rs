//! Holds the repos of a workspace, and finds which of them need each other.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::suggest;

use crate::Repo;

pub struct Repos {
    /// The folder that holds the repos.
    root: PathBuf,
    all: Vec<Repo>,
}

impl Repos {
    pub fn new(root: PathBuf, all: Vec<Repo>) -> Self {
        Self { root, all }
    }

    pub fn all(&self) -> &[Repo] {
        &self.all
    }

    /// Returns the repo called `name`, or fails with `unknown_repo` and a hint at the names that
    /// exist.
    pub fn get(&self, name: &RepoName) -> Result<&Repo> {
        if let Some(repo) = self.all.iter().find(|repo| repo.name == *name) {
            return Ok(repo);
        }
        let message = format!("there is no repo `{name}` in {}", self.root.display());
        let names = self.all.iter().map(|repo| repo.name.as_str());
        Err(Error::usage(Code::UnknownRepo, message).hint(suggest::hint(name.as_str(), names)))
    }

    /// Returns the repos that `repo` needs, and those that they need in turn.
    pub fn needed_by(&self, repo: &Repo) -> Vec<&Repo> {
        let mut found: Vec<&Repo> = Vec::new();
        let mut wanted = Vec::from_iter(&repo.settings.needs);
        while let Some(name) = wanted.pop() {
            let is_visited = *name == repo.name || found.iter().any(|other| other.name == *name);
            if !is_visited && let Ok(needed) = self.get(name) {
                found.push(needed);
                wanted.extend(&needed.settings.needs);
            }
        }
        found
    }
}
