//! Claims a task's bead before work on it starts, so that no other tool takes it too.

use orc_model::beads::{Bead, Claim, Fields, MARK, Standing, Viewer};
use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::outcome::TaskOutcome;
use orc_model::task::Reason;
use orc_model::text::plain;
use orc_store::BeadCopy;
use orc_sys::files::Lock;
use orc_sys::progress::Watch;

use super::bd::{Tracker, lock_file, viewer};
use crate::workspace::Workspace;

const CLAIM_FAILED: &str = "orc could not claim it in the tracker";

/// Claims the bead of the leased task `id`, if a sync has read it from a tracker. Returns the task's
/// outcome if orc may not work on it.
pub fn claim(ws: &Workspace, id: &TaskId, watch: Watch) -> Result<Option<TaskOutcome>> {
    let read_copy = || ws.store.read(|db| db.bead_copy(id.as_str()));
    let Some(name) = read_copy()?.and_then(|copy| copy.tracker) else {
        return Ok(None);
    };
    // A sync that saw the task before it was leased would otherwise give the claim up again.
    let _lock = Lock::wait_unless_cancelled(&lock_file(ws), watch.cancel)?;
    let Some(copy) = read_copy()? else {
        return Ok(None);
    };
    let viewer = ws.store.read(viewer)?;
    let claimed = Tracker::named(ws, &name, watch.cancel)
        .and_then(|tracker| try_claim(&tracker, id, &viewer, &copy.standing));
    let error = match claimed {
        Ok(None) => return Ok(None),
        Ok(Some(why)) => return hold(ws, copy, &why, &why).map(Some),
        Err(error) => error,
    };
    watch.cancel.check()?;
    if error.stops_everything() {
        return Err(error);
    }
    // A task that the tracker holds runs only because a person has retried it.
    if copy.standing != Standing::Free {
        watch.notice(&format!("working on {id} without a claim: {error}"));
        return Ok(None);
    }
    let message = format!("{CLAIM_FAILED}: {}", error.in_full());
    hold(ws, copy, CLAIM_FAILED, &message).map(Some)
}

/// Claims the bead, or returns why it is not orc's to take. `followed` is the last standing of the
/// bead that its task has followed.
fn try_claim(
    tracker: &Tracker,
    id: &TaskId,
    viewer: &Viewer,
    followed: &Standing,
) -> Result<Option<String>> {
    let bead = read_bead(tracker, id)?;
    let actor = viewer.actor();
    let mut args = vec!["update", id.as_str(), "--actor", &actor];
    let mark = viewer.mark("in_progress").unwrap_or_default();
    let mark_option = format!("--set-metadata={MARK}={mark}");
    match bead.claim(viewer, followed) {
        Claim::NotNeeded => return Ok(None),
        Claim::Refused(why) => return Ok(Some(why)),
        Claim::Take => args.push("--claim"),
        Claim::Resume => {
            args.extend(["--status", "in_progress", &mark_option]);
            if bead.assignee.is_empty() {
                args.extend(["--assignee", &actor]);
            }
        }
    }
    // `bd` has no exit code for losing the race, so only the bead tells who has won.
    let updated = tracker.run(&args);
    match read_bead(tracker, id)?.claim(viewer, followed) {
        Claim::NotNeeded => Ok(None),
        Claim::Refused(why) => Ok(Some(why)),
        Claim::Take | Claim::Resume => {
            updated?;
            let message = format!("`bd update` has not set {id} to in_progress");
            Err(Error::failed(Code::Bd, message))
        }
    }
}

/// Reads the bead as it is now, without its dependencies.
fn read_bead(tracker: &Tracker, id: &TaskId) -> Result<Bead> {
    let unreadable = |cause: String| {
        let message = format!("cannot read the output of `bd show {id}`: {cause}");
        Error::failed(Code::Bd, plain(&message))
    };
    let output = tracker.run(&["show", id.as_str(), "--json"])?;
    let rows: Vec<Fields> =
        serde_json::from_slice(&output).map_err(|error| unreadable(error.to_string()))?;
    // `bd` also takes an id for the beginning of a longer one.
    let has_id = |row: &Fields| row.get("id").is_some_and(|found| found == id.as_str());
    let Some(mut row) = rows.into_iter().find(has_id) else {
        return Err(unreadable("it has no bead with that id".into()));
    };
    // `bd show` lists them in another form than an export does.
    row.shift_remove("dependencies");
    Bead::of(&row).map_err(unreadable)
}

/// Records why the task is held, so that a sync releases it once the bead is free, and a retry
/// overrules it. Returns the outcome that holds the task with `message`.
fn hold(ws: &Workspace, mut copy: BeadCopy, why: &str, message: &str) -> Result<TaskOutcome> {
    copy.standing = Standing::Held(why.into());
    let bead = Bead::parse(&copy.text).map_err(|cause| Error::failed(Code::Store, cause))?;
    ws.store.write(|db| db.put_bead_copy(&copy, Some(&bead)))?;
    Ok(TaskOutcome::Held(Reason::Tracker, plain(message)))
}
