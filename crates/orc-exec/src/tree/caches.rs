//! Decides which ignored folders are caches, and whether a slot may use them unexamined.
//!
//! What the user names in `cache` survives as it is. So do the default folders in a worker's tree. Where checks run,
//! a default folder survives only as far as it cannot change a verdict: see `cargo` and `installed`.

use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::config::RepoSettings;
use orc_model::error::Result;
use orc_model::ignored;
use orc_model::names::Oid;
use orc_sys::files;

use super::checkout::Laid;
use super::{Slot, cargo};

/// Tells whether `path` is one of the caches that the settings name.
pub(super) fn is_cache(settings: &RepoSettings, tree: &Path, path: &Path) -> bool {
    settings.cache.matches(path)
        && (!settings.cache_is_default || is_where_a_tool_puts_it(tree, path))
}

/// A default name counts only in such a place, since `src/target` is more likely a folder of sources.
pub(super) fn is_where_a_tool_puts_it(tree: &Path, path: &Path) -> bool {
    is_at_top_of_project(tree, path) || is_marked_as_cache(&tree.join(path))
}

pub(super) fn is_at_top_of_project(tree: &Path, path: &Path) -> bool {
    let Some(folder) = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
    else {
        return true;
    };
    let marks_a_project = |file: &PathBuf| ignored::marks_a_project(&file_name(file));
    files::children(&tree.join(folder))
        .iter()
        .any(marks_a_project)
}

/// Tells whether the tool that made `folder` has said so in it.
pub(super) fn is_marked_as_cache(folder: &Path) -> bool {
    ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"]
        .iter()
        .any(|mark| files::is_real_file(&folder.join(mark)))
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Slot {
    /// Tells whether the caches of `repo` have to be proven harmless before a job in this slot may see them.
    pub(super) fn distrusts_caches(&self, repo: &Repo) -> bool {
        self.gives_verdicts() && repo.settings.cache_is_default
    }

    /// Cuts each of cargo's folders in a tree that has just been laid down to what is sound.
    ///
    /// `last` is the commit that the tree showed before, if that is known.
    pub(super) fn prune_cargo_output(
        &self,
        repo: &Repo,
        tree: &Path,
        laid: &Laid,
        last: Option<&Oid>,
    ) -> Result<()> {
        let mut folders: Vec<_> = laid.caches.iter().map(|cache| tree.join(cache)).collect();
        folders.retain(|folder| cargo::is_target_folder(folder));
        if folders.is_empty() || !self.distrusts_caches(repo) {
            return Ok(());
        }
        let changes = match last {
            Some(last) if *last == laid.commit => Some(Vec::new()),
            // The last commit may have been pruned since.
            Some(last) => repo.git.changes(last, &laid.commit).ok(),
            None => None,
        };
        for folder in folders {
            let unsound = match &changes {
                Some(changes) => cargo::unsound_paths(&folder, self.path(), tree, changes),
                None => vec![folder],
            };
            for path in unsound {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// The full paths of the caches that were kept in a tree and its submodules.
    pub(super) fn kept_caches(&self, control: &Git) -> Result<Vec<PathBuf>> {
        let Some(laid) = Laid::read(control)? else {
            return Ok(Vec::new());
        };
        let mut caches: Vec<_> = laid
            .caches
            .iter()
            .map(|cache| control.folder().join(cache))
            .collect();
        for path in &laid.submodules {
            caches.extend(self.kept_caches(&self.inner_control(control, path))?);
        }
        caches.retain(|cache| cache.parent().is_some_and(|folder| self.holds(folder)));
        Ok(caches)
    }
}
