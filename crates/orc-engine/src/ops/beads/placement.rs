//! Decides which repo and which branch a bead's work lands on.

use std::collections::HashSet;

use orc_git::Repo;
use orc_model::beads::{BASE_BRANCH, BASE_REPO, Bead};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::suggest;

use crate::workspace::{RepoChoice, Workspace};

pub(super) struct Placer<'a> {
    ws: &'a Workspace,
    /// The repo that `--repo` named.
    requested_repo: Option<RepoName>,
    /// The repo that the backlog was found in.
    backlog_repo: Option<RepoName>,
    // These two avoid repeating work for each of many beads.
    registered_repos: HashSet<RepoName>,
    valid_branches: HashSet<Branch>,
}

impl<'a> Placer<'a> {
    /// Returns a placer, and fails if `requested_repo`, the value of `--repo`, does not exist.
    /// `backlog_repo` is the last resort for a bead that names no repo.
    pub fn new(
        ws: &'a Workspace,
        requested_repo: Option<&RepoName>,
        backlog_repo: Option<RepoName>,
    ) -> Result<Self> {
        let requested_repo = match requested_repo {
            Some(name) => ws.choose(&RepoChoice::Named(vec![name.clone()]))?.pop(),
            None => None,
        };
        Ok(Self {
            ws,
            requested_repo,
            backlog_repo,
            registered_repos: HashSet::new(),
            valid_branches: HashSet::new(),
        })
    }

    /// Returns the repo and base branch for `bead`, whose task is in the repo `current` so far.
    pub fn place(
        &mut self,
        bead: &Bead,
        current: Option<&RepoName>,
    ) -> Result<(Option<RepoName>, Option<Branch>)> {
        let repo = self.choose_repo(bead, current);
        let base = self.base_branch(bead);
        // A bead that will not run is history, and may name a repo or branch that is long gone.
        if bead.is_closed() || !bead.is_work {
            return match base {
                Ok(base) => Ok((repo.ok(), base)),
                Err(_) => Ok((None, None)),
            };
        }
        let repo = repo?;
        if self.registered_repos.insert(repo.clone()) {
            self.ws.register(&repo)?;
        }
        Ok((Some(repo), base?))
    }

    /// Returns the repo that the bead names, or the requested one if that is not in this workspace.
    /// A bead that names none stays in its `current` repo, or else goes to the requested one or to
    /// that of its backlog.
    fn choose_repo(&self, bead: &Bead, current: Option<&RepoName>) -> Result<RepoName> {
        let requested = self.requested_repo.as_ref();
        let chosen = match bead.name(BASE_REPO).map_err(bad_metadata)? {
            Some(named) => {
                let found = self.find_repo(&named).map(|repo| &repo.name);
                found
                    .or(requested)
                    .ok_or_else(|| self.unknown_repo(bead, &named))?
            }
            None => {
                let default = current.or(requested).or(self.backlog_repo.as_ref());
                default.ok_or_else(|| self.no_repo(bead))?
            }
        };
        Ok(chosen.clone())
    }

    /// Finds a repo by its name or its path. A path from another machine still ends in the name.
    fn find_repo(&self, named: &str) -> Option<&Repo> {
        let last_part = named.rsplit(['/', '\\']).find(|part| !part.is_empty())?;
        let repos = self.ws.repos();
        let by_name = |name: &str| repos.iter().find(|repo| repo.name.as_str() == name);
        if let Some(repo) = by_name(named) {
            return Some(repo);
        }
        if let Ok(path) = self.ws.root().join(named).canonicalize()
            && let Some(repo) = repos.iter().find(|repo| repo.root == path)
        {
            return Some(repo);
        }
        by_name(last_part)
    }

    /// Returns the base branch that the bead's metadata names, if any, and fails if git would not
    /// accept that name.
    fn base_branch(&mut self, bead: &Bead) -> Result<Option<Branch>> {
        let Some(name) = bead.name(BASE_BRANCH).map_err(bad_metadata)? else {
            return Ok(None);
        };
        let base = Branch::new(name);
        // The rules for a branch's name are git's, so any repo can check it.
        if !self.valid_branches.contains(&base)
            && let Some(repo) = self.ws.repos().first()
        {
            let name = base.as_str();
            if name.contains('\0') || !repo.is_valid_branch(&base)? {
                return Err(bad_metadata(format!(
                    "`{BASE_BRANCH}` is {name:?}, which is not a valid branch name"
                )));
            }
            self.valid_branches.insert(base.clone());
        }
        Ok(Some(base))
    }

    /// Returns the error for a bead that names no repo, where there is no default either.
    fn no_repo(&self, bead: &Bead) -> Error {
        let names = suggest::quoted(self.ws.place.repo_names());
        let message = format!(
            "bead `{}` names no repo, so its work could not land",
            bead.id
        );
        Error::usage(Code::NoRepo, message).hint(format!(
            "pass --repo with one of {names}, or set `{BASE_REPO}` in its metadata"
        ))
    }

    /// Returns the error for a bead whose repo is not in this workspace.
    fn unknown_repo(&self, bead: &Bead, named: &str) -> Error {
        let names = suggest::quoted(self.ws.place.repo_names());
        let message = format!(
            "bead `{}` is for the repo `{named}`, which is not in this workspace",
            bead.id
        );
        Error::usage(Code::UnknownRepo, message).hint(format!(
            "set its `{BASE_REPO}` to one of {names}, or pass --repo for all such beads"
        ))
    }
}

fn bad_metadata(message: String) -> Error {
    Error::usage(Code::BadBead, message).hint("fix the bead's metadata; nothing was imported")
}
