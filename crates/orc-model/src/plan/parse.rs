//! Runs the steps that turn a plan's text into a [`Plan`].

use std::collections::HashSet;

use super::dependencies::Prerequisites;
use super::heading::Noun;
use super::outline::{Outline, Section};
use super::problem::{Problem, ProblemKind};
use super::slice::Draft;
use super::types::{Plan, Slice};
use super::{check, dependencies, heading, lines, merge_order, order, outline, slice, warnings};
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
    if text.trim().is_empty() {
        let message = "the plan has no slices, because the file is empty; save it first";
        return Err(vec![Problem::new(1, message)]);
    }
    let mut problems = Vec::new();
    let text = lines::normalize(text);
    let lines = lines::classify(&text.body, &mut problems);
    let outline = outline::read(&lines, &mut problems);
    if let Some(extra) = outline.slices.get(MAX_SLICES) {
        let message =
            format!("the plan has more than {MAX_SLICES} slices; split it into several plans");
        return Err(vec![Problem::new(extra.line.number, message)]);
    }
    if outline.slices.is_empty() && problems.is_empty() {
        let message = format!(
            "the plan has no slices; list its work in a checklist, or under headings such as {}",
            heading::EXAMPLE
        );
        return Err(vec![Problem {
            kind: ProblemKind::NoSlices,
            ..Problem::new(1, message)
        }]);
    }

    let merge_order = merge_order::read(&lines, repos, &mut problems);
    let (drafts, dependency_lines) = read_slices(&outline, repos, &mut problems);
    let mut warnings = warnings::about_work(&outline, &drafts);
    warnings.extend(warnings::about_front_matter(&text.front_matter));
    let about_order = warnings::about_order(&outline, &drafts, &dependency_lines);
    let (done, open): (Vec<Draft>, Vec<Draft>) =
        drafts.into_iter().partition(|draft| draft.is_done);
    check::between_slices(&open, &mut problems);
    if !problems.is_empty() {
        problems.sort_by_key(|problem| problem.line);
        return Err(problems);
    }

    let mut context = lines::join(&outline.context);
    if !done.is_empty() {
        context += "\n\nThese slices are done already:";
    }
    for draft in &done {
        context += &format!("\n- {}", draft.slice.title);
    }
    let slices: Vec<Slice> = open.into_iter().map(|draft| draft.slice).collect();
    if !about_order.is_empty() && !run_one_by_one(&slices) {
        warnings.extend(about_order);
    }
    warnings.sort_by_key(|warning| warning.line);
    let contract = lines::join(&outline.contract);
    Ok(Plan {
        title: outline.title,
        context: context.trim_start_matches('\n').to_owned(),
        contract: (!contract.is_empty()).then_some(contract),
        merge_order,
        slices,
        done: done.into_iter().map(|draft| draft.slice).collect(),
        warnings,
    })
}

/// Tells whether each slice waits for the one above it, which is the order that its author expects.
fn run_one_by_one(slices: &[Slice]) -> bool {
    let prerequisites = order::prerequisites(slices);
    slices
        .windows(2)
        .all(|pair| prerequisites[&pair[1].number].contains(&pair[0].number))
}

/// Reads every slice, with its number and what it depends on. It also returns the lines that state a
/// dependency.
fn read_slices(
    outline: &Outline,
    repos: &[RepoName],
    problems: &mut Vec<Problem>,
) -> (Vec<Draft>, HashSet<usize>) {
    let sections = &outline.slices;
    check::labels(sections, problems);
    let mut drafts = Vec::new();
    let mut stated = Vec::new();
    for (index, number) in numbers(sections).into_iter().enumerate() {
        let mut draft = slice::read(&sections[index], index, number, repos, problems);
        stated.append(&mut draft.dependencies);
        drafts.push(draft);
    }
    if !sections.is_empty() {
        stated.extend(dependencies::in_prose(&outline.context, None, problems));
    }
    let dependency_lines = stated.iter().map(|dependency| dependency.line).collect();
    // Where the slices are tasks, `step 3 depends on step 2` is about the steps of one of them.
    let is_task = |section: &Section| matches!(section.opening.noun, Noun::Slice | Noun::Id);
    if sections.iter().any(is_task) {
        stated.retain(|dependency| !dependency.is_about_steps);
    }
    let resolved = dependencies::resolve(&stated, sections, problems);
    for (index, Prerequisites { indexes, line }) in resolved.into_iter().enumerate() {
        let open = indexes.iter().filter(|&&other| !drafts[other].is_done);
        let mut depends_on: Vec<u32> = open.map(|&other| drafts[other].slice.number).collect();
        depends_on.sort_unstable();
        drafts[index].slice.depends_on = depends_on;
        drafts[index].dependency_line = line.unwrap_or(sections[index].line.number);
    }
    group_parallel_slices(&mut drafts, sections);
    (drafts, dependency_lines)
}

/// Returns a number for each slice. One without a whole number of its own gets the next free one.
fn numbers(sections: &[Section]) -> Vec<u32> {
    let given: Vec<Option<u32>> = sections
        .iter()
        .map(|section| match &section.opening.label {
            Some(label) if !section.shares_label => label.whole_number(),
            _ => None,
        })
        .collect();
    let taken: HashSet<u32> = given.iter().flatten().copied().collect();
    let mut free = (1..).filter(|number| !taken.contains(number));
    given
        .iter()
        .filter_map(|number| number.or_else(|| free.next()))
        .collect()
}

/// Puts each run of slices that are marked `[P]` under one heading into a parallel group.
fn group_parallel_slices(drafts: &mut [Draft], sections: &[Section]) {
    let mut group = None;
    let mut heading_line = 0;
    for (draft, section) in drafts.iter_mut().zip(sections) {
        if !draft.is_parallel || section.opening.heading_line != heading_line {
            group = None;
        }
        heading_line = section.opening.heading_line;
        if draft.is_parallel {
            let name = group.get_or_insert_with(|| format!("P{}", draft.slice.number));
            draft.slice.parallel_group.get_or_insert(name.clone());
        }
    }
}
