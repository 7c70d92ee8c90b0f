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

/// Fails if a hook refuses the push. The repos that it needs lie beside the tree as `flow` has them.
pub fn pre_push(ws: &Workspace, flow: &Flow, push: &Push, watch: Watch) -> Result<()> {
    let repo = push.repo;
    if push.old == Some(push.new) || !repo.may_have_hooks(PRE_PUSH)? {
        return Ok(());
    }
    let target = &Target::on_base(repo, push.base)
        .synced(Signature::Orc)?
        .commit;
    let mut hooks = repo.hooks(PRE_PUSH, target)?;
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
    let remote_base = &repo
        .upstream(push.base)?
        .map_or_else(|| target.clone(), |(_, tip)| tip);
    for hook in &hooks {
        let Some(refusal) = run(
            &HookTree::checked_out(context, push.new, remote_base)?,
            hook,
            push,
        )?
        else {
            continue;
        };

        let with_no_change = || {
            trial(
                context,
                hook,
                &Push {
                    old: Some(remote_base),
                    new: remote_base,
                    ..*push
                },
            )
        };
        let with_own_content = || {
            let parent = repo.git.resolve(&format!("{remote_base}^"))?;
            trial(
                context,
                hook,
                &Push {
                    old: parent.as_ref(),
                    new: remote_base,
                    ..*push
                },
            )
        };
        if cannot_run_on_base(&refusal, with_no_change, with_own_content)? {
            report_skipped(context, &refusal)?;
            continue;
        }
        let branch = push.branch;
        let name = &repo.name;
        let message = format!(
            "cannot push `{branch}` of `{name}`: {}{}",
            refusal.headline(),
            refusal.detail()
        );
        return Err(Error::failed(Code::Hook, message).hint(format!(
            "fix what it reports in the worktree of `{}`, then run the command again",
            flow.branch
        )));
    }
    Ok(())
}

fn run(tree: &HookTree, hook: &Hook, push: &Push) -> Result<Option<Refusal>> {
    let local_ref = push.branch.full_ref();
    let remote_ref = if push.branch == push.base {
        push.repo.pushed_branch(push.branch, push.remote)?
    } else {
        push.branch.clone()
    };
    let old = push
        .old
        .map_or_else(|| "0".repeat(push.new.as_str().len()), ToString::to_string);
    let line = format!("{local_ref} {} {} {old}\n", push.new, remote_ref.full_ref());
    tree.run(
        hook,
        &[push.remote, &push.repo.push_url(push.remote)?],
        Some(&line),
    )
}

/// Tries a push of the base's own commit. Many hooks judge the name of the branch, so a refusal counts only if it
/// holds under other names too.
fn trial(context: &Context, hook: &Hook, push: &Push) -> Result<Option<Refusal>> {
    let mut names = vec![
        push.branch.clone(),
        push.base.clone(),
        Branch::new("feature/orc"),
        Branch::new("feat/orc"),
    ];
    names.dedup();
    let mut refusal = None;
    for branch in &names {
        let tree = HookTree::checked_out(
            &Context { branch, ..*context },
            push.new,
            push.old.unwrap_or(push.new),
        )?;
        refusal = run(&tree, hook, &Push { branch, ..*push })?;
        if refusal.as_ref().is_none_or(Refusal::failed_to_start) {
            break;
        }
    }
    Ok(refusal)
}
