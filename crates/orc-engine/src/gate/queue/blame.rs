//! Reports what becomes of a queued task that has failed at the gate on its own.

use orc_model::error::Result;
use orc_model::evidence::{Evidence, Finding, Ruling};
use orc_model::names::Oid;
use orc_model::outcome::TaskOutcome;
use orc_model::records::CheckResult;
use orc_model::task::Reason;
use orc_sys::progress::Watch;

use super::queued_task::QueuedTask;
use crate::blame::why_task_must_fix;
use crate::gate::checks::{Cause, Failure};
use crate::targets::Target;
use crate::verify;
use crate::workspace::Workspace;

/// Receives the outcome of a task that does not land, and takes that task out of the store's queue
/// or holds it there.
pub type Report<'a> = &'a mut dyn FnMut(&QueuedTask, TaskOutcome) -> Result<()>;

/// Reports the outcome of a task that has failed alone at the gate. It is sent back for a failed
/// check, unless that fails of a denial, or fails without it on the target, which is at `tip`.
pub(super) fn blame(
    ws: &Workspace,
    culprit: &QueuedTask,
    target: &Target,
    failure: &Failure,
    tip: &Oid,
    report: Report,
    watch: Watch,
) -> Result<()> {
    let place = failure.place(Some(&target.repo.name));
    let sent_back = |failed: &CheckResult, addition: &str| {
        let why = failed.describe(&format!("{place} once merged with `{}`", target.branch));
        TaskOutcome::sent_back(
            &culprit.shipped.patch_set().id,
            Reason::Checks,
            why + addition,
        )
    };
    match &failure.cause {
        Cause::Check(failed) => report(culprit, sent_back(failed, "")),
        Cause::Target(failed) => match why_task_must_fix(ws, &culprit.task, target, tip, watch)? {
            Some(reason) => report(culprit, sent_back(failed, &reason)),
            None => report(culprit, verify::target_failure(target, failed, &place)),
        },
        Cause::Denied(failed, denied) => {
            let error = failed.denied_error(&place, denied.clone());
            report(culprit, TaskOutcome::of_error(&error, Reason::Denied))
        }
        Cause::Findings {
            evidence,
            not_accepted,
        } => blame_for_findings(ws, culprit, evidence, not_accepted, report),
    }
}

/// Handles findings that only the merge has brought out, such as those about a test that has landed
/// meanwhile.
fn blame_for_findings(
    ws: &Workspace,
    culprit: &QueuedTask,
    evidence: &Evidence,
    not_accepted: &[Finding],
    report: Report,
) -> Result<()> {
    let patch_set = culprit.shipped.patch_set();
    let declared = ws.store.read(|db| db.findings(&culprit.task.id))?.declared;
    // The findings of earlier evidence stay, because they may be about another repo's checks.
    let mut evidence = evidence.clone();
    for earlier in patch_set
        .evidence
        .iter()
        .flat_map(|earlier| &earlier.findings)
    {
        if !evidence.findings.iter().any(|known| known.covers(earlier)) {
            evidence.findings.push(earlier.clone());
        }
    }
    evidence.add_reason(&declared);
    evidence.summarize();

    let outcome = match Ruling::on(not_accepted, &culprit.task, &declared) {
        Ruling::SendBack(findings) if !culprit.shipped.by_person() => {
            let why = Ruling::explain_to_worker(&findings, &evidence.target);
            TaskOutcome::sent_back(&patch_set.id, Reason::Checks, why)
        }
        _ => TaskOutcome::needs_decision(&patch_set.id, &evidence.why_it_waits()),
    };
    // The next `ship` accepts this evidence.
    ws.store
        .write(|db| db.attach_evidence(&patch_set.id, &evidence))?;
    report(culprit, outcome)
}
