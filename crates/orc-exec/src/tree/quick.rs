//! The short ways to lay, inspect and stage a tree, for when its census shows that little has happened there.
//!
//! Each declines what is out of the ordinary, and leaves that to the way that looks at every file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, Repo, Staged};
use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::checkout::Laid;
use super::listing;
use super::setup::is_among;
use super::stat_cache::{StatCache, Touched};
use super::sweep::remove_special_files_below;

/// Each is an argument of git's, which compares it with every file.
const FEW: usize = 100;

fn census_file(control: &Git) -> PathBuf {
    control.records().join("census")
}

/// The index as it was laid. Git replaces an index and never writes into one, so a link is a copy.
fn first_index(control: &Git) -> PathBuf {
    control.records().join("index")
}

/// Keeps what the next use of the tree starts from.
pub(super) fn remember(control: &Git, census: &StatCache) -> Result<()> {
    let index = control.dir().join("index");
    std::fs::hard_link(&index, first_index(control))
        .or_else(|_| files::copy(&index, &first_index(control)).map_err(std::io::Error::other))
        .at("copy", &index)?;
    census.write(&census_file(control))
}

/// Such a file changes what git makes of others.
fn is_rule(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b".git"))
}

fn look(repo: &Repo, control: &Git, laid: &Laid) -> Option<(StatCache, Touched)> {
    if laid.has_filters_or_submodules {
        return None;
    }
    let census = StatCache::read(&census_file(control))?;
    repo.outside_rules()
        .ok()
        .filter(|rules| *rules == laid.rules)?;
    let touched = census.touched(control.folder(), &laid.caches)?;
    let is_cache = |path: &PathBuf| {
        repo.settings.cache.matches(path) || repo.settings.cache.reaches_into(path)
    };
    let is_plain = touched.changed.len() + touched.added.len() <= FEW
        && !touched
            .changed
            .iter()
            .chain(&touched.added)
            .any(|path| is_rule(path))
        && !touched.added.iter().any(is_cache);
    is_plain.then_some((census, touched))
}

/// Takes the files and the index from `last` to `commit`, and gives the census of that.
pub(super) fn check_out(
    repo: &Repo,
    control: &Git,
    last: &Laid,
    commit: &Oid,
) -> Result<Option<StatCache>> {
    last.tree
        .iter()
        .for_each(|tree| repo.git.made(&last.commit, tree));
    let (looked, changes) = orc_sys::parallel::join(
        || look(repo, control, last),
        || repo.git.changes(&last.commit, commit),
    );
    // The last commit may have been pruned since.
    let (Some((mut census, touched)), Ok(changes)) = (looked, changes) else {
        return Ok(None);
    };
    let is_special = |change: &orc_git::Changed| {
        is_rule(&change.path)
            || change.path.file_name().and_then(|name| name.to_str()).is_some_and(listing::names_dependencies)
            || change.new.as_ref().is_some_and(|new| new.is_submodule())
            || last.caches.iter().any(|cache| change.path.starts_with(cache) || cache.starts_with(&change.path))
            // Git would leave the folder of a cache behind, where a fresh checkout has none.
            || change.new.is_none() && last.caches.iter().any(|cache| cache.parent().is_some_and(|above| above != Path::new("") && change.path.starts_with(above)))
    };
    if changes.len() > FEW || changes.iter().any(is_special) || !restore_index(control) {
        return Ok(None);
    }
    let tree = control.folder();
    touched
        .added
        .iter()
        .chain(&touched.changed)
        .try_for_each(|path| files::remove(&tree.join(path)))?;
    let brought = changes
        .iter()
        .filter(|change| change.old.is_none())
        .map(|change| &change.path);
    if repo.may_filter()
        && brought.clone().next().is_some()
        && control.filters_any(brought).unwrap_or(true)
    {
        return Ok(None);
    }
    repo.write_control(control, Some(commit))?;
    let paths: Vec<_> = changes
        .into_iter()
        .map(|change| change.path)
        .chain(touched.changed)
        .collect();
    match control.check_out(commit, &paths) {
        Err(error) if error.code == Code::Git => return Ok(None),
        other => other?,
    }
    census.amend(tree, paths.iter());
    Ok(Some(census))
}

/// The tracked files that differ from the index.
pub(super) fn modified(repo: &Repo, control: &Git, laid: &Laid) -> Result<Option<Vec<PathBuf>>> {
    let Some((_, touched)) = look(repo, control, laid).filter(|_| laid.after_setup.is_none())
    else {
        return Ok(None);
    };
    if touched.changed.is_empty() {
        return Ok(Some(Vec::new()));
    }
    remove_special_files_below(
        control.folder(),
        touched.changed.iter().cloned(),
        &repo.settings.cache,
    );
    control.modified_among(&touched.changed).map(Some)
}

/// Tells whether nothing has been staged since the tree was laid.
pub(super) fn index_is_as_laid(control: &Git) -> bool {
    let inode = |path: &Path| path.metadata().map(|file| file.ino()).ok();
    inode(&first_index(control)) == inode(&control.dir().join("index"))
}

/// Stages every change, and returns the new paths at or below which git may have passed over ignored files.
pub(super) fn stage(repo: &Repo, control: &Git, laid: &Laid) -> Result<Option<Vec<PathBuf>>> {
    // What was staged before may have been undone since, with no trace in the census.
    if !index_is_as_laid(control) {
        return Ok(None);
    }
    let Some((_, Touched { changed, mut added })) = look(repo, control, laid) else {
        return Ok(None);
    };
    let tree = control.folder();
    added.retain(|path| !is_among(tree, path, &laid.included));
    let paths = [changed.as_slice(), &added].concat();
    let own_git = [PathBuf::from(".git")];
    remove_special_files_below(tree, own_git.into_iter(), &repo.settings.cache);
    if remove_special_files_below(tree, paths.iter().cloned(), &repo.settings.cache) {
        return Ok(None);
    }
    if paths.is_empty() {
        return Ok(Some(paths));
    }
    Ok(match control.stage_among(&paths)? {
        // Git says nothing of the ignored files inside a folder, which may also stand where a file was.
        Staged::All => Some(
            paths
                .into_iter()
                .filter(|path| files::is_real_dir(&tree.join(path)))
                .collect(),
        ),
        Staged::AllButIgnored => Some(paths),
        Staged::Failed => None,
    })
}

/// Has git forget the files that the last user wrote. A checkout may write the same content in another way.
pub(super) fn restore_index(control: &Git) -> bool {
    std::fs::rename(first_index(control), control.dir().join("index")).is_ok()
}

/// The full paths of the files that have been touched since the tree was laid, if it has a census.
pub(super) fn touched_files(control: &Git) -> Option<Vec<PathBuf>> {
    let tree = control.folder();
    let mut touched = StatCache::read(&census_file(control))?.stale_files(tree);
    touched.retain(|path| {
        path.parent()
            .is_some_and(|folder| files::is_plain_folder(tree, folder))
    });
    Some(touched)
}

/// Removes the files that have been touched, and says whether it could tell which they are.
///
/// Git would overlook one with other rights, or one that was edited with no change to its times.
pub(super) fn remove_touched(control: &Git) -> Result<bool> {
    let Some(touched) = touched_files(control) else {
        return Ok(false);
    };
    for file in touched {
        files::remove(&file)?;
    }
    Ok(true)
}
