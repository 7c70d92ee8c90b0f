//! `orc address`.

use orc_engine::Workspace;
use orc_engine::ops::address::{Address, Collected, Reply, Untrusted};
use orc_engine::ops::run;
use orc_engine::ops::run::Options;
use orc_model::error::{Code, Result};
use orc_model::text::{count, headline, plain};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::run::{Workers, exit, summary};
use crate::args::Repos;
use crate::output::{BOLD, Out, indent, paint, tell};
use crate::{Exit, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    workers: Workers,
    /// Also work on this comment by someone without write access; may be repeated
    #[arg(long, value_name = "ID")]
    accept: Vec<String>,
    /// Keep doing so, until no pull request is open or Ctrl-C
    #[arg(long)]
    watch: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    collected: Collected,
    #[serde(flatten)]
    run: run::Report,
    pushed: bool,
    replies: Vec<Reply>,
}

impl Report {
    /// What was done adds up; what is waiting is as the later round found it.
    fn followed_by(self, mut next: Self) -> Self {
        next.collected.added.splice(..0, self.collected.added);
        next.run.closed.splice(..0, self.run.closed);
        next.replies.splice(..0, self.replies);
        Self {
            pushed: self.pushed || next.pushed,
            ..next
        }
    }
}

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    let (flow, options) = (ws.flow(args.flow.as_deref())?, args.workers.options());
    // Asked before any work is paid for, where it could not be asked afterwards.
    let unattended = yes || args.watch || !prompts::can_ask();
    if unattended {
        prompts::go_ahead("Push and reply without asking each time?", yes)?;
    }
    let report = live::watching(|watch| {
        let address = Address::new(ws, flow, &args.repos.choice(), watch)?;
        let mut last = round(&address, &args.accept, &options, unattended, watch)?;
        while args.watch
            && last.collected.any_open
            && last.run.stopped.is_none()
            && address.pause().is_ok()
        {
            left(&last.collected).for_each(|text| address.tell_once(text));
            match round(&address, &[], &options, unattended, watch) {
                Ok(next) => last = last.followed_by(next),
                Err(error) if error.code == Code::Interrupted => break,
                Err(error) if [Code::Forge, Code::RateLimit, Code::Sync].contains(&error.code) => {
                    address.tell_once(format!("{error}; trying again"))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(last)
    })?;
    out.report(&report, |report| render(ws, report));
    Ok(if report.collected.given_up.is_empty() {
        exit(&report.run)
    } else {
        Exit::NeedsPerson
    })
}

fn round(
    address: &Address,
    accepted: &[String],
    options: &Options,
    unattended: bool,
    watch: Watch,
) -> Result<Report> {
    let mut collected = address.collect(accepted)?;
    address.require_accepted(accepted)?;
    let mut accepted = accepted.to_vec();
    for comment in collected.untrusted.iter().filter(|_| !unattended) {
        tell(format!(
            "{}\n{}",
            paint(BOLD, whose(comment)),
            indent("  │ ", &comment.body)
        ));
        accepted.extend(prompts::confirm("Have a worker act on it?")?.then(|| comment.id.clone()));
    }
    if collected
        .untrusted
        .iter()
        .any(|comment| accepted.contains(&comment.id))
    {
        let more = address.collect(&accepted)?;
        collected = Collected {
            added: [collected.added, more.added].concat(),
            ..more
        };
    }
    let run = address.work(options)?;
    if run.interrupted {
        return Ok(Report {
            collected,
            run,
            pushed: false,
            replies: Vec::new(),
        });
    }

    let (shipment, replies) = (address.shipment()?, address.replies()?);
    shipment
        .iter()
        .for_each(|shipment| tell(super::ship::preview(&shipment.planned())));
    for reply in &replies {
        tell(format!(
            "{}\n{}",
            paint(BOLD, format!("Reply on {}#{}", reply.repo, reply.number)),
            indent("  │ ", &reply.text)
        ));
    }
    if shipment.is_some() || !replies.is_empty() {
        prompts::go_ahead("Push and reply?", unattended)?;
    }
    shipment
        .iter()
        .try_for_each(|shipment| shipment.ship(watch).map(drop))?;
    replies.iter().try_for_each(|reply| address.post(reply))?;
    Ok(Report {
        collected,
        run,
        pushed: shipment.is_some(),
        replies,
    })
}

fn whose(comment: &Untrusted) -> String {
    format!(
        "{}, who cannot write to the repo, on {}#{}",
        comment.author, comment.repo, comment.number
    )
}

fn left_alone(comment: &Untrusted) -> String {
    let (whose, start) = (whose(comment), headline(&comment.body));
    plain(&format!(
        "Left alone: {whose}: {start:.100}\n  --accept {} works on it",
        comment.id
    ))
}

/// What no worker takes up.
fn left(collected: &Collected) -> impl Iterator<Item = String> {
    collected
        .untrusted
        .iter()
        .map(left_alone)
        .chain(collected.given_up.iter().map(|job| plain(job)))
}

fn render(ws: &Workspace, report: &Report) -> String {
    let worked = !report.run.closed.is_empty() || !report.run.waiting.is_empty();
    let mut text = if worked {
        summary(ws, &report.run)
    } else {
        String::new()
    };
    if report.pushed || !report.replies.is_empty() {
        let pushed = if report.pushed {
            "Pushed, and answered"
        } else {
            "Answered"
        };
        text += &format!("\n{pushed} {}.\n", count(report.replies.len(), "comment"));
    }
    text.extend(left(&report.collected).map(|left| format!("\n{left}\n")));
    if text.is_empty() {
        "No review comment or failed job is waiting.".into()
    } else {
        text
    }
}
