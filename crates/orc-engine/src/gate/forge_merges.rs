//! Checks what a forge has merged, if a base moved between orc's last look and the merge.

use orc_model::error::{Code, Error, Result};
use orc_model::records::Flow;
use orc_store::Move;
use orc_sys::progress::Watch;

use super::candidate::merge_all;
use super::checks::{Cause, Checked, Destination, Failure, ProposedTip, check};
use super::test_changes::Work;
use crate::pulls::{Proposal, record_checked_merge, unchecked_merges};
use crate::workspace::Workspace;

/// Fails unless every merge of the flow has a tree that passes its checks, or a base that has been
/// fixed since. `proposals` are what is still to merge.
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
    watch.notice(&format!("{}; checking the result", describe_merge(last)));

    let Bases { as_merged, current } = read_bases(ws, &merges)?;
    if let Some(failure) = check_with_rest(ws, flow, &as_merged, proposals, watch)? {
        let has_moved_on = as_merged
            .iter()
            .zip(&current)
            .any(|(merged, now)| merged.after != now.after);
        if !has_moved_on || check_with_rest(ws, flow, &current, proposals, watch)?.is_some() {
            return Err(broken_base_error(flow, last, &failure));
        }
        if let Cause::Check(failed) | Cause::Target(failed) = &failure.cause {
            watch.notice(&format!(
                "that merge failed `{}`, but `{}` passes again",
                failed.command, last.branch
            ));
        }
    }
    for merge in &merges {
        record_checked_merge(&ws.store, flow, merge)?;
    }
    Ok(())
}

/// The remote bases of the repos that have an unchecked merge.
#[derive(Default)]
struct Bases<'a> {
    /// Each base right after its latest such merge.
    as_merged: Vec<ProposedTip<'a>>,
    current: Vec<ProposedTip<'a>>,
}

/// Returns each repo's base twice: as the latest of `merges` left it, and as the remote has it now.
fn read_bases<'a>(ws: &'a Workspace, merges: &[Move]) -> Result<Bases<'a>> {
    let mut bases = Bases::default();
    for merge in merges.iter().rev() {
        if bases.current.iter().any(|tip| tip.repo.name == merge.repo) {
            continue;
        }
        let repo = ws.repo(&merge.repo)?;
        let current = ProposedTip {
            repo,
            branch: merge.branch.clone(),
            base: merge.branch.clone(),
            before: merge.base.clone(),
            after: repo
                .upstream(&merge.branch)?
                .map_or_else(|| merge.new.clone(), |(_, tip)| tip),
            lower_layers: Vec::new(),
        };
        let mut as_merged = current.clone();
        // A merge that has been force-pushed away since cannot be fetched.
        if let Some(commit) = repo.git.resolve(merge.new.as_str())? {
            as_merged.after = commit;
        }
        bases.as_merged.push(as_merged);
        bases.current.push(current);
    }
    Ok(bases)
}

/// Checks the `merged` bases together with what is still to merge in the other repos.
fn check_with_rest<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    merged: &[ProposedTip<'a>],
    proposals: &[Proposal<'a>],
    watch: Watch,
) -> Result<Option<Failure>> {
    let mut tips = merged.to_vec();
    let mut destination = Destination::Bases;
    for proposal in proposals {
        if merged.iter().any(|tip| tip.repo.name == proposal.repo.name) {
            // Only the lower layers of this stack have merged, and other repos may need all of it.
            destination = Destination::OtherBranch(None);
        } else {
            tips.push(merge_all(ws, proposal)?);
        }
    }
    let watch = watch.about(flow.branch.as_str());
    // The flow's changes to tests were judged before the merge, and the rest is not its work.
    let checked = check(ws, &tips, destination, Work::ChecksOnly, watch);
    watch.over();
    Ok(match checked? {
        Checked::Passed(_) => None,
        Checked::Failed(failure) => Some(failure),
    })
}

/// Says which merge of the forge has a tree that orc did not check.
fn describe_merge(merge: &Move) -> String {
    format!(
        "the forge merged {}#{} into `{}` as {}, a tree that was not checked",
        merge.repo,
        merge.pull.unwrap_or_default(),
        merge.branch,
        merge.new.short()
    )
}

/// Returns the error for a merge that the forge made onto a base that had moved, and whose result
/// fails its checks.
fn broken_base_error(flow: &Flow, merge: &Move, failure: &Failure) -> Error {
    if let Some(error) = failure.denied_error(None) {
        return error;
    }
    let message = format!(
        "{}, and {}",
        describe_merge(merge),
        failure.describe(&failure.place(None))
    );
    Error::failed(Code::Checks, message).hint(format!(
        "`{0}` moved just before the merge. Fix `{0}` or revert the merge, then run `orc land {1}`",
        merge.branch, flow.branch
    ))
}
