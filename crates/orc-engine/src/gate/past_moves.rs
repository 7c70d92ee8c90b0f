//! Finds the commits of earlier moves in a base's history, even after the base was rebased.

use std::slice::from_ref;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_store::Move;

/// Returns whether `tip` has the commits that `step` brought, or copies of them all.
pub(super) fn is_in_history(repo: &Repo, step: &Move, tip: &Oid) -> Result<bool> {
    if repo.git.resolve(step.new.as_str())?.is_none() {
        return Ok(false);
    }
    Ok(repo.contains(tip, &step.new)? || !rewritten_commits(repo, step, tip)?.is_empty())
}

/// Returns a line for each commit of `tip` that undoing `steps` reverts, newest first, in the words
/// of `git revert`.
pub(super) fn describe_reverted(repo: &Repo, steps: &[&Move], tip: &Oid) -> Result<String> {
    let mut lines: Vec<String> = Vec::new();
    for step in steps {
        let mut reverted = Vec::new();
        if repo.contains(tip, &step.new)? {
            for commit in repo.commits_of(from_ref(&step.new), from_ref(&step.base))? {
                if commit.parents.len() == 1 {
                    reverted.push(commit.id);
                } else if commit.id == step.new && commit.parents.contains(&step.base) {
                    lines.push(format!(
                        "This reverts commit {}, reversing\nchanges made to {}.",
                        step.new, step.base
                    ));
                }
            }
        } else {
            reverted = rewritten_commits(repo, step, tip)?;
        }
        for id in reverted {
            let line = format!("This reverts commit {id}.");
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    Ok(lines.join("\n"))
}

/// Returns the copies in `tip` of the commits that `step` brought. The list is empty unless each of
/// those commits has a copy.
fn rewritten_commits(repo: &Repo, step: &Move, tip: &Oid) -> Result<Vec<Oid>> {
    let mut brought = repo.commits_of(from_ref(&step.new), &[step.base.clone(), tip.clone()])?;
    brought.retain(|commit| commit.parents.len() == 1);
    let only_in_tip = repo.commits_of(from_ref(tip), from_ref(&step.new))?;
    let copies = repo.match_copies(&brought, &only_in_tip)?;
    let all: Option<Vec<Oid>> = brought
        .iter()
        .map(|commit| copies.get(&commit.id).cloned())
        .collect();
    Ok(all.unwrap_or_default())
}
