//! Tries the checks on one commit and on its spoiled sources, and says what that shows.

use std::path::Path;

use orc_ecosystem::proof::{Runs, Survey, find_missing, hidden_failure, judge, spoil};
use orc_ecosystem::toolchains::{names_hosts, repo_hosts};
use orc_exec::agent::model_hosts;
use orc_exec::checks::{self, Spoiled, Subject, Trial, TrialCaches};
use orc_git::{Entry, Repo, Signature};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::proof::{CheckProof, HostSource, LearnedHost, Missing, Problem, Proof, learn_hosts};
use orc_model::records::CheckResult;
use orc_model::test_results::TestSelection;
use orc_sys::progress::Watch;

use crate::denials;
use crate::runners::{self, Runner};
use crate::verify;
use crate::verify::commit_files::CommitFiles;
use crate::workspace::Workspace;

/// How many sources are in memory at once.
const SOURCES_PER_BATCH: usize = 1000;

/// At most this many files of a repo are read for the hosts that they name.
const MAX_SETTINGS_FILES: usize = 500;

/// Says which checks are worth a run on spoiled sources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only those that claim to run the code.
    TestCommands,
    EveryCheck,
}

/// Runs `setup` and the checks on the subject as it is, and returns all their results.
pub(super) fn run_once(
    ws: &Workspace,
    subject: &Subject,
    base: &Branch,
    caches: TrialCaches,
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    let trial = run(ws, subject, base, None, caches, watch)?;
    Ok(trial.setup.into_iter().chain(trial.base).collect())
}

/// Proves the checks on the subject. Returns the proof, which has no hosts yet, and the results of
/// `setup` and the checks on the unspoiled files.
pub(super) fn prove(
    ws: &Workspace,
    subject: &Subject,
    base: &Branch,
    depth: Depth,
    caches: TrialCaches,
    watch: Watch,
) -> Result<(Proof, Vec<CheckResult>)> {
    let (repo, commit) = &subject.trees[0];
    let files = CommitFiles::list(repo, commit)?;
    let survey = files.ask(|tree| Survey::of(tree, &repo.settings))?;
    let spoiled = spoil_sources(repo, commit, &files, &survey)?.map(|commit| Spoiled {
        commit,
        runs_in_any_case: depth == Depth::EveryCheck || survey.has_test_command(),
    });
    let mut trial = run(ws, subject, base, spoiled.as_ref(), caches, watch)?;
    let results = Vec::from_iter(trial.setup.iter().chain(&trial.base).cloned());
    if subject.is_handed_over {
        repo.set_hosts(learn_hosts(&results, repo.hosts()));
    }
    let cannot_run = why_checks_cannot_run(ws, &files, &trial)?;
    if cannot_run.is_none() {
        // The retry may get a slot in which a worker's code has run, so it learns no hosts.
        let mut retried = with_all_tests(subject);
        retried.is_handed_over = false;
        verify::retry_failed_tests(ws, &retried, &mut trial.base, watch)?;
    }

    let runs = Runs {
        base: &trial.base,
        spoiled: &trial.spoiled,
        copies: &trial.copies,
    };
    let verdict = judge(&survey, &runs);
    let proof = Proof {
        base: base.clone(),
        commit: commit.clone(),
        learned_at: None,
        hosts: Vec::new(),
        files_not_run: files_not_run(&files, &survey, &verdict.checks)?,
        checks: verdict.checks,
        problem: cannot_run.or(verdict.problem),
    };
    Ok((proof, results))
}

fn with_all_tests<'a>(subject: &Subject<'a>) -> Subject<'a> {
    Subject {
        tests: TestSelection::All,
        ..subject.clone()
    }
}

/// Runs the trial where the repo's checks run. A pass on the unspoiled files is stored for reuse.
fn run(
    ws: &Workspace,
    subject: &Subject,
    base: &Branch,
    spoiled: Option<&Spoiled>,
    caches: TrialCaches,
    watch: Watch,
) -> Result<Trial> {
    let subject = &with_all_tests(subject);
    let repos: Vec<_> = subject.trees.iter().map(|(repo, _)| *repo).collect();
    let mut trial = match runners::for_repos(ws, &repos, watch)? {
        Runner::Local => checks::run_trial(ws.machine()?, subject, spoiled, caches, watch)?,
        Runner::Nomad(nomad) => runners::run_trial_on(ws, nomad, subject, base, spoiled, watch)?,
    };
    verify::accept_known_failures(subject, &mut trial.base)?;
    if !trial.base.is_empty() && trial.base.iter().all(|result| result.passed) {
        verify::store_run(ws, subject, trial.base.clone())?;
    }
    Ok(trial)
}

/// Returns a commit on top of `commit` in which every source is spoiled, if there is any.
fn spoil_sources(
    repo: &Repo,
    commit: &Oid,
    files: &CommitFiles,
    survey: &Survey,
) -> Result<Option<Oid>> {
    if repo.settings.checks.is_empty() {
        return Ok(None);
    }
    let mut entries = Vec::new();
    for batch in survey.sources.chunks(SOURCES_PER_BATCH) {
        let ids = batch.iter().map(|source| &files.files[&source.path].id);
        let contents = repo.blob_contents(&Vec::from_iter(ids))?;
        let mut paths = Vec::new();
        let mut spoiled = Vec::new();
        for (source, content) in batch.iter().zip(contents) {
            // A backslash stands for a byte of a name that is not UTF-8.
            if !source.path.contains('\\')
                && let Some(content) = spoil(&source.path, &source.part, &content)
            {
                paths.push(&source.path);
                spoiled.push(content);
            }
        }
        let ids = repo.write_blobs(&Vec::from_iter(spoiled.iter().map(Vec::as_slice)))?;
        for (path, oid) in paths.into_iter().zip(ids) {
            entries.push(Entry {
                path: path.into(),
                mode: files.files[path].mode,
                oid,
            });
        }
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let edits: Vec<(&Path, Option<&Entry>)> = entries
        .iter()
        .map(|entry| (entry.path.as_path(), Some(entry)))
        .collect();
    let tree = repo.edit_tree(commit, &edits)?;
    // A check may look at the commit's message, and must not fail for that.
    let message = repo.message(commit)?;
    repo.commit(&tree, &[commit], &message, Signature::Orc)
        .map(Some)
}

/// Returns the first failure on the unspoiled files that no task could fix.
fn why_checks_cannot_run(
    ws: &Workspace,
    files: &CommitFiles,
    trial: &Trial,
) -> Result<Option<Problem>> {
    let setup = trial.setup.iter().map(|result| (result, true));
    for (result, is_setup) in setup.chain(trial.base.iter().map(|result| (result, false))) {
        let Some(failed) = &failure_of(ws, result) else {
            continue;
        };
        let mut result = Box::new(failed.clone());
        verify::put_in_place_of_log(&mut result);
        let missing = files.ask(|tree| find_missing(failed, tree))?;
        // Allowing jobs to read the user's checkout would only have them test the wrong code.
        let lacks_own_package = matches!(missing, Some(Missing::OwnPackage(_)));
        // A toolchain is for the user to install, since it also runs outside the sandbox.
        let lacks_toolchain = matches!(missing, Some(Missing::RustToolchain(_)));
        if !lacks_own_package
            && !lacks_toolchain
            && let Some(denied) = denials::confirm(&ws.store, result.suspected_denials())?
        {
            return Ok(Some(Problem::Denied { result, denied }));
        }
        if is_setup {
            return Ok(Some(Problem::SetupFails { result, missing }));
        }
        if let Some(missing) = missing {
            return Ok(Some(Problem::CannotStart {
                result,
                missing,
                copy: trial.copies.first().filter(|_| lacks_own_package).cloned(),
            }));
        }
    }
    Ok(None)
}

/// Returns `result` if it is a failure, or else the failure that its exit code hides, if any.
fn failure_of(ws: &Workspace, result: &CheckResult) -> Option<CheckResult> {
    if !result.passed {
        return Some(result.clone());
    }
    let log = std::fs::read(ws.store.dir().join(&result.log)).ok()?;
    hidden_failure(result, &String::from_utf8_lossy(&log))
}

/// Returns the files of tests that no result has a test of. It is empty if no tests were counted.
fn files_not_run(
    files: &CommitFiles,
    survey: &Survey,
    checks: &[CheckProof],
) -> Result<Vec<String>> {
    let is_counted = |check: &CheckProof| check.tests_passed.is_some();
    let may_have_stopped = |check: &CheckProof| check.claims_to_run_code && !check.result.passed;
    if !checks.iter().any(is_counted) || checks.iter().any(may_have_stopped) {
        return Ok(Vec::new());
    }
    let results = Vec::from_iter(checks.iter().map(|check| check.result.clone()));
    files.ask(|tree| survey.files_not_run(tree, &results))
}

/// Returns the hosts that the repo's own settings of package managers name at `commit`, apart
/// from the agents' model endpoints.
pub(super) fn named_hosts(ws: &Workspace, repo: &Repo, commit: &Oid) -> Result<Vec<LearnedHost>> {
    let mut files = repo.git.entries(commit)?;
    files.retain(|file| !file.is_submodule() && names_hosts(&file.path.to_string_lossy()));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    files.truncate(MAX_SETTINGS_FILES);
    let contents = repo.blob_contents(&Vec::from_iter(files.iter().map(|file| &file.oid)))?;
    let mut hosts = Vec::new();
    for (file, content) in files.iter().zip(contents) {
        let text = String::from_utf8_lossy(&content);
        for named in repo_hosts(&file.path.to_string_lossy(), &text) {
            hosts.push(LearnedHost {
                endpoint: named.endpoint,
                source: HostSource::NamedIn(named.source),
                is_on_this_machine: false,
            });
        }
    }
    if !hosts.is_empty() {
        let of_models = model_hosts(&ws.config, ws.host(), ws.root());
        hosts.retain(|host| !of_models.iter().any(|rule| rule.matches(&host.endpoint)));
    }
    Ok(hosts)
}
