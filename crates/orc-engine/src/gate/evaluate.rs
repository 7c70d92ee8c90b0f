//! Checks candidates exactly as they would land.

use orc_model::names::{Branch, Oid, RepoName};

use crate::checks::{self, Reuse, Subject};
use crate::error::Result;
use crate::git::Repo;
use crate::progress::{Stage, Watch};
use crate::records::{CheckResult, CheckRun, Flow};
use crate::store::Shipped;
use crate::sync::{self, Synced, Target};
use crate::workspace::Workspace;

/// A commit that a target could move to.
pub struct Candidate<'a> {
    pub target: Target<'a>,
    /// The target as it was when the candidate was built on it.
    pub from: Synced,
    pub commit: Oid,
    /// The decided patch sets in it, each with the commit that brings it.
    pub cargo: Vec<(Shipped, Oid)>,
}

/// Candidates whose very trees have passed their checks.
pub struct Cleared<'a>(Vec<(Candidate<'a>, CheckRun)>);

impl<'a> Cleared<'a> {
    pub fn parts(&self) -> &[(Candidate<'a>, CheckRun)] {
        &self.0
    }
}

pub struct Failure {
    pub repo: RepoName,
    pub branch: Branch,
    pub result: CheckResult,
    /// Whether the target fails without the candidate too.
    pub already: bool,
}

/// `siblings` is the flow at whose branches the needed repos lie, where they are not candidates themselves.
pub fn evaluate<'a>(
    ws: &Workspace,
    candidates: Vec<Candidate<'a>>,
    siblings: Option<&Flow>,
    watch: impl Fn(&Candidate<'a>) -> Watch<'a>,
) -> Result<Result<Cleared<'a>, Failure>> {
    let mut runs = Vec::new();
    for candidate in &candidates {
        let (target, watch) = (&candidate.target, watch(candidate));
        watch.stage(Stage::Gate);
        let before = sync::needs(ws, target.repo, siblings, watch.cancel)?;
        let as_candidate = |(repo, commit): &(&'_ Repo, Oid)| {
            candidates
                .iter()
                .find(|other| other.target.repo.name == repo.name)
                .map_or(commit, |other| &other.commit)
                .clone()
        };
        let after: Vec<_> = before.iter().map(|needed| (needed.0, as_candidate(needed))).collect();
        let subject = Subject { target, commit: &candidate.commit, base: &candidate.from.commit, needs: &after };
        let run = checks::verify(ws, &subject, Reuse::Any, watch)?;
        if let Some(result) = run.failure().cloned() {
            let already = checks::target_fails(ws, &Subject { needs: &before, ..subject }, &run, watch)?;
            return Ok(Err(Failure { repo: target.repo.name.clone(), branch: target.branch.clone(), result, already }));
        }
        runs.push(run);
    }
    Ok(Ok(Cleared(candidates.into_iter().zip(runs).collect())))
}
