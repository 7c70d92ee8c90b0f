//! Makes the head of each layer of a stack from the flow's commits.

use std::path::Path;
use std::slice::from_ref;

use orc_git::Repo;
use orc_git::withdrawn::Commit;
use orc_model::error::Result;
use orc_model::names::Oid;

use super::assign::task_of;
use super::branch_state::BranchState;
use super::cherry_pick::{Conflict, Picked, cherry_pick};
use super::placement::{PlacedCommit, Placement};
use super::published::Published;

/// A stack whose commits all apply.
pub struct Stack {
    /// The commit on which the lowest layer is built.
    pub start: Oid,
    /// The layer in which each commit has ended up.
    pub placement: Placement,
    /// A head for each of the placement's keys. A layer with no commits has its parent's head.
    pub heads: Vec<Oid>,
}

/// The result of building all layers from one placement.
enum BuildOutcome {
    Built(Vec<Oid>),
    Conflict(Conflict),
    /// Every commit applies, but the top layer differs from the flow's branch in these files.
    WrongFiles(Vec<String>),
}

/// Which layers are rebuilt from the flow's commits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rebuild {
    /// Only those that cannot grow from their present head.
    WhereNeeded,
    /// Also those that are exactly as orc left them.
    AlsoUntouched,
}

/// Builds the stack that `placement` describes. Returns `None` if the commits cannot be arranged.
///
/// A new commit that does not apply in its own layer is moved to the lowest one where it does.
pub fn build_stack(state: &BranchState, placement: &Placement) -> Result<Option<Stack>> {
    let start = stack_start(state)?;
    let expected = expected_top(state, placement, &start)?;
    // The second pass is for a layer that still has what was dropped from the one below it before
    // a crash.
    for rebuild in [Rebuild::WhereNeeded, Rebuild::AlsoUntouched] {
        let mut placement = placement.clone();
        loop {
            let attempt = build_layers(state, &placement, &start, expected.as_ref(), rebuild)?;
            let to_move = match attempt {
                BuildOutcome::Built(heads) => {
                    return Ok(Some(Stack {
                        start,
                        placement,
                        heads,
                    }));
                }
                BuildOutcome::Conflict(Conflict { commit, files }) => {
                    commit_to_move_up(state.repo, &placement, Some(&commit), &files)?
                }
                BuildOutcome::WrongFiles(files) => {
                    commit_to_move_up(state.repo, &placement, None, &files)?
                }
            };
            match to_move {
                Some(index) => placement.commits[index].layer += 1,
                None => break,
            }
        }
    }
    Ok(None)
}

/// Returns the commit on which the lowest open layer is built.
fn stack_start(state: &BranchState) -> Result<Oid> {
    let fork_point = state.fork_point()?;
    let Some(landed) = state.last_landed_layer() else {
        return Ok(fork_point);
    };
    let Some(landing) = commit_on_base(state, landed)? else {
        return Ok(state.base.tip.clone());
    };
    if state.repo.contains(&fork_point, landing)? {
        return Ok(fork_point);
    }
    Ok(landing.clone())
}

/// Returns the commit by which the `landed` layer is in the base: the one that the forge made, or
/// else the layer's own head.
///
/// Building on the forge's commit gives the next layer a new head even after a plain merge. It
/// needs one, because a change of base starts no CI, and a push after that change does.
fn commit_on_base<'a>(state: &BranchState, landed: &'a Published) -> Result<Option<&'a Oid>> {
    if let Some(merge) = &landed.pull.merged_as
        && state.repo.has_in_history(&state.base.tip, merge)?
    {
        return Ok(Some(merge));
    }
    let head = landed.tip().unwrap_or(&landed.pull.head);
    if state.repo.has_in_history(&state.base.tip, head)? {
        return Ok(Some(head));
    }
    Ok(None)
}

/// Returns a commit with the files that the top layer should have, if one can be made.
fn expected_top(state: &BranchState, placement: &Placement, start: &Oid) -> Result<Option<Oid>> {
    let BranchState { repo, source, .. } = *state;
    if state.last_landed_layer().is_none() || !repo.merges_are_automatic(&state.base.tip, source)? {
        return Ok(Some(source.clone()));
    }
    // Once a layer is squashed, the flow's branch may conflict with the base. None of its merges
    // holds an edit, so its remaining commits can represent it.
    match cherry_pick(repo, &placement.commits, start)? {
        Picked::Head(head) => Ok(Some(head)),
        Picked::Conflict(_) => Ok(None),
    }
}

/// Builds each layer on the one below it. The top one must have the files of `expected`.
fn build_layers(
    state: &BranchState,
    placement: &Placement,
    start: &Oid,
    expected: Option<&Oid>,
    rebuild: Rebuild,
) -> Result<BuildOutcome> {
    let mut heads = Vec::new();
    let mut top = start.clone();
    for (index, key) in placement.keys.iter().enumerate() {
        let commits: Vec<_> = placement.in_layer(index).collect();
        if !commits.is_empty() {
            match build_layer(state, state.layer_with_key(key), &commits, &top, rebuild)? {
                Picked::Head(head) => top = head,
                Picked::Conflict(conflict) => return Ok(BuildOutcome::Conflict(conflict)),
            }
        }
        heads.push(top.clone());
    }
    if let Some(expected) = expected {
        let files = state.differing_files(&top, expected)?;
        if !files.is_empty() {
            return Ok(BuildOutcome::WrongFiles(files));
        }
    }
    Ok(BuildOutcome::Built(heads))
}

/// Makes the head of one layer, which holds `commits` on top of `parent`. `layer` is its pull
/// request, if it has one.
fn build_layer(
    state: &BranchState,
    layer: Option<&Published>,
    commits: &[&PlacedCommit],
    parent: &Oid,
    rebuild: Rebuild,
) -> Result<Picked> {
    let repo = state.repo;
    if let Some(layer) = layer
        && (rebuild == Rebuild::WhereNeeded || !layer.is_untouched())
        && let Some(onto) = head_to_grow_from(state, layer, parent)?
    {
        let new_commits = commits.iter().filter(|commit| !commit.is_published);
        return cherry_pick(repo, new_commits.copied(), &onto);
    }
    let mut head = parent.clone();
    for &commit in commits {
        match cherry_pick(repo, [commit], &head)? {
            Picked::Head(next) => head = next,
            Picked::Conflict(conflict) => return Ok(Picked::Conflict(conflict)),
        }
        // The same commits with new ids would cost the layer its approvals and its CI results.
        if let Some(tip) = layer.and_then(Published::tip)
            && is_equivalent(repo, tip, &head, parent)?
        {
            head = tip.clone();
        }
    }
    Ok(Picked::Head(head))
}

/// Returns whether `tip` has the same files as `rebuilt`, and the same messages on top of `parent`.
fn is_equivalent(repo: &Repo, tip: &Oid, rebuilt: &Oid, parent: &Oid) -> Result<bool> {
    Ok(repo.git.tree_of(tip)? == repo.git.tree_of(rebuilt)?
        && repo.contains(tip, parent)?
        && messages_between(repo, parent, tip)? == messages_between(repo, parent, rebuilt)?)
}

fn messages_between(repo: &Repo, base: &Oid, head: &Oid) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for (commit, _subject) in repo.own_commits(base, head)? {
        messages.push(repo.message(&commit)?);
    }
    Ok(messages)
}

/// Returns the present head of `layer`, brought up to date with `parent`. Returns `None` if the
/// layer has to be rebuilt.
fn head_to_grow_from(state: &BranchState, layer: &Published, parent: &Oid) -> Result<Option<Oid>> {
    let repo = state.repo;
    let Some(tip) = layer.tip() else {
        return Ok(None);
    };
    if !state.can_grow(layer)? {
        return Ok(None);
    }
    let is_up_to_date = repo.contains(tip, parent)?;
    let mut below = vec![parent.clone(), state.base.tip.clone()];
    if is_up_to_date {
        below.extend(state.landed_layers().filter_map(Published::tip).cloned());
    }
    // A commit that is not the layer's own was in a lower layer, which has dropped or replaced it.
    let commits = repo.commits_of(from_ref(tip), &below)?;
    if commits.iter().any(|commit| !layer.own.contains(commit)) {
        return Ok(None);
    }
    if is_up_to_date {
        return Ok(Some(tip.clone()));
    }
    // A layer that has only the work of tasks is rebased. People's commits keep their ids through
    // a merge.
    if has_commit_by_person(repo, layer)? {
        return state.merge_into_layer(layer, parent);
    }
    Ok(None)
}

/// Returns whether the layer has a commit that a person pushed to it, or one that is the work of no
/// task.
fn has_commit_by_person(repo: &Repo, layer: &Published) -> Result<bool> {
    for commit in &layer.own {
        if layer.added.contains(commit) || task_of(repo, &commit.id)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the index of the commit to move up by one layer after an attempt went wrong in `files`.
/// `failed` is the commit that did not apply, if there was one.
fn commit_to_move_up(
    repo: &Repo,
    placement: &Placement,
    failed: Option<&Oid>,
    files: &[String],
) -> Result<Option<usize>> {
    let failed = failed.and_then(|commit| placement.index_of(commit));
    // A later commit that went into a lower layer may have changed the lines that the failed one
    // expects.
    for index in placement.new_commits_applied_before(failed) {
        if changes_any_of(repo, &placement.commits[index].commit, files)? {
            return Ok(Some(index));
        }
    }
    Ok(failed.filter(|&index| placement.can_move_up(index)))
}

/// Returns whether `commit` changes one of `files`, compared with its first parent.
fn changes_any_of(repo: &Repo, commit: &Commit, files: &[String]) -> Result<bool> {
    let Some(parent) = commit.parents.first() else {
        return Ok(false);
    };
    let changes = repo.git.changes(parent, &commit.id)?;
    Ok(changes
        .iter()
        .any(|change| files.iter().any(|file| change.path == Path::new(file))))
}
