//! Which repo and which branch a bead's work lands on.

use std::collections::HashSet;
use std::path::Path;

use orc_model::beads::{BASE_BRANCH, BASE_REPO, Bead};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::suggest;

use crate::workspace::{RepoChoice, Workspace};

pub(super) struct Placing<'a> {
    ws: &'a Workspace,
    /// What `--repo` named.
    given: Option<RepoName>,
    /// The repo that the backlog was found in.
    home: Option<RepoName>,
    enlisted: HashSet<RepoName>,
    valid: HashSet<Branch>,
}

impl<'a> Placing<'a> {
    pub fn new(
        ws: &'a Workspace,
        given: Option<&RepoName>,
        home: Option<RepoName>,
    ) -> Result<Self> {
        let given = given
            .map(|name| ws.choose(&RepoChoice::Named(vec![name.clone()])))
            .transpose()?;
        let given = given.and_then(|mut names| names.pop());
        Ok(Self {
            ws,
            given,
            home,
            enlisted: HashSet::new(),
            valid: HashSet::new(),
        })
    }

    /// A bead that will not run is history, and may name a repo or a branch that is long gone.
    pub fn place(
        &mut self,
        bead: &Bead,
        current: Option<&RepoName>,
    ) -> Result<(Option<RepoName>, Option<Branch>)> {
        let (repo, base) = (self.repo(bead, current), self.base(bead));
        if bead.is_closed() || !bead.is_work {
            return Ok((
                base.is_ok().then(|| repo.ok()).flatten(),
                base.ok().flatten(),
            ));
        }
        let repo = repo?;
        if self.enlisted.insert(repo.clone()) {
            self.ws.register(&repo)?;
        }
        Ok((Some(repo), base?))
    }

    fn repo(&self, bead: &Bead, current: Option<&RepoName>) -> Result<RepoName> {
        let (id, names) = (&bead.id, || suggest::quoted(self.ws.place.repo_names()));
        let Some(named) = name(bead, BASE_REPO)? else {
            return current
                .or(self.given.as_ref())
                .or(self.home.as_ref())
                .cloned()
                .ok_or_else(|| {
                    Error::usage(
                        Code::NoRepo,
                        format!("`{id}` names no repo, so nothing of it would land"),
                    )
                    .hint(format!(
                        "pass --repo with one of {}, or set `{BASE_REPO}` in its metadata",
                        names()
                    ))
                });
        };
        self.find(&named)
            .or_else(|| self.given.clone())
            .ok_or_else(|| {
                Error::usage(
                    Code::UnknownRepo,
                    format!("`{id}` is for the repo `{named}`, which is not here"),
                )
                .hint(format!(
                    "set its `{BASE_REPO}` to one of {}, or pass --repo for all such beads",
                    names()
                ))
            })
    }

    /// A path from another machine still ends in the repo's name.
    fn find(&self, named: &str) -> Option<RepoName> {
        let (repos, last) = (
            self.ws.repos(),
            named.rsplit(['/', '\\']).find(|part| !part.is_empty())?,
        );
        let at = |path: &Path| repos.iter().find(|repo| repo.root == path);
        let called = |name: &str| repos.iter().find(|repo| repo.name.as_str() == name);
        let by_path = || at(&self.ws.root().join(named).canonicalize().ok()?);
        called(named)
            .or_else(by_path)
            .or_else(|| called(last))
            .map(|repo| repo.name.clone())
    }

    fn base(&mut self, bead: &Bead) -> Result<Option<Branch>> {
        let Some(base) = name(bead, BASE_BRANCH)?.map(Branch::new) else {
            return Ok(None);
        };
        if let Some(repo) = self
            .ws
            .repos()
            .first()
            .filter(|_| !self.valid.contains(&base))
        {
            if base.as_str().contains('\0') || !repo.is_valid_branch(&base)? {
                return Err(bad(format!(
                    "`{BASE_BRANCH}` is {:?}, which is no name for a branch",
                    base.as_str()
                )));
            }
            self.valid.insert(base.clone());
        }
        Ok(Some(base))
    }
}

fn name(bead: &Bead, key: &str) -> Result<Option<String>> {
    bead.name(key).map_err(bad)
}

fn bad(message: String) -> Error {
    Error::usage(Code::BadBead, message).hint("mend the bead's metadata; nothing was imported")
}
