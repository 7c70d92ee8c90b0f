//! Defines the work that a node is asked to do, and the result that it returns.

use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::CheckResult;
use orc_model::sandbox::Denial;
use orc_model::test_results::{TestReport, TestSelection};
use orc_model::unfinished::Unfinished;
use orc_sys::process::End;
use serde::{Deserialize, Serialize};

use crate::agent::Assignment;
use crate::checks::{CheckSet, Spoiled, Subject, Trees, Trial};
use crate::tree::{Access, Snapshot};

/// Stands in a prompt for the path of the tree, which only the node knows.
pub const TREE: &str = "<<orc: the tree>>";

pub type Commits = Vec<(RepoName, Oid)>;

/// The work of one job.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Runs a worker on a task.
    Attempt(Box<AttemptOrder>),
    /// Runs a repo's own checks for the branch `base`, or the cross-repo checks if there is none.
    Checks {
        base: Option<Branch>,
        trees: Commits,
        before: Commits,
        tests: TestSelection,
    },
    /// Runs `setup` and a repo's checks on the branch `base`, and then on spoiled sources.
    Trial {
        base: Branch,
        trees: Commits,
        before: Commits,
        is_handed_over: bool,
        spoiled: Option<Spoiled>,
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
    Checks(Vec<Checked>),
    Trial(Box<Trial<Checked>>),
    /// The job was stopped before it had a result.
    Stopped,
}

/// The result of one check, with the parts that a [`CheckResult`] does not serialize.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checked {
    pub result: CheckResult,
    /// The content of its log.
    pub output: String,
    pub report: TestReport,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempted {
    pub end: End,
    /// What the sandbox has refused the worker.
    pub denials: Vec<Denial>,
    /// Whether the node's login has been refreshed since the worker started.
    #[serde(default)]
    pub has_newer_login: bool,
    /// The base in the order, repeated because the orc process that sent it may have died since.
    pub base: Oid,
    pub start: Oid,
    pub snapshot: Snapshot,
    pub unfinished: Option<Unfinished>,
    /// The diff that a read-only worker proposes. It is `Some(None)` if the diff is too long.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub proposal: Option<Option<Vec<u8>>>,
}

/// Deserializes a field that is present, so that a null differs from a missing field.
fn present<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<Option<Option<Vec<u8>>>, D::Error> {
    Option::deserialize(value).map(Some)
}

impl Order {
    /// Returns the order that runs the checks of `subject`.
    pub fn checks(subject: &Subject) -> Self {
        let base = match &subject.checks {
            CheckSet::Repo(base) => Some(base.clone()),
            _ => None,
        };
        Self::Checks {
            base,
            trees: by_repo_name(&subject.trees),
            before: by_repo_name(&subject.before),
            tests: subject.tests.clone(),
        }
    }

    /// Returns the order for a trial of `subject`, which is for the branch `base`.
    pub fn trial(subject: &Subject, base: &Branch, spoiled: Option<&Spoiled>) -> Self {
        Self::Trial {
            base: base.clone(),
            trees: by_repo_name(&subject.trees),
            before: by_repo_name(&subject.before),
            is_handed_over: subject.is_handed_over,
            spoiled: spoiled.cloned(),
        }
    }

    /// Returns the commits that the node needs, by repo. The job is for the first repo.
    pub fn commits(&self) -> Vec<(RepoName, Vec<Oid>)> {
        let all = match self {
            Self::Checks { trees, before, .. } => [trees.clone(), before.clone()].concat(),
            Self::Trial {
                trees,
                before,
                spoiled,
                ..
            } => {
                let mut commits = [trees.clone(), before.clone()].concat();
                if let (Some((repo, _)), Some(spoiled)) = (trees.first(), spoiled) {
                    commits.push((repo.clone(), spoiled.commit.clone()));
                }
                commits
            }
            Self::Attempt(order) => order.commits(),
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

impl AttemptOrder {
    /// Returns every commit that the attempt's trees need, each with its repo. The attempt's own
    /// repo comes first.
    fn commits(&self) -> Commits {
        let (_, base) = &self.base;
        let mut commits = vec![
            (self.repo.clone(), self.start.clone()),
            (self.repo.clone(), base.clone()),
        ];
        if let Some((_, extra)) = &self.extra {
            commits.push((self.repo.clone(), extra.clone()));
        }
        commits.extend_from_slice(&self.needs);
        commits
    }
}

fn by_repo_name(trees: &Trees) -> Commits {
    trees
        .iter()
        .map(|(repo, commit)| (repo.name.clone(), commit.clone()))
        .collect()
}
