//! `orc code-review` has an agent review a flow or pull requests, and posts its findings.

use orc_engine::Workspace;
use orc_engine::ops::code_review::{self, Review};
use orc_model::error::Result;
use orc_model::text::{count, plain};
use serde::Serialize;

use crate::args::Repos;
use crate::exit::Exit;
use crate::output::{BOLD, Format, indent, paint, print_stderr};
use crate::{live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A flow, or pull requests given as URLs or as repo#12
    #[arg(value_name = "FLOW|PR")]
    names: Vec<String>,
    #[command(flatten)]
    repos: Repos,
    /// Agent that does the review
    #[arg(long)]
    agent: Option<String>,
    /// Print the findings without posting them
    #[arg(long)]
    no_post: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    review: &'a Review<'a>,
    posted: bool,
}

pub fn run(ws: &Workspace, args: &Args, yes: bool, format: Format) -> Result<Exit> {
    let repos = args.repos.choice();
    let review = live::with_progress(|watch| {
        code_review::review(ws, &args.names, &repos, args.agent.as_deref(), watch)
    })?;
    let mut report = Report {
        review: &review,
        posted: false,
    };
    if args.no_post || review.pulls.is_empty() {
        format.report(&report, |_| describe(&review));
        return Ok(Exit::Done);
    }

    print_stderr(describe(&review));
    let question = format!(
        "Post this on {}?",
        count(review.pulls.len(), "pull request")
    );
    prompts::confirm_publishing(&question, yes)?;
    live::with_progress(|watch| review.post(ws, watch))?;
    report.posted = true;
    format.report(&report, |_| {
        plain(&format!("Posted on {}", review.pulls.join(", ")))
    });
    Ok(Exit::Done)
}

fn describe(review: &Review) -> String {
    let mut text = format!(
        "{}: {}\n",
        count(review.findings.len(), "finding"),
        plain(&review.summary)
    );
    for finding in &review.findings {
        text += &format!(
            "\n{}\n{}",
            paint(BOLD, finding.place()),
            indent("  ", &finding.body)
        );
    }
    text
}
