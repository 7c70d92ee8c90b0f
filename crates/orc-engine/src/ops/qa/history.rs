//! Remembers what earlier runs of QA found, in the store's `meta` table. An empty value means that
//! there is nothing.

use orc_exec::services;
use orc_model::error::Result;
use orc_model::questions::CriterionResult;
use orc_model::records::Flow;
use orc_model::text::headline;
use orc_store::{Db, Store};
use serde_json::json;

use super::report::{Kind, Report, Verdict};
use crate::workspace::Workspace;

const MAX_STEPS_NAMED: usize = 8;

/// Whether a run of QA has checked every repo of the flow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    AllRepos,
    SomeRepos,
}

/// A failed verdict that no pass has replaced. Closing the tasks that it led to does not take it
/// back.
pub(in crate::ops) struct Objection {
    /// Whether the flow's branches are still at the commits that failed.
    pub is_current: bool,
    pub message: String,
}

/// The key of the last report that covered every repo.
fn report_key(flow: &Flow) -> String {
    format!("qa {}", flow.id)
}

/// The key of the steps that failed last.
fn failure_key(flow: &Flow) -> String {
    format!("qa failed {}", flow.id)
}

/// The key of an agent's findings that have been paid for, and are in no report yet.
fn findings_key(flow: &Flow) -> String {
    format!("walk {}", flow.id)
}

/// The key that is set while no run may pass without testing the acceptance criteria again.
fn acceptance_required_key(flow: &Flow) -> String {
    format!("walk owed {}", flow.id)
}

fn read(store: &Store, key: &str) -> Result<String> {
    Ok(store.read(|db| db.meta(key))?.unwrap_or_default())
}

/// Returns a string that changes whenever a branch of the flow moves. It is stored, so its form
/// must stay.
pub(super) fn heads_fingerprint(ws: &Workspace, flow: &Flow) -> Result<String> {
    // The parts are sorted because a new merge order changes no commit.
    let mut parts: Vec<_> = flow.remaining_parts().collect();
    parts.sort_by_key(|part| &part.repo);
    let mut fingerprint = String::new();
    for part in parts {
        let tip = ws.repo(&part.repo)?.tip(&part.branch)?;
        fingerprint.push_str(&format!("{tip:?} "));
    }
    Ok(fingerprint)
}

/// Returns a string that changes whenever the configuration changes what QA runs.
fn config_fingerprint(ws: &Workspace) -> String {
    let commands: Vec<_> = ws
        .repos()
        .iter()
        .map(|repo| (&repo.settings.setup, &repo.settings.checks))
        .collect();
    let services = services::definition(&ws.config);
    json!([commands, ws.config.gate.checks, ws.config.qa.walk, services]).to_string()
}

/// Stores the result of a run that began with the flow's branches at `heads`.
pub(super) fn record(
    ws: &Workspace,
    db: &Db,
    flow: &Flow,
    heads: &str,
    report: &Report,
    coverage: Coverage,
) -> Result<()> {
    let has_failed = report.verdict == Verdict::Fail;
    db.set_meta(&findings_key(flow), "")?;
    if has_failed {
        let names: Vec<_> = report.failed_steps().map(|step| &step.name).collect();
        db.set_meta(&failure_key(flow), &json!([heads, names]).to_string())?;
    } else if coverage == Coverage::AllRepos {
        // A narrower run may have skipped the step that had failed.
        db.set_meta(&failure_key(flow), "")?;
    }
    if coverage == Coverage::AllRepos {
        let fingerprint = format!("{heads}{}", config_fingerprint(ws));
        db.set_meta(&report_key(flow), &json!([fingerprint, report]).to_string())?;
    }
    if report
        .steps
        .iter()
        .any(|step| step.kind == Kind::Acceptance)
    {
        let is_required = if has_failed { "yes" } else { "" };
        db.set_meta(&acceptance_required_key(flow), is_required)?;
    }
    Ok(())
}

/// Returns the last report, if it did not fail and neither the flow's branches nor what QA runs has
/// changed since.
pub(in crate::ops) fn current_pass(ws: &Workspace, flow: &Flow) -> Result<Option<Report>> {
    let stored = read(&ws.store, &report_key(flow))?;
    let Ok((fingerprint, report)) = serde_json::from_str::<(String, Report)>(&stored) else {
        return Ok(None);
    };
    let is_current = fingerprint == heads_fingerprint(ws, flow)? + &config_fingerprint(ws);
    Ok((is_current && report.verdict != Verdict::Fail).then_some(report))
}

/// Returns the flow's last failure of QA, unless it has passed since.
pub(in crate::ops) fn objection(ws: &Workspace, flow: &Flow) -> Result<Option<Objection>> {
    let stored = read(&ws.store, &failure_key(flow))?;
    let Ok((heads, failed)) = serde_json::from_str::<(String, Vec<String>)>(&stored) else {
        return Ok(None);
    };
    let is_current = heads == heads_fingerprint(ws, flow)?;
    let name = &flow.branch;
    let message = if is_current {
        let steps: String = failed
            .iter()
            .take(MAX_STEPS_NAMED)
            .map(|step| format!("\n  {}", headline(step)))
            .collect();
        format!("`{name}` has failed QA at its present commits:{steps}")
    } else {
        format!(
            "`{name}` failed QA at earlier commits, and has not passed since; `orc qa {name}` tries again"
        )
    };
    Ok(Some(Objection {
        is_current,
        message,
    }))
}

/// Returns whether an acceptance criterion failed when it was last tested.
pub(super) fn must_retest_acceptance(ws: &Workspace, flow: &Flow) -> Result<bool> {
    Ok(!read(&ws.store, &acceptance_required_key(flow))?.is_empty())
}

/// Stores an agent's findings, so that a run that is killed before its report does not pay for them
/// twice.
pub(super) fn record_findings(
    db: &Db,
    flow: &Flow,
    heads: &str,
    criteria: &[String],
    findings: &[CriterionResult],
) -> Result<()> {
    db.set_meta(
        &findings_key(flow),
        &json!([heads, criteria, findings]).to_string(),
    )
}

/// Returns the stored findings, if they are about these commits and these criteria.
pub(super) fn unreported_findings(
    ws: &Workspace,
    flow: &Flow,
    heads: &str,
    criteria: &[String],
) -> Result<Option<Vec<CriterionResult>>> {
    let stored = read(&ws.store, &findings_key(flow))?;
    let Ok((stored_heads, stored_criteria, findings)) =
        serde_json::from_str::<(String, Vec<String>, Vec<CriterionResult>)>(&stored)
    else {
        return Ok(None);
    };
    Ok((stored_heads == heads && stored_criteria == criteria).then_some(findings))
}
