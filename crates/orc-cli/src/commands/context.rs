//! `orc context` shows which workspace or repo the current folder is in.

use orc_engine::ops::context::{self, Report};
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::output::{Format, join, shell_quote};

#[derive(clap::Args)]
pub struct Args {
    /// Print ORC_* variables for `eval`
    #[arg(long, conflicts_with = "json")]
    env: bool,
}

pub fn run(host: &Host, args: &Args, format: Format) -> Result<Exit> {
    let report = context::context(host)?;
    format.report(&report, if args.env { exports } else { banner });
    Ok(Exit::Done)
}

fn banner(report: &Report) -> String {
    let name = &report.workspace_name;
    let root = report.workspace_root.display();
    let repos = join(&report.repos, ", ");
    let context = match &report.repo {
        Some(repo) if report.lone => format!("repo[{repo}] at {root}"),
        Some(repo) => format!("repo[{repo}] in the workspace {name} at {root} (repos: {repos})"),
        None => format!("workspace[{name}] at {root} (repos: {repos})"),
    };
    plain(&format!("orc context: {context}"))
}

fn exports(report: &Report) -> String {
    let repo_root = report.repo_root.clone().unwrap_or_default();
    let variables = [
        ("CONTEXT", report.context.to_string()),
        (
            "WORKSPACE_ROOT",
            report.workspace_root.display().to_string(),
        ),
        ("WORKSPACE_NAME", report.workspace_name.clone()),
        ("WORKSPACE_REPOS", join(&report.repos, ",")),
        ("WORKSPACE_REPO_LINES", join(&report.repos, "\n")),
        ("REPO_ROOT", repo_root.display().to_string()),
        ("STATE_DIR", report.state_dir.display().to_string()),
    ];
    variables
        .iter()
        .map(|(name, value)| format!("export ORC_{name}={}\n", shell_quote(value)))
        .collect()
}
