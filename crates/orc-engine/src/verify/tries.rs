//! Gets the result of the checks for one subject: from the store, or by as many tries as it takes.

use orc_exec::checks::{self, CheckSet, Subject};
use orc_exec::services::ServiceAccess;
use orc_model::error::Result;
use orc_model::records::{CheckResult, CheckRun};
use orc_model::suggest;
use orc_model::test_results::TestSelection;
use orc_sys::progress::Watch;

use super::known_failures::accept_known_failures;
use super::{failed_tests, key};
use crate::runners::{self, Runner};
use crate::workspace::Workspace;

/// The most tries that orc makes by default, while each one fails in other tests than the ones before.
const MAX_DEFAULT_TRIES: usize = 4;

const MAX_TESTS_IN_NOTICE: usize = 5;

/// Which earlier results may stand in for a run.
#[derive(Clone, Copy)]
pub enum Reuse<'a> {
    Any,
    /// Reuses an earlier pass, but runs the checks again after a failure.
    ///
    /// A worker may submit the same files again because it believes that the failure was flaky.
    Passes,
    /// Reuses nothing, and runs the checks here against services that the caller has started.
    NeverWithServices(&'a ServiceAccess),
}

/// Whether the first try had the machine to itself, as far as its caller knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Concurrency {
    Alone,
    /// The same checks ran on another tree, and the two may have wanted the same port.
    BesideAnotherRun,
}

pub(super) enum FirstTry {
    Reused(CheckRun),
    Ran {
        results: Vec<CheckResult>,
        /// The check that failed in an earlier run on the same trees.
        earlier_failure: Option<Box<CheckResult>>,
    },
}

pub(super) struct Tries<'a> {
    ws: &'a Workspace,
    subject: Subject<'a>,
    reuse: Reuse<'a>,
    watch: Watch<'a>,
    key: String,
}

impl<'a> Tries<'a> {
    pub fn new(
        ws: &'a Workspace,
        subject: Subject<'a>,
        reuse: Reuse<'a>,
        watch: Watch<'a>,
    ) -> Result<Self> {
        Ok(Self {
            key: key::of(ws, &subject)?,
            ws,
            subject,
            reuse,
            watch,
        })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Finds an earlier result that stands, or else runs the checks once.
    pub fn first(&self) -> Result<FirstTry> {
        let owner = self.ws.owner()?;
        let store = &self.ws.store;
        let mut earlier_failure = None;
        if let Some(known) = store.read(|db| db.known_check_run(&self.key, owner))? {
            match (self.reuse, known.failure()) {
                (Reuse::Any, _) | (Reuse::Passes, None) => return Ok(FirstTry::Reused(known)),
                (Reuse::Passes, Some(failure)) => earlier_failure = Some(failure.clone().into()),
                (Reuse::NeverWithServices(_), _) => {}
            }
        }
        Ok(FirstTry::Ran {
            results: self.run_once()?,
            earlier_failure,
        })
    }

    /// Tries again for as long as a failure may be chance, and stores the last try.
    pub fn finish(&self, first: FirstTry, concurrency: Concurrency) -> Result<CheckRun> {
        let (mut results, earlier_failure) = match first {
            FirstTry::Reused(run) => return Ok(run),
            FirstTry::Ran {
                results,
                earlier_failure,
            } => (results, earlier_failure),
        };
        let mut failed_tries: Vec<Vec<CheckResult>> = Vec::new();
        while self.deserves_another_try(&results, &failed_tries, concurrency) {
            failed_tries.push(results);
            // Each try has a clean tree, so that what a failure left behind cannot make the next one pass.
            results = self.run_once()?;
        }

        let mut failures: Vec<&CheckResult> = failed_tries.iter().flatten().collect();
        failures.extend(earlier_failure.as_deref());
        for result in &mut results {
            failed_tests::mark_flaky(result, &failures);
            failed_tests::put_in_place_of_log(result);
            self.announce_if_flaky(result);
        }
        self.store(results)
    }

    fn deserves_another_try(
        &self,
        latest: &[CheckResult],
        failed_tries: &[Vec<CheckResult>],
        concurrency: Concurrency,
    ) -> bool {
        let is_meant_to_fail = matches!(self.subject.tests, TestSelection::Only(_));
        if is_meant_to_fail || latest.iter().all(|result| result.passed) {
            return false;
        }
        if let Some(retries) = self.ws.config.gate.retries {
            return failed_tries.len() < usize::from(retries);
        }
        let failed_now = failed_tests::names(latest);
        if failed_tries.is_empty() {
            return !failed_now.is_empty() || concurrency == Concurrency::BesideAnotherRun;
        }
        let has_failed_twice = failed_tries
            .iter()
            .any(|earlier| !failed_tests::names(earlier).is_disjoint(&failed_now));
        !failed_now.is_empty() && !has_failed_twice && failed_tries.len() + 1 < MAX_DEFAULT_TRIES
    }

    /// Runs the checks. With `known_failures`, no check and no runner stops at a failure, since
    /// that may be a known one.
    fn run_once(&self) -> Result<Vec<CheckResult>> {
        let mut subject = self.subject.clone();
        let stops_at_failure = subject.tests == TestSelection::AsConfigured;
        if stops_at_failure && !subject.known_failures().is_empty() {
            subject.tests = TestSelection::All;
        }
        let mut results = self.run_on_runner(&subject)?;
        accept_known_failures(&subject, &mut results)?;
        if stops_at_failure && let Some(index) = results.iter().position(|it| !it.passed) {
            results.truncate(index + 1);
        }
        Ok(results)
    }

    fn run_on_runner(&self, subject: &Subject) -> Result<Vec<CheckResult>> {
        let (ws, watch) = (self.ws, self.watch);
        if subject.commands(&ws.config).is_empty() {
            return Ok(Vec::new());
        }
        if let Reuse::NeverWithServices(services) = self.reuse {
            return checks::run_all(ws.machine()?, subject, services, watch);
        }
        let repos: Vec<_> = subject.trees.iter().map(|(repo, _)| *repo).collect();
        match runners::for_repos(ws, &repos, watch)? {
            Runner::Local => checks::run_here(ws.machine()?, subject, watch),
            Runner::Nomad(nomad) => runners::run_checks_on(ws, nomad, subject, &self.key, watch),
        }
    }

    fn announce_if_flaky(&self, result: &CheckResult) {
        let what = if !result.flaky_tests.is_empty() {
            suggest::quoted(result.flaky_tests.iter().take(MAX_TESTS_IN_NOTICE))
        } else if result.flaky {
            format!("`{}`", result.command)
        } else {
            return;
        };
        let claim = match result.flaky_tests.len() {
            0 | 1 => "is flaky: it",
            _ => "are flaky: they",
        };
        self.watch.notice(&format!(
            "{what} {claim} failed, and then passed on the same tree"
        ));
    }

    fn store(&self, results: Vec<CheckResult>) -> Result<CheckRun> {
        let owner = self.ws.owner()?;
        let repo = match self.subject.checks {
            CheckSet::Repo(_) => Some(&self.subject.trees[0].0.name),
            CheckSet::Across => None,
        };
        self.ws.store.write(|db| {
            for test in results.iter().flat_map(|result| &result.flaky_tests) {
                db.count_flaky_test(repo, test)?;
            }
            db.add_check_run(&self.key, owner, results)
        })
    }
}
