//! What a node is asked to do, and what it gives back.

use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::CheckResult;
use orc_model::unfinished::Unfinished;
use orc_sys::process::End;
use serde::{Deserialize, Serialize};

use crate::agent::Assignment;
use crate::checks::{Subject, Suite, Trees};
use crate::tree::{Access, Snapshot};

/// In a prompt, the path of the tree, which only the node knows.
pub const TREE: &str = "<<orc: the tree>>";

pub type Commits = Vec<(RepoName, Oid)>;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Attempt(Box<AttemptOrder>),
    /// `base` is that of a repo's own checks; without one they are those across repos.
    Checks {
        base: Option<Branch>,
        trees: Commits,
        before: Commits,
    },
}

#[derive(Serialize, Deserialize)]
pub struct AttemptOrder {
    pub repo: RepoName,
    pub start: Oid,
    pub branch: Branch,
    pub base: (Branch, Oid),
    pub extra: Option<(Branch, Oid)>,
    pub needs: Commits,
    pub agent: String,
    pub exec: Option<String>,
    pub access: Access,
    pub budget_usd: Option<f64>,
    pub title: String,
    pub assignment: Assignment,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome {
    Attempt(Box<Attempted>),
    /// Each with all of its output.
    Checks(Vec<(CheckResult, String)>),
    /// Before there was anything to give back.
    Stopped,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempted {
    pub end: End,
    /// As in the order, which may have come from an orc that has died since.
    pub base: Oid,
    pub start: Oid,
    pub snapshot: Snapshot,
    pub unfinished: Option<Unfinished>,
    /// The diff of a read-only worker; `Some(None)` if it is too long.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub proposal: Option<Option<Vec<u8>>>,
}

/// Tells a null from a field that is left out.
fn present<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<Option<Option<Vec<u8>>>, D::Error> {
    Option::deserialize(value).map(Some)
}

impl Order {
    pub fn checks(subject: &Subject) -> Self {
        let named = |trees: &Trees| {
            trees
                .iter()
                .map(|(repo, commit)| (repo.name.clone(), commit.clone()))
                .collect()
        };
        let base = if let Suite::Repo(base) = &subject.suite {
            Some(base.clone())
        } else {
            None
        };
        Self::Checks {
            base,
            trees: named(&subject.trees),
            before: named(&subject.before),
        }
    }

    /// The commits that the node has to have, repo by repo. The first repo is the one that the job is for.
    pub fn commits(&self) -> Vec<(RepoName, Vec<Oid>)> {
        let all = match self {
            Self::Checks { trees, before, .. } => [trees.clone(), before.clone()].concat(),
            Self::Attempt(order) => {
                let own = [&order.start, &order.base.1]
                    .into_iter()
                    .chain(order.extra.iter().map(|(_, commit)| commit));
                own.map(|commit| (order.repo.clone(), commit.clone()))
                    .chain(order.needs.iter().cloned())
                    .collect()
            }
        };
        let mut by_repo: Vec<(RepoName, Vec<Oid>)> = Vec::new();
        for (repo, commit) in all {
            match by_repo.iter_mut().find(|(known, _)| *known == repo) {
                Some((_, commits)) if commits.contains(&commit) => {}
                Some((_, commits)) => commits.push(commit),
                None => by_repo.push((repo, vec![commit])),
            }
        }
        by_repo
    }
}
