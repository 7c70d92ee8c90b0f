//! Gives a person's worktree its submodules, as ordinary repos in the places where git would put them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::process::Input;
use sha2::{Digest, Sha256};

use crate::layout::{RepoLocation, pointer, pointing_at};
use crate::submodules::{Submodule, is_git_dir};
use crate::{Git, Repo};

/// In the git directory of such a submodule, the path to the repo that it was made from.
pub(super) const HOME: &str = "orc-home";

impl Repo {
    /// Brings the submodules of `tree` to the commits that `new` records. One that has been edited, or moved from
    /// where `old` had it, is left alone.
    pub(super) fn populate(&self, tree: &Git, old: Option<&Oid>, new: &str) -> Result<()> {
        let declared = tree.submodules()?;
        if declared.is_empty() {
            return Ok(());
        }
        let new = tree.command(["rev-parse", "--verify", new]).oid()?;
        let before = old
            .map(|old| tree.entries(old))
            .transpose()?
            .unwrap_or_default();
        for link in tree
            .entries(&new)?
            .iter()
            .filter(|entry| entry.is_submodule() && !before.contains(entry))
        {
            let folder = tree.folder().join(&link.path);
            // A sparse checkout has no folder for one that it leaves out.
            let wanted = declared
                .iter()
                .find(|submodule| submodule.path == link.path && files::is_real_dir(&folder));
            let Some(submodule) = wanted else { continue };
            let Some(home) = self.provide(submodule, &link.oid, &new)? else {
                continue;
            };
            home.keep(&link.oid)?;
            home.complete(&link.oid)?;
            let was = before
                .iter()
                .find(|entry| entry.path == link.path)
                .map(|entry| &entry.oid);
            if let Some(found) = RepoLocation::at(&folder) {
                let inner = tree.for_tree(&found.git_dir, &folder);
                if inner.resolve("HEAD")?.as_ref() == was && inner.edits(None)?.is_empty() {
                    link_objects(
                        &home.git_dir().join("objects"),
                        &found.common_dir.join("objects"),
                    )?;
                    inner
                        .command(["checkout", "--quiet", "--no-overwrite-ignore", "--detach"])
                        .arg(&link.oid)
                        .run()?;
                    home.populate(&inner, was, link.oid.as_str())?;
                }
            } else if files::children(&folder).is_empty()
                && !is_git_dir(&git_dir_of(tree, submodule))
            {
                let inner = tree.for_tree(&git_dir_of(tree, submodule), &folder);
                home.copy_to(&inner, self.url_of(submodule)?.as_deref(), &link.oid)?;
                home.populate(&inner, None, link.oid.as_str())?;
            }
        }
        Ok(())
    }

    /// Like a local clone, but with the remote and the remote-tracking branches that this repo has.
    fn copy_to(&self, copy: &Git, url: Option<&str>, commit: &Oid) -> Result<()> {
        let (dir, folder) = (copy.dir(), copy.folder());
        files::create_dir(dir)?;
        copy.command(["init", "--quiet", "--object-format", self.object_format()?])
            .run()?;
        // Relative paths survive a move of the workspace.
        copy.command(["config", "core.worktree"])
            .arg(relative(dir, folder))
            .run()?;
        files::write(
            &folder.join(".git"),
            pointing_at("gitdir: ", &relative(folder, dir)),
        )?;
        files::write(
            &dir.join(HOME),
            pointing_at("", &relative(dir, self.git_dir())),
        )?;
        let note = hex::encode(&Sha256::digest(dir.as_os_str().as_bytes())[..8]);
        files::write(
            &self.own_file("copies").join(note),
            pointing_at("", &relative(self.git_dir(), dir)),
        )?;

        let storage = self
            .lfs_storage()?
            .canonicalize()
            .map(|storage| relative(dir, &storage));
        let mut settings = vec![("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")];
        settings.extend(url.map(|url| ("remote.origin.url", url)));
        settings.extend(self.promisor()?.map(|_| ("remote.origin.promisor", "true")));
        settings.extend(
            storage
                .iter()
                .filter_map(|storage| Some(("lfs.storage", storage.to_str()?))),
        );
        settings
            .iter()
            .try_for_each(|(key, value)| copy.command(["config", "--", key, value]).run())?;
        link_objects(&self.git_dir().join("objects"), &dir.join("objects"))?;
        if let Some(shallow) = files::read(&self.git_dir().join("shallow"))? {
            files::write(&dir.join("shallow"), shallow)?;
        }
        let refs = self.git.refs(&["refs/remotes/origin", "refs/tags"])?;
        let refs = refs
            .iter()
            .filter(|(name, _)| name != "refs/remotes/origin/HEAD");
        let updates: String = refs
            .map(|(name, oid)| format!("update {name} {oid}\n"))
            .collect();
        copy.command(["update-ref", "--stdin"])
            .input(Input::Bytes(updates.into()))
            .run()?;
        copy.set_ref("HEAD", commit)?;
        self.fill(copy, "HEAD")
    }

    /// The git directories of the copies that people's worktrees have been given of this submodule.
    pub(super) fn borrowers(&self) -> Vec<PathBuf> {
        let notes = files::children(&self.own_file("copies"));
        notes
            .iter()
            .filter_map(|note| Some(self.git_dir().join(pointer(note, "")?)))
            .collect()
    }
}

fn git_dir_of(tree: &Git, submodule: &Submodule) -> PathBuf {
    tree.dir().join("modules").join(&submodule.name)
}

/// Objects never change, so links cost no space, and unlike `alternates` they outlast a `gc` of the source.
fn link_objects(from: &Path, to: &Path) -> Result<()> {
    files::create_dir(to)?;
    for source in files::children(from) {
        let target = to.join(source.file_name().unwrap_or_default());
        if source.is_dir() {
            link_objects(&source, &target)?;
        } else if source
            .extension()
            .is_some_and(|extension| extension == "keep")
        {
            // Whoever keeps that pack would never release it in the copy.
        } else if !target.exists()
            && std::fs::hard_link(&source, &target).is_err()
            && source.exists()
        {
            files::copy(&source, &target)?;
        }
    }
    Ok(())
}

/// The way from the folder `from` to `to`. Both are canonical.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(one, other)| one == other)
        .count();
    from.components()
        .skip(shared)
        .map(|_| Component::ParentDir)
        .chain(to.components().skip(shared))
        .collect()
}
