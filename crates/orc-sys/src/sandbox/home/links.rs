//! Decides which symlinks a job's home has, so that `~/x` leads to what the job may see of the
//! user's home.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use orc_ecosystem::toolchains;

use super::layout::{UserHome, split_pattern};
use super::visibility::VisiblePaths;
use crate::files;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HomeLink {
    /// Where the link is in the job's home.
    pub path: PathBuf,
    pub target: PathBuf,
}

/// The paths in a job's home that are always its own, even if the user has granted theirs.
static OWN_PATHS: LazyLock<Vec<&Path>> = LazyLock::new(|| {
    let mut paths = vec![".local/state/orc"];
    paths.extend(toolchains::all(|toolchain| toolchain.caches));
    paths.extend(toolchains::all(|toolchain| toolchain.private));
    paths.extend(
        toolchains::all(|toolchain| toolchain.settings).map(|file| split_pattern(file.path).0),
    );
    for (variable, path) in toolchains::all(|toolchain| toolchain.redirected) {
        if !variable.starts_with("XDG_") {
            paths.push(path);
        }
    }
    paths.into_iter().map(Path::new).collect()
});

/// Makes the installed toolchains visible, and returns the links to them.
pub fn installed_links(home: &UserHome, visible: &mut VisiblePaths) -> Vec<HomeLink> {
    let mut links = Vec::new();
    for pattern in toolchains::all(|toolchain| toolchain.installed) {
        // One rule for a folder of versions costs less than one for each.
        if pattern.ends_with("/*")
            && let Some(folder) = home.locate(split_pattern(pattern).0)
        {
            visible.add(&folder);
        }
        for path in home.matching(pattern) {
            if let Some(target) = home.locate(&path) {
                visible.add(&target);
                links.push(HomeLink { path, target });
            }
        }
    }
    links
}

/// Returns the links to those of `paths` that are in the user's home.
///
/// A folder that holds something of the job's own, as `~/.cache` does, gets a link for each of its
/// other entries.
pub fn links_to(home: &UserHome, paths: &[PathBuf]) -> Vec<HomeLink> {
    let mut links = Vec::new();
    let mut pending = paths.to_vec();
    while let Some(target) = pending.pop() {
        let Some(path) = home
            .folder()
            .and_then(|home| target.strip_prefix(home).ok())
        else {
            continue;
        };
        if OWN_PATHS.contains(&path) || path.iter().any(|part| part == "..") {
            continue;
        }
        if OWN_PATHS.iter().any(|own| own.starts_with(path)) || is_folder_of_versions(path) {
            pending.extend(files::children(&target));
        } else {
            links.push(HomeLink {
                path: path.into(),
                target,
            });
        }
    }
    links
}

fn is_folder_of_versions(path: &Path) -> bool {
    toolchains::all(|toolchain| toolchain.installed).any(|pattern| {
        pattern
            .strip_suffix("/*")
            .is_some_and(|folder| path == Path::new(folder))
    })
}
