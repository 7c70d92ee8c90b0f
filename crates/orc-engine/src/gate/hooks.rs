//! Runs the repo's own git hooks for the gate's commits and pushes.

use orc_git::Signature;
use orc_model::commit_message::FLOW_TRAILER;
use orc_model::error::{Code, Error, Result};
use orc_model::hooks::{FlowCommit, flow_subjects};
use orc_model::names::Oid;
use orc_model::records::{Flow, Task};
use orc_model::text::headline;
use orc_store::Shipped;
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use crate::screening::hooks::{Context, Message, NewCommit, Push};
use crate::screening::{Problem, hooks};
use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

pub enum Preparation {
    Ready(Prepared),
    /// A hook refuses the commit. The text tells the person why.
    NeedsPerson(String),
}

/// What a task's commit is made of.
pub struct Prepared {
    pub tree: Oid,
    pub message: String,
}

/// Runs the commit hooks for a task whose change gives `tree` when it is applied to `tip`.
///
/// `pre-commit` has usually run when the patch set was judged. It has not for work that a person
/// ships unjudged, such as a proposal. A person who has been shown a refusal overrides it, as `git
/// commit --no-verify` does.
pub fn prepare_task(
    ws: &Workspace,
    target: &Target,
    task: &Task,
    shipped: &Shipped,
    tip: &Oid,
    tree: &Oid,
    watch: Watch,
) -> Result<Preparation> {
    let repo = target.repo;
    let patch_set = shipped.patch_set();
    if !repo.may_have_commit_hooks()? {
        return Ok(Preparation::Ready(Prepared {
            tree: tree.clone(),
            message: patch_set.commit_message(task),
        }));
    }
    let findings = ws.store.read(|db| db.findings(&task.id))?;
    let is_overridden =
        shipped.by_person() && findings.refusal_shown.as_ref() == Some(&patch_set.id);
    let needs = &targets::needs(ws, repo, targets::flow_of(ws, task)?.as_ref(), watch.cancel)?;
    let context = &Context::new(ws, target, tip, needs, watch);

    let mut commit = repo.git.scratch_commit(tree, &[tip], &task.title)?;
    let mut refusals = Vec::new();
    if !is_overridden && findings.pre_commit_passed.as_ref() != Some(&patch_set.id) {
        let outcome = hooks::pre_commit(context, &commit)?;
        commit = outcome.rewritten.unwrap_or(commit);
        refusals = outcome.refusals;
    }
    let message = match crate::screening::message_through_hooks(context, task, patch_set, &commit)?
    {
        Message::Accepted(message) => message,
        Message::Refused(refusal) => {
            refusals.push(refusal);
            patch_set.commit_message(task)
        }
    };
    if refusals.is_empty() || is_overridden {
        return Ok(Preparation::Ready(Prepared {
            tree: repo.git.tree_of(&commit)?,
            message,
        }));
    }

    let shown = Some(patch_set.id.clone());
    ws.store
        .write(|db| db.update_findings(&task.id, |findings| findings.refusal_shown = shown))?;
    let problems: Vec<_> = refusals.iter().map(Problem::of_hook).collect();
    Ok(Preparation::NeedsPerson(
        crate::screening::waits_for_problems(&patch_set.id, &problems),
    ))
}

/// A flow's landing on one base, or its revert.
pub struct FlowLanding<'a> {
    pub flow: &'a Flow,
    pub target: &'a Target<'a>,
    /// The base without this landing.
    pub from: &'a Oid,
    /// The tip of the flow's branch in this repo.
    pub head: Option<&'a Oid>,
    pub reverts: bool,
}

/// Runs the message hooks on the commits that orc has just made for the flow, up to `commit`, and
/// returns that commit as they have reworded it.
///
/// `pre-commit` does not run on a merge, a squash or a revert, as each of the flow's commits has
/// been through it.
pub fn reword_flow_commit(
    ws: &Workspace,
    landing: &FlowLanding,
    commit: Oid,
    watch: Watch,
) -> Result<Oid> {
    let FlowLanding {
        flow, target, from, ..
    } = *landing;
    let repo = target.repo;
    if !repo.may_have_commit_hooks()? || repo.contains(from, &commit)? {
        return Ok(commit);
    }
    let message = repo.message(&commit)?;
    let Some(parent) = repo.git.resolve(&format!("{commit}^"))? else {
        return Ok(commit);
    };
    if !is_made_by_landing(landing, &commit, &message)? {
        return Ok(commit);
    }
    // A flow that lands again after its revert has two such commits.
    let parent = reword_flow_commit(ws, landing, parent, watch)?;
    let merged = repo.git.resolve(&format!("{commit}^2"))?;
    let kind = match merged {
        _ if landing.reverts => FlowCommit::Revert,
        Some(_) => FlowCommit::Merge,
        None => FlowCommit::Squash,
    };
    let other_subjects = || {
        Ok(flow_subjects(
            kind,
            &message,
            flow.branch.as_str(),
            &own_subjects(landing)?,
        ))
    };

    let needs = targets::needs(ws, repo, Some(flow), watch.cancel)?;
    let context = Context::new(ws, target, &parent, &needs, watch);
    let new = NewCommit {
        files: &commit,
        merged: merged.as_ref(),
        message: &message,
    };
    let accepted = match hooks::commit_msg(&context, &new, other_subjects)? {
        Message::Accepted(accepted) => accepted,
        Message::Refused(refusal) => {
            let why = format!("{}{}", refusal.headline(), refusal.detail());
            return Err(refused_message_error(landing, &message, &why));
        }
    };
    let mut parents = vec![&parent];
    if let Some(merged) = &merged {
        parents.push(merged);
    }
    repo.commit(
        &repo.git.tree_of(&commit)?,
        &parents,
        &accepted,
        Signature::User,
    )
}

/// Returns whether `commit` has the flow's trailer, and is not one of the branch's own commits.
fn is_made_by_landing(landing: &FlowLanding, commit: &Oid, message: &str) -> Result<bool> {
    if let Some(head) = landing.head
        && landing.target.repo.contains(head, commit)?
    {
        return Ok(false);
    }
    let trailer = format!("{FLOW_TRAILER}: {}", landing.flow.id);
    Ok(message.lines().any(|line| line == trailer))
}

/// Returns the error for a hook that refuses the `message` of a flow's merge, squash or revert.
fn refused_message_error(landing: &FlowLanding, message: &str, why: &str) -> Error {
    let hint = if landing.reverts {
        "revert the flow by hand there, with `git revert`".into()
    } else {
        format!(
            "orc also tries the subjects of the flow's commits; add one that the hook accepts with \
             `git commit --allow-empty` in the worktree of `{}`, then run `orc land` again",
            landing.flow.branch
        )
    };
    let repo = &landing.target.repo.name;
    Error::failed(
        Code::Hook,
        format!("cannot commit \"{}\" in `{repo}`: {why}", headline(message)),
    )
    .hint(hint)
}

/// Returns the subjects of the flow's own commits, newest first. Once the base has them all, only
/// the last is known.
fn own_subjects(landing: &FlowLanding) -> Result<Vec<String>> {
    let repo = landing.target.repo;
    let Some(head) = landing.head else {
        return Ok(Vec::new());
    };
    let commits = repo.own_commits(landing.from, head)?;
    if commits.is_empty() {
        return Ok(vec![headline(&repo.message(head)?).into()]);
    }
    Ok(commits
        .into_iter()
        .rev()
        .map(|(_, subject)| subject)
        .collect())
}

/// Runs `pre-push` for every candidate that is to be pushed, so that a refusal comes before any
/// repo has moved.
pub fn run_pre_push(
    ws: &Workspace,
    flow: &Flow,
    candidates: &[Candidate],
    watch: Watch,
) -> Result<()> {
    for candidate in candidates {
        let Movement::Push { remote_tip } = &candidate.movement else {
            continue;
        };
        let Target {
            repo, branch, base, ..
        } = &candidate.target;
        let Some(remote) = repo.remote()? else {
            continue;
        };
        let push = Push {
            repo,
            remote,
            branch,
            base,
            old: remote_tip.as_ref(),
            new: &candidate.commit,
        };
        hooks::pre_push(ws, flow, &push, watch)?;
    }
    Ok(())
}
