//! The problems that lie between slices.

use std::collections::HashMap;

use super::slice::Places;
use super::{Problem, Slice, touchpoints};
use crate::graph;

pub(super) fn across(slices: &[Slice], places: &[Places], problems: &mut Vec<Problem>) {
    let mut by_number = HashMap::new();
    for (index, slice) in slices.iter().enumerate() {
        let first = *by_number.entry(slice.number).or_insert(index);
        if first != index {
            let message = format!(
                "slice {} is already on line {}; renumber one",
                slice.number, slices[first].line
            );
            problems.push(Problem::new(slice.line, message));
        }
    }
    let mut edges = vec![Vec::new(); slices.len()];
    for (index, slice) in slices.iter().enumerate() {
        for number in &slice.depends_on {
            match by_number.get(number) {
                Some(&target) => edges[index].push(target),
                None => problems.push(Problem::new(
                    places[index].depends_on,
                    format!(
                        "slice {} depends on slice {number}, which is not in the plan; add it, or correct the number",
                        slice.number
                    ),
                )),
            }
        }
    }
    cycles(slices, places, edges, problems);
    groups(slices, places, problems);
}

fn cycles(
    slices: &[Slice],
    places: &[Places],
    mut edges: Vec<Vec<usize>>,
    problems: &mut Vec<Problem>,
) {
    while let Some(cycle) = graph::find_cycle(
        (0..slices.len()).filter(|&index| !edges[index].is_empty()),
        |&index| edges[index].clone(),
    ) {
        let names: Vec<_> = cycle
            .iter()
            .map(|&at| format!("slice {} ({})", slices[at].number, slices[at].title))
            .collect();
        let message = format!(
            "`depends_on` makes a cycle: {}; remove one of these dependencies",
            names.join(" → ")
        );
        problems.push(Problem::new(places[cycle[0]].depends_on, message));
        for index in cycle {
            edges[index].clear();
        }
    }
}

fn groups(slices: &[Slice], places: &[Places], problems: &mut Vec<Problem>) {
    if slices.iter().all(|slice| slice.parallel_group.is_none()) {
        return;
    }
    for (index, (slice, overlaps)) in slices.iter().zip(touchpoints::overlaps(slices)).enumerate() {
        let mut earlier = overlaps
            .ones()
            .take_while(|&other| other < index)
            .map(|other| &slices[other]);
        // Slices whose repo is unknown may well be in different ones.
        if !slice.repo.as_str().is_empty()
            && let Some(other) = earlier.find(|other| slice.shares_group(other))
            && let Some((ours, theirs)) = touchpoints::example(slice, other)
        {
            let message = format!(
                "`{ours}` overlaps `{theirs}` of slice {}, in the same parallel group; take one slice out of the group",
                other.number
            );
            problems.push(Problem::new(places[index].touchpoints, message));
        }
    }
}
