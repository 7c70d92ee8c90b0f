//! Keeps work from landing on the word of checks that cannot fail.

use orc_ecosystem::proof::Survey;
use orc_exec::checks::{CheckSet, Subject, TrialCaches};
use orc_model::error::Result;
use orc_model::proof::{Problem, Proof};
use orc_model::records::CheckResult;
use orc_sys::progress::Watch;

use super::trial::{self, Depth};
use crate::verify::commit_files::CommitFiles;
use crate::workspace::Workspace;

/// Fails unless the checks, which have passed on the candidate as `results`, can fail.
///
/// The `proof` on the base usually says so. Where the base was red or had no sources or tests yet,
/// or where the candidate may have fixed what was wrong, the candidate itself is spoiled.
pub fn require_for_landing(
    ws: &Workspace,
    candidate: &Subject,
    proof: &Proof,
    results: &[CheckResult],
    watch: Watch,
) -> Result<()> {
    let CheckSet::Repo(base) = &candidate.checks else {
        return Ok(());
    };
    if proof.vouches_for(results) {
        return Ok(());
    }
    let (repo, commit) = &candidate.trees[0];
    let survey = CommitFiles::list(repo, commit)?.ask(|tree| Survey::of(tree, &repo.settings))?;
    let has_run_tests = results.iter().any(|it| !it.report.cases().is_empty());
    let has_runner = results.iter().any(|it| it.report.results().is_some());
    let should_run_tests = survey.has_tests() && (has_runner || survey.has_test_command());
    if survey.sources.is_empty() || !(has_run_tests || should_run_tests) {
        return Ok(());
    }

    let (on_candidate, _) = trial::prove(
        ws,
        candidate,
        base,
        Depth::TestCommands,
        TrialCaches::Empty,
        watch,
    )?;
    if let Some(problem @ Problem::StillPasses { .. }) = &on_candidate.problem {
        return Err(problem.error(&repo.name));
    }
    if proof.problem.is_none() && on_candidate.vouches_for(results) {
        let settled = Proof {
            checks: on_candidate.checks,
            ..proof.clone()
        };
        super::store(ws, repo, &settled)?;
    }
    Ok(())
}
