//! The loop that lands a flow, locally or by pull requests: build, evaluate, land, and start again
//! if something has changed meanwhile.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::landing::rounds::{AfterRound, IfNotReady, Round, Rounds};
use orc_model::names::{Branch, Oid};
use orc_model::records::Flow;
use orc_store::Db;
use orc_sys::clock::Instant;
use orc_sys::progress::Watch;

use super::candidate::Candidate;
use super::checks::Destination;
use super::evaluate::{Evaluation, evaluate};
use super::hooks::run_pre_push;
use super::journal::{self, Intent, LandingOutcome, Purpose};
use super::lock::GateLock;
use super::readiness::unfinished_tasks;
use super::report::{blocked_error, check_error};
use super::test_changes::Work;
use crate::workspace::Workspace;

/// Runs `round` until nothing is left to land.
pub(super) fn repeat(
    ws: &Workspace,
    if_not_ready: IfNotReady,
    watch: Watch,
    mut round: impl FnMut() -> Result<Round>,
) -> Result<()> {
    let started = Instant::now();
    let mut rounds = Rounds::new(if_not_ready);
    loop {
        let ended = round()?;
        match rounds.after(ended, started.elapsed())? {
            AfterRound::Finish => return Ok(()),
            AfterRound::Repeat => {}
            AfterRound::Pause { notice } => {
                if let Some(notice) = notice {
                    watch.notice(&notice);
                }
                watch.cancel.sleep(ws.config.ship.poll.0)?;
            }
        }
    }
}

/// The candidates of one round, and what they were built from.
pub(super) struct RoundCandidates<'a> {
    pub flow: &'a Flow,
    pub purpose: Purpose<'a>,
    pub candidates: Vec<Candidate<'a>>,
    /// The branches that must not move during the checks.
    pub sources: Vec<SourceBranch<'a>>,
}

/// A flow's branch in one repo, as it was before the candidates were built.
pub(super) struct SourceBranch<'a> {
    pub repo: &'a Repo,
    pub branch: &'a Branch,
    pub tip: Option<Oid>,
}

/// Evaluates the candidates, and lands them if they pass and the flow has not changed meanwhile.
///
/// In between, it runs the `pre-push` hook for what is to be pushed, and stores the results of the
/// checks with the patch sets.
pub(super) fn evaluate_and_land(
    ws: &Workspace,
    lock: &GateLock,
    built: RoundCandidates,
    watch: Watch,
) -> Result<Round> {
    let RoundCandidates {
        flow,
        purpose,
        candidates,
        sources,
    } = built;
    let work = match purpose {
        Purpose::RevertFlow(_) => Work::ChecksOnly,
        _ => Work::Flow(flow),
    };
    let cleared = match evaluate(ws, lock, candidates, Destination::Bases, work, watch)? {
        Evaluation::Cleared(cleared) => cleared,
        Evaluation::Failed(failure) => return Err(check_error(flow, &failure, purpose)),
    };
    run_pre_push(ws, flow, cleared.candidates(), watch)?;
    watch.cancel.check()?;
    for (candidate, checks) in cleared.candidates().iter().zip(cleared.checks()) {
        for (shipped, _) in &candidate.patches {
            ws.store
                .write(|db| checks.attach_to(db, shipped.patch_set()))?;
        }
    }

    let has_new_commits = has_any_moved(&sources)?;
    let still_wanted = |db: &Db| match purpose {
        Purpose::RevertFlow(_) => Ok(true),
        _ => Ok(!has_new_commits && unfinished_tasks(db, flow)?.is_empty()),
    };
    let intent = Intent {
        purpose,
        still_wanted: &still_wanted,
    };
    match journal::land(ws, cleared, &intent)? {
        LandingOutcome::Made if matches!(purpose, Purpose::MergePulls(..)) => Ok(Round::Merged),
        LandingOutcome::Made => Ok(Round::Done),
        LandingOutcome::Stale => {
            watch.notice(&format!(
                "flow `{}` or one of its bases has changed; merging and checking again",
                flow.branch
            ));
            Ok(Round::Stale)
        }
        LandingOutcome::Blocked { repo, by, why } => Err(blocked_error(&repo, &by, &why)),
    }
}

/// Returns whether one of the flow's branches has moved since the candidates were built from it.
fn has_any_moved(sources: &[SourceBranch]) -> Result<bool> {
    for source in sources {
        if source.repo.tip(source.branch)? != source.tip {
            return Ok(true);
        }
    }
    Ok(false)
}
