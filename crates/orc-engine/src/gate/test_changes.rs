//! Finds out which findings about a candidate's tests somebody has accepted already.

use std::collections::HashSet;

use orc_exec::checks::Subject;
use orc_model::error::Result;
use orc_model::evidence::{Evidence, Finding};
use orc_model::records::Flow;
use orc_store::{Db, Shipped};
use orc_sys::progress::Watch;

use super::flow_spans::{self, Author, Span};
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
                open.retain(|finding| !finding.may_be_allowed());
            }
            Ok(())
        })?,
        Work::Flow(flow) => return not_accepted_in_flow(ws, flow, subject, evidence, watch),
    }
    Ok(open)
}

fn remove_covered(open: &mut Vec<Finding>, accepted: &[Finding]) {
    open.retain(|finding| !accepted.iter().any(|known| known.covers(finding)));
}

/// Returns the findings that were accepted when the patch set was shipped.
fn accepted_with(db: &Db, shipped: &Shipped) -> Result<Vec<Finding>> {
    let mut findings = shipped.findings().to_vec();
    if !shipped.is_reviewed() {
        let is_allowed = may_change_tests(db, shipped)?;
        findings.retain(|finding| is_allowed && finding.may_be_allowed());
    }
    Ok(findings)
}

fn may_change_tests(db: &Db, shipped: &Shipped) -> Result<bool> {
    match &shipped.patch_set().task {
        Some(task) => Ok(db.task(task)?.changes_tests),
        None => Ok(false),
    }
}

/// Returns the findings of a whole flow that neither its tasks' decisions nor people account for.
fn not_accepted_in_flow(
    ws: &Workspace,
    flow: &Flow,
    subject: &Subject,
    evidence: &Evidence,
    watch: Watch,
) -> Result<Vec<Finding>> {
    let mut open = evidence.findings.clone();
    let mut with_accepted_findings = HashSet::new();
    ws.store.read(|db| {
        for id in db.landed_patch_sets_of_tasks(&flow.id)? {
            let Some(shipped) = db.shipped(&id)? else {
                continue;
            };
            let repo = &shipped.patch_set().repo;
            let accepted = accepted_with(db, &shipped)?;
            if !accepted.is_empty() && subject.trees.iter().any(|(tree, _)| tree.name == *repo) {
                remove_covered(&mut open, &accepted);
                with_accepted_findings.insert(id);
            }
        }
        Ok(())
    })?;
    let spans = flow_spans::of(ws, flow, subject, &with_accepted_findings)?;
    if spans.iter().all(|span| span.author == Author::Person) {
        return Ok(Vec::new());
    }

    let findings_in = |span: &Span| -> Result<Vec<Finding>> {
        let request = evidence::Request {
            subject: &span.subject(subject),
            target: &evidence.target,
            reuse: Reuse::Any,
            new_tests: NewTestsRun::NotWanted,
        };
        let found = evidence::gather(ws, &request, watch)?.evidence;
        Ok(found.map(|found| found.findings).unwrap_or_default())
    };
    for span in &spans {
        if span.author == Author::Person && !open.is_empty() {
            remove_covered(&mut open, &findings_in(span)?);
        }
    }
    // Accepting a test's new form does not accept what later tasks do to that form. A single task
    // has been judged already.
    for span in &spans {
        if open.is_empty()
            && span.author == Author::Task
            && span.commits > 1
            && evidence::touches_suite(ws, &span.subject(subject))?
        {
            open = findings_in(span)?;
        }
    }
    Ok(open)
}
