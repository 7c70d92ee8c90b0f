//! Which slices wait for which.

use std::collections::{BTreeMap, HashMap};

use fixedbitset::FixedBitSet;

use super::{Slice, touchpoints};

pub(super) fn prerequisites(slices: &[Slice]) -> BTreeMap<u32, Vec<u32>> {
    let by_number: HashMap<u32, usize> = slices.iter().map(|slice| slice.number).zip(0..).collect();
    let explicit: Vec<Vec<usize>> = slices
        .iter()
        .map(|slice| {
            slice
                .depends_on
                .iter()
                .filter_map(|number| by_number.get(number).copied())
                .collect()
        })
        .collect();
    let overlaps = touchpoints::overlaps(slices);
    let exclusive = |a: usize, b: usize| {
        let (first, second) = (&slices[a], &slices[b]);
        let may_overlap =
            || first.touchpoints.is_empty() || second.touchpoints.is_empty() || overlaps[a][b];
        first.repo == second.repo && !first.shares_group(second) && may_overlap()
    };

    let order = sequence(&explicit, exclusive);
    let mut ancestors = vec![FixedBitSet::new(); slices.len()];
    let mut prerequisites = BTreeMap::new();
    for (position, &index) in order.iter().enumerate() {
        let mut reached = FixedBitSet::with_capacity(slices.len());
        let mut numbers = Vec::new();
        // Nearest first, so that each edge makes the most of the others needless.
        let candidates = explicit[index].iter().map(|&other| (other, true));
        for (other, stated) in
            candidates.chain(order[..position].iter().rev().map(|&other| (other, false)))
        {
            if stated || !reached[other] && exclusive(index, other) {
                reached.insert(other);
                reached.union_with(&ancestors[other]);
                numbers.push(slices[other].number);
            }
        }
        numbers.sort_unstable();
        ancestors[index] = reached;
        prerequisites.insert(slices[index].number, numbers);
    }
    prerequisites
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    OnPath,
    Placed,
}

/// Orders slices after their explicit dependencies, and exclusive ones as written unless that closes a cycle.
fn sequence(explicit: &[Vec<usize>], exclusive: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let count = explicit.len();
    let mut state = vec![State::Waiting; count];
    let mut unmet = explicit.to_vec();
    let mut earlier: Vec<_> = (0..count).map(|index| 0..index).collect();
    let mut order = Vec::with_capacity(count);
    // Each step, with whether only the written order led to it.
    let mut path: Vec<(usize, bool)> = Vec::new();
    for root in 0..count {
        if state[root] == State::Waiting {
            path.push((root, false));
        }
        while let Some(&(index, _)) = path.last() {
            state[index] = State::OnPath;
            match unmet[index].last().map(|&other| (other, state[other])) {
                Some((_, State::Placed)) => drop(unmet[index].pop()),
                Some((other, State::Waiting)) => path.push((other, false)),
                Some((_, State::OnPath)) => match path.iter().rposition(|&(_, implied)| implied) {
                    Some(step) => path
                        .drain(step..)
                        .for_each(|(index, _)| state[index] = State::Waiting),
                    // A cycle of explicit dependencies, which `parse` refuses.
                    None => drop(unmet[index].pop()),
                },
                None => match earlier[index]
                    .find(|&other| state[other] == State::Waiting && exclusive(index, other))
                {
                    Some(other) => path.push((other, true)),
                    None => {
                        state[index] = State::Placed;
                        order.push(index);
                        path.pop();
                    }
                },
            }
        }
    }
    order
}
