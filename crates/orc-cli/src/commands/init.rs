//! `orc init` writes a first `orc.toml`.

use std::path::Path;

use orc_engine::ops::init::{self, Proposed, Report};
use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::output::{Format, command, or_dash, print_stderr, short_path, table};
use crate::prompts;

#[derive(clap::Args)]
pub struct Args {
    /// Make this folder a workspace of the repos in it, even if it is inside a repo or holds only one
    #[arg(long)]
    workspace: bool,
}

pub fn run(host: &Host, args: &Args, format: Format) -> Result<Exit> {
    let report = init::init(host, args.workspace)?;
    format.report(&report, |report| {
        format!(
            "{}\nThe checks decide what lands, so review them. Then run one of:\n  {}\n  {}",
            describe(report, &host.cwd),
            command("orc flow \"What you want\""),
            command("orc task add \"One thing to do\" --repo NAME && orc run")
        )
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
            "There is no orc.toml yet. Write one, with checks from each repo's manifests?",
        )?;
    }
    let force_workspace = false;
    let report = init::init(host, force_workspace)?;
    print_stderr(describe(&report, &host.cwd));
    Ok(())
}

fn describe(report: &Report, cwd: &Path) -> String {
    let repos = table(
        ["repo", "checks", "setup"],
        report.repos.iter().map(repo_row),
    );
    let agent = report
        .agent
        .as_deref()
        .unwrap_or("none found on PATH; install one, or name a command in the file");
    format!(
        "Wrote {}\n\n{repos}\nAgent: {agent}\n",
        short_path(&report.path, cwd)
    )
}

fn repo_row(repo: &Proposed) -> [String; 3] {
    let checks = if repo.checks.is_empty() {
        "none found, so changes wait for you".into()
    } else {
        repo.checks.join("; ")
    };
    [repo.name.to_string(), checks, or_dash(repo.setup.as_ref())]
}
