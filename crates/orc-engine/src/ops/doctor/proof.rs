//! Proves each repo's checks, and lists the hosts that orc has learned.

use orc_git::Repo;
use orc_model::error::{Code, Result};
use orc_model::proof::{LearnedHost, OnSpoiledSources, Proof};
use orc_model::suggest;
use orc_sys::progress::Watch;

use super::finding::{Finding, Verdict, good, warn, warn_about};
use crate::proof;
use crate::workspace::Workspace;

const MAX_LISTED_FILES: usize = 10;

/// Returns the findings about one repo's proof and its hosts.
pub(super) fn check(ws: &Workspace, repo: &Repo, watch: Watch) -> Vec<Finding> {
    let name = |topic: &str| format!("repo/{}/{topic}", repo.name);
    let mut findings = Vec::new();
    let settings = &repo.settings;
    let does_nothing = settings.checks.iter().all(|it| it.to_string() == "true");
    if does_nothing && settings.setup.is_none() {
        if !settings.checks.is_empty() {
            let verdict = good("`true` passes, and does not run the code");
            findings.push(Finding::new(name("proof"), verdict));
        }
        match hosts_in_files(ws, repo, watch) {
            Ok(hosts) if hosts.is_empty() => {}
            Ok(hosts) => findings.push(Finding::new(name("hosts"), good(list(&hosts)))),
            Err(error) => findings.push(Finding::new(name("hosts"), warn_about(error))),
        }
        return findings;
    }
    match prove(ws, repo, watch) {
        Ok(proof) => {
            findings.push(Finding::new(name("proof"), judge(repo, &proof)));
            if !proof.files_not_run.is_empty() && proof.problem.is_none() {
                findings.push(Finding::new(name("tests"), tests_not_run(&proof)));
            }
            findings.push(Finding::new(name("hosts"), hosts(&proof)));
        }
        Err(error) if error.code == Code::UntrustedConfig => {
            let verdict = warn(
                "the checks are not run until you have accepted orc.toml",
                "read it; `orc run` then asks you to accept it",
            );
            findings.push(Finding::new(name("proof"), verdict));
        }
        Err(error) => findings.push(Finding::new(name("proof"), Err(error))),
    }
    findings
}

fn prove(ws: &Workspace, repo: &Repo, watch: Watch) -> Result<Proof> {
    ws.sandbox()?;
    if ws.store.exists() {
        ws.follow_move()?;
    }
    proof::prove(ws, repo, watch)
}

/// Returns the hosts that the repo's files name, and records nothing in the store.
fn hosts_in_files(ws: &Workspace, repo: &Repo, watch: Watch) -> Result<Vec<LearnedHost>> {
    let mut base = repo.settings.base.clone();
    if base.is_none() {
        base = ws.store.read(|db| db.base(&repo.name))?;
    }
    if base.is_none() {
        base = repo.guess_base(watch.cancel)?;
    }
    match base {
        Some(base) => proof::hosts_without_trial(ws, repo, &base),
        None => Ok(Vec::new()),
    }
}

fn judge(repo: &Repo, proof: &Proof) -> Verdict {
    if let Some(problem) = &proof.problem {
        return Err(problem.error(&repo.name));
    }
    let mut message = proof.summary();
    for test in proof.failing_tests() {
        let is_known = repo.settings.known_failures.contains(test);
        let label = if is_known { "known failure" } else { "fails" };
        message += &format!("\n{label}: {test}");
    }
    let Some(red) = proof.red_checks().next() else {
        let mut claiming = proof.checks.iter().filter(|it| it.claims_to_run_code);
        if claiming.any(|check| check.on_spoiled_sources == OnSpoiledSources::StillPasses) {
            return warn(
                message,
                "make sure that this check runs the tests that you mean",
            );
        }
        return good(message);
    };
    if red.failing_tests.len() > red.result.known_failures.len() {
        return warn(
            message,
            "fix those tests, or list them under `known_failures` in orc.toml",
        );
    }
    warn(
        format!("{message}\n{}", red.result.output.trim_end()),
        "until that is fixed, only a task that makes the check pass can land",
    )
}

fn tests_not_run(proof: &Proof) -> Verdict {
    let mut files = suggest::quoted(proof.files_not_run.iter().take(MAX_LISTED_FILES));
    if proof.files_not_run.len() > MAX_LISTED_FILES {
        files += " and more";
    }
    warn(
        format!("no check runs a test from {files}"),
        "add the command that runs those tests to `checks` in orc.toml",
    )
}

fn hosts(proof: &Proof) -> Verdict {
    let Some(commit) = &proof.learned_at else {
        return good(
            format!(
                "none can be learned, as no commit of `{}` is free of code that orc landed\n{}",
                proof.base,
                list(&proof.hosts)
            )
            .trim_end(),
        );
    };
    let place = format!("`{}` at {}", proof.base, commit.short());
    if proof.hosts.is_empty() {
        return good(format!("none needed by {place}"));
    }
    good(format!("learned from {place}\n{}", list(&proof.hosts)))
}

fn list(hosts: &[LearnedHost]) -> String {
    let lines: Vec<String> = hosts.iter().map(ToString::to_string).collect();
    lines.join("\n")
}
