//! Finds out which findings about a candidate's tests somebody has accepted already.

use std::collections::HashSet;

use orc_exec::checks::Subject;
use orc_git::Repo;
use orc_model::commit_message::TASK_TRAILER;
use orc_model::error::Result;
use orc_model::evidence::{Evidence, Finding};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_store::{Db, Shipped};
use orc_sys::progress::Watch;

use crate::evidence::{self, NewTestsRun};
use crate::verify::Reuse;
use crate::workspace::Workspace;

/// Whose work is landing, which decides what it may do to the tests.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Tasks(&'a [Shipped]),
    Flow(&'a Flow),
    /// Only the checks count, as for a revert, which takes tests away together with their code.
    ChecksOnly,
}

/// Returns the findings in `evidence` that stand in the way of the landing.
pub(super) fn not_accepted(
    ws: &Workspace,
    work: Work,
    subject: &Subject,
    evidence: &Evidence,
    watch: Watch,
) -> Result<Vec<Finding>> {
    let mut open = evidence.findings.clone();
    if open.is_empty() {
        return Ok(open);
    }
    match work {
        Work::ChecksOnly => open.clear(),
        Work::Tasks(batch) => ws.store.read(|db| {
            for shipped in batch {
                remove_covered(&mut open, &accepted_with(db, shipped)?);
            }
            // In a larger batch the findings could be another task's, and halving it will tell.
            if let [only] = batch
                && may_change_tests(db, only)?
            {
                open.retain(|finding| !finding.may_be_intended());
            }
            Ok(())
        })?,
        Work::Flow(flow) => {
            ws.store.read(|db| {
                for id in db.landed_patch_sets_of_tasks(&flow.id)? {
                    if let Some(shipped) = db.shipped(&id)? {
                        remove_covered(&mut open, &accepted_with(db, &shipped)?);
                    }
                }
                Ok(())
            })?;
            remove_findings_of_people(ws, flow, subject, evidence, &mut open, watch)?;
        }
    }
    Ok(open)
}

fn remove_covered(open: &mut Vec<Finding>, accepted: &[Finding]) {
    open.retain(|finding| !accepted.iter().any(|known| known.covers(finding)));
}

/// Returns the findings that were accepted when the patch set was shipped.
fn accepted_with(db: &Db, shipped: &Shipped) -> Result<Vec<Finding>> {
    let Some(evidence) = &shipped.patch_set().evidence else {
        return Ok(Vec::new());
    };
    let mut findings = evidence.findings.clone();
    if !shipped.is_reviewed() {
        let is_allowed = may_change_tests(db, shipped)?;
        findings.retain(|finding| is_allowed && finding.may_be_intended());
    }
    Ok(findings)
}

fn may_change_tests(db: &Db, shipped: &Shipped) -> Result<bool> {
    match &shipped.patch_set().task {
        Some(task) => Ok(db.task(task)?.changes_tests),
        None => Ok(false),
    }
}

/// Commits in a row that people have written or accepted.
struct Span {
    from: Oid,
    to: Oid,
}

/// Removes from `open` the findings that people's own commits on the flow's branches bring about.
///
/// Each span of such commits is checked against its parent, and what that finds is theirs.
fn remove_findings_of_people(
    ws: &Workspace,
    flow: &Flow,
    subject: &Subject,
    evidence: &Evidence,
    open: &mut Vec<Finding>,
    watch: Watch,
) -> Result<()> {
    let mut spans = Vec::new();
    let mut has_work_of_tasks = false;
    for (index, (repo, merged)) in subject.trees.iter().enumerate() {
        let (_, base) = &subject.before[index];
        if open.is_empty() || base == merged {
            continue;
        }
        let authors = Authors::of(ws, flow, repo, base, merged)?;
        has_work_of_tasks |= authors.has_work_of_tasks;
        spans.extend(authors.spans.into_iter().map(|span| (index, span)));
    }
    if !has_work_of_tasks {
        open.clear();
    }
    for (index, span) in spans {
        if open.is_empty() {
            break;
        }
        let mut theirs = subject.clone();
        theirs.before = subject.trees.clone();
        theirs.before[index].1 = span.from;
        theirs.trees[index].1 = span.to;
        let request = evidence::Request {
            subject: &theirs,
            target: &evidence.target,
            reuse: Reuse::Any,
            new_tests: NewTestsRun::NotWanted,
        };
        if let Some(found) = evidence::gather(ws, &request, watch)?.evidence {
            remove_covered(open, &found.findings);
        }
    }
    Ok(())
}

/// Who has written the commits that a flow brings to one repo's base.
struct Authors {
    spans: Vec<Span>,
    /// Whether a task has written any of them, beyond what a person has accepted.
    has_work_of_tasks: bool,
}

impl Authors {
    /// Sorts the commits that the flow adds to `base` in `repo` into the work of tasks and spans of
    /// people's commits. A task's commit whose changes to tests a person has accepted counts as a
    /// person's.
    fn of(ws: &Workspace, flow: &Flow, repo: &Repo, base: &Oid, merged: &Oid) -> Result<Self> {
        // A squash or a rebase hides the commits, which are then found on the flow's branch.
        let branch_tip = match flow.part(&repo.name) {
            Some(part) => repo.tip(&part.branch)?,
            None => None,
        };
        let head = match branch_tip {
            Some(tip) if !repo.contains(merged, &tip)? => tip,
            _ => merged.clone(),
        };
        let (of_tasks, accepted_up_to) = ws.store.read(|db| {
            let of_tasks: HashSet<Oid> = db.commits_of_tasks(&repo.name)?.into_iter().collect();
            Ok((
                of_tasks,
                db.test_changes_accepted_up_to(&flow.id, &repo.name)?,
            ))
        })?;

        let mut authors = Self {
            spans: Vec::new(),
            has_work_of_tasks: false,
        };
        let mut is_in_span = false;
        for (commit, _) in repo.own_commits(base, &head)? {
            let is_accepted = match &accepted_up_to {
                Some(accepted) => repo.has_in_history(accepted, &commit)?,
                None => false,
            };
            let is_of_task =
                of_tasks.contains(&commit) || repo.trailer(&commit, TASK_TRAILER)?.is_some();
            if is_of_task && !is_accepted {
                authors.has_work_of_tasks = true;
                is_in_span = false;
            } else if is_in_span && let Some(span) = authors.spans.last_mut() {
                span.to = commit;
            } else if let Some(parent) = repo.git.resolve(&format!("{commit}^"))? {
                authors.spans.push(Span {
                    from: parent,
                    to: commit,
                });
                is_in_span = true;
            }
        }
        Ok(authors)
    }
}
