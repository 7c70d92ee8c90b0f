//! Turns a slot, whatever its last user did to it, into a clean checkout of a commit.

use std::path::{Path, PathBuf};

use orc_model::names::{Branch, Oid};
use serde::{Deserialize, Serialize};

use super::Slot;
use super::listing::Listing;
use super::sweep::survey;
use crate::error::{IoContext, Result};
use crate::files;
use crate::git::{Git, Repo, Role};

pub struct Layout<'a> {
    pub repo: &'a Repo,
    /// What is checked out.
    pub commit: &'a Oid,
    /// The branch that it is checked out on.
    pub branch: &'a Branch,
    /// What `origin/<name>` is in the tree.
    pub base: (&'a Branch, &'a Oid),
    /// One more local branch.
    pub extra: Option<(Branch, &'a Oid)>,
    /// The repos that lie beside it.
    pub needs: &'a [(&'a Repo, Oid)],
}

/// What was put into a tree, kept in its control directory for the snapshot.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Laid {
    pub commit: Oid,
    pub attributes: String,
    pub submodules: Vec<PathBuf>,
    /// Files that orc or `setup` put there, which are nobody's work.
    pub furniture: Vec<PathBuf>,
}

impl Laid {
    pub fn read(control: &Git) -> Result<Option<Self>> {
        Ok(files::read(&control.dir().join("laid.json"))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub fn write(&self, control: &Git) -> Result<()> {
        let path = control.dir().join("laid.json");
        files::write(&path, serde_json::to_vec(self).at("write", &path)?)
    }
}

impl Slot {
    pub fn lay(&self, layout: &Layout) -> Result<Listing> {
        let Layout { repo, commit, branch, base: (base_name, base), .. } = layout;
        let mut wanted = vec![self.own(""), self.tree(&repo.name)];
        wanted.extend(layout.needs.iter().map(|(needed, _)| self.tree(&needed.name)));
        files::children(&self.path)
            .iter()
            .filter(|path| !wanted.contains(path))
            .try_for_each(|path| files::remove(path))?;
        files::reset_dir(&self.temp())?;

        for (needed, commit) in layout.needs {
            self.lay_repo(needed, commit, &[("refs/heads/orc/needed".into(), commit)])?;
        }
        let mut refs = vec![(branch.full_ref(), *commit), (format!("refs/remotes/origin/{base_name}"), base)];
        refs.extend((base_name != branch).then(|| (base_name.full_ref(), *base)));
        refs.extend(layout.extra.iter().map(|(name, commit)| (name.full_ref(), *commit)));
        repo.write_private(&self.origin(repo), &Role::Origin, &[(base_name.full_ref(), base)])?;
        self.lay_repo(repo, commit, &refs)
    }

    fn origin(&self, repo: &Repo) -> PathBuf {
        self.own("origin").join(repo.name.as_str())
    }

    fn lay_repo(&self, repo: &Repo, commit: &Oid, refs: &[(String, &Oid)]) -> Result<Listing> {
        repo.git.set_ref(&self.pin(), commit)?;
        recycle(repo, &self.control(repo), &self.origin(repo), commit, refs)
    }
}

fn recycle(repo: &Repo, control: &Git, origin: &Path, commit: &Oid, refs: &[(String, &Oid)]) -> Result<Listing> {
    let (tree, index) = (control.folder(), control.dir().join("index"));
    let listing = Listing::new(repo.git.entries(commit)?);
    let laid = Laid {
        commit: commit.clone(),
        attributes: listing.attributes_digest(),
        submodules: listing.submodules().map(|submodule| submodule.path.clone()).collect(),
        furniture: Vec::new(),
    };
    // With no record, the last attempt to lay this tree was cut short, and its index cannot be believed.
    if Laid::read(control)?.is_none_or(|last| last.attributes != laid.attributes) {
        files::remove(&index)?;
    }
    repo.write_private(control.dir(), &Role::Control, &[("refs/heads/laid".into(), commit)])?;
    if !files::is_real_dir(tree) {
        files::reset_dir(tree)?;
    }

    let extras = survey(tree, &listing, &repo.settings.cache)?;
    extras.strays.iter().chain(&laid.submodules).try_for_each(|stray| files::remove(&tree.join(stray)))?;
    repo.write_private(&tree.join(".git"), &Role::Worker { origin }, refs)?;
    repo.fill(control, commit.as_str())?;
    if !extras.caches.is_empty() {
        let ignored = control.ignored(&extras.caches)?;
        let unignored = extras.caches.iter().filter(|cache| !ignored.contains(cache));
        unignored.into_iter().try_for_each(|cache| files::remove(&tree.join(cache)))?;
    }
    files::copy(&index, &tree.join(".git/index"))?;
    laid.write(control)?;
    Ok(listing)
}
