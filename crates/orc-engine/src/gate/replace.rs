//! Puts a replayed history in the place of a local branch, once its tree has passed the checks.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::evaluate::{Bound, Candidate, entangled, evaluate};
use super::journal::{Intent, Landing};
use super::{GateLock, journal};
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
    let (repo, branch) = (target.repo, target.branch.clone());
    let turn = GateLock::take(ws, &entangled(ws, &[repo]), watch.cancel)?;
    let from = Synced {
        local: Some(old),
        commit: onto,
    };
    let candidate = Candidate {
        target,
        from,
        commit: new.clone(),
        cargo: Vec::new(),
        push: None,
    };
    // The checks across repos need every base in sync with its remote, which it is only after the last replay.
    let cleared = evaluate(ws, vec![candidate], Bound::Side(flow), watch)?.map_err(|failure| {
        let place = format!(" on `{branch}` of `{}` without the withdrawn commits, so it was left as it is", repo.name);
        Error::failed(Code::Checks, failure.result.describe(&place)).hint(format!(
            "commit a fix on `{branch}` and run `orc replay` again; the replayed history is the commit {}",
            new.short()
        ))
    })?;
    watch.cancel.check()?;
    let saved = save()?;
    match journal::land(
        ws,
        &turn,
        &cleared,
        &Intent {
            flow: None,
            reverts: false,
            still_wanted: &|_| Ok(true),
        },
    )? {
        Landing::Made => Ok(saved),
        Landing::Stale => Err(Error::failed(
            Code::TargetMoving,
            format!("`{branch}` of `{}` has just moved", repo.name),
        )
        .hint("run `orc replay` again")),
        Landing::Waits { why, .. } => Err(Error::needs_person(
            Code::Checkout,
            format!("`{branch}` of `{}` cannot move: {why}", repo.name),
        )
        .hint("commit or stash your changes, then run `orc replay` again")),
    }
}
