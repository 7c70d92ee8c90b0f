//! Checks candidates exactly as they would land.

use orc_exec::checks::{Subject, Suite, Trees};
use orc_git::{Repo, Signature};
use orc_model::error::{Code, Result};
use orc_model::names::{Oid, RepoName};
use orc_model::records::{CheckResult, CheckRun, Flow};
use orc_store::Shipped;
use orc_sys::progress::{Stage, Watch};

use crate::targets::{Synced, Target};
use crate::verify::Reuse;
use crate::workspace::Workspace;
use crate::{targets, verify};

/// A commit that a target could move to.
pub struct Candidate<'a> {
    pub target: Target<'a>,
    /// The target as it was when the candidate was built on it.
    pub from: Synced,
    pub commit: Oid,
    /// The decided patch sets in it, each with the commit that brings it.
    pub cargo: Vec<(Shipped, Oid)>,
    /// Set if the remote is to move too: where its branch was seen, if it has one.
    pub push: Option<Option<Oid>>,
}

/// Candidates whose very trees have passed their checks, together.
pub struct Cleared<'a> {
    candidates: Vec<Candidate<'a>>,
    runs: Vec<CheckRun>,
}

impl<'a> Cleared<'a> {
    pub fn candidates(&self) -> &[Candidate<'a>] {
        &self.candidates
    }

    /// Those of the candidates' own repos come first, in the same order.
    pub fn runs(&self) -> &[CheckRun] {
        &self.runs
    }
}

pub struct Failure {
    /// Whose checks failed; `None` for those across repos.
    pub repo: Option<RepoName>,
    pub result: CheckResult,
    /// Whether they fail without the candidates too.
    pub already: bool,
}

impl Failure {
    /// Where it failed, as a phrase for someone who looks at a change to `own`.
    pub fn place(&self, own: Option<&RepoName>) -> String {
        match &self.repo {
            None => " across the repos".into(),
            repo if repo.as_ref() == own => String::new(),
            Some(repo) => format!(" in `{repo}`"),
        }
    }
}

/// Where the candidates are going.
#[derive(Clone, Copy)]
pub enum Bound<'a> {
    /// Their repos' bases, on which every other repo counts.
    Bases,
    /// Some other branch, such as a flow's, on which one repo may run ahead of those that need it.
    Side(Option<&'a Flow>),
}

pub fn evaluate<'a>(
    ws: &'a Workspace,
    candidates: Vec<Candidate<'a>>,
    bound: Bound,
    watch: Watch,
) -> Result<Result<Cleared<'a>, Failure>> {
    watch.stage(Stage::Gate);
    let mut runs = Vec::new();
    for subject in subjects(ws, &candidates, bound, watch)? {
        let run = verify::verify(ws, &subject, Reuse::Any, watch)?;
        if let Some(result) = run.failure().cloned() {
            let repo =
                matches!(subject.suite, Suite::Repo(_)).then(|| subject.trees[0].0.name.clone());
            return Ok(Err(Failure {
                repo,
                result,
                already: verify::target_fails(ws, &subject, &run, watch)?,
            }));
        }
        runs.push(run);
    }
    Ok(Ok(Cleared { candidates, runs }))
}

/// The candidates' own checks; and for the bases, those of the repos that need them, and those across repos.
fn subjects<'a>(
    ws: &'a Workspace,
    candidates: &[Candidate<'a>],
    bound: Bound,
    watch: Watch,
) -> Result<Vec<Subject<'a>>> {
    let candidate_of = |repo: &Repo| {
        candidates
            .iter()
            .find(|candidate| candidate.target.repo.name == repo.name)
    };
    let subject = |suite, trees: Trees<'a>| {
        let at = |side: for<'c> fn(&'c Candidate) -> &'c Oid| {
            trees
                .iter()
                .map(|(repo, commit)| (*repo, candidate_of(repo).map_or(commit, side).clone()))
                .collect()
        };
        Subject {
            suite,
            before: at(|candidate| &candidate.from.commit),
            trees: at(|candidate| &candidate.commit),
        }
    };
    let flow = match bound {
        Bound::Side(flow) => flow,
        Bound::Bases => None,
    };
    let of_repo = |target: &Target<'a>, commit: Oid| {
        let trees = [(target.repo, commit)]
            .into_iter()
            .chain(targets::needs(ws, target.repo, flow, watch.cancel)?)
            .collect();
        Ok(subject(Suite::Repo(target.base.clone()), trees))
    };
    let mut subjects = candidates
        .iter()
        .map(|own| of_repo(&own.target, own.commit.clone()))
        .collect::<Result<Vec<_>>>()?;
    if matches!(bound, Bound::Side(_)) {
        return Ok(subjects);
    }

    let mut all: Trees = Vec::new();
    for repo in ws.repos() {
        let is_user = !repo.settings.checks.is_empty()
            && ws
                .needed_by(repo)
                .into_iter()
                .any(|needed| candidate_of(needed).is_some());
        if let Some(candidate) = candidate_of(repo) {
            all.push((repo, candidate.commit.clone()));
        } else if is_user || !ws.config.gate.checks.is_empty() {
            // A remote that is out of reach should not hold up another repo's landing.
            if let Err(error) = repo.fetch(watch.cancel) {
                watch.cancel.check()?;
                watch.notice(&error.message);
            }
            let target = match Target::of(ws, repo, None, watch.cancel) {
                Err(error) if error.code == Code::NoCommits => continue,
                other => other?,
            };
            let commit = target.synced(Signature::Orc)?.commit;
            subjects.extend(
                is_user
                    .then(|| of_repo(&target, commit.clone()))
                    .transpose()?,
            );
            all.push((repo, commit));
        }
    }
    subjects.extend((!ws.config.gate.checks.is_empty()).then(|| subject(Suite::Across, all)));
    Ok(subjects)
}

/// `repos`, with every repo whose base is checked together with one of theirs. Two landings among these must not
/// run side by side, or each would be checked against the other's old state.
pub fn entangled<'a>(ws: &'a Workspace, repos: &[&'a Repo]) -> Vec<&'a Repo> {
    if !ws.config.gate.checks.is_empty() {
        return ws.repos().iter().collect();
    }
    let groups = ws
        .repos()
        .iter()
        .map(|repo| [vec![repo], ws.needed_by(repo)].concat());
    groups
        .filter(|group| {
            group
                .iter()
                .any(|member| repos.iter().any(|repo| repo.name == member.name))
        })
        .flatten()
        .collect()
}
