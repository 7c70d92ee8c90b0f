//! Puts a replayed history in the place of a local branch, once its tree has passed the checks.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::obstacle::unblock_checkout;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use super::checks::{Destination, Failure};
use super::evaluate::{Evaluation, evaluate};
use super::journal::{self, Intent, LandingOutcome, Purpose};
use super::lock::{GateLock, repos_to_lock};
use super::test_changes::Work;
use crate::targets::{Synced, Target};
use crate::workspace::Workspace;

pub struct Replacement<'a> {
    pub target: Target<'a>,
    /// The flow whose branch the target is.
    pub flow: Option<&'a Flow>,
    pub old: Oid,
    pub new: Oid,
    /// The remote's commit on which `new` was built.
    pub onto: Oid,
}

/// Checks the new history, calls `save` for the old one, and moves the branch with its checkout.
pub fn replace_branch<'a, T>(
    ws: &'a Workspace,
    replacement: Replacement<'a>,
    save: impl FnOnce() -> Result<T>,
    watch: Watch,
) -> Result<T> {
    let Replacement {
        target,
        flow,
        old,
        new,
        onto,
    } = replacement;
    let lock = GateLock::take(ws, &repos_to_lock(ws, &[target.repo]), watch.cancel)?;
    let name = format!("`{}` of `{}`", target.branch, target.repo.name);
    let candidate = Candidate {
        target: target.clone(),
        from: Synced {
            local: Some(old),
            commit: onto,
        },
        commit: new.clone(),
        patches: Vec::new(),
        movement: Movement::Local,
    };
    // The checks across repos need every base in sync with its remote, which it is only after the
    // last replay.
    let destination = Destination::OtherBranch(flow);
    let cleared = match evaluate(
        ws,
        &lock,
        vec![candidate],
        destination,
        Work::ChecksOnly,
        watch,
    )? {
        Evaluation::Cleared(cleared) => cleared,
        Evaluation::Failed(failure) => return Err(check_error(&failure, &target, &new)),
    };
    watch.cancel.check()?;
    let saved = save()?;
    let intent = Intent {
        purpose: Purpose::UpdateBranch,
        still_wanted: &|_| Ok(true),
    };
    match journal::land(ws, cleared, &intent)? {
        LandingOutcome::Made => Ok(saved),
        LandingOutcome::Stale => Err(Error::failed(
            Code::TargetMoving,
            format!("branch {name} moved during the replay"),
        )
        .hint("run `orc replay` again")),
        LandingOutcome::Blocked { why, .. } => Err(Error::needs_person(
            Code::Checkout,
            format!("branch {name} cannot move: {why}"),
        )
        .hint(format!(
            "{}, then run `orc replay` again",
            unblock_checkout(why.lock_file())
        ))),
    }
}

/// Returns the error for a replayed history that fails its checks. The hint names its commit, which
/// no branch has.
fn check_error(failure: &Failure, target: &Target, replayed: &Oid) -> Error {
    if let Some(error) = failure.denied_error(None) {
        return error;
    }
    let Target { repo, branch, .. } = target;
    let place = format!(
        " on `{branch}` of `{}` without the withdrawn commits, so it was left as it is",
        repo.name
    );
    Error::failed(Code::Checks, failure.describe(&place)).hint(format!(
        "commit a fix on `{branch}` and run `orc replay` again; the replayed history is the commit {}",
        replayed.short()
    ))
}
