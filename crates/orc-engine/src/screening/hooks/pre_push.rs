//! Runs `pre-push` with the arguments and the input that git would give it.

use orc_git::{Hook, PRE_PUSH, Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::hooks::only_uploads_lfs;
use orc_model::names::{Branch, Oid};
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::broken::{cannot_run_on_base, report_skipped};
use super::context::Context;
use super::refusal::Refusal;
use super::tree::HookTree;
use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

/// One branch that is about to be pushed.
pub struct Push<'a> {
    pub repo: &'a Repo,
    pub remote: &'a str,
    pub branch: &'a Branch,
    /// The repo's base, whose hooks run.
    pub base: &'a Branch,
    /// Where the remote's branch is now, if it has one.
    pub old: Option<&'a Oid>,
    pub new: &'a Oid,
}

/// Fails if a hook refuses the push. The repos that the pushed one needs are checked out beside its
/// tree, as `flow` has them.
pub fn pre_push(ws: &Workspace, flow: &Flow, push: &Push, watch: Watch) -> Result<()> {
    let repo = push.repo;
    if push.old == Some(push.new) || !repo.may_have_hooks(PRE_PUSH)? {
        return Ok(());
    }
    let target = &Target::on_base(repo, push.base)
        .synced(Signature::Orc)?
        .commit;
    let mut hooks = repo.hooks(PRE_PUSH, target)?;
    // orc uploads to Git LFS itself, so a hook that does nothing else is left out.
    hooks.retain(|hook| hook.text.is_empty() || !only_uploads_lfs(&hook.text));
    if hooks.is_empty() {
        return Ok(());
    }

    let needs = &targets::needs(ws, repo, Some(flow), watch.cancel)?;
    let context = &Context {
        ws,
        repo,
        branch: push.branch,
        base_name: push.base,
        target,
        needs,
        watch,
    };
    let remote_base = match repo.upstream(push.base)? {
        Some((_, tip)) => tip,
        None => target.clone(),
    };
    for hook in &hooks {
        let Some(refusal) = run_hook(context, hook, push, &remote_base)? else {
            continue;
        };
        let is_broken = is_broken(context, hook, push, &remote_base, &refusal)?;
        refusal.fail_if_denied(&ws.store)?;
        if !is_broken {
            return Err(push_refused(flow, push, &refusal));
        }
        report_skipped(context, &refusal)?;
    }
    Ok(())
}

/// Runs the hook in a tree that has the pushed commit checked out, and in which the remote's base
/// is at `remote_base`. Returns its refusal if it fails.
fn run_hook(
    context: &Context,
    hook: &Hook,
    push: &Push,
    remote_base: &Oid,
) -> Result<Option<Refusal>> {
    let tree = HookTree::checked_out(context, push.new, remote_base)?;
    let input = hook_input(push)?;
    let url = push.repo.push_url(push.remote)?;
    tree.run(hook, &[push.remote, &url], Some(&input))
}

/// Returns the line that git writes to the hook: the local ref and its commit, then the remote ref
/// and its commit. The last is all zeros for a new branch.
fn hook_input(push: &Push) -> Result<String> {
    let remote_branch = if push.branch == push.base {
        push.repo.pushed_branch(push.branch, push.remote)?
    } else {
        push.branch.clone()
    };
    let old = match push.old {
        Some(old) => old.to_string(),
        None => "0".repeat(push.new.as_str().len()),
    };
    let local_ref = push.branch.full_ref();
    let remote_ref = remote_branch.full_ref();
    Ok(format!("{local_ref} {} {remote_ref} {old}\n", push.new))
}

/// Returns whether the hook, which has answered `push` with `refusal`, cannot run on the base
/// either. It is tried on an empty push, and on a push of the base's last commit.
fn is_broken(
    context: &Context,
    hook: &Hook,
    push: &Push,
    remote_base: &Oid,
    refusal: &Refusal,
) -> Result<bool> {
    let try_pushing_base_over = |old: Option<&Oid>| {
        let trial = Push {
            old,
            new: remote_base,
            ..*push
        };
        try_with_several_branch_names(context, hook, &trial)
    };
    let with_no_change = || try_pushing_base_over(Some(remote_base));
    let with_base_content = || {
        let parent = push.repo.git.resolve(&format!("{remote_base}^"))?;
        try_pushing_base_over(parent.as_ref())
    };
    cannot_run_on_base(refusal, with_no_change, with_base_content)
}

/// Runs the hook on `push` under one branch name after another, until it passes or fails to start.
/// Returns its last refusal, or `None` if it has passed.
///
/// Many hooks judge the name of the branch, so a refusal counts only if it holds under every name.
fn try_with_several_branch_names(
    context: &Context,
    hook: &Hook,
    push: &Push,
) -> Result<Option<Refusal>> {
    let mut names = vec![
        push.branch.clone(),
        push.base.clone(),
        Branch::new("feature/orc"),
        Branch::new("feat/orc"),
    ];
    names.dedup();
    let remote_base = push.old.unwrap_or(push.new);
    let mut last_refusal = None;
    for branch in &names {
        let context = Context { branch, ..*context };
        let push = Push { branch, ..*push };
        match run_hook(&context, hook, &push, remote_base)? {
            None => return Ok(None),
            Some(refusal) if refusal.failed_to_start() => return Ok(Some(refusal)),
            Some(refusal) => last_refusal = Some(refusal),
        }
    }
    Ok(last_refusal)
}

/// Returns the error for a push that the `pre-push` hook has refused, with what the hook printed.
fn push_refused(flow: &Flow, push: &Push, refusal: &Refusal) -> Error {
    let message = format!(
        "cannot push `{}` of `{}`: {}{}",
        push.branch,
        push.repo.name,
        refusal.headline(),
        refusal.detail()
    );
    let hint = format!(
        "fix what it reports in the worktree of `{}`, then run the command again",
        flow.branch
    );
    Error::failed(Code::Hook, message).hint(hint)
}
