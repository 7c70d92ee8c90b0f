//! Runs `setup` and the checks on a base, and then in the same tree on spoiled sources.
//!
//! Both runs hold one slot, so the second finds whatever the first has installed, as a real
//! candidate would.

use orc_ecosystem::runners::Selection;
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::proof::{InstalledCopy, learn_hosts};
use orc_model::records::{CheckEnd, CheckResult};
use orc_sys::progress::Watch;
use serde::{Deserialize, Serialize};

use super::copies::find_copies;
use super::run::{Checkout, take_slot};
use super::subject::Subject;
use crate::machine::Machine;
use crate::services::ServiceAccess;

/// The commit with spoiled sources, whose parent is the base.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spoiled {
    pub commit: Oid,
    /// Whether the checks run on it even if none of them starts a test runner that orc knows.
    pub runs_in_any_case: bool,
}

/// Says what a trial on code that the user has handed over does with the caches of earlier jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrialCaches {
    /// They are emptied, so that the trial reaches every host that the repo needs.
    Empty,
    /// They are kept as for any check, since a trial just before has learned their hosts.
    Keep,
}

/// The results of a trial. `R` is a [`CheckResult`], or the form in which a node sends one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial<R = CheckResult> {
    /// The result of `setup` on the base, if it had to run.
    pub setup: Option<R>,
    pub base: Vec<R>,
    /// The results on spoiled sources. If `setup` has failed there, that is the only one.
    pub spoiled: Vec<R>,
    pub copies: Vec<InstalledCopy>,
}

impl<R> Trial<R> {
    pub fn convert<T>(self, mut convert: impl FnMut(R) -> Result<T>) -> Result<Trial<T>> {
        let mut convert_all =
            |results: Vec<R>| -> Result<Vec<T>> { results.into_iter().map(&mut convert).collect() };
        Ok(Trial {
            setup: convert_all(Vec::from_iter(self.setup))?.pop(),
            base: convert_all(self.base)?,
            spoiled: convert_all(self.spoiled)?,
            copies: self.copies,
        })
    }
}

/// Runs a trial of one repo's checks on this machine.
pub fn run_trial(
    machine: &Machine,
    subject: &Subject,
    spoiled: Option<&Spoiled>,
    caches: TrialCaches,
    watch: Watch,
) -> Result<Trial> {
    let (repo, base) = &subject.trees[0];
    let slot = take_slot(machine, subject)?;
    // The caches that the user names are never examined, and may be those of another `setup`.
    let keeps_caches = caches == TrialCaches::Keep && repo.settings.configured_cache.is_none();
    if subject.is_handed_over && !keeps_caches {
        // What an earlier job has installed would spare `setup` the hosts that it needs.
        slot.forget_caches(repo, machine.repos())?;
    }
    let on_base = Checkout::new(machine, &slot, subject, watch)?;
    let mut trial = Trial {
        setup: on_base.set_up(repo)?,
        base: Vec::new(),
        spoiled: Vec::new(),
        copies: Vec::new(),
    };
    if trial.setup.as_ref().is_some_and(|setup| !setup.passed) {
        return Ok(trial);
    }
    trial.base = on_base.run_checks(&ServiceAccess::default())?;
    // A check that was killed may have left half a download.
    let has_exited = |result: &CheckResult| matches!(result.end, CheckEnd::Exited(_));
    if subject.is_handed_over && trial.base.iter().all(has_exited) {
        slot.save_seed(repo)?;
    }

    if subject.is_handed_over {
        // Without these hosts, the run on spoiled sources could fail for a refused download.
        let results = trial.setup.iter().chain(&trial.base);
        repo.set_hosts(learn_hosts(results, repo.hosts()));
    }

    let has_runner = trial.base.iter().any(|it| it.report.results().is_some());
    let Some(spoiled) = spoiled.filter(|it| it.runs_in_any_case || has_runner) else {
        return Ok(trial);
    };
    let mut subject = subject.clone();
    subject.trees[0].1 = spoiled.commit.clone();
    subject.is_handed_over = false;
    let on_spoiled = Checkout::new(machine, &slot, &subject, watch)?;
    trial.spoiled = match on_spoiled.set_up(repo)? {
        Some(failure) if !failure.passed => vec![failure],
        _ => run_up_to_tests(&on_spoiled, &repo.settings.checks, &trial.base)?,
    };
    let sources = repo.git.changes(base, &spoiled.commit)?;
    trial.copies = find_copies(machine, &slot, repo, &sources)?;
    if repo.settings.configured_cache.is_some() {
        // These caches are kept unexamined, and may now hold what was built from spoiled sources.
        slot.clear(machine.repos())?;
    }
    Ok(trial)
}

/// Runs the checks on spoiled sources. Where a command before `&&` has kept the tests from
/// starting, it runs the check again with `;` there, since only the tests show what they load.
fn run_up_to_tests(
    checkout: &Checkout,
    checks: &[CommandLine],
    on_base: &[CheckResult],
) -> Result<Vec<CheckResult>> {
    let mut results = checkout.run_checks(&ServiceAccess::default())?;
    for ((result, base), check) in results.iter_mut().zip(on_base).zip(checks) {
        if let CommandLine::Shell(text) = check
            && text.contains("&&")
            && !base.report.cases().is_empty()
            && !result.passed
            && result.report.cases().is_empty()
            && !result.report.build_failed()
        {
            let unconditional = CommandLine::Shell(text.replace("&&", ";"));
            let (again, _) =
                checkout.run_check(&unconditional, Selection::All, &ServiceAccess::default())?;
            result.report = again.report;
            result.output = again.output;
        }
    }
    Ok(results)
}
