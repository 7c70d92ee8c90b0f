//! Matches the slices of an edited plan with the tasks that its earlier version created.

use crate::names::RepoName;
use crate::plan::Slice;

/// A task that came from the plan before it was edited.
pub struct Known<'a> {
    pub number: u32,
    pub title: &'a str,
    pub repo: &'a RepoName,
    /// Whether any work has been done on it.
    pub begun: bool,
}

/// Returns, for each slice, the index of its task in `known`, or `None` if the slice is new.
///
/// Each rule is applied to all slices before the next, weaker rule. The title counts before the
/// number, because inserting a slice renumbers the rest.
pub fn pair(slices: &[Slice], known: &[Known]) -> Vec<Option<usize>> {
    let rules: [fn(&Slice, &Known) -> bool; 3] = [is_unchanged, has_same_title, is_retitled];
    let mut pairs = vec![None; slices.len()];
    let mut unpaired: Vec<usize> = (0..known.len()).collect();
    for rule in rules {
        for (slice, task_index) in slices.iter().zip(&mut pairs) {
            if task_index.is_some() {
                continue;
            }
            let matches = |task: &Known| *task.repo == slice.repo && rule(slice, task);
            if let Some(position) = unpaired.iter().position(|&index| matches(&known[index])) {
                *task_index = Some(unpaired.remove(position));
            }
        }
    }
    pairs
}

fn is_unchanged(slice: &Slice, task: &Known) -> bool {
    slice.number == task.number && has_same_title(slice, task)
}

fn has_same_title(slice: &Slice, task: &Known) -> bool {
    slice.title.eq_ignore_ascii_case(task.title)
}

/// Returns whether `slice` is `task` under a new title.
///
/// This is assumed only while no work has begun. A new title may describe different work, which
/// must neither count as done nor be built on the old task's work.
fn is_retitled(slice: &Slice, task: &Known) -> bool {
    slice.number == task.number && !task.begun
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(plan: &str, known: &[(u32, &str, bool)]) -> Vec<Option<usize>> {
        let repo = &RepoName::new("app");
        let known: Vec<_> = known
            .iter()
            .map(|&(number, title, begun)| Known {
                number,
                title,
                repo,
                begun,
            })
            .collect();
        pair(
            &crate::plan::parse(plan, std::slice::from_ref(repo))
                .unwrap()
                .slices,
            &known,
        )
    }

    #[test]
    fn an_inserted_slice_is_new_and_the_renumbered_ones_are_not() {
        let plan = "### Slice 1: Schema\n### Slice 2: Token\n### Slice 3: Form\n";
        assert_eq!(
            pairs(plan, &[(1, "Token", true), (2, "Form", false)]),
            [None, Some(0), Some(1)]
        );
    }

    #[test]
    fn only_a_slice_that_has_not_begun_can_be_retitled() {
        assert_eq!(
            pairs(
                "### Slice 1: Add v2 endpoint\n",
                &[(1, "Add v1 endpoint", true)]
            ),
            [None]
        );
        assert_eq!(
            pairs("### Slice 1: Rate limits\n", &[(1, "Token endpoint", true)]),
            [None]
        );
        assert_eq!(
            pairs(
                "### Slice 1: Rate limits\n",
                &[(1, "Token endpoint", false)]
            ),
            [Some(0)]
        );
    }
}
