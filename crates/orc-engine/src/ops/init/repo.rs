//! Chooses one repo's settings by trying them, and says what that has shown.

use std::cell::Cell;
use std::time::Duration;

use orc_ecosystem::{Candidate, Project};
use orc_git::Repo;
use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::proof::Proof;
use orc_model::records::CheckEnd;
use orc_model::suggest;
use orc_sys::clock::Instant;
use orc_sys::host::Host;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::attempt::{Grade, Prover};
use super::projects::Found;
use super::search::{Choice, Search};
use super::settings::{Settings, table_header, without_repeats};
use crate::proof;
use crate::pulls::site_of;
use crate::workspace::{Place, Workspace, config_with_text};

/// A command that takes longer is given up. It may be waiting for input, or watching files.
const COMMAND_MINUTES: u64 = 10;

/// Of the output of a check that fails on the base, this many lines are shown.
const LINES_OF_OUTPUT: usize = 30;

/// After this time in a repo, no further candidate is tried.
const SEARCH_TIME: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Serialize)]
pub struct Proposed {
    pub name: RepoName,
    #[serde(flatten)]
    pub settings: Settings,
    /// The programs that its commands need and that are not installed.
    pub missing_programs: Vec<String>,
    /// The folders beside it that its manifests refer to, and that are not repos of the workspace.
    pub missing_siblings: Vec<String>,
    /// Whether its remote is on a forge, so that work should land by pull requests.
    pub by_pull_request: bool,
    /// Whether the checks pass on the base, and fail when the code is broken.
    pub proved: bool,
    /// What was proved, in one line.
    pub summary: String,
    /// Why no change can land on the word of these checks, if that is so.
    pub problem: Option<Cause>,
    pub tests_passed: usize,
    pub failing_tests: Vec<String>,
    /// The lints and type checks that were left out, because they fail on the base.
    pub dropped_checks: Vec<String>,
    /// The files of tests from which no check runs any test.
    pub files_not_run: Vec<String>,
    pub unchecked_folders: Vec<UncheckedFolder>,
    /// The header of its table in `orc.toml`.
    #[serde(skip)]
    pub table: String,
    #[serde(skip)]
    pub(super) proof: Option<Proof>,
    /// The proof that holds once `failing_tests` are recorded.
    #[serde(skip)]
    with_known_failures: Option<Proof>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
}

/// A subfolder for whose project no candidate works. It is listed under `protected`.
#[derive(Clone, Debug, Serialize)]
pub struct UncheckedFolder {
    pub folder: String,
    pub reason: String,
}

impl From<&Error> for Cause {
    fn from(error: &Error) -> Self {
        Self {
            code: error.code,
            message: error.message.clone(),
            hint: error.hint.clone(),
        }
    }
}

impl Proposed {
    /// Proposes the tests of each project's most likely candidate, without trying them.
    pub(super) fn guess(place: &Place, repo: &Repo, found: &Found) -> Self {
        let tests_only = |project: &Project| {
            let mut candidate = project.candidates[0].clone();
            candidate.lints.clear();
            candidate.type_checks.clear();
            candidate
        };
        let chosen: Vec<Candidate> = found.projects.iter().map(tests_only).collect();
        let siblings = siblings_of(place, &repo.name);
        let mut missing_siblings = without_repeats(chosen.iter().flat_map(|one| &one.needs));
        missing_siblings.retain(|name| place.members.iter().all(|it| it.name.as_str() != name));
        let missing_programs = found.projects.iter().filter_map(Project::missing_program);
        let summary = if chosen.is_empty() {
            "no tests were found, so each change waits for your decision"
        } else {
            "the checks could not be tried"
        };
        Self {
            name: repo.name.clone(),
            settings: Settings::of(&chosen, &siblings),
            missing_programs: missing_programs.map(String::from).collect(),
            missing_siblings,
            by_pull_request: site_of(repo).is_ok(),
            proved: false,
            summary: summary.into(),
            problem: found.obstacle.as_ref().map(Cause::from),
            tests_passed: 0,
            failing_tests: Vec::new(),
            dropped_checks: Vec::new(),
            files_not_run: Vec::new(),
            unchecked_folders: Vec::new(),
            table: table_header(&repo.name, place.lone),
            proof: None,
            with_known_failures: None,
        }
    }

    /// Returns the proposal after the candidates of `projects` have been tried. `all` holds the
    /// settings of the workspace's repos so far. It fails only if it is interrupted.
    pub(super) fn tried(
        &self,
        host: &Host,
        place: &Place,
        projects: &[Project],
        all: &[Self],
        watch: Watch,
    ) -> Result<Self> {
        let is_first = Cell::new(true);
        let prove = |settings: &Settings| {
            let ws = self.workspace_with(host, place, settings, all)?;
            let repo = ws.repo(&self.name)?;
            if is_first.replace(false) {
                proof::prove(&ws, repo, watch)
            } else {
                proof::prove_again(&ws, repo, watch)
            }
        };
        let search = Search {
            prover: Prover {
                prove: &prove,
                siblings: &siblings_of(place, &self.name),
            },
            deadline: Instant::now() + SEARCH_TIME,
            notice: &|text| watch.notice(&format!("{}: {text}", self.name)),
        };
        let choice = search.choose(projects);
        watch.cancel.check()?;
        let mut proposed = self.clone();
        match choice {
            Ok(choice) => proposed.adopt(choice),
            Err(error) => proposed.problem = Some(Cause::from(&error)),
        }
        Ok(proposed)
    }

    /// Returns the workspace as it would be if `orc.toml` gave this repo `settings`.
    fn workspace_with(
        &self,
        host: &Host,
        place: &Place,
        settings: &Settings,
        all: &[Self],
    ) -> Result<Workspace> {
        let mut text = format!("{}\n{}", self.table, settings.to_toml());
        for other in all.iter().filter(|other| other.name != self.name) {
            text += &format!("{}\n{}", other.table, other.settings.to_toml());
        }
        let mut config = config_with_text(host, place, &text)?;
        let limit = Period::minutes(COMMAND_MINUTES);
        if config.run.timeout.0 > limit.0 {
            config.run.timeout = limit;
        }
        Ok(Workspace::with_config(host, place, config))
    }

    fn adopt(&mut self, choice: Choice) {
        let attempt = choice.attempt;
        let grade = attempt.grade();
        for (folder, reason) in choice.unchecked_folders {
            self.unchecked_folders
                .push(UncheckedFolder { folder, reason });
        }
        self.tests_passed = attempt.tests_passed();
        self.failing_tests = without_repeats(attempt.proof.failing_tests());
        self.files_not_run = attempt.best_proof().files_not_run.clone();
        self.proved = grade == Grade::Proved;
        self.summary = match grade {
            Grade::CannotRun => "the checks cannot run".into(),
            Grade::CannotFail => "the checks do not test the code".into(),
            _ => summary_of_tests(&attempt.proof),
        };
        let problem = match &attempt.best_proof().problem {
            Some(problem) => Some(problem.error(&self.name)),
            None => failure_on_base(attempt.best_proof()),
        };
        self.problem = problem.as_ref().map(Cause::from);
        self.settings = attempt.settings;
        // Where the tests cannot run, the failure of a lint says nothing about the base.
        if grade != Grade::CannotRun {
            self.dropped_checks = without_repeats(&attempt.dropped_checks);
        }
        if grade == Grade::CannotFail && problem.is_none() {
            // The gate would not refuse these commands, since they do not look like tests.
            self.summary = format!(
                "broken code passes {}, so there are no checks, and each change waits for your decision",
                suggest::quoted(&self.settings.checks)
            );
            self.settings.checks.clear();
            return;
        }
        self.proof = Some(attempt.proof);
        if problem.is_none() {
            self.with_known_failures = attempt.with_known_failures;
        }
    }

    /// Tells whether the checks would pass with `failing_tests` as `known_failures`.
    pub fn can_record_failures(&self) -> bool {
        self.with_known_failures.is_some()
    }

    pub fn record_failures(&mut self) {
        if let Some(proof) = self.with_known_failures.take() {
            self.settings.known_failures = self.failing_tests.clone();
            self.summary = summary_of_tests(&proof);
            let mut checks = proof.checks.iter();
            self.proved = checks.any(|check| check.on_spoiled_sources.is_failure());
            self.proof = Some(proof);
        }
    }
}

/// Says what was proved of the tests. The lints that pass are listed with the settings.
fn summary_of_tests(proof: &Proof) -> String {
    let mut proof = proof.clone();
    if proof.checks.iter().any(|check| check.claims_to_run_code) {
        proof
            .checks
            .retain(|check| check.claims_to_run_code || !check.result.passed);
    }
    proof.summary()
}

fn siblings_of(place: &Place, repo: &RepoName) -> Vec<RepoName> {
    let mut names = place.repo_names();
    names.retain(|name| name != repo);
    names
}

/// Returns the error for the first check that can run and fails on the base.
fn failure_on_base(proof: &Proof) -> Option<Error> {
    let result = &proof.red_checks().next()?.result;
    let hint = match result.end {
        CheckEnd::TimedOut { .. } => {
            "if it only needs more time, run `orc doctor`, which waits as long as `timeout` in orc.toml"
        }
        _ => "until that is fixed, only a task that makes the check pass can land",
    };
    let mut result = result.clone();
    result.output = end_of(&result.output);
    let message = result.describe(&format!(" on `{}`", proof.base));
    Some(Error::needs_person(Code::ChecksCannotRun, message).hint(hint))
}

/// Returns the last lines of `output`, so that it does not push the settings off the screen.
fn end_of(output: &str) -> String {
    let lines = Vec::from_iter(output.lines());
    if lines.len() <= LINES_OF_OUTPUT {
        return output.to_owned();
    }
    format!("[…]\n{}", lines[lines.len() - LINES_OF_OUTPUT..].join("\n"))
}
