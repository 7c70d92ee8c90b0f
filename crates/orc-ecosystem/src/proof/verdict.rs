//! Compares the checks' run on the base with their run on spoiled sources.

use std::collections::HashSet;

use orc_model::proof::{CheckProof, CopyKind, InstalledCopy, OnSpoiledSources, Problem};
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::TestStatus;

use super::spoil::{MESSAGE, printable};
use super::survey::{Claim, Source, Survey};

pub struct Runs<'a> {
    /// A result for each check on the base.
    pub base: &'a [CheckResult],
    /// The results on spoiled sources. If `setup` has failed there, that is the only one.
    pub spoiled: &'a [CheckResult],
    /// The other places from which the checks could have loaded the code.
    pub copies: &'a [InstalledCopy],
}

pub struct Verdict {
    pub checks: Vec<CheckProof>,
    pub problem: Option<Problem>,
}

/// One check, with all that is known about it.
struct Judged<'a> {
    claim: &'a Claim,
    proof: CheckProof,
    /// The copy that its tests may have loaded in place of the tree's sources.
    copy: Option<&'a InstalledCopy>,
    runs_code: bool,
}

pub fn judge(survey: &Survey, runs: &Runs) -> Verdict {
    let mut judged = Vec::new();
    for (claim, base) in survey.claims.iter().zip(runs.base) {
        judged.push(judge_check(survey, runs, claim, base));
    }
    let at_fault: Vec<&Judged> = judged
        .iter()
        .filter(|check| is_at_fault(survey, check, &judged))
        .collect();
    let commands = at_fault.iter().map(|check| &check.proof.result.command);
    let problem = (!at_fault.is_empty()).then(|| Problem::StillPasses {
        checks: commands.cloned().collect(),
        copy: at_fault.iter().find_map(|check| check.copy).cloned(),
    });
    Verdict {
        checks: judged.into_iter().map(|check| check.proof).collect(),
        problem,
    }
}

fn judge_check<'a>(
    survey: &Survey,
    runs: &Runs<'a>,
    claim: &'a Claim,
    base: &CheckResult,
) -> Judged<'a> {
    let mut same_check = runs.spoiled.iter().filter(|it| it.command == base.command);
    let spoiled = same_check.next().or(runs.spoiled.first());
    let copies: Vec<(&InstalledCopy, &Source)> = runs
        .copies
        .iter()
        .filter_map(|copy| {
            let source = survey.sources.iter().find(|it| it.path == copy.source)?;
            is_for(claim, source).then_some((copy, source))
        })
        .collect();
    let has_sources = survey.sources.iter().any(|source| !source.is_incidental);
    let has_tests = survey.has_tests() || !base.report.cases().is_empty();

    let mut copy = copies.first().map(|(copy, _)| *copy);
    let mut outcome = spoiled.map_or(OnSpoiledSources::NotKnown, |it| compare(base, it));
    match (outcome, spoiled) {
        (OnSpoiledSources::StillPasses, _) if !has_sources || !has_tests => {
            outcome = OnSpoiledSources::NotKnown;
        }
        // The tests that load the code may be the very ones that fail on the base.
        (OnSpoiledSources::StillPasses, _) if !base.passed && copy.is_none() => {
            outcome = OnSpoiledSources::NotKnown;
        }
        (OnSpoiledSources::FailsBeforeTests, _)
            if copy.is_some_and(|copy| copy.kind == CopyKind::InTree) =>
        {
            outcome = OnSpoiledSources::StillPasses;
        }
        // Another command of the check has loaded the sources, and no test has noticed them.
        (OnSpoiledSources::Fails, Some(spoiled))
            if copy.is_some()
                && !passed_tests(base).is_empty()
                && passed_tests(spoiled) == passed_tests(base)
                && spoiled.report.with_status(TestStatus::Failed).count() == 0 =>
        {
            outcome = OnSpoiledSources::StillPasses;
        }
        // One check may test several packages, and load only some of them from the tree.
        (OnSpoiledSources::Fails, Some(spoiled))
            if has_loaded(spoiled, "") && !passed_tests(spoiled).is_empty() =>
        {
            let mut not_loaded = copies.iter().filter(|(_, source)| {
                !source.is_incidental
                    && !has_loaded(spoiled, &format!("{}.", printable(&source.part)))
            });
            if let Some((stale, _)) = not_loaded.next() {
                copy = Some(stale);
                outcome = OnSpoiledSources::StillPasses;
            }
        }
        _ => {}
    }

    let claims_to_run_code = claim.is_test_command || base.report.results().is_some();
    let failed = base.report.with_status(TestStatus::Failed);
    Judged {
        claim,
        copy,
        runs_code: claims_to_run_code || spoiled.is_some_and(|it| has_loaded(it, "")),
        proof: CheckProof {
            result: base.clone(),
            tests_passed: base.report.results().map(|_| passed_tests(base).len()),
            failing_tests: failed.map(|case| case.id.name.clone()).collect(),
            claims_to_run_code,
            on_spoiled_sources: outcome,
        },
    }
}

fn compare(base: &CheckResult, spoiled: &CheckResult) -> OnSpoiledSources {
    if spoiled.passed || matches!(spoiled.end, CheckEnd::ChangedFiles { .. }) {
        return OnSpoiledSources::StillPasses;
    }
    let (passed_before, report) = (passed_tests(base), &spoiled.report);
    if spoiled.command != base.command {
        OnSpoiledSources::FailsBeforeTests
    } else if has_loaded(spoiled, "") || (passed_before.is_empty() && base.passed) {
        OnSpoiledSources::Fails
    } else if passed_before.is_empty() {
        OnSpoiledSources::NotKnown
    } else if passed_before.is_subset(&passed_tests(spoiled)) {
        // What has failed is something beside the tests, such as a type check.
        OnSpoiledSources::StillPasses
    } else if !report.cases().is_empty() || report.build_failed() || report.is_cut_short() {
        OnSpoiledSources::Fails
    } else {
        OnSpoiledSources::FailsBeforeTests
    }
}

/// Tells whether a check's word would let broken code land.
///
/// A check may leave the code alone if another one tests the same part of the repo, or if its own
/// part has nothing to test.
fn is_at_fault(survey: &Survey, check: &Judged, all: &[Judged]) -> bool {
    let Judged { claim, proof, .. } = check;
    if !proof.claims_to_run_code || proof.on_spoiled_sources != OnSpoiledSources::StillPasses {
        return false;
    }
    let failing: Vec<&Claim> = all
        .iter()
        .filter(|other| other.runs_code && other.proof.on_spoiled_sources.is_failure())
        .map(|other| other.claim)
        .collect();
    if failing.is_empty() || check.copy.is_some() {
        return true;
    }
    let mut sources = survey.sources.iter();
    let has_sources = sources.any(|source| !source.is_incidental && is_for(claim, source));
    let has_tests = proof.tests_passed.map_or_else(
        || survey.tests.iter().any(|test| is_in(&claim.folder, test)),
        |passed| passed > 0,
    );
    let is_covered = failing.iter().any(|other| {
        let languages = other.language.zip(claim.language);
        other.folder == claim.folder && languages.is_none_or(|(theirs, ours)| theirs == ours)
    });
    has_sources && has_tests && !is_covered
}

/// Tells whether a source is among those that a check seems to be for.
fn is_for(claim: &Claim, source: &Source) -> bool {
    is_in(&claim.folder, &source.path) && claim.language.is_none_or(|it| it == source.language)
}

fn is_in(folder: &str, path: &str) -> bool {
    folder.is_empty() || path.starts_with(&format!("{folder}/"))
}

fn passed_tests(result: &CheckResult) -> HashSet<&str> {
    let passed = result.report.with_status(TestStatus::Passed);
    passed.map(|case| case.id.name.as_str()).collect()
}

/// Tells whether the output shows that spoiled code has run whose part's name begins with `part`.
///
/// A lint that merely quotes the spoiled line has no colon before the message.
fn has_loaded(result: &CheckResult, part: &str) -> bool {
    let message = format!(": {MESSAGE} {part}");
    let mut outputs = result.report.cases().iter().map(|case| &case.output);
    result.output.contains(&message) || outputs.any(|output| output.contains(&message))
}
