//! Builds the candidate that lands or reverts a flow on one repo's local base.

use orc_git::{Repo, Signature};
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{Flow, FlowStatus, Part};
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use super::decision::{FlowPatch, changed_files};
use super::hooks::{FlowLanding, reword_flow_commit};
use super::integrate::Integration;
use super::readiness::{LandOptions, dropped_repos};
use crate::targets::Target;
use crate::workspace::Workspace;

/// Returns the candidate for `part`, or `None` if its base has nothing to gain. It also records the
/// `ship` decision, which the user has made by asking for the landing.
pub(super) fn build_candidate<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    part: &Part,
    options: LandOptions,
    watch: Watch,
) -> Result<Option<Candidate<'a>>> {
    let repo = ws.repo(&part.repo)?;
    let target = Target::on_base(repo, &part.base);
    let from = target.synced(Signature::User)?;
    let integration = Integration::new(ws, flow, part, &from.commit)?;
    // `flow_head` is the last commit of the flow's work, and `commit` is what the base would move
    // to.
    let (flow_head, commit) = if options.revert {
        (part.landed.clone(), integration.revert()?)
    } else {
        let head = head_to_land(repo, part)?;
        let commit = if has_work_to_land(ws, flow, part)? {
            integration.land(&head)?
        } else {
            from.commit.clone()
        };
        (Some(head), commit)
    };
    let landing = FlowLanding {
        flow,
        target: &target,
        from: &from.commit,
        head: flow_head.as_ref(),
        reverts: options.revert,
    };
    let commit = reword_flow_commit(ws, &landing, commit, watch)?;

    // A landing that was pushed is reverted by a push.
    let wants_push = options.push || (options.revert && integration.was_pushed());
    let movement = if wants_push {
        push_movement(repo, part)?
    } else {
        Movement::Local
    };
    let has_begun = if options.revert {
        integration.is_reverted()
    } else {
        integration.is_landed()
    };
    let candidate = Candidate {
        target,
        from: from.clone(),
        commit,
        patches: Vec::new(),
        movement,
    };
    // A landing that adds no commit still moves a branch that an earlier landing left behind.
    let is_unfinished = has_begun && is_a_branch_behind(&candidate, flow);
    if candidate.commit == from.commit && !is_unfinished {
        return Ok(None);
    }
    if repo.settings.landing == Landing::Pr {
        return Err(needs_pull_requests(repo, flow));
    }
    match flow_head {
        Some(head) if !options.revert => approve(ws, flow, candidate, head, "orc land"),
        _ => {
            let revert = candidate.commit.clone();
            approve(ws, flow, candidate, revert, "orc land --revert")
        }
    }
}

/// Returns the tip of the flow's branch. A branch that has been cleaned up has nothing new, but
/// what it landed may still have to be pushed.
fn head_to_land(repo: &Repo, part: &Part) -> Result<Oid> {
    let tip = if part.cleaned {
        None
    } else {
        repo.tip(&part.branch)?
    };
    tip.or_else(|| part.landed.clone()).ok_or_else(|| {
        Error::failed(
            Code::Sync,
            format!("repo `{}` has no branch `{}`", repo.name, part.branch),
        )
    })
}

/// Returns whether the part may have anything to land. One that was cleaned up has work only if it
/// was reverted afterwards and not dropped. That work is then in the base's history alone.
fn has_work_to_land(ws: &Workspace, flow: &Flow, part: &Part) -> Result<bool> {
    if !part.cleaned {
        return Ok(true);
    }
    Ok(part.reverted && !dropped_repos(&ws.store, flow)?.contains(&part.repo))
}

/// Returns a push, or a local move if the repo has no remote.
pub(super) fn push_movement(repo: &Repo, part: &Part) -> Result<Movement> {
    if repo.remote()?.is_none() {
        return Ok(Movement::Local);
    }
    let remote_tip = repo.upstream(&part.base)?.map(|(_, tip)| tip);
    Ok(Movement::Push { remote_tip })
}

/// Returns whether the remote's base, or the local base of a partly landed flow, has yet to reach
/// the candidate.
fn is_a_branch_behind(candidate: &Candidate, flow: &Flow) -> bool {
    let is_behind = |tip: &Option<Oid>| tip.as_ref() != Some(&candidate.commit);
    if let Movement::Push { remote_tip } = &candidate.movement
        && is_behind(remote_tip)
    {
        return true;
    }
    flow.status == FlowStatus::PartlyLanded && is_behind(&candidate.from.local)
}

/// Records a patch set up to `head` with its decision, and adds it to `candidate`.
fn approve<'a>(
    ws: &Workspace,
    flow: &Flow,
    mut candidate: Candidate<'a>,
    head: Oid,
    command: &str,
) -> Result<Option<Candidate<'a>>> {
    let repo = candidate.target.repo;
    let from = &candidate.from.commit;
    let patch = FlowPatch {
        repo: repo.name.clone(),
        files: changed_files(repo, from, &candidate.commit)?,
        base: repo
            .merge_base(from, &head)?
            .unwrap_or_else(|| from.clone()),
        head,
    };
    let shipped = ws.store.write(|db| {
        let approved = patch.approve(db, &flow.id, &ws.host().user(), command)?;
        db.shipped(&approved.patch_set)
    })?;
    let Some(shipped) = shipped else {
        return Ok(None);
    };
    candidate.patches.push((shipped, candidate.commit.clone()));
    Ok(Some(candidate))
}

fn needs_pull_requests(repo: &Repo, flow: &Flow) -> Error {
    let message = format!("the base of repo `{}` takes only pull requests", repo.name);
    Error::usage(Code::NotShipped, message).hint(format!(
        "run `orc ship {0}` to open them, then `orc land {0}` to merge them",
        flow.branch
    ))
}
