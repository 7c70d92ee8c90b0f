//! Finds a cycle in a dependency graph, or an order for its nodes.

use std::collections::HashMap;
use std::hash::Hash;

enum Visit {
    /// The node is on the current path, at this position.
    OnPath(usize),
    /// Everything that the node leads to has been searched, and has no cycle.
    Done,
}

/// A node on the path of the depth-first search.
struct PathEntry<N> {
    node: N,
    /// The targets of the node's edges that the search has not followed yet.
    unfollowed: std::vec::IntoIter<N>,
}

/// Returns a cycle that can be reached from `roots`, with its first node repeated at the end.
///
/// It calls `edges` once for each node. It does not recurse, so a long chain cannot overflow the
/// stack.
pub fn find_cycle<N: Clone + Eq + Hash>(
    roots: impl IntoIterator<Item = N>,
    mut edges: impl FnMut(&N) -> Vec<N>,
) -> Option<Vec<N>> {
    let mut roots = roots.into_iter();
    let mut visits = HashMap::new();
    let mut path: Vec<PathEntry<N>> = Vec::new();
    loop {
        let next = match path.last_mut() {
            Some(entry) => entry.unfollowed.next(),
            // The search ends without a cycle when no root is left.
            None => Some(roots.next()?),
        };
        let Some(node) = next else {
            if let Some(finished) = path.pop() {
                visits.insert(finished.node, Visit::Done);
            }
            continue;
        };
        match visits.get(&node) {
            Some(Visit::Done) => {}
            Some(&Visit::OnPath(start)) => {
                let mut cycle: Vec<N> = path.drain(start..).map(|entry| entry.node).collect();
                cycle.push(node);
                return Some(cycle);
            }
            None => {
                visits.insert(node.clone(), Visit::OnPath(path.len()));
                let unfollowed = edges(&node).into_iter();
                path.push(PathEntry { node, unfollowed });
            }
        }
    }
}

/// Sorts `nodes` so that each comes after those that it needs. Otherwise they keep their order.
///
/// `needs(a, b)` says whether `a` needs `b`, and must be transitive. Nodes that need each other keep
/// their order. The nodes in `fixed` keep the order that they have there, and come first unless they
/// need another node.
pub fn needed_first<N: Clone + Eq>(
    nodes: &[N],
    fixed: &[N],
    needs: impl Fn(&N, &N) -> bool,
) -> Vec<N> {
    let position_in_fixed = |node: &N| fixed.iter().position(|other| other == node);
    let must_precede = |node: &N, dependent: &N| {
        !fixed.contains(node) && needs(dependent, node) && !needs(node, dependent)
    };

    let mut remaining: Vec<&N> = nodes.iter().collect();
    remaining.sort_by_key(|node| position_in_fixed(node).unwrap_or(usize::MAX));
    let mut order = Vec::new();
    while !remaining.is_empty() {
        // Follow the needs of the first remaining node, down to one that needs nothing.
        let mut next = 0;
        while let Some(needed) = remaining
            .iter()
            .position(|node| must_precede(node, remaining[next]))
        {
            next = needed;
        }
        order.push(remaining.remove(next).clone());
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cycle_leaves_out_the_path_that_led_to_it() {
        assert_eq!(
            find_cycle([0], |&n| vec![if n == 3 { 1 } else { n + 1 }]),
            Some(vec![1, 2, 3, 1])
        );
        assert_eq!(
            find_cycle([0, 7], |&n| if n == 7 { vec![7] } else { vec![] }),
            Some(vec![7, 7])
        );
    }

    #[test]
    fn needs_move_only_what_they_have_to() {
        let is_multiple = |user: &u32, needed: &u32| user.is_multiple_of(*needed);
        assert_eq!(
            needed_first(&[7, 8, 5, 4, 2], &[], is_multiple),
            [7, 2, 4, 8, 5]
        );
        assert_eq!(
            needed_first(&[7, 2, 4, 8], &[8, 2], is_multiple),
            [4, 8, 2, 7]
        );
        assert_eq!(needed_first(&[3, 1, 2], &[], |_, _| true), [3, 1, 2]);
    }

    #[test]
    fn a_long_chain_of_diamonds_is_walked_once() {
        let mut asked = 0;
        let cycle = find_cycle(0..100_000, |&n| {
            asked += 1;
            (n + 1..100_000).take(2).collect()
        });
        assert_eq!((cycle, asked), (None, 100_000));
    }
}
