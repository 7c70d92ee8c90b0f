//! Finds the problems that involve more than one slice.

use std::collections::HashMap;

use super::outline::Section;
use super::problem::Problem;
use super::slice::Draft;
use super::touchpoints;
use super::types::Slice;
use crate::graph;

/// Reports each slice that has the label of an earlier one.
pub(super) fn labels(sections: &[Section], problems: &mut Vec<Problem>) {
    let mut first_lines = HashMap::new();
    for section in sections {
        let Some(label) = &section.opening.label else {
            continue;
        };
        let line = section.line.number;
        let first = *first_lines.entry(label).or_insert(line);
        if first != line && !section.shares_label {
            let message = format!("slice {label} is already on line {first}; renumber one");
            problems.push(Problem::new(line, message));
        }
    }
}

/// Checks the dependencies and the parallel groups of the slices that are not done.
pub(super) fn between_slices(drafts: &[Draft], problems: &mut Vec<Problem>) {
    let slices: Vec<Slice> = drafts.iter().map(|draft| draft.slice.clone()).collect();
    let mut index_of = HashMap::new();
    for (index, slice) in slices.iter().enumerate() {
        index_of.entry(slice.number).or_insert(index);
    }
    let mut dependencies = Vec::new();
    for slice in &slices {
        let indexes = slice.depends_on.iter().map(|number| index_of[number]);
        dependencies.push(indexes.collect());
    }
    check_cycles(&slices, drafts, dependencies, problems);
    check_parallel_groups(&slices, drafts, problems);
}

/// Reports each cycle in `dependencies`, which lists the indexes that each slice depends on.
fn check_cycles(
    slices: &[Slice],
    drafts: &[Draft],
    mut dependencies: Vec<Vec<usize>>,
    problems: &mut Vec<Problem>,
) {
    loop {
        let roots = (0..slices.len()).filter(|&index| !dependencies[index].is_empty());
        let Some(cycle) = graph::find_cycle(roots, |&index| dependencies[index].clone()) else {
            return;
        };
        let names: Vec<String> = cycle
            .iter()
            .map(|&index| format!("slice {} ({})", slices[index].name(), slices[index].title))
            .collect();
        let message = format!(
            "`depends_on` makes a cycle: {}; remove one of these dependencies",
            names.join(" → ")
        );
        problems.push(Problem::new(drafts[cycle[0]].dependency_line, message));
        // Without these edges, the next search finds another cycle.
        for index in cycle {
            dependencies[index].clear();
        }
    }
}

/// Reports each slice that may touch the same file as an earlier one of its parallel group.
fn check_parallel_groups(slices: &[Slice], drafts: &[Draft], problems: &mut Vec<Problem>) {
    if slices.iter().all(|slice| slice.parallel_group.is_none()) {
        return;
    }
    let overlaps = touchpoints::overlaps(slices);
    for (index, slice) in slices.iter().enumerate() {
        // Slices whose repo is unknown may well be in different ones.
        if slice.repo.as_str().is_empty() {
            continue;
        }
        let earlier_in_group = overlaps[index]
            .ones()
            .take_while(|&other| other < index)
            .map(|other| &slices[other])
            .find(|other| slice.shares_group(other));
        if let Some(other) = earlier_in_group
            && let Some((ours, theirs)) = touchpoints::first_overlap(slice, other)
        {
            let message = format!(
                "`{ours}` overlaps `{theirs}` of slice {}, in the same parallel group; take one \
                 slice out of the group",
                other.name()
            );
            problems.push(Problem::new(drafts[index].touchpoints_line, message));
        }
    }
}
