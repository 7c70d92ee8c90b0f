//! Runs `pre-commit` with a change staged, and takes over what it rewrites.

use std::collections::HashSet;
use std::path::PathBuf;

use orc_git::{Entry, Hook, PRE_COMMIT};
use orc_model::error::Result;
use orc_model::names::Oid;

use super::broken::{cannot_run_on_base, report_skipped};
use super::context::Context;
use super::hook_edits::changes_hook;
use super::refusal::Refusal;
use super::tree::HookTree;

/// How often a hook is run while it rewrites files and fails. One formatter's output can give
/// another something to do.
const MAX_ROUNDS: usize = 3;

/// How many of the base's own files are staged to see whether a hook can run.
const SAMPLE_SIZE: usize = 5;

/// What the `pre-commit` hooks make of a change.
#[derive(Default)]
pub struct PreCommit {
    /// The change with the hooks' rewrites, as one commit on the target, if they made any.
    pub rewritten: Option<Oid>,
    pub refusals: Vec<Refusal>,
}

/// Runs the hooks on the change from the target to `commit`.
pub fn pre_commit(context: &Context, commit: &Oid) -> Result<PreCommit> {
    let mut outcome = PreCommit::default();
    for hook in &context.repo.hooks(PRE_COMMIT, context.target)? {
        let commit = outcome.rewritten.as_ref().unwrap_or(commit);
        let tree = HookTree::staged(context, context.target, commit)?;
        let run = run_until_stable(context, &tree, hook, context.target)?;
        let rewritten = if run.has_rewritten {
            collect_rewrites(context, &tree, commit)?
        } else {
            None
        };
        // This returns the tree to the pool, from which the trials below take theirs.
        drop(tree);

        if let Some(refusal) = run.refusal {
            let with_no_change = || try_hook(context, hook, context.target, context.target);
            let with_base_content = || try_hook_on_sample(context, hook, commit);
            let is_broken = cannot_run_on_base(&refusal, with_no_change, with_base_content)?;
            refusal.fail_if_denied(&context.ws.store)?;
            if is_broken {
                report_skipped(context, &refusal)?;
                continue;
            }
            outcome.refusals.push(refusal);
        }
        if rewritten.is_some() {
            outcome.rewritten = rewritten;
        }
    }
    Ok(outcome)
}

/// The result of running one hook for one or more rounds.
struct HookRun {
    /// The hook's refusal in its last round.
    refusal: Option<Refusal>,
    /// Whether the index has changed.
    has_rewritten: bool,
}

/// Runs the hook until it passes or rewrites nothing more. `tree` has a change on top of `parent`
/// staged.
///
/// What counts is what the hook stages, and what it writes to the files of the change. A formatter
/// that goes over the whole repo must not make every other file a part of the change.
fn run_until_stable(
    context: &Context,
    tree: &HookTree,
    hook: &Hook,
    parent: &Oid,
) -> Result<HookRun> {
    let git = &context.repo.git;
    let changed_paths: HashSet<PathBuf> = git
        .changes(parent, &tree.commit)?
        .into_iter()
        .map(|change| change.path)
        .collect();
    let original = git.tree_of(&tree.commit)?;

    let mut staged = original.clone();
    let mut refusal = None;
    for _ in 0..MAX_ROUNDS {
        refusal = tree.run(hook, &[], None)?;
        if refusal.is_some() {
            // A scanner may unstage the file that it refuses, which must not pass for a fix.
            tree.git.read_tree(&staged)?;
        }
        let mut rewritten = tree.git.modified()?;
        rewritten.retain(|path| changed_paths.contains(path));
        tree.git.restage(&rewritten)?;

        let staged_now = tree.git.write_tree()?;
        let is_stable = staged_now == staged;
        staged = staged_now;
        if refusal.is_none() || is_stable {
            break;
        }
    }
    Ok(HookRun {
        refusal,
        has_rewritten: staged != original,
    })
}

/// Returns `commit` with what the hook has changed in the tree, as one commit on the target.
/// Returns `None` if it has changed nothing but hooks.
fn collect_rewrites(context: &Context, tree: &HookTree, commit: &Oid) -> Result<Option<Oid>> {
    let repo = context.repo;
    tree.git.discard_unstaged()?;
    let Some(files) = tree.slot.rewritten_files(repo, &tree.commit)? else {
        return Ok(None);
    };

    let changes = repo.git.changes(&tree.commit, &files)?;
    let scripts = repo.hook_scripts()?;
    let edits: Vec<_> = changes
        .iter()
        .filter(|change| !changes_hook(change, &scripts))
        .map(|change| (change.path.as_path(), change.new.as_ref()))
        .collect();
    if edits.is_empty() {
        return Ok(None);
    }
    let new_tree = repo.edit_tree(commit, &edits)?;
    let message = repo.message(commit)?;
    let rewritten = repo
        .git
        .scratch_commit(&new_tree, &[context.target], &message)?;
    Ok(Some(rewritten))
}

/// Runs the hook on the change from `parent` to `commit`, only to see whether it fails.
fn try_hook(context: &Context, hook: &Hook, parent: &Oid, commit: &Oid) -> Result<Option<Refusal>> {
    let tree = HookTree::staged(context, parent, commit)?;
    Ok(run_until_stable(context, &tree, hook, parent)?.refusal)
}

/// Runs the hook on a few of the target's own files, which are staged as if they were new.
fn try_hook_on_sample(context: &Context, hook: &Hook, commit: &Oid) -> Result<Option<Refusal>> {
    let Context { repo, target, .. } = *context;
    let sample = sample_of_target(context, commit)?;
    let removals: Vec<_> = sample.iter().map(|path| (path.as_path(), None)).collect();

    let reduced_tree = repo.edit_tree(target, &removals)?;
    let without_sample =
        repo.git
            .scratch_commit(&reduced_tree, &[target], "Leave some files out")?;
    let full_tree = repo.git.tree_of(target)?;
    let with_sample = repo
        .git
        .scratch_commit(&full_tree, &[&without_sample], "Put them back")?;
    try_hook(context, hook, &without_sample, &with_sample)
}

/// Returns a few of the target's files. If it has any with the same extensions as the files that
/// `commit` changes, they are taken from those, because many hooks look only at one kind of file.
fn sample_of_target(context: &Context, commit: &Oid) -> Result<Vec<PathBuf>> {
    let git = &context.repo.git;
    let changes = git.changes(context.target, commit)?;
    let extensions: HashSet<_> = changes
        .iter()
        .map(|change| change.path.extension())
        .collect();
    let is_same_kind = |entry: &Entry| extensions.contains(&entry.path.extension());

    let mut files = git.entries(context.target)?;
    files.retain(|entry| !entry.is_submodule());
    if files.iter().any(is_same_kind) {
        files.retain(is_same_kind);
    }
    files.truncate(SAMPLE_SIZE);
    Ok(files.into_iter().map(|entry| entry.path).collect())
}
