//! Tries one choice of commands on the base, and grades what came of it.

use orc_ecosystem::Candidate;
use orc_ecosystem::proof::mentions_missing_package;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::proof::{CheckProof, OnSpoiledSources, Problem, Proof};
use orc_model::records::CheckEnd;
use orc_model::suggest;

use super::settings::{Settings, without_repeats};

/// Tests that rewrite more tracked files than this are not helped with `volatile`. A check's result
/// names only one more.
const MAX_REWRITTEN_FILES: usize = 9;

/// Runs the proof of one repo with the given settings.
pub(super) struct Prover<'a> {
    pub prove: &'a dyn Fn(&Settings) -> Result<Proof>,
    /// The other repos of the workspace.
    pub siblings: &'a [RepoName],
}

#[derive(Clone)]
pub(super) struct Attempt {
    /// One for each project, without the lints and type checks that have failed.
    pub candidates: Vec<Candidate>,
    pub settings: Settings,
    pub proof: Proof,
    /// The proof with the failing tests as `known_failures`, if that makes the checks pass.
    pub with_known_failures: Option<Proof>,
    /// The lints and type checks that have failed.
    pub dropped_checks: Vec<String>,
}

/// How well an attempt went, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    CannotFail,
    CannotRun,
    /// The tests fail in a way that `known_failures` cannot record.
    Fails,
    /// The failures can be recorded, but look like the fault of the installation.
    PartlyInstalled,
    /// The checks pass, and the repo has no sources or no tests yet.
    NothingToProve,
    HasKnownFailures,
    Proved,
}

impl Prover<'_> {
    /// Proves the candidates together. It drops the lints and type checks that fail, lists what the
    /// tests rewrite as `volatile`, and finds out whether failing tests can be recorded.
    pub fn attempt(&self, mut candidates: Vec<Candidate>) -> Result<Attempt> {
        let mut proof = (self.prove)(&Settings::of(&candidates, self.siblings))?;
        let rewritten = files_rewritten_by_tests(&candidates, &proof);
        if !rewritten.is_empty() {
            candidates[0].volatile.extend(rewritten);
            proof = (self.prove)(&Settings::of(&candidates, self.siblings))?;
        }

        let dropped_checks = drop_failing_lints(&mut candidates, &proof);
        let settings = Settings::of(&candidates, self.siblings);
        proof
            .checks
            .retain(|check| !dropped_checks.contains(&check.result.command));
        if may_depend_on(&proof, &dropped_checks) {
            proof = (self.prove)(&settings)?;
        }

        let mut with_known_failures = None;
        if has_only_named_failures(&proof) {
            let second = (self.prove)(&Settings {
                known_failures: without_repeats(proof.failing_tests()),
                ..settings.clone()
            })?;
            if second.red_checks().next().is_none() {
                with_known_failures = Some(second);
            }
        }
        Ok(Attempt {
            candidates,
            settings,
            proof,
            with_known_failures,
            dropped_checks,
        })
    }
}

fn is_test(candidates: &[Candidate], check: &CheckProof) -> bool {
    let mut tests = candidates.iter().flat_map(|one| &one.tests);
    tests.any(|test| *test == check.result.command)
}

/// Returns a pattern for each tracked file that the tests have rewritten, if there are only a few.
fn files_rewritten_by_tests(candidates: &[Candidate], proof: &Proof) -> Vec<String> {
    let mut patterns = Vec::new();
    for check in &proof.checks {
        if let CheckEnd::ChangedFiles { files } = &check.result.end
            && is_test(candidates, check)
        {
            let paths = files.split('`').skip(1).step_by(2);
            patterns = paths.map(|path| format!("/{path}")).collect();
        }
    }
    if patterns.len() > MAX_REWRITTEN_FILES {
        patterns.clear();
    }
    patterns
}

/// Removes the lints and type checks that have not passed, and returns those that ran.
fn drop_failing_lints(candidates: &mut [Candidate], proof: &Proof) -> Vec<String> {
    let mut dropped = Vec::new();
    for check in &proof.checks {
        if (!check.result.passed || is_false_claim(check)) && !is_test(candidates, check) {
            dropped.push(check.result.command.clone());
        }
    }
    let has_run = !proof.checks.is_empty();
    for candidate in candidates {
        for checks in [&mut candidate.lints, &mut candidate.type_checks] {
            checks.retain(|check| has_run && !dropped.contains(check));
        }
    }
    dropped
}

fn is_false_claim(check: &CheckProof) -> bool {
    check.claims_to_run_code && check.on_spoiled_sources == OnSpoiledSources::StillPasses
}

/// Tells whether the verdict could have been another without the `dropped` checks.
fn may_depend_on(proof: &Proof, dropped: &[String]) -> bool {
    match &proof.problem {
        Some(Problem::SetupFails { .. }) => false,
        Some(Problem::CannotStart { result, .. } | Problem::Denied { result, .. }) => {
            dropped.contains(&result.command)
        }
        Some(Problem::StillPasses { checks, .. }) => checks.iter().any(|it| dropped.contains(it)),
        None => !dropped.is_empty() && proof.checks.iter().any(is_false_claim),
    }
}

/// Tells whether some tests pass, and each check that fails names the tests that it fails in.
fn has_only_named_failures(proof: &Proof) -> bool {
    let names_tests = |check: &CheckProof| {
        !check.failing_tests.is_empty() && matches!(check.result.end, CheckEnd::Exited(_))
    };
    proof.problem.is_none()
        && tests_passed(proof) > 0
        && proof.red_checks().next().is_some()
        && proof.red_checks().all(names_tests)
}

fn tests_passed(proof: &Proof) -> usize {
    proof.checks.iter().filter_map(|it| it.tests_passed).sum()
}

impl Attempt {
    /// Returns the proof that holds once the failing tests are recorded.
    pub fn best_proof(&self) -> &Proof {
        self.with_known_failures.as_ref().unwrap_or(&self.proof)
    }

    pub fn tests_passed(&self) -> usize {
        tests_passed(self.best_proof())
    }

    pub fn grade(&self) -> Grade {
        let proof = self.best_proof();
        match proof.problem {
            Some(Problem::StillPasses { .. }) => return Grade::CannotFail,
            Some(_) => return Grade::CannotRun,
            None if proof.red_checks().next().is_some() => return Grade::Fails,
            None => {}
        }
        let tests = proof.checks.iter();
        let tests = tests.filter(|check| is_test(&self.candidates, check));
        let outcomes: Vec<_> = tests.map(|check| check.on_spoiled_sources).collect();
        if outcomes.iter().any(|outcome| outcome.is_failure()) {
            self.grade_of_failing_tests()
        } else if outcomes.contains(&OnSpoiledSources::StillPasses) {
            Grade::CannotFail
        } else {
            Grade::NothingToProve
        }
    }

    fn grade_of_failing_tests(&self) -> Grade {
        let failing = self.proof.failing_tests().count();
        if self.with_known_failures.is_none() {
            Grade::Proved
        } else if failing > self.tests_passed() || self.lacks_dependency() {
            Grade::PartlyInstalled
        } else {
            Grade::HasKnownFailures
        }
    }

    /// Tells whether `setup` has failed, so that no check ran.
    pub fn has_setup_failed(&self) -> bool {
        self.proof.checks.is_empty()
    }

    /// Tells whether a check has failed for want of a package.
    pub fn lacks_dependency(&self) -> bool {
        let mut red_checks = self.proof.red_checks();
        red_checks.any(|check| mentions_missing_package(&check.result.output))
    }

    /// Says in a few words why the attempt is not good enough.
    pub fn shortcoming(&self) -> String {
        match &self.best_proof().problem {
            Some(Problem::SetupFails {
                missing: Some(missing),
                ..
            })
            | Some(Problem::CannotStart { missing, .. }) => missing.to_string(),
            Some(Problem::SetupFails { result, .. }) => format!("`setup` failed ({})", result.end),
            Some(Problem::Denied { result, .. }) => {
                format!("the sandbox refused `{}` something", result.command)
            }
            Some(Problem::StillPasses { checks, .. }) => {
                format!("broken code passes {}", suggest::quoted(checks))
            }
            None => self.proof.summary(),
        }
    }
}
