//! Lays and freezes the submodules of a pooled tree, each as a tree of its own.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, Repo, Role, Submodule};
use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use orc_sys::files;
use sha2::{Digest, Sha256};

use super::checkout::Laid;
use super::listing::Listing;
use super::snapshot::{Saving, own_history};
use super::{Slot, change_times};

const BRANCH: &str = "refs/heads/orc/submodule";

impl Slot {
    /// orc's own git for the submodule at `path` in the tree of `parent`.
    pub(super) fn inner_control(&self, parent: &Git, path: &Path) -> Git {
        let folder = parent.folder().join(path).components().collect::<PathBuf>();
        let name = hex::encode(&Sha256::digest(folder.as_os_str().as_bytes())[..8]);
        parent.for_tree(&self.own("submodules").join(name).join("git"), &folder)
    }

    /// Fills the folders of the gitlinks, and gives what `.gitmodules` declares of them.
    pub(super) fn lay_submodules(
        &self,
        repo: &Repo,
        control: &Git,
        commit: &Oid,
        listing: &Listing,
    ) -> Result<Vec<Submodule>> {
        if listing.submodules().next().is_none() {
            return Ok(Vec::new());
        }
        let declared = control.submodules()?;
        for link in listing.submodules() {
            let inner = self.inner_control(control, &link.path);
            self.must_hold(inner.folder().parent().unwrap_or(control.folder()))?;
            let submodule = declared
                .iter()
                .find(|submodule| submodule.path == link.path);
            if let Some(home) = submodule
                .map(|it| repo.provide(it, &link.oid, commit))
                .transpose()?
                .flatten()
            {
                let (origin, refs) = (
                    inner.records().join("origin"),
                    [(BRANCH.to_owned(), &link.oid)],
                );
                self.recycle(&home, &inner, &origin, &link.oid, &refs)?;
                home.write_private(&origin, &Role::Origin, &refs)?;
            } else {
                files::remove(inner.records())?;
                files::reset_dir(inner.folder())?;
            }
        }
        Ok(declared)
    }

    /// Saves the work in each submodule and stages its gitlink. Gives the folders that are submodules now.
    pub(super) fn freeze_submodules(
        &self,
        repo: &Repo,
        control: &Git,
        laid: &Laid,
        saving: Saving,
    ) -> Result<Vec<PathBuf>> {
        // A `.gitmodules` that the worker has broken must not cost the rest.
        let declared = control
            .submodules()
            .unwrap_or_else(|_| laid.declared.clone());
        let named =
            |among: &[Submodule], path: &Path| among.iter().any(|submodule| submodule.path == path);
        let (mut links, dissolved): (Vec<_>, Vec<_>) = laid
            .submodules
            .iter()
            .cloned()
            .partition(|path| named(&declared, path) || !named(&laid.declared, path));
        control.unstage(&dissolved)?;
        let added = declared
            .iter()
            .filter(|submodule| !named(&laid.declared, &submodule.path));
        for submodule in laid.declared.iter().chain(added) {
            let (path, inner) = (
                &submodule.path,
                self.inner_control(control, &submodule.path),
            );
            // An emptied folder is a submodule that is not checked out, not one whose files were all deleted.
            if !self.holds(inner.folder()) || files::children(inner.folder()).is_empty() {
                continue;
            }
            let known = if laid.submodules.contains(path) && named(&laid.declared, path) {
                Laid::read(&inner)?
            } else {
                None
            };
            if known.is_none() && !inner.folder().join(".git").exists() {
                continue;
            }
            let home = repo.home_of(submodule)?;
            let Some(start) =
                known.map_or_else(|| adopt(&home, &inner, saving), |known| Ok(Some(known)))?
            else {
                continue;
            };
            let commit = self.freeze_submodule(&home, &inner, &start, saving)?;
            if !dissolved.contains(path) {
                control.stage_gitlink(path, &commit)?;
                links.push(path.clone());
            }
        }
        Ok(links)
    }

    /// The commit that has the submodule's files as they are: the worker's own, or one on top of that.
    fn freeze_submodule(
        &self,
        home: &Repo,
        control: &Git,
        laid: &Laid,
        saving: Saving,
    ) -> Result<Oid> {
        files::remove(&control.dir().join("index.lock"))?;
        change_times::reveal_edits(control, laid)?;
        let tree = self.freeze(home, control, laid, saving)?;
        let mut history = own_history(control, laid)?;
        let is_clean = |head: &Oid| {
            control
                .touches(&laid.commit, head, &laid.included)
                .is_ok_and(|touches| !touches)
        };
        let head = control
            .gathered_head()?
            .filter(is_clean)
            .unwrap_or_else(|| laid.commit.clone());
        let commit = if control.tree_of(&head)? == tree {
            head
        } else {
            control.scratch_commit(&tree, &[&head], saving.message)?
        };
        history.retain(|tip| *tip != commit);
        if !history.is_empty() {
            let parents: Vec<_> = [&commit].into_iter().chain(&history).collect();
            home.take(
                control,
                &laid.commit,
                &control.scratch_commit(&tree, &parents, saving.message)?,
                saving.name,
            )?;
        } else if commit != laid.commit {
            home.take(control, &laid.commit, &commit, saving.name)?;
        }
        Ok(commit)
    }
}

/// Makes a tree of a submodule that the worker checked out itself. `None` if it has no commit.
fn adopt(home: &Repo, control: &Git, saving: Saving) -> Result<Option<Laid>> {
    files::remove(control.records())?;
    home.write_control(control, None)?;
    // By way of the sandbox, as the worker's `.git` may stand for a repo that the worker cannot read.
    match control.take_over(&control.folder().join(".git")) {
        Err(error) if error.code == Code::Git => return Ok(None),
        other => other?,
    }
    let Some(commit) = home.adopt(control.dir(), saving.name)? else {
        return Ok(None);
    };
    home.write_control(control, Some(&commit))?;
    control.read_tree(&commit)?;
    Ok(Some(Laid::of(
        &commit,
        &Listing::new(control.entries(&commit)?),
    )))
}
