//! Finds and undoes a change's edits to the hooks, so that no change is judged by its own hooks.

use std::path::Path;

use orc_git::Changed;
use orc_model::error::Result;
use orc_model::names::Oid;

use super::context::Context;

/// Returns whether `change` affects one of the hook `scripts`.
///
/// A change to a path above a script counts too, because it may put a symlink in a folder's place.
pub(super) fn changes_hook(change: &Changed, scripts: &[String]) -> bool {
    scripts
        .iter()
        .map(Path::new)
        .any(|script| change.path.starts_with(script) || script.starts_with(&change.path))
}

/// Returns `commit`, or a child of it in which every hook is as the target has it.
pub(super) fn with_hooks_of_target(context: &Context, commit: &Oid) -> Result<Oid> {
    let repo = context.repo;
    let scripts = repo.hook_scripts()?;
    if scripts.is_empty() {
        return Ok(commit.clone());
    }
    let changes = repo.git.changes(context.target, commit)?;
    let reverts: Vec<_> = changes
        .iter()
        .filter(|change| changes_hook(change, &scripts))
        .map(|change| (change.path.as_path(), change.old.as_ref()))
        .collect();
    if reverts.is_empty() {
        return Ok(commit.clone());
    }
    let tree = repo.edit_tree(commit, &reverts)?;
    repo.git
        .scratch_commit(&tree, &[commit], "Keep the hooks of the target")
}
