//! Remembers a failed verdict until a run passes. Closing the tasks that it has led to does not take it back.

use orc_model::error::Result;
use orc_model::records::Flow;
use orc_model::text::headline;
use orc_store::Db;

use super::{Report, Verdict, heads};
use crate::workspace::Workspace;

const NAMED: usize = 8;

pub(in crate::ops) struct Objection {
    /// Whether the flow's branches are still where they failed.
    pub is_current: bool,
    pub message: String,
}

fn key(flow: &Flow) -> String {
    format!("qa failed {}", flow.id)
}

/// A run that was not whole may have passed over what had failed.
pub(super) fn record(
    db: &Db,
    flow: &Flow,
    heads: &str,
    report: &Report,
    is_whole: bool,
) -> Result<()> {
    let failed: Vec<_> = report
        .steps
        .iter()
        .filter(|step| !step.passed)
        .map(|step| &step.name)
        .collect();
    match report.verdict {
        Verdict::Fail => db.set_meta(&key(flow), &serde_json::json!([heads, failed]).to_string()),
        _ if is_whole => db.set_meta(&key(flow), ""),
        _ => Ok(()),
    }
}

pub(in crate::ops) fn objection(ws: &Workspace, flow: &Flow) -> Result<Option<Objection>> {
    let kept = ws.store.read(|db| db.meta(&key(flow)))?.unwrap_or_default();
    let Ok((then, failed)) = serde_json::from_str::<(String, Vec<String>)>(&kept) else {
        return Ok(None);
    };
    let (is_current, name) = (then == heads(ws, flow)?, &flow.branch);
    let message = if is_current {
        let steps: String = failed
            .iter()
            .take(NAMED)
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
