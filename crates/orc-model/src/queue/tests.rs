//! The planner against a simulated repo, in which a tree is the set of changes that it has.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Queue;

type Tree = BTreeSet<usize>;

/// Stands for a commit that a person has put on the target, and that breaks it.
const BREAKAGE: usize = 1000;

#[derive(Clone, Debug, Default)]
struct World {
    changes: usize,
    /// Each waits for the other of its pair to land, which has a lower number.
    edges: Vec<(usize, usize)>,
    bad: BTreeSet<usize>,
    fail_together: Vec<(usize, usize)>,
    conflict: Vec<(usize, usize)>,
    /// The change that fixes a target which is broken from the start.
    fixer: Option<usize>,
    /// The runs of the checks during which someone else moves the target.
    moves_during: BTreeSet<usize>,
}

#[derive(Default)]
struct Outcome {
    target: Tree,
    checked: BTreeMap<Tree, bool>,
    /// Each with the target as it was then.
    turned_away: BTreeMap<usize, Tree>,
}

impl World {
    fn passes(&self, tree: &Tree) -> bool {
        let broken =
            tree.contains(&BREAKAGE) && self.fixer.is_none_or(|fixer| !tree.contains(&fixer));
        !broken
            && self.bad.is_disjoint(tree)
            && !self
                .fail_together
                .iter()
                .any(|(a, b)| tree.contains(a) && tree.contains(b))
    }

    fn conflicts(&self, change: usize, tree: &Tree) -> bool {
        self.conflict
            .iter()
            .any(|&(a, b)| change == a && tree.contains(&b) || change == b && tree.contains(&a))
    }

    /// Drives queues as the engine does, until no task is ready.
    fn run(&self) -> Outcome {
        let mut out = Outcome {
            target: self.fixer.iter().map(|_| BREAKAGE).collect(),
            ..Outcome::default()
        };
        let (mut parked, mut moves) = (BTreeMap::new(), self.moves_during.clone());
        loop {
            let is_ready = |change: &usize| {
                let unmet = self
                    .edges
                    .iter()
                    .any(|(earlier, later)| later == change && !out.target.contains(earlier));
                !unmet
                    && !out.target.contains(change)
                    && !out.turned_away.contains_key(change)
                    && parked.get(change) != Some(&out.target)
            };
            let mut queue = Queue::new((0..self.changes).filter(is_ready).collect());
            if queue.batch().is_empty() {
                return out;
            }
            'batches: while !queue.batch().is_empty() {
                let mut tree = out.target.clone();
                for (index, change) in queue.batch().to_vec().into_iter().enumerate() {
                    if self.conflicts(change, &tree) {
                        out.turned_away.extend(
                            queue
                                .conflicted(index)
                                .map(|change| (change, out.target.clone())),
                        );
                        continue 'batches;
                    }
                    tree.insert(change);
                }
                let passed = *out
                    .checked
                    .entry(tree.clone())
                    .or_insert_with(|| self.passes(&tree));
                if !passed {
                    let red = !*out
                        .checked
                        .entry(out.target.clone())
                        .or_insert_with(|| self.passes(&out.target));
                    let leaving = queue.failed(red).map(|change| (change, out.target.clone()));
                    if red {
                        &mut parked
                    } else {
                        &mut out.turned_away
                    }
                    .extend(leaving);
                } else if moves.remove(&out.checked.len()) {
                    out.target.insert(BREAKAGE + 1 + out.checked.len());
                    queue.target_moved();
                } else {
                    // The planner says what has landed; that must be the very tree that passed.
                    out.target.extend(queue.landed());
                    assert_eq!(
                        out.checked.get(&out.target),
                        Some(&true),
                        "moved to an unchecked tree"
                    );
                }
            }
        }
    }
}

fn worlds() -> impl Strategy<Value = World> {
    (2..40_usize).prop_flat_map(|changes| {
        let pairs = |most| {
            let ordered = |pairs: Vec<(usize, usize)>| {
                pairs
                    .into_iter()
                    .filter(|(a, b)| a != b)
                    .map(|(a, b)| (a.min(b), a.max(b)))
                    .collect()
            };
            vec((0..changes, 0..changes), 0..most).prop_map(ordered)
        };
        let fixer = proptest::option::weighted(0.2, 0..changes);
        (
            pairs(20),
            btree_set(0..changes, 0..2 + changes / 8),
            pairs(4),
            pairs(6),
            fixer,
            btree_set(0..20_usize, 0..3),
        )
            .prop_map(
                move |(edges, bad, fail_together, conflict, fixer, moves_during)| World {
                    changes,
                    edges,
                    bad,
                    fail_together,
                    conflict,
                    fixer,
                    moves_during,
                },
            )
    })
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_target_moves_only_to_checked_trees_and_every_good_change_lands(world in worlds()) {
        let out = world.run();
        let cannot_join = |change: usize, target: &Tree| {
            world.conflicts(change, target) || !world.passes(&target.iter().copied().chain([change]).collect())
        };
        for change in (0..world.changes).filter(|change| !out.target.contains(change)) {
            let waits = world.edges.iter().any(|&(earlier, later)| later == change && !out.target.contains(&earlier));
            let target = out.turned_away.get(&change).unwrap_or(&out.target);
            prop_assert!(waits || cannot_join(change, target), "{change} is good and has not landed");
        }
    }
}

#[test]
fn thirty_two_changes_cost_one_run_and_with_a_culprit_at_most_eight() {
    let good = World {
        changes: 32,
        ..World::default()
    };
    assert_eq!(good.run().checked.len(), 1);
    for culprit in 0..32 {
        let out = World {
            bad: [culprit].into(),
            ..good.clone()
        }
        .run();
        assert_eq!(
            (
                out.target.len(),
                out.turned_away.into_keys().collect::<Vec<_>>()
            ),
            (31, vec![culprit])
        );
        assert!(out.checked.len() <= 8, "{} runs", out.checked.len());
    }
}
