//! `orc plan`.

use std::path::PathBuf;

use orc_engine::ops::plan::{self, Checked};
use orc_engine::{Result, Workspace};
use orc_model::text::{count, plain};

use crate::Exit;
use crate::args::Repos;
use crate::output::{Out, or_dash, table};

#[derive(clap::Args)]
pub struct Args {
    /// The plan to validate
    #[arg(long, value_name = "FILE", required = true)]
    check: PathBuf,
    #[command(flatten)]
    repos: Repos,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let checked = plan::check(ws, &args.check, &args.repos.choice())?;
    if !checked.problems.is_empty() {
        let error = plan::refusal(&args.check, &checked.problems);
        // The usual error, with the problems beside it for a program to read.
        if out.json {
            out.report(&serde_json::json!({ "error": error, "problems": checked.problems }), |_| String::new());
            return Ok(Exit::Usage);
        }
        return Err(error);
    }
    out.report(&checked, render);
    Ok(Exit::Done)
}

fn render(Checked { plan, after, .. }: &Checked) -> String {
    let Some(plan) = plan else { return String::new() };
    let rows = plan.slices.iter().map(|slice| {
        let after = after.get(&slice.number).filter(|earlier| !earlier.is_empty());
        let after = after.map(|earlier| earlier.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
        [
            slice.number.to_string(),
            slice.repo.to_string(),
            or_dash(after),
            slice.acceptance.len().to_string(),
            slice.title.clone(),
        ]
    });
    let order = plan.merge_order.iter().flatten().map(|repo| repo.as_str()).collect::<Vec<_>>().join(" → ");
    format!(
        "The plan is valid: {}, {} contract{}.\n\n{}",
        count(plan.slices.len(), "slice"),
        if plan.contract.is_some() { "a" } else { "no" },
        if order.is_empty() { order } else { plain(&format!(", merge order {order}")) },
        table(["slice", "repo", "after", "acceptance", "title"], rows)
    )
}
