//! `orc context`.

use orc_engine::ops::context;
use orc_engine::ops::context::Report;
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::Exit;
use crate::output::{Out, word};

#[derive(clap::Args)]
pub struct Args {
    /// Print ORC_* variables for `eval`
    #[arg(long, conflicts_with = "json")]
    env: bool,
}

pub fn run(host: &Host, args: &Args, out: Out) -> Result<Exit> {
    out.report(
        &context::context(host)?,
        if args.env { exports } else { banner },
    );
    Ok(Exit::Done)
}

fn names(report: &Report, separator: &str) -> String {
    report
        .repos
        .iter()
        .map(|name| name.as_str())
        .collect::<Vec<_>>()
        .join(separator)
}

fn banner(report: &Report) -> String {
    let (name, root) = (&report.workspace_name, report.workspace_root.display());
    plain(&match &report.repo {
        Some(repo) if report.lone => format!("orc context: repo[{repo}] at {root}"),
        Some(repo) => {
            format!(
                "orc context: repo[{repo}] in the workspace {name} at {root} (repos: {})",
                names(report, ", ")
            )
        }
        None => format!(
            "orc context: workspace[{name}] at {root} (repos: {})",
            names(report, ", ")
        ),
    })
}

fn exports(report: &Report) -> String {
    let variables = [
        ("CONTEXT", report.context.to_string()),
        (
            "WORKSPACE_ROOT",
            report.workspace_root.display().to_string(),
        ),
        ("WORKSPACE_NAME", report.workspace_name.clone()),
        ("WORKSPACE_REPOS", names(report, ",")),
        ("WORKSPACE_REPO_LINES", names(report, "\n")),
        (
            "REPO_ROOT",
            report
                .repo_root
                .as_ref()
                .map(|root| root.display().to_string())
                .unwrap_or_default(),
        ),
        ("STATE_DIR", report.state_dir.display().to_string()),
    ];
    variables
        .iter()
        .map(|(name, value)| format!("export ORC_{name}={}\n", word(value)))
        .collect()
}
