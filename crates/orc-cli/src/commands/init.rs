//! `orc init` writes a first `orc.toml`.

use std::path::Path;

use orc_engine::ops::init::{self, Proposed, Report};
use orc_model::error::{Code, Error, Result};
use orc_model::suggest;
use orc_model::text::{count, plain};
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::live::with_progress;
use crate::output::{Format, command, indent, print_stderr, short_path};
use crate::prompts;

const MAX_LISTED_FILES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Make this folder a workspace of the repos in it, even if it is inside a repo or holds only one
    #[arg(long)]
    workspace: bool,
}

pub fn run(host: &Host, args: &Args, yes: bool, format: Format) -> Result<Exit> {
    let report = prove_and_write(host, args.workspace, yes)?;
    format.report(&report, |report| {
        describe(report, &host.cwd, &next_steps(report))
    });
    Ok(Exit::Done)
}

/// Writes a first `orc.toml` if there is none and the user agrees.
pub fn offer(host: &Host, yes: bool) -> Result<()> {
    let Some(missing) = init::missing(host)? else {
        return Ok(());
    };
    if !yes && !prompts::can_ask() {
        let message = format!("there is no {} yet", missing.display());
        let hint = "run `orc init` and review the file, or pass --yes to accept it unread";
        return Err(Error::needs_person(Code::Confirm, message).hint(hint));
    }
    if !yes {
        prompts::confirm_or_cancel(
            "There is no orc.toml yet. Write one, after trying each repo's tests in the sandbox?",
        )?;
    }
    let force_workspace = false;
    let report = prove_and_write(host, force_workspace, yes)?;
    print_stderr(describe(&report, &host.cwd, ""));
    Ok(())
}

fn prove_and_write(host: &Host, as_workspace: bool, yes: bool) -> Result<Report> {
    let mut draft = with_progress(|watch| init::draft(host, as_workspace, watch))?;
    for repo in &mut draft.report.repos {
        if repo.can_record_failures() && (yes || agrees_to_record_failures(repo)?) {
            repo.record_failures();
        }
    }
    draft.write(host)
}

fn agrees_to_record_failures(repo: &Proposed) -> Result<bool> {
    if !prompts::can_ask() {
        return Ok(false);
    }
    print_stderr(plain(&format!(
        "These tests already fail in repo `{}`:\n  {}",
        repo.name,
        repo.failing_tests.join("\n  ")
    )));
    prompts::confirm("Record them as known failures? Any other failure still stops a change.")
}

fn next_steps(report: &Report) -> String {
    if report.repos.iter().any(|repo| repo.problem.is_some()) {
        let doctor = command("orc doctor");
        return format!("Fix what is reported below, then try the checks again:\n  {doctor}\n\n");
    }
    let repo_option = if report.is_lone { "" } else { " --repo NAME" };
    format!(
        "The checks decide what lands, so review them. Then run one of:\n  {}\n  {}\n\n",
        command("orc flow \"What you want\""),
        command(format!(
            "orc task add \"One thing to do\"{repo_option} && orc run"
        ))
    )
}

/// Shows the settings, then `next_steps`, and at the end what was proved of each repo.
fn describe(report: &Report, cwd: &Path, next_steps: &str) -> String {
    let mut text = format!("Wrote {}\n\n", short_path(&report.path, cwd));
    for repo in &report.repos {
        if !repo.settings.checks.is_empty() {
            text += &plain(&describe_settings(repo));
        }
    }
    let agent = report
        .agent
        .as_deref()
        .unwrap_or("none found on PATH; install one, or name a command in the file");
    text += &format!("Agent: {agent}\n\n{next_steps}");
    for repo in &report.repos {
        text += &plain(&describe_proof(repo));
    }
    text
}

fn describe_settings(repo: &Proposed) -> String {
    let settings = &repo.settings;
    let mut text = format!("{}\n", repo.name);
    for needed in &settings.needs {
        text += &format!("  needs     {needed}\n");
    }
    if let Some(setup) = &settings.setup {
        text += &format!("  setup     {setup}\n");
    }
    for check in &settings.checks {
        text += &format!("  check     {check}\n");
    }
    for path in &settings.volatile {
        text += &format!("  rewrites  {path}\n");
    }
    for check in &repo.dropped_checks {
        text += &format!("  left out  {check} (it fails on the base)\n");
    }
    text + "\n"
}

fn describe_proof(repo: &Proposed) -> String {
    let mut details = Vec::new();
    for test in &repo.failing_tests {
        let is_known = repo.settings.known_failures.contains(test);
        let label = if is_known { "known failure" } else { "fails" };
        details.push(format!("{label}: {test}"));
    }
    if repo.can_record_failures() {
        details.push(format!(
            "hint: nothing lands while they fail; to accept them, add this under {} in orc.toml:",
            repo.table
        ));
        details.push(init::list_line("known_failures", &repo.failing_tests));
    }
    if let Some(cause) = &repo.problem {
        details.push(cause.message.clone());
        details.extend(cause.hint.iter().map(|hint| format!("hint: {hint}")));
    }
    for name in &repo.missing_siblings {
        details.push(format!(
            "warning: its manifests refer to `../{name}`, which is not a repo of this workspace\n\
             hint: clone `{name}` beside it if need be, remove orc.toml, and run \
             `orc init --workspace` in the folder that holds both"
        ));
    }
    for unchecked in &repo.unchecked_folders {
        details.push(format!(
            "warning: a change in `{}` waits for your decision, because no check works there: {}",
            unchecked.folder, unchecked.reason
        ));
    }
    if !repo.files_not_run.is_empty() {
        let first_files = suggest::quoted(repo.files_not_run.iter().take(MAX_LISTED_FILES));
        details.push(format!(
            "warning: no check runs {} of tests, such as {first_files}",
            count(repo.files_not_run.len(), "file")
        ));
    }
    let mut text = format!("{}: {}\n", repo.name, repo.summary);
    for detail in details {
        text += indent("  ", &detail).trim_end();
        text += "\n";
    }
    text
}
