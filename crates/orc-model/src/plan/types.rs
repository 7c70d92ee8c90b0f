//! A plan after it has been read.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::problem::Problem;
use crate::graph;
use crate::names::RepoName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub title: Option<String>,
    /// All text but the title, the contract and the slices.
    pub context: String,
    pub contract: Option<String>,
    pub merge_order: Option<Vec<RepoName>>,
    /// The work that is left to do.
    pub slices: Vec<Slice>,
    /// The slices that the plan has ticked off. They become no tasks.
    pub done: Vec<Slice>,
    /// The lines that look like work or like a dependency, and were not read as that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Problem>,
}

/// One piece of work in one repo, which becomes a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Slice {
    pub number: u32,
    /// What the plan calls it, if that is not its number, such as `1a` or `2.1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The line of its heading or list item.
    pub line: usize,
    pub title: String,
    pub repo: RepoName,
    pub description: String,
    pub acceptance: Vec<String>,
    /// The paths and globs that it expects to change.
    pub touchpoints: Vec<String>,
    pub depends_on: Vec<u32>,
    /// The estimated number of changed lines.
    pub est_loc: Option<u32>,
    pub parallel_group: Option<String>,
    pub ships_as_stack: bool,
    /// Whether its worker may change what the existing tests expect.
    pub changes_tests: bool,
    pub agent: Option<String>,
}

impl Plan {
    /// Returns the repos of the merge order, then any others that slices name.
    pub fn repos(&self) -> Vec<RepoName> {
        let mut repos = self.merge_order.clone().unwrap_or_default();
        for slice in &self.slices {
            if !repos.contains(&slice.repo) {
                repos.push(slice.repo.clone());
            }
        }
        repos
    }

    /// Sorts `repos` so that each comes after the repos whose slices its own slices depend on.
    ///
    /// Otherwise they keep their order.
    pub fn sort_repos_by_dependencies(&self, repos: &[RepoName]) -> Vec<RepoName> {
        let mut needs = self.dependencies_between_repos();
        // This is Warshall's algorithm, as `needed_first` wants a transitive relation.
        for middle in repos {
            for dependent in repos {
                if !needs.contains(&(dependent, middle)) {
                    continue;
                }
                for needed in repos {
                    if needs.contains(&(middle, needed)) {
                        needs.insert((dependent, needed));
                    }
                }
            }
        }
        graph::needed_first(repos, &[], |dependent, needed| {
            needs.contains(&(dependent, needed))
        })
    }

    /// Returns each pair of repos in which a slice of the first depends on a slice of the second.
    fn dependencies_between_repos(&self) -> HashSet<(&RepoName, &RepoName)> {
        let repo_of: HashMap<u32, &RepoName> = self
            .slices
            .iter()
            .map(|slice| (slice.number, &slice.repo))
            .collect();
        let mut pairs = HashSet::new();
        for slice in &self.slices {
            for number in &slice.depends_on {
                if let Some(needed) = repo_of.get(number) {
                    pairs.insert((&slice.repo, *needed));
                }
            }
        }
        pairs
    }
}

impl Slice {
    /// Returns what the plan calls the slice.
    pub fn name(&self) -> String {
        match &self.label {
            Some(label) => label.clone(),
            None => self.number.to_string(),
        }
    }

    /// Returns whether the plan puts both slices in the same parallel group.
    pub(super) fn shares_group(&self, other: &Self) -> bool {
        match (&self.parallel_group, &other.parallel_group) {
            (Some(ours), Some(theirs)) => ours.eq_ignore_ascii_case(theirs),
            _ => false,
        }
    }
}
