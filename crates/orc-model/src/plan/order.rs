//! Decides which slices wait for which.
//!
//! A slice waits for its `depends_on`. Two slices also must not run at once if they conflict, which
//! means that they may touch the same file. Those run in the order in which they are written.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::touchpoints;
use super::types::{Plan, Slice};

impl Plan {
    /// Returns, for each slice's number, the numbers of the slices that it waits for.
    ///
    /// These are its `depends_on`, and as few others as keep conflicting slices apart.
    pub fn prerequisites(&self) -> BTreeMap<u32, Vec<u32>> {
        prerequisites(&self.slices)
    }
}

/// Puts the slices in an order that respects `depends_on`, and then makes each wait for the earlier
/// slices that it conflicts with, unless it waits for them through another slice already.
pub(super) fn prerequisites(slices: &[Slice]) -> BTreeMap<u32, Vec<u32>> {
    let graph = SliceGraph::new(slices);
    let order = Sorter::new(&graph).sort();
    // This holds, for each slice, all those that it waits for, directly or not.
    let mut ancestors = vec![FixedBitSet::new(); slices.len()];
    let mut prerequisites = BTreeMap::new();
    for (position, &index) in order.iter().enumerate() {
        let mut waits_for = graph.dependencies[index].clone();
        let mut already_awaited = FixedBitSet::with_capacity(slices.len());
        for &other in &waits_for {
            already_awaited.insert(other);
            already_awaited.union_with(&ancestors[other]);
        }
        // The nearest slice comes first, as waiting for it makes the most other edges needless.
        for &other in order[..position].iter().rev() {
            if !already_awaited[other] && graph.have_conflict(index, other) {
                already_awaited.insert(other);
                already_awaited.union_with(&ancestors[other]);
                waits_for.push(other);
            }
        }
        ancestors[index] = already_awaited;

        let mut numbers: Vec<u32> = waits_for
            .iter()
            .map(|&other| slices[other].number)
            .collect();
        numbers.sort_unstable();
        prerequisites.insert(slices[index].number, numbers);
    }
    prerequisites
}

/// The relations between slices, by their indexes.
struct SliceGraph<'a> {
    slices: &'a [Slice],
    /// What each slice lists in `depends_on`.
    dependencies: Vec<Vec<usize>>,
    overlaps: Vec<FixedBitSet>,
}

impl<'a> SliceGraph<'a> {
    fn new(slices: &'a [Slice]) -> Self {
        let index_of: HashMap<u32, usize> =
            slices.iter().map(|slice| slice.number).zip(0..).collect();
        let mut dependencies = Vec::new();
        for slice in slices {
            let indexes = slice
                .depends_on
                .iter()
                .filter_map(|number| index_of.get(number));
            dependencies.push(indexes.copied().collect());
        }
        Self {
            slices,
            dependencies,
            overlaps: touchpoints::overlaps(slices),
        }
    }

    /// Returns whether two slices must not run at once. One without touchpoints may touch anything.
    fn have_conflict(&self, a: usize, b: usize) -> bool {
        let first = &self.slices[a];
        let second = &self.slices[b];
        if first.repo != second.repo || first.shares_group(second) {
            return false;
        }
        first.touchpoints.is_empty() || second.touchpoints.is_empty() || self.overlaps[a][b]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unvisited,
    /// The search is placing the slices that have to precede this one.
    OnPath,
    /// The slice is in the order.
    Placed,
}

/// A slice on the search path, with the reason why it has to precede the one before it.
#[derive(Clone, Copy)]
struct Step {
    index: usize,
    /// Whether only the written order led here, as opposed to a `depends_on`.
    is_optional: bool,
}

/// A depth-first search that puts each slice after its dependencies, and conflicting slices in
/// their written order unless that would close a cycle. It keeps its own stack, as plans are long.
struct Sorter<'a> {
    graph: &'a SliceGraph<'a>,
    states: Vec<State>,
    /// For each slice, the dependencies that are not known to be placed.
    unmet: Vec<Vec<usize>>,
    /// For each slice, the earlier ones that have not been tested for a conflict with it.
    untested: Vec<Range<usize>>,
    path: Vec<Step>,
    order: Vec<usize>,
}

impl<'a> Sorter<'a> {
    fn new(graph: &'a SliceGraph<'a>) -> Self {
        let count = graph.slices.len();
        Self {
            graph,
            states: vec![State::Unvisited; count],
            unmet: graph.dependencies.clone(),
            untested: (0..count).map(|index| 0..index).collect(),
            path: Vec::new(),
            order: Vec::with_capacity(count),
        }
    }

    /// Returns the indexes of all slices, each after those that have to precede it.
    fn sort(mut self) -> Vec<usize> {
        for root in 0..self.states.len() {
            if self.states[root] == State::Unvisited {
                self.path.push(Step {
                    index: root,
                    is_optional: false,
                });
            }
            while let Some(&Step { index, .. }) = self.path.last() {
                self.states[index] = State::OnPath;
                match self.unmet[index].last() {
                    Some(&dependency) => self.follow_dependency(index, dependency),
                    None => self.follow_conflict_or_place(index),
                }
            }
        }
        self.order
    }

    /// Takes one step for the slice `index`, whose next unmet dependency is `dependency`.
    fn follow_dependency(&mut self, index: usize, dependency: usize) {
        match self.states[dependency] {
            State::Unvisited => self.path.push(Step {
                index: dependency,
                is_optional: false,
            }),
            State::Placed => {
                self.unmet[index].pop();
            }
            State::OnPath => match self.path.iter().rposition(|step| step.is_optional) {
                // The written order has closed a cycle, so the search backs out of that step.
                Some(position) => {
                    for step in self.path.drain(position..) {
                        self.states[step.index] = State::Unvisited;
                    }
                }
                // This is a cycle of `depends_on` alone, which `parse` refuses.
                None => {
                    self.unmet[index].pop();
                }
            },
        }
    }

    /// Takes one step for the slice `index`, whose dependencies are all placed.
    ///
    /// If an earlier slice that conflicts with it is still unvisited, the search goes there first.
    /// Otherwise the slice is placed.
    fn follow_conflict_or_place(&mut self, index: usize) {
        // `find` advances the range, so no pair of slices is tested twice.
        let earlier = self.untested[index].find(|&other| {
            self.states[other] == State::Unvisited && self.graph.have_conflict(index, other)
        });
        match earlier {
            Some(other) => self.path.push(Step {
                index: other,
                is_optional: true,
            }),
            None => {
                self.states[index] = State::Placed;
                self.order.push(index);
                self.path.pop();
            }
        }
    }
}
