//! Checks submodules out in a person's worktree, as ordinary repos where git would put them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use sha2::{Digest, Sha256};

use super::gitmodules::Submodule;
use crate::layout::RepoLocation;
use crate::layout::git_dir::{is_git_dir, pointer_content, read_pointer};
use crate::{Git, Repo};

/// In the git directory of such a clone, the file with the path to the repo that it was made from.
pub(crate) const SOURCE_POINTER: &str = "orc-home";

/// In orc's folder of that repo, the folder with a pointer to each clone.
const CLONE_POINTERS: &str = "copies";

impl Repo {
    /// Brings the submodules of `tree` to the commits that `new` records. A submodule is left alone
    /// if it has been edited, or moved from where `old` had it.
    pub(crate) fn update_submodules(&self, tree: &Git, old: Option<&Oid>, new: &str) -> Result<()> {
        let declared = tree.submodules()?;
        if declared.is_empty() {
            return Ok(());
        }
        let new = tree.command(["rev-parse", "--verify", new]).oid()?;
        let old_entries = match old {
            Some(old) => tree.entries(old)?,
            None => Vec::new(),
        };
        for gitlink in tree.entries(&new)? {
            if !gitlink.is_submodule() || old_entries.contains(&gitlink) {
                continue;
            }
            let Some(submodule) = declared
                .iter()
                .find(|submodule| submodule.path == gitlink.path)
            else {
                continue;
            };
            // A sparse checkout has no folder for a submodule that it leaves out.
            let folder = tree.folder().join(&gitlink.path);
            if !files::is_real_dir(&folder) {
                continue;
            }
            let Some(source) = self.prepare_submodule(submodule, &gitlink.oid, &new)? else {
                continue;
            };
            source.keep_permanently(&gitlink.oid)?;
            source.fetch_missing_objects(&gitlink.oid)?;
            if let Some(clone) = RepoLocation::at(&folder) {
                let old_gitlink = old_entries.iter().find(|entry| entry.path == gitlink.path);
                let git = tree.for_tree(&clone.git_dir, &folder);
                source.update_clone(
                    &git,
                    &clone,
                    old_gitlink.map(|entry| &entry.oid),
                    &gitlink.oid,
                )?;
            } else {
                self.clone_submodule(tree, submodule, &source, &gitlink.oid)?;
            }
        }
        Ok(())
    }

    /// Moves a clone of this repo from `old` to `new`, unless it is elsewhere or has edits.
    fn update_clone(
        &self,
        git: &Git,
        clone: &RepoLocation,
        old: Option<&Oid>,
        new: &Oid,
    ) -> Result<()> {
        if git.resolve("HEAD")?.as_ref() != old || !git.edits()?.is_empty() {
            return Ok(());
        }
        link_objects(
            &self.git_dir().join("objects"),
            &clone.common_dir.join("objects"),
        )?;
        git.command(["checkout", "--quiet", "--no-overwrite-ignore", "--detach"])
            .arg(new)
            .run()?;
        self.update_submodules(git, old, new.as_str())
    }

    /// Clones `source` into the folder of `submodule`, unless that has files or a git directory.
    fn clone_submodule(
        &self,
        tree: &Git,
        submodule: &Submodule,
        source: &Repo,
        commit: &Oid,
    ) -> Result<()> {
        let folder = tree.folder().join(&submodule.path);
        let git_dir = tree.dir().join("modules").join(&submodule.name);
        if !files::children(&folder).is_empty() || is_git_dir(&git_dir) {
            return Ok(());
        }
        let url = self.submodule_url(submodule)?;
        let clone = tree.for_tree(&git_dir, &folder);
        source.init_clone(&clone)?;
        source.configure_clone(&clone, url.as_deref())?;
        source.copy_history(&clone)?;
        clone.set_ref("HEAD", commit)?;
        source.check_out_tree(&clone, "HEAD")?;
        source.update_submodules(&clone, None, commit.as_str())
    }

    /// Creates an empty repo, and points it and this repo at each other. All paths are relative, so
    /// that they survive a move of the workspace.
    ///
    /// `nested_work` follows the clone's pointer to learn which of its commits this repo has too.
    /// `worktree_clones` follows this repo's pointer, to find commits that were made in the clone.
    fn init_clone(&self, clone: &Git) -> Result<()> {
        let git_dir = clone.dir();
        let folder = clone.folder();
        files::create_dir(git_dir)?;
        clone
            .command(["init", "--quiet", "--object-format", self.object_format()?])
            .run()?;
        clone
            .command(["config", "core.worktree"])
            .arg(relative_path(git_dir, folder))
            .run()?;

        let to_git_dir = relative_path(folder, git_dir);
        files::write(
            &folder.join(".git"),
            pointer_content("gitdir: ", &to_git_dir),
        )?;
        let to_source = relative_path(git_dir, self.git_dir());
        files::write(
            &git_dir.join(SOURCE_POINTER),
            pointer_content("", &to_source),
        )?;
        let to_clone = relative_path(self.git_dir(), git_dir);
        let name = hex::encode(&Sha256::digest(git_dir.as_os_str().as_bytes())[..8]);
        files::write(
            &self.own_file(CLONE_POINTERS).join(name),
            pointer_content("", &to_clone),
        )
    }

    /// Gives a clone `url` as its origin, and this repo's LFS storage.
    fn configure_clone(&self, clone: &Git, url: Option<&str>) -> Result<()> {
        let set = |key: &str, value: &str| clone.command(["config", "--", key, value]).run();
        set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")?;
        if let Some(url) = url {
            set("remote.origin.url", url)?;
        }
        if self.promisor()?.is_some() {
            set("remote.origin.promisor", "true")?;
        }
        if let Ok(storage) = self.lfs_storage()?.canonicalize()
            && let Some(storage) = relative_path(clone.dir(), &storage).to_str()
        {
            set("lfs.storage", storage)?;
        }
        Ok(())
    }

    /// Gives a clone this repo's objects, remote-tracking branches and tags.
    fn copy_history(&self, clone: &Git) -> Result<()> {
        link_objects(
            &self.git_dir().join("objects"),
            &clone.dir().join("objects"),
        )?;
        if let Some(shallow) = files::read(&self.git_dir().join("shallow"))? {
            files::write(&clone.dir().join("shallow"), shallow)?;
        }
        let mut updates = String::new();
        for (name, id) in self.git.refs(&["refs/remotes/origin", "refs/tags"])? {
            if name != "refs/remotes/origin/HEAD" {
                updates += &format!("update {name} {id}\n");
            }
        }
        clone
            .command(["update-ref", "--stdin"])
            .stdin(updates)
            .run()
    }

    /// Returns the git directories of the clones of this submodule in people's worktrees.
    pub(super) fn worktree_clones(&self) -> Vec<PathBuf> {
        files::children(&self.own_file(CLONE_POINTERS))
            .iter()
            .filter_map(|pointer| read_pointer(pointer, ""))
            .map(|path| self.git_dir().join(path))
            .collect()
    }
}

/// Hard-links the files of one object folder into another, or copies them where that fails.
///
/// Objects never change, so links are safe and cost no space. Unlike `alternates`, they survive a
/// `git gc` of the source.
fn link_objects(from: &Path, to: &Path) -> Result<()> {
    files::create_dir(to)?;
    for source in files::children(from) {
        let target = to.join(source.file_name().unwrap_or_default());
        if source.is_dir() {
            link_objects(&source, &target)?;
            continue;
        }
        // Whoever keeps a pack in the source would never release it in the clone.
        let is_keep_file = source
            .extension()
            .is_some_and(|extension| extension == "keep");
        if is_keep_file || target.exists() {
            continue;
        }
        if std::fs::hard_link(&source, &target).is_err() && source.exists() {
            files::copy(&source, &target)?;
        }
    }
    Ok(())
}

/// Returns the path from the folder `from` to `to`. Both must be canonical.
fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(one, other)| one == other)
        .count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}
