//! `orc code-review`.

use orc_engine::Workspace;
use orc_engine::ops::code_review;
use orc_engine::ops::code_review::Review;
use orc_model::error::Result;
use orc_model::text::{count, plain};

use crate::args::Repos;
use crate::output::{BOLD, Out, indent, paint, tell};
use crate::{Exit, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A flow; or pull requests, as URLs or repo#12
    #[arg(value_name = "FLOW|PR")]
    names: Vec<String>,
    #[command(flatten)]
    repos: Repos,
    /// The agent that reviews
    #[arg(long)]
    agent: Option<String>,
    /// Only print the findings
    #[arg(long)]
    no_post: bool,
}

pub fn run(ws: &Workspace, args: &Args, yes: bool, out: Out) -> Result<Exit> {
    let review = live::watching(|watch| {
        code_review::review(
            ws,
            &args.names,
            &args.repos.choice(),
            args.agent.as_deref(),
            watch,
        )
    })?;
    let posts = !args.no_post && !review.pulls.is_empty();
    if posts {
        tell(render(&review));
        prompts::go_ahead(
            &format!(
                "Post this on {}?",
                count(review.pulls.len(), "pull request")
            ),
            yes,
        )?;
        live::watching(|watch| review.post(ws, watch))?;
    }
    let mut report = serde_json::json!(review);
    report["posted"] = posts.into();
    out.report(&report, |_| {
        if posts {
            plain(&format!("Posted on {}", review.pulls.join(", ")))
        } else {
            render(&review)
        }
    });
    Ok(Exit::Done)
}

fn render(review: &Review) -> String {
    let findings = review.findings.iter().map(|finding| {
        format!(
            "\n{}\n{}",
            paint(BOLD, finding.place()),
            indent("  ", &finding.body)
        )
    });
    format!(
        "{}: {}\n{}",
        count(review.findings.len(), "finding"),
        plain(&review.summary),
        findings.collect::<String>()
    )
}
