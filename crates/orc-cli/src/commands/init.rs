//! `orc init`.

use orc_engine::ops::init;
use orc_engine::{Host, Result};

use crate::Exit;
use crate::advice::command;
use crate::output::{Out, or_dash, path, table};

#[derive(clap::Args)]
pub struct Args {
    /// Make this folder a workspace of the repos in it, even if it lies inside another repo or holds only one
    #[arg(long)]
    workspace: bool,
}

pub fn run(host: &Host, args: &Args, out: Out) -> Result<Exit> {
    out.report(&init::init(host, args.workspace)?, |report| {
        let rows = report.repos.iter().map(|repo| {
            let checks = if repo.checks.is_empty() {
                "none found, so changes wait for you".into()
            } else {
                repo.checks.join("; ")
            };
            [repo.name.to_string(), checks, or_dash(repo.setup.as_ref())]
        });
        format!(
            "Wrote {}\n\n{}\nAgent: {}\n\nThe checks decide what lands, so read them over. Then:\n  {}\n  {}",
            path(&report.path, &host.cwd),
            table(["repo", "checks", "setup"], rows),
            report.agent.unwrap_or("none found on PATH; install one, or name a command in the file"),
            command("orc task add \"What to do\" --repo NAME"),
            command("orc run"),
        )
    });
    Ok(Exit::Done)
}
