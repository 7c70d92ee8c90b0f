//! Checks what a forge has merged, where a base moved between orc's last look and the merge.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_store::Move;
use orc_sys::progress::Watch;

use super::evaluate::{Bound, Candidate, Failure, evaluate};
use super::forge::candidate;
use crate::pulls::{Proposal, record_checked_merge, unchecked_merges};
use crate::targets::{Synced, Target};
use crate::workspace::Workspace;

/// Fails unless every merge of the flow has a tree that passed its checks, or a base that has been fixed since.
/// `proposals` are what is still to merge.
pub(super) fn check_merges<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    proposals: &[Proposal<'a>],
    watch: Watch,
) -> Result<()> {
    let merges = unchecked_merges(ws, flow, watch.cancel)?;
    let Some(last) = merges.last() else {
        return Ok(());
    };
    watch.notice(&format!("{}; checking the result", what_happened(last)));

    let mut as_merged: Vec<(&Move, Oid)> = Vec::new();
    let mut as_now = Vec::new();
    for step in merges.iter().rev() {
        if as_merged.iter().any(|(later, _)| later.repo == step.repo) {
            continue;
        }
        let repo = ws.repo(&step.repo)?;
        let now = repo
            .upstream(&step.branch)?
            .map_or_else(|| step.new.clone(), |(_, tip)| tip);
        // A merge that has been force-pushed away since cannot be fetched.
        as_merged.push((
            step,
            repo.git
                .resolve(step.new.as_str())?
                .unwrap_or_else(|| now.clone()),
        ));
        as_now.push((step, now));
    }
    if let Some(failure) = check(ws, flow, &as_merged, proposals, watch)? {
        let has_moved_on = as_merged
            .iter()
            .zip(&as_now)
            .any(|((_, merged), (_, now))| merged != now);
        if !has_moved_on || check(ws, flow, &as_now, proposals, watch)?.is_some() {
            return Err(broken(flow, last, &failure));
        }
        watch.notice(&format!(
            "that merge failed `{}`, but `{}` passes again",
            failure.result.command, last.branch
        ));
    }
    for step in &merges {
        record_checked_merge(ws, flow, step)?;
    }
    Ok(())
}

/// Runs the checks that cleared the merges again, with these commits in the place of the cleared ones.
fn check<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    commits: &[(&Move, Oid)],
    proposals: &[Proposal<'a>],
    watch: Watch,
) -> Result<Option<Failure>> {
    let mut candidates = Vec::new();
    for (step, commit) in commits {
        candidates.push(Candidate {
            target: Target::on_base(ws.repo(&step.repo)?, &step.branch),
            from: Synced {
                local: None,
                commit: step.base.clone(),
            },
            commit: commit.clone(),
            cargo: Vec::new(),
            push: None,
        });
    }
    let mut bound = Bound::Bases;
    for proposal in proposals {
        if commits
            .iter()
            .any(|(step, _)| step.repo == proposal.repo.name)
        {
            // Only the lower layers of this stack have merged, and the other repos may need all of it.
            bound = Bound::Side(None);
        } else {
            candidates.push(candidate(ws, proposal, proposal.top())?);
        }
    }
    let watch = watch.about(flow.branch.as_str());
    let verdict = evaluate(ws, candidates, bound, watch);
    watch.over();
    Ok(verdict?.err())
}

fn what_happened(step: &Move) -> String {
    let (repo, number) = (&step.repo, step.pull.unwrap_or_default());
    format!(
        "the forge merged {repo}#{number} into `{}` as {}, a tree that was not checked",
        step.branch,
        step.new.short()
    )
}

fn broken(flow: &Flow, step: &Move, failure: &Failure) -> Error {
    let message = format!(
        "{}, and {}",
        what_happened(step),
        failure.result.describe(&failure.place(None))
    );
    Error::failed(Code::Checks, message).hint(format!(
        "`{0}` moved just before the merge. Fix `{0}` or revert the merge, then run `orc land {1}`",
        step.branch, flow.branch
    ))
}
