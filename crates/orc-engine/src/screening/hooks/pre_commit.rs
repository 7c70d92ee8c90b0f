//! Runs `pre-commit` with a change staged, and takes over what it rewrites.

use std::collections::HashSet;
use std::path::PathBuf;

use orc_git::{Hook, PRE_COMMIT};
use orc_model::error::Result;
use orc_model::names::Oid;

use super::broken::{cannot_run_on_base, report_skipped};
use super::context::Context;
use super::refusal::Refusal;
use super::tree::{HookTree, changes_hook};

/// A hook that rewrites files and fails is run again. One formatter's output can give another something to do.
const ROUNDS: usize = 3;

/// How many of the base's own files are staged to see whether a hook can run.
const SAMPLE_SIZE: usize = 5;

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
        let HookRun {
            refusal,
            has_rewritten,
        } = run_until_stable(context, &tree, hook, context.target)?;
        let rewritten = if has_rewritten {
            collect_rewrites(context, &tree, commit)?
        } else {
            None
        };
        drop(tree);

        if let Some(refusal) = refusal {
            let with_no_change = || trial(context, hook, context.target, context.target);
            if cannot_run_on_base(&refusal, with_no_change, || {
                trial_on_sample(context, hook, commit)
            })? {
                report_skipped(context, &refusal)?;
                continue;
            }
            outcome.refusals.push(refusal);
        }
        outcome.rewritten = rewritten.or(outcome.rewritten);
    }
    Ok(outcome)
}

struct HookRun {
    /// The hook's refusal in its last round.
    refusal: Option<Refusal>,
    /// Whether the index has changed.
    has_rewritten: bool,
}

/// Runs the hook until it passes or rewrites nothing more.
///
/// What counts is what the hook stages, and what it writes to the files of the change. A formatter that goes over the
/// whole repo must not make every other file a part of it.
fn run_until_stable(
    context: &Context,
    tree: &HookTree,
    hook: &Hook,
    parent: &Oid,
) -> Result<HookRun> {
    let git = &context.repo.git;
    let own_paths: HashSet<PathBuf> = git
        .changes(parent, &tree.commit)?
        .into_iter()
        .map(|change| change.path)
        .collect();
    let at_first = git.tree_of(&tree.commit)?;

    let mut staged = at_first.clone();
    let mut refusal = None;
    for _ in 0..ROUNDS {
        refusal = tree.run(hook, &[], None)?;
        if refusal.is_some() {
            // A scanner may unstage the file that it refuses, which must not pass for a fix.
            tree.git.read_tree(&staged)?;
        }
        let mut rewritten = tree.git.modified()?;
        rewritten.retain(|path| own_paths.contains(path));
        tree.git.restage(&rewritten)?;

        let before = std::mem::replace(&mut staged, tree.git.write_tree()?);
        if refusal.is_none() || staged == before {
            break;
        }
    }
    Ok(HookRun {
        refusal,
        has_rewritten: staged != at_first,
    })
}

/// Returns `commit` with what the hook has changed in the tree, as one commit on the target.
fn collect_rewrites(context: &Context, tree: &HookTree, commit: &Oid) -> Result<Option<Oid>> {
    let repo = context.repo;
    tree.git.discard_unstaged()?;
    let Some(files) = tree.slot.rewritten_files(repo, &tree.commit)? else {
        return Ok(None);
    };

    let changes = repo.git.changes(&tree.commit, &files)?;
    let scripts = repo.hook_scripts()?;
    let rewrites = changes
        .iter()
        .filter(|change| !changes_hook(change, &scripts));
    let edits: Vec<_> = rewrites
        .map(|change| (change.path.as_path(), change.new.as_ref()))
        .collect();
    if edits.is_empty() {
        return Ok(None);
    }
    let rewritten = repo.edit_tree(commit, &edits)?;
    repo.git
        .scratch_commit(&rewritten, &[context.target], &repo.message(commit)?)
        .map(Some)
}

fn trial(context: &Context, hook: &Hook, parent: &Oid, commit: &Oid) -> Result<Option<Refusal>> {
    let tree = HookTree::staged(context, parent, commit)?;
    Ok(run_until_stable(context, &tree, hook, parent)?.refusal)
}

/// Stages a few of the target's files as if they were new, of the same kinds as those that `commit` changes.
fn trial_on_sample(context: &Context, hook: &Hook, commit: &Oid) -> Result<Option<Refusal>> {
    let Context { repo, target, .. } = *context;
    let changes = repo.git.changes(target, commit)?;
    let extensions: HashSet<_> = changes
        .iter()
        .map(|change| change.path.extension())
        .collect();

    let mut sample = repo.git.entries(target)?;
    sample.retain(|entry| !entry.is_submodule());
    if sample
        .iter()
        .any(|entry| extensions.contains(&entry.path.extension()))
    {
        sample.retain(|entry| extensions.contains(&entry.path.extension()));
    }
    let removals: Vec<_> = sample
        .iter()
        .take(SAMPLE_SIZE)
        .map(|entry| (entry.path.as_path(), None))
        .collect();
    let parent = repo.git.scratch_commit(
        &repo.edit_tree(target, &removals)?,
        &[target],
        "Leave some files out",
    )?;
    trial(
        context,
        hook,
        &parent,
        &repo
            .git
            .scratch_commit(&repo.git.tree_of(target)?, &[&parent], "Put them back")?,
    )
}
