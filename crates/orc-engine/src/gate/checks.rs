//! Chooses and runs the checks for a set of proposed branch tips. Nothing here permits a landing.

use orc_exec::checks::{CheckSet, Subject, Trees};
use orc_git::{Repo, Signature};
use orc_model::config::TestGuard;
use orc_model::error::{Code, Error, Result};
use orc_model::evidence::{Evidence, Finding, describe_findings};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::{CheckResult, Flow};
use orc_model::sandbox::JobDenials;
use orc_model::test_results::TestSelection;
use orc_sys::progress::{Stage, Watch};

use super::test_changes::{self, Work};
use crate::blame::{self, Blame};
use crate::evidence::{self, Gathered, NewTestsRun};
use crate::proof;
use crate::targets::{self, Target};
use crate::verify::{self, Reuse};
use crate::workspace::Workspace;

/// A branch of a repo, before and after a landing.
#[derive(Clone)]
pub struct ProposedTip<'a> {
    pub repo: &'a Repo,
    pub branch: Branch,
    /// The base that the branch is, or is going to land on.
    pub base: Branch,
    pub before: Oid,
    pub after: Oid,
    /// The states that the branch goes through while a stack merges, bottom first.
    pub lower_layers: Vec<LowerLayer>,
}

/// A base as it is once a stack of pull requests has merged up to `branch`.
#[derive(Clone)]
pub struct LowerLayer {
    pub branch: Branch,
    pub commit: Oid,
}

/// The kind of branch that is to move, which decides how much is checked.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// The repos' bases, on which the other repos depend.
    Bases,
    /// Another branch, such as that of the given flow. There, a repo may be ahead of the repos that
    /// need it.
    OtherBranch(Option<&'a Flow>),
}

pub enum Checked {
    /// Holds what each set of checks has shown. Those of the tips' own repos come first, in the
    /// order of the tips.
    Passed(Vec<Gathered>),
    Failed(Failure),
}

/// Why the tips may not land.
pub struct Failure {
    /// The repo whose checks are the cause, or `None` for the checks across repos.
    pub repo: Option<RepoName>,
    pub cause: Cause,
    /// The lower layer of a stack after which it fails, if the whole stack passes.
    pub layer: Option<Branch>,
}

pub enum Cause {
    /// A check fails with the proposed change.
    Check(Box<CheckResult>),
    /// A check fails without the proposed change too.
    Target(Box<CheckResult>),
    /// A check fails because of these denials, which says nothing about the change or the target.
    Denied(Box<CheckResult>, JobDenials),
    /// The checks pass, but with findings that nobody has accepted.
    Findings {
        evidence: Box<Evidence>,
        not_accepted: Vec<Finding>,
    },
}

impl Failure {
    pub fn target_fails_too(&self) -> bool {
        matches!(self.cause, Cause::Target(_))
    }

    /// Returns the error `denied` if the sandbox is the cause. `own` is as for [`place`](Self::place).
    pub fn denied_error(&self, own: Option<&RepoName>) -> Option<Error> {
        let Cause::Denied(failed, denied) = &self.cause else {
            return None;
        };
        Some(failed.denied_error(&self.place(own), denied.clone()))
    }

    /// Adds the findings of another repo to these.
    fn add_findings_of(&mut self, other: Self) {
        if let Cause::Findings {
            evidence,
            not_accepted,
        } = &mut self.cause
            && let Cause::Findings {
                evidence: theirs,
                not_accepted: more,
            } = other.cause
        {
            not_accepted.extend(more);
            if let Some(diff) = theirs.suite_diff {
                evidence.suite_diff.get_or_insert_default().push_str(&diff);
            }
            self.repo = None;
        }
    }

    /// Describes the failure in a sentence that names `place`, followed by its details.
    pub fn describe(&self, place: &str) -> String {
        match &self.cause {
            Cause::Check(failed) | Cause::Target(failed) | Cause::Denied(failed, _) => {
                failed.describe(place)
            }
            Cause::Findings {
                evidence,
                not_accepted,
            } => {
                let shown = Evidence {
                    findings: not_accepted.clone(),
                    ..(**evidence).clone()
                };
                format!(
                    "the checks pass{place}, but the tests of `{}` do not verify it:\n{}",
                    shown.target,
                    shown.for_reviewer()
                )
            }
        }
    }

    /// Returns where the check failed, as a phrase for someone who looks at a change to repo `own`.
    pub fn place(&self, own: Option<&RepoName>) -> String {
        match &self.repo {
            None => " across the repos".into(),
            Some(repo) if Some(repo) == own => String::new(),
            Some(repo) => format!(" in `{repo}`"),
        }
    }
}

/// Checks `tips` together, and then each lower layer of a stack as it would be once merged.
///
/// It needs no lock, so a pass says nothing about what the branches have become meanwhile.
pub fn check<'a>(
    ws: &'a Workspace,
    tips: &[ProposedTip<'a>],
    destination: Destination,
    work: Work,
    watch: Watch,
) -> Result<Checked> {
    let all = check_together(ws, tips, destination, work, watch)?;
    if let Checked::Failed(_) = all {
        return Ok(all);
    }
    for (index, tip) in tips.iter().enumerate() {
        for layer in &tip.lower_layers {
            let mut partly_merged = tips.to_vec();
            partly_merged[index].after = layer.commit.clone();
            // The other repos may need all of the stack, so they are not checked against a part.
            let destination = Destination::OtherBranch(None);
            // What the stack does to the tests has been judged as a whole.
            let checked = check_together(ws, &partly_merged, destination, Work::ChecksOnly, watch)?;
            if let Checked::Failed(mut failure) = checked {
                failure.layer = Some(layer.branch.clone());
                return Ok(Checked::Failed(failure));
            }
        }
    }
    Ok(all)
}

/// Runs all the checks that `tips` need, with every tip in place at once, and stops at the first
/// failure. If a flow passes, its evidence is stored.
fn check_together<'a>(
    ws: &'a Workspace,
    tips: &[ProposedTip<'a>],
    destination: Destination,
    work: Work,
    watch: Watch,
) -> Result<Checked> {
    watch.stage(Stage::Gate);
    let mut passed = Vec::new();
    let mut with_findings: Option<Failure> = None;
    for subject in subjects(ws, tips, destination, watch)? {
        let (first_repo, _) = subject.trees[0];
        let proof = match &subject.checks {
            CheckSet::Repo(base) => proof::prepare(ws, first_repo, base, watch)?,
            CheckSet::Across => None,
        };
        let gathered = run_checks(ws, &subject, tips, work, watch)?;
        let Some(cause) = cause_of_failure(ws, &subject, &gathered, work, watch)? else {
            if let Some(proof) = proof
                && tip_of(tips, first_repo).is_some()
                && !matches!(work, Work::ChecksOnly)
            {
                proof::require_for_landing(ws, &subject, &proof, &gathered.run.results, watch)?;
            }
            passed.push(gathered);
            continue;
        };
        let is_of_one_repo = matches!(subject.checks, CheckSet::Repo(_));
        let failure = Failure {
            repo: is_of_one_repo.then(|| subject.trees[0].0.name.clone()),
            cause,
            layer: None,
        };
        // One answer accepts the findings in all of a flow's repos, so the user has to see them all.
        if !matches!(
            (work, &failure.cause),
            (Work::Flow(_), Cause::Findings { .. })
        ) {
            return Ok(Checked::Failed(failure));
        }
        match &mut with_findings {
            Some(first) => first.add_findings_of(failure),
            None => with_findings = Some(failure),
        }
    }
    if let Some(failure) = with_findings {
        return Ok(Checked::Failed(failure));
    }
    if let Work::Flow(flow) = work {
        record_evidence(ws, flow, tips, &passed, watch)?;
    }
    Ok(Checked::Passed(passed))
}

/// Runs the checks of one subject. Unless the work is `ChecksOnly`, it also gathers the evidence of
/// what the change does to the target's tests.
fn run_checks(
    ws: &Workspace,
    subject: &Subject,
    tips: &[ProposedTip],
    work: Work,
    watch: Watch,
) -> Result<Gathered> {
    if matches!(work, Work::ChecksOnly) || tips.is_empty() {
        let run = verify::verify(ws, subject, Reuse::Any, watch)?;
        return Ok(Gathered {
            run,
            evidence: None,
        });
    }
    let target = match (&subject.checks, tip_of(tips, subject.trees[0].0)) {
        (CheckSet::Repo(_), Some(tip)) => &tip.branch,
        (CheckSet::Repo(base), None) => base,
        (CheckSet::Across, _) => &tips[0].branch,
    };
    let request = evidence::Request {
        subject,
        target,
        reuse: Reuse::Any,
        new_tests: NewTestsRun::NotWanted,
    };
    evidence::gather(ws, &request, watch)
}

/// Returns why the subject may not land, if so: a check fails with the change, it fails on the
/// target too, it fails of a denial, or there are findings about tests that nobody has accepted.
/// Telling the first three apart may run the checks on the target.
fn cause_of_failure(
    ws: &Workspace,
    subject: &Subject,
    gathered: &Gathered,
    work: Work,
    watch: Watch,
) -> Result<Option<Cause>> {
    if let Some(failed) = gathered.run.failure() {
        let failed = Box::new(failed.clone());
        return Ok(Some(
            match blame::of_failure(ws, subject, &gathered.run, watch)? {
                Blame::Change => Cause::Check(failed),
                Blame::Target => Cause::Target(failed),
                Blame::Sandbox(failed, denied) => Cause::Denied(failed, denied),
            },
        ));
    }
    let (Some(evidence), TestGuard::Guard) = (&gathered.evidence, ws.config.gate.tests) else {
        return Ok(None);
    };
    let not_accepted = test_changes::not_accepted(ws, work, subject, evidence, watch)?;
    if not_accepted.is_empty() {
        return Ok(None);
    }
    Ok(Some(Cause::Findings {
        evidence: Box::new(evidence.clone()),
        not_accepted,
    }))
}

/// Stores the evidence of a whole flow for its pull requests, and reports the findings that it goes
/// on with.
fn record_evidence(
    ws: &Workspace,
    flow: &Flow,
    tips: &[ProposedTip],
    passed: &[Gathered],
    watch: Watch,
) -> Result<()> {
    for (tip, gathered) in tips.iter().zip(passed) {
        let Some(evidence) = &gathered.evidence else {
            continue;
        };
        let repo = &tip.repo.name;
        ws.store
            .write(|db| db.set_flow_evidence(&flow.id, repo, evidence))?;
        if !evidence.findings.is_empty() {
            watch.notice(&format!(
                "flow `{}` changes tests of `{}` in repo `{repo}`:\n{}",
                flow.branch,
                tip.branch,
                describe_findings(&evidence.findings, |_| String::new())
            ));
        }
    }
    Ok(())
}

/// Returns what to check: the tips' own repos and, when bases move, also the repos that need them
/// and the checks across repos.
fn subjects<'a>(
    ws: &'a Workspace,
    tips: &[ProposedTip<'a>],
    destination: Destination,
    watch: Watch,
) -> Result<Vec<Subject<'a>>> {
    let flow = match destination {
        Destination::OtherBranch(flow) => flow,
        Destination::Bases => None,
    };
    let repo_subject = |repo: &'a Repo, base: &Branch, commit: &Oid| -> Result<Subject<'a>> {
        let mut trees = vec![(repo, commit.clone())];
        trees.extend(targets::needs(ws, repo, flow, watch.cancel)?);
        Ok(subject(CheckSet::Repo(base.clone()), &trees, tips))
    };
    let mut subjects = Vec::new();
    for tip in tips {
        subjects.push(repo_subject(tip.repo, &tip.base, &tip.after)?);
    }
    if let Destination::OtherBranch(_) = destination {
        return Ok(subjects);
    }

    let has_checks_across = !ws.config.gate.checks.is_empty();
    let mut all_trees: Trees = Vec::new();
    for repo in ws.repos() {
        if let Some(tip) = tip_of(tips, repo) {
            all_trees.push((repo, tip.after.clone()));
            continue;
        }
        let needs_a_tip = ws
            .needed_by(repo)
            .into_iter()
            .any(|needed| tip_of(tips, needed).is_some());
        let is_affected = needs_a_tip && !repo.settings.checks.is_empty();
        if !is_affected && !has_checks_across {
            continue;
        }
        let Some(target) = fetch_base(ws, repo, watch)? else {
            continue;
        };
        let commit = target.synced(Signature::Orc)?.commit;
        if is_affected {
            subjects.push(repo_subject(repo, &target.base, &commit)?);
        }
        all_trees.push((repo, commit));
    }
    if has_checks_across {
        subjects.push(subject(CheckSet::Across, &all_trees, tips));
    }
    Ok(subjects)
}

/// Builds the subject for `trees`, with the proposed tips in the place of their repos' commits.
fn subject<'a>(checks: CheckSet, trees: &[(&'a Repo, Oid)], tips: &[ProposedTip]) -> Subject<'a> {
    let mut before = Vec::new();
    let mut after = Vec::new();
    for (repo, commit) in trees {
        let tip = tip_of(tips, repo);
        before.push((*repo, tip.map_or(commit, |tip| &tip.before).clone()));
        after.push((*repo, tip.map_or(commit, |tip| &tip.after).clone()));
    }
    Subject {
        checks,
        before,
        trees: after,
        tests: TestSelection::AsConfigured,
        is_handed_over: false,
    }
}

fn tip_of<'t, 'a>(tips: &'t [ProposedTip<'a>], repo: &Repo) -> Option<&'t ProposedTip<'a>> {
    tips.iter().find(|tip| tip.repo.name == repo.name)
}

/// Fetches a repo that is not landing, and returns its base. Returns `None` if it has no commits.
fn fetch_base<'a>(ws: &'a Workspace, repo: &'a Repo, watch: Watch) -> Result<Option<Target<'a>>> {
    // An unreachable remote should not block another repo's landing.
    if let Err(error) = repo.fetch(watch.cancel) {
        watch.cancel.check()?;
        watch.notice(&error.message);
    }
    match Target::of(ws, repo, None, watch.cancel) {
        Ok(target) => Ok(Some(target)),
        Err(error) if error.code == Code::NoCommits => Ok(None),
        Err(error) => Err(error),
    }
}
