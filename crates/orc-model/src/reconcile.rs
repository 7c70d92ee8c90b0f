//! Tells which task each slice of an edited plan is.

use crate::names::RepoName;
use crate::plan::Slice;

/// A task that came from the plan as it was.
pub struct Known<'a> {
    pub number: u32,
    pub title: &'a str,
    pub repo: &'a RepoName,
    pub begun: bool,
}

type Rule<'a> = dyn Fn(&Slice, &Known) -> bool + 'a;

/// For each slice, the index of its task in `known`, or `None` if it is new.
///
/// The title counts before the number, because inserting a slice renumbers the rest.
pub fn pair(slices: &[Slice], known: &[Known]) -> Vec<Option<usize>> {
    let same_title = |slice: &Slice, task: &Known| slice.title.eq_ignore_ascii_case(task.title);
    // Where there is work already, another title may be other work, which must be neither taken for done nor built on it.
    let retitled = |slice: &Slice, task: &Known| slice.number == task.number && !task.begun;
    let rules: [&Rule; 3] = [
        &|slice, task| slice.number == task.number && same_title(slice, task),
        &same_title,
        &retitled,
    ];
    let mut pairs = vec![None; slices.len()];
    let mut free: Vec<usize> = (0..known.len()).collect();
    for rule in rules {
        for (slice, pair) in slices
            .iter()
            .zip(&mut pairs)
            .filter(|(_, pair)| pair.is_none())
        {
            let found = free
                .iter()
                .position(|index| *known[*index].repo == slice.repo && rule(slice, &known[*index]));
            *pair = found.map(|position| free.remove(position));
        }
    }
    pairs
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
