//! `orc init`.

use orc_engine::ops::init;
use orc_engine::ops::init::Report;
use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;

use crate::advice::command;
use crate::output::{Out, or_dash, path, table, tell};
use crate::{Exit, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// Make this folder a workspace of the repos in it, even if it lies inside another repo or holds only one
    #[arg(long)]
    workspace: bool,
}

pub fn run(host: &Host, args: &Args, out: Out) -> Result<Exit> {
    out.report(&init::init(host, args.workspace)?, |report| {
        format!(
            "{}\nThe checks decide what lands, so read them over. Then:\n  {}\n  {}",
            render(host, report),
            command("orc flow \"What you want\""),
            command("orc task add \"One thing to do\" --repo NAME && orc run"),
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
        return Err(Error::needs_person(
            Code::Confirm,
            format!("there is no {} yet", missing.display()),
        )
        .hint("run `orc init` and read what it proposes, or pass --yes to take that as it is"));
    } else if !yes
        && !prompts::confirm(
            "There is no orc.toml yet. Write one, with checks from each repo's manifests?",
        )?
    {
        return Err(prompts::cancelled());
    }
    tell(render(host, &init::init(host, false)?));
    Ok(())
}

fn render(host: &Host, report: &Report) -> String {
    let rows = report.repos.iter().map(|repo| {
        let checks = if repo.checks.is_empty() {
            "none found, so changes wait for you".into()
        } else {
            repo.checks.join("; ")
        };
        [repo.name.to_string(), checks, or_dash(repo.setup.as_ref())]
    });
    format!(
        "Wrote {}\n\n{}\nAgent: {}\n",
        path(&report.path, &host.cwd),
        table(["repo", "checks", "setup"], rows),
        report
            .agent
            .as_deref()
            .unwrap_or("none found on PATH; install one, or name a command in the file"),
    )
}
