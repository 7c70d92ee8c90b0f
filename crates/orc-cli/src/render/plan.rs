//! Renders a validated plan, and the edits that were made to one.

use orc_engine::ops::plan::{Checked, Reconciled, list_warnings};
use orc_model::plan::{Plan, Slice};
use orc_model::suggest::quoted;
use orc_model::text::{count, plain};

use crate::output::{join, table};

/// Returns a summary of a valid plan, and a table of its slices.
pub fn checked(checked: &Checked) -> String {
    let Some(plan) = &checked.plan else {
        return String::new();
    };
    let contract = if plan.contract.is_some() { "a" } else { "no" };
    let mut summary = format!("{}, {contract} contract", count(plan.slices.len(), "slice"));
    if !plan.done.is_empty() {
        let names: Vec<String> = plan.done.iter().map(Slice::name).collect();
        summary += &format!(", ticked off as done: {}", join(&names, " "));
    }
    if let Some(order) = &plan.merge_order
        && !order.is_empty()
    {
        summary += &plain(&format!(", merge order {}", join(order, " → ")));
    }
    let rows = plan
        .slices
        .iter()
        .map(|slice| slice_row(checked, plan, slice));
    let mut text = format!(
        "The plan is valid: {summary}.\n\n{}",
        table(["slice", "repo", "after", "acceptance", "title"], rows)
    );
    if let Some(warnings) = list_warnings(plan) {
        text += &plain(&format!("\nPlease check {warnings}\n"));
    }
    text
}

fn slice_row(checked: &Checked, plan: &Plan, slice: &Slice) -> [String; 5] {
    let mut earlier = Vec::new();
    for number in checked.after.get(&slice.number).into_iter().flatten() {
        let other = plan.slices.iter().find(|other| other.number == *number);
        earlier.extend(other.map(Slice::name));
    }
    let after = if earlier.is_empty() {
        "-".into()
    } else {
        earlier.join(" ")
    };
    [
        slice.name(),
        slice.repo.to_string(),
        after,
        slice.acceptance.len().to_string(),
        slice.title.clone(),
    ]
}

/// Returns a line that says which tasks an edit of the plan affected, or nothing if it was not edited.
pub fn edits(edits: Option<&Reconciled>) -> String {
    let Some(edits) = edits else {
        return String::new();
    };
    let mut changes = Vec::new();
    for (verb, ids) in [
        ("added", &edits.added),
        ("changed", &edits.changed),
        ("removed", &edits.removed),
        ("left closed", &edits.stay_closed),
    ] {
        if !ids.is_empty() {
            changes.push(format!("{verb} {}", quoted(ids)));
        }
    }
    if changes.is_empty() {
        return "The plan was edited: the same slices.\n".into();
    }
    format!("The plan was edited: {}.\n", changes.join("; "))
}
