//! Checks out, inspects and stages a tree quickly when its stat cache shows that little has
//! happened there.
//!
//! Each function returns `None` for anything out of the ordinary. Its caller then looks at every
//! file.

use std::path::{Path, PathBuf};

use orc_ecosystem::is_dependency_file;
use orc_git::{Changed, Git, Repo, Staged};
use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use orc_sys::{files, parallel};

use super::record::CheckoutRecord;
use super::special_files::NestedRepos;
use super::stat_cache::{StatCache, Touched};
use super::{cache_folders, record, scan, special_files};

/// The most paths that the fast path handles. Each becomes an argument that git compares with every
/// file.
const MAX_PATHS: usize = 100;

/// Takes the files and the index from the `last` checkout to `commit`, and returns the new stat
/// cache.
pub(super) fn check_out(
    repo: &Repo,
    control: &Git,
    last: &CheckoutRecord,
    commit: &Oid,
) -> Result<Option<StatCache>> {
    if let Some(last_tree) = &last.tree {
        repo.git.cache_tree(&last.commit, last_tree);
    }
    let (edits, changes) = parallel::join(
        || find_simple_edits(repo, control, last),
        || repo.git.changes(&last.commit, commit),
    );
    // The diff fails if the last commit has been pruned since.
    let (Some((mut stat_cache, touched)), Ok(changes)) = (edits, changes) else {
        return Ok(None);
    };
    if changes.len() > MAX_PATHS {
        return Ok(None);
    }
    for change in &changes {
        if needs_full_checkout(change, &last.caches) {
            return Ok(None);
        }
    }
    if !record::restore_index(control) {
        return Ok(None);
    }

    let tree = control.folder();
    for path in touched.added.iter().chain(&touched.changed) {
        files::remove(&tree.join(path))?;
    }
    if may_add_filtered_file(repo, control, &changes) {
        return Ok(None);
    }
    repo.write_control(control, Some(commit))?;
    let mut paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    paths.extend(touched.changed);
    match control.check_out(commit, &paths) {
        Ok(()) => {}
        Err(error) if error.code == Code::Git => return Ok(None),
        Err(error) => return Err(error),
    }
    stat_cache.update(tree, &paths);
    Ok(Some(stat_cache))
}

/// Returns the tracked files that differ from the index.
pub(super) fn modified(
    repo: &Repo,
    control: &Git,
    record: &CheckoutRecord,
) -> Result<Option<Vec<PathBuf>>> {
    if record.after_setup.is_some() {
        return Ok(None);
    }
    let Some((_, touched)) = find_simple_edits(repo, control, record) else {
        return Ok(None);
    };
    if touched.changed.is_empty() {
        return Ok(Some(Vec::new()));
    }
    special_files::remove_below(control.folder(), &touched.changed, repo.cache_patterns());
    Ok(Some(control.modified_among(&touched.changed)?))
}

/// Stages every change, and returns the paths at or below which git may have skipped ignored files.
pub(super) fn stage(
    repo: &Repo,
    control: &Git,
    record: &CheckoutRecord,
) -> Result<Option<Vec<PathBuf>>> {
    // What was staged before may have been undone since, with no trace in the stat cache.
    if !record::index_is_unchanged(control) {
        return Ok(None);
    }
    let Some((_, touched)) = find_simple_edits(repo, control, record) else {
        return Ok(None);
    };
    let tree = control.folder();
    let mut paths = touched.changed;
    for path in touched.added {
        if !scan::consists_of(tree, &path, &record.included) {
            paths.push(path);
        }
    }

    let cache = repo.cache_patterns();
    special_files::remove_below(tree, &[PathBuf::from(".git")], cache);
    if special_files::remove_below(tree, &paths, cache) == NestedRepos::Possible {
        return Ok(None);
    }
    if paths.is_empty() {
        return Ok(Some(paths));
    }
    match control.stage_among(&paths)? {
        Staged::All => {
            // Git says nothing of the ignored files inside a folder, and a folder may have replaced
            // a file.
            paths.retain(|path| files::is_real_dir(&tree.join(path)));
            Ok(Some(paths))
        }
        Staged::AllButIgnored => Ok(Some(paths)),
        Staged::Failed => Ok(None),
    }
}

/// Returns the stat cache and what has been touched since, if that is a few ordinary files.
fn find_simple_edits(
    repo: &Repo,
    control: &Git,
    record: &CheckoutRecord,
) -> Option<(StatCache, Touched)> {
    if record.has_filters_or_submodules {
        return None;
    }
    let stat_cache = record::read_stat_cache(control)?;
    if repo.outside_rules().ok()? != record.rules {
        return None;
    }
    // The stat cache skips the caches, and so misses that one is no longer ignored.
    let is_still_ignored = |cache| cache_folders::ignores_itself(&control.folder().join(cache));
    if !record.self_ignoring_caches.iter().all(is_still_ignored) {
        return None;
    }
    let touched = stat_cache.touched(control.folder(), &record.caches)?;
    if touched.changed.len() + touched.added.len() > MAX_PATHS {
        return None;
    }
    let mut paths = touched.changed.iter().chain(&touched.added);
    if paths.any(|path| configures_git(path)) {
        return None;
    }
    let cache = repo.cache_patterns();
    let may_hold_cache = |path: &PathBuf| cache.matches(path) || cache.reaches_into(path);
    if touched.added.iter().any(may_hold_cache) {
        return None;
    }
    Some((stat_cache, touched))
}

/// Tells whether the file, such as `.gitignore` or `.gitattributes`, changes how git treats other
/// files.
fn configures_git(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_ascii_lowercase()
            .as_encoded_bytes()
            .starts_with(b".git")
    })
}

/// Tells whether a change between two commits affects more than its own file.
fn needs_full_checkout(change: &Changed, caches: &[PathBuf]) -> bool {
    let path = &change.path;
    if configures_git(path) || is_dependency_file(&files::file_name(path)) {
        return true;
    }
    if caches
        .iter()
        .any(|cache| path.starts_with(cache) || cache.starts_with(path))
    {
        return true;
    }
    match &change.new {
        Some(entry) => entry.is_submodule(),
        // Git would leave the folder around a cache behind, where a fresh checkout may have none.
        None => caches.iter().any(|cache| is_in_subfolder_with(path, cache)),
    }
}

/// Tells whether `path` lies below the folder that holds `cache`, unless that is the top of the
/// tree.
fn is_in_subfolder_with(path: &Path, cache: &Path) -> bool {
    cache
        .parent()
        .is_some_and(|folder| folder != Path::new("") && path.starts_with(folder))
}

/// Tells whether one of `changes` adds a file that git would pass through a filter. If git cannot
/// say, the answer is yes.
fn may_add_filtered_file(repo: &Repo, control: &Git, changes: &[Changed]) -> bool {
    let additions = changes.iter().filter(|change| change.old.is_none());
    let added: Vec<_> = additions.map(|change| &change.path).collect();
    if !repo.may_filter() || added.is_empty() {
        return false;
    }
    control.filters_any(added).unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cache_below_the_top_can_keep_a_folder_alive() {
        let deleted = Path::new("ui/src/app.ts");
        assert!(is_in_subfolder_with(deleted, Path::new("ui/node_modules")));
        assert!(!is_in_subfolder_with(deleted, Path::new("node_modules")));
        assert!(!is_in_subfolder_with(deleted, Path::new("api/target")));
    }
}
