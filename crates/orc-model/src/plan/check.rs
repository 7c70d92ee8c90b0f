//! Finds the problems that involve more than one slice.

use std::collections::HashMap;

use super::problem::Problem;
use super::slice::FieldLines;
use super::touchpoints;
use super::types::Slice;
use crate::graph;

/// Checks numbers, dependencies and parallel groups. `field_lines` has one entry for each slice.
pub(super) fn between_slices(
    slices: &[Slice],
    field_lines: &[FieldLines],
    problems: &mut Vec<Problem>,
) {
    let mut index_of = HashMap::new();
    for (index, slice) in slices.iter().enumerate() {
        let first = *index_of.entry(slice.number).or_insert(index);
        if first != index {
            let message = format!(
                "slice {} is already on line {}; renumber one",
                slice.number, slices[first].line
            );
            problems.push(Problem::new(slice.line, message));
        }
    }
    let mut dependencies = vec![Vec::new(); slices.len()];
    for (index, slice) in slices.iter().enumerate() {
        for number in &slice.depends_on {
            if let Some(&target) = index_of.get(number) {
                dependencies[index].push(target);
                continue;
            }
            let message = format!(
                "slice {} depends on slice {number}, which is not in the plan; add it, or correct \
                 the number",
                slice.number
            );
            problems.push(Problem::new(field_lines[index].depends_on, message));
        }
    }
    check_cycles(slices, field_lines, dependencies, problems);
    check_parallel_groups(slices, field_lines, problems);
}

/// Reports each cycle in `dependencies`, which lists the indexes that each slice depends on.
fn check_cycles(
    slices: &[Slice],
    field_lines: &[FieldLines],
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
            .map(|&index| format!("slice {} ({})", slices[index].number, slices[index].title))
            .collect();
        let message = format!(
            "`depends_on` makes a cycle: {}; remove one of these dependencies",
            names.join(" → ")
        );
        problems.push(Problem::new(field_lines[cycle[0]].depends_on, message));
        // Without these edges, the next search finds another cycle.
        for index in cycle {
            dependencies[index].clear();
        }
    }
}

/// Reports each slice that may touch the same file as an earlier one of its parallel group.
fn check_parallel_groups(
    slices: &[Slice],
    field_lines: &[FieldLines],
    problems: &mut Vec<Problem>,
) {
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
                other.number
            );
            problems.push(Problem::new(field_lines[index].touchpoints, message));
        }
    }
}
