//! Finding a cycle in a dependency graph, and an order for it.

use std::collections::HashMap;
use std::hash::Hash;

enum Visit {
    OnPath(usize),
    Done,
}

/// A cycle that can be reached from `roots`, with its first node repeated at the end.
///
/// Asks for each node's edges once, and keeps its own stack so that no chain is too long.
pub fn find_cycle<N: Clone + Eq + Hash>(
    roots: impl IntoIterator<Item = N>,
    mut edges: impl FnMut(&N) -> Vec<N>,
) -> Option<Vec<N>> {
    let mut roots = roots.into_iter();
    let mut visits = HashMap::new();
    let mut path: Vec<(N, std::vec::IntoIter<N>)> = Vec::new();
    loop {
        let next = match path.last_mut() {
            Some((_, targets)) => targets.next(),
            None => Some(roots.next()?),
        };
        let Some(node) = next else {
            visits.extend(path.pop().map(|(node, _)| (node, Visit::Done)));
            continue;
        };
        match visits.get(&node) {
            Some(Visit::Done) => {}
            Some(&Visit::OnPath(at)) => {
                return Some(
                    path.drain(at..)
                        .map(|(node, _)| node)
                        .chain([node])
                        .collect(),
                );
            }
            None => {
                visits.insert(node.clone(), Visit::OnPath(path.len()));
                let targets = edges(&node).into_iter();
                path.push((node, targets));
            }
        }
    }
}

/// `nodes` in their order, but each after those that it needs. `needs` must be transitive. Nodes that need each other
/// keep their order, and so do those in `fixed`, which otherwise come first.
pub fn needed_first<N: Clone + Eq>(
    nodes: &[N],
    fixed: &[N],
    needs: impl Fn(&N, &N) -> bool,
) -> Vec<N> {
    let mut left: Vec<_> = nodes.iter().collect();
    left.sort_by_key(|node| {
        fixed
            .iter()
            .position(|known| known == *node)
            .unwrap_or(usize::MAX)
    });
    let mut order = Vec::new();
    while !left.is_empty() {
        let awaited_by = |user: &N| {
            left.iter()
                .position(|node| !fixed.contains(node) && needs(user, node) && !needs(node, user))
        };
        let mut next = 0;
        while let Some(needed) = awaited_by(left[next]) {
            next = needed;
        }
        order.push(left.remove(next).clone());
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
