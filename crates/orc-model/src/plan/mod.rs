//! A plan in Markdown: reading it, checking it, and ordering its slices.

mod check;
mod fields;
mod heading;
mod inline;
mod lines;
mod merge_order;
mod order;
mod outline;
#[cfg(test)]
mod properties;
mod slice;
#[cfg(test)]
mod tests;
mod touchpoints;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::names::RepoName;
use crate::{graph, suggest};

pub const MAX_BYTES: usize = crate::limits::PLAN_FILE.max;
pub const MAX_SLICES: usize = crate::limits::PLAN_SLICES.max;

/// One thing wrong with a plan. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    pub title: Option<String>,
    /// All text but the title, the contract and the slices.
    pub context: String,
    pub contract: Option<String>,
    pub merge_order: Option<Vec<RepoName>>,
    pub slices: Vec<Slice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Slice {
    pub number: u32,
    pub line: usize,
    pub title: String,
    pub repo: RepoName,
    pub description: String,
    pub acceptance: Vec<String>,
    pub touchpoints: Vec<String>,
    pub depends_on: Vec<u32>,
    pub est_loc: Option<u32>,
    pub parallel_group: Option<String>,
    pub ships_as_stack: bool,
    pub agent: Option<String>,
}

impl Plan {
    /// `repos` in their order, but each after those with a slice that one of its own depends on.
    pub fn in_order_of_slices(&self, repos: &[RepoName]) -> Vec<RepoName> {
        let repo_of: HashMap<_, _> = self
            .slices
            .iter()
            .map(|slice| (slice.number, &slice.repo))
            .collect();
        let mut needs: HashSet<_> = (self.slices.iter())
            .flat_map(|slice| {
                slice
                    .depends_on
                    .iter()
                    .filter_map(|other| Some((&slice.repo, *repo_of.get(other)?)))
            })
            .collect();
        for between in repos {
            let users = repos
                .iter()
                .filter(|user| needs.contains(&(*user, between)));
            let needed = || {
                repos
                    .iter()
                    .filter(|needed| needs.contains(&(between, *needed)))
            };
            let through: Vec<_> = users
                .flat_map(|user| needed().map(move |needed| (user, needed)))
                .collect();
            needs.extend(through);
        }
        graph::needed_first(repos, &[], |user, needed| needs.contains(&(user, needed)))
    }
}

/// Reads a plan for a workspace of `repos`, or gives all its problems in the order of their lines.
pub fn parse(text: &str, repos: &[RepoName]) -> Result<Plan, Vec<Problem>> {
    if text.len() > MAX_BYTES {
        let message = format!(
            "the plan is larger than {} MiB; split it into several plans",
            MAX_BYTES >> 20
        );
        return Err(vec![Problem::new(1, message)]);
    }
    let mut problems = Vec::new();
    let text = lines::normalize(text);
    let lines = lines::classify(&text, &mut problems);
    let outline = outline::read(&lines, &mut problems);
    if let Some(extra) = outline.slices.get(MAX_SLICES) {
        let message =
            format!("the plan has more than {MAX_SLICES} slices; split it into several plans");
        return Err(vec![Problem::new(extra.line, message)]);
    }
    if outline.slices.is_empty() && problems.is_empty() {
        problems.push(Problem::new(
            1,
            format!(
                "the plan has no slices; add a heading such as {}",
                heading::EXAMPLE
            ),
        ));
    }
    let merge_order = merge_order::read(&lines, repos, &mut problems);
    let (slices, places): (Vec<_>, Vec<_>) = outline
        .slices
        .iter()
        .map(|section| slice::read(section, repos, &mut problems))
        .unzip();
    check::across(&slices, &places, &mut problems);
    if !problems.is_empty() {
        problems.sort_by_key(|problem| problem.line);
        return Err(problems);
    }
    let contract = Some(lines::join(&outline.contract)).filter(|text| !text.is_empty());
    Ok(Plan {
        title: outline.title,
        context: lines::join(&outline.context),
        contract,
        merge_order,
        slices,
    })
}

impl Plan {
    /// What each slice waits for: its `depends_on`, and as few slices as keep the order within its repo.
    pub fn prerequisites(&self) -> BTreeMap<u32, Vec<u32>> {
        order::prerequisites(&self.slices)
    }

    /// The repos of the merge order, then any others that slices name.
    pub fn repos(&self) -> Vec<RepoName> {
        let mut repos = self.merge_order.clone().unwrap_or_default();
        for slice in &self.slices {
            if !repos.contains(&slice.repo) {
                repos.push(slice.repo.clone());
            }
        }
        repos
    }
}

impl Slice {
    fn shares_group(&self, other: &Self) -> bool {
        matches!((&self.parallel_group, &other.parallel_group), (Some(a), Some(b)) if a.eq_ignore_ascii_case(b))
    }
}

impl Problem {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

fn find_repo(name: &str, repos: &[RepoName]) -> Result<RepoName, String> {
    let exact = repos.iter().find(|repo| repo.as_str() == name);
    let found = exact.or_else(|| {
        repos
            .iter()
            .find(|repo| repo.as_str().eq_ignore_ascii_case(name))
    });
    found.cloned().ok_or_else(|| {
        format!(
            "there is no repo `{name:.80}`; {}",
            suggest::hint(name, repos.iter().map(RepoName::as_str))
        )
    })
}
