//! Keeps the packages of a workspace that still exist from being dropped, together with their tests.

use std::collections::BTreeSet;

use crate::suite::paths;
use crate::suite::tree::Sides;

/// Returns the manifests that a list of members names, of those that both sides have.
pub fn existing(sides: Sides, workspace: &str, members: &[String]) -> BTreeSet<String> {
    let manifest = paths::file_name(workspace);
    let patterns = members.iter().filter_map(|member| {
        paths::join(paths::folder(workspace), &format!("{member}/{manifest}"))
    });
    let found = patterns.flat_map(|pattern| sides.suite.glob(&pattern));
    found
        .filter(|path| sides.code.has(path))
        .map(str::to_owned)
        .collect()
}

/// Returns the code's members, and those of the suite that name a package which the code's do not.
pub fn with_dropped(
    sides: Sides,
    workspace: &str,
    suite: &[String],
    code: &[String],
) -> Vec<String> {
    let kept = existing(sides, workspace, code);
    let is_dropped = |member: &&String| {
        !existing(sides, workspace, std::slice::from_ref(member)).is_subset(&kept)
    };
    code.iter()
        .chain(suite.iter().filter(is_dropped))
        .cloned()
        .collect()
}
