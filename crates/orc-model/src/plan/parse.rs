//! Runs the steps that turn a plan's text into a [`Plan`].

use super::problem::Problem;
use super::types::Plan;
use super::{check, heading, lines, merge_order, outline, slice};
use crate::limits;
use crate::names::RepoName;

pub const MAX_BYTES: usize = limits::PLAN_FILE.max;
pub const MAX_SLICES: usize = limits::PLAN_SLICES.max;

/// Reads a plan for a workspace of `repos`, or returns all its problems in the order of their
/// lines.
pub fn parse(text: &str, repos: &[RepoName]) -> Result<Plan, Vec<Problem>> {
    if text.len() > MAX_BYTES {
        let message = format!(
            "the plan is larger than {}; split it into several plans",
            limits::PLAN_FILE
        );
        return Err(vec![Problem::new(1, message)]);
    }
    let mut problems = Vec::new();
    let text = lines::normalize(text);
    let lines = lines::classify(&text, &mut problems);
    let outline = outline::read(&lines, &mut problems);
    if let Some(extra) = outline.slices.get(MAX_SLICES) {
        let message =
            format!("the plan has more than {MAX_SLICES} slices; split it into several plans");
        return Err(vec![Problem::new(extra.line, message)]);
    }
    if outline.slices.is_empty() && problems.is_empty() {
        let message = format!(
            "the plan has no slices; add a heading such as {}",
            heading::EXAMPLE
        );
        problems.push(Problem::new(1, message));
    }

    let merge_order = merge_order::read(&lines, repos, &mut problems);
    let mut slices = Vec::new();
    let mut field_lines = Vec::new();
    for section in &outline.slices {
        let (slice, lines_of_slice) = slice::read(section, repos, &mut problems);
        slices.push(slice);
        field_lines.push(lines_of_slice);
    }
    check::between_slices(&slices, &field_lines, &mut problems);
    if !problems.is_empty() {
        problems.sort_by_key(|problem| problem.line);
        return Err(problems);
    }

    let contract = lines::join(&outline.contract);
    Ok(Plan {
        title: outline.title,
        context: lines::join(&outline.context),
        contract: (!contract.is_empty()).then_some(contract),
        merge_order,
        slices,
    })
}
