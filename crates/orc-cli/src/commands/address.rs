//! `orc address` has workers address the review comments and CI failures of a flow's pull requests.

use orc_engine::Workspace;
use orc_engine::ops::address::{Address, Collected, Reply, Untrusted, Watching};
use orc_engine::ops::run::{self, Options};
use orc_model::error::Result;
use orc_model::text::{count, headline, plain};
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::args::{FLOW_HELP, Repos, Workers};
use crate::exit::Exit;
use crate::output::{Format, print_stderr, quotation};
use crate::{live, prompts, render};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    workers: Workers,
    /// Also address this comment, although its author has no write access; may be repeated
    #[arg(long, value_name = "ID")]
    accept: Vec<String>,
    /// Keep watching until no pull request is open, or until you press Ctrl-C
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
    /// Merges the reports of two rounds. Finished work adds up, and waiting work comes from `next`.
    fn followed_by(self, mut next: Self) -> Self {
        next.collected.added.splice(..0, self.collected.added);
        next.run.closed.splice(..0, self.run.closed);
        next.replies.splice(..0, self.replies);
        next.pushed |= self.pushed;
        next
    }
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let flow = ws.flow(args.flow.as_deref())?;
    let options = args.workers.options();
    // If nobody can be asked after the work, ask now, before any of it is paid for.
    let is_unattended = yes || args.watch || !prompts::can_ask();
    if is_unattended {
        prompts::confirm_publishing("Push and reply without asking each time?", yes)?;
    }
    let report = live::with_progress(|watch| {
        let address = Address::new(ws, flow, &args.repos.choice(), watch)?;
        let report = run_round(&address, &args.accept, &options, is_unattended, watch)?;
        if args.watch {
            keep_watching(&address, report, &options, watch)
        } else {
            Ok(report)
        }
    })?;
    format.report(&report, |report| describe(ws, report));
    if !report.collected.given_up.is_empty() {
        return Ok(Exit::NeedsPerson);
    }
    Ok(render::run::exit(&report.run))
}

/// Runs further rounds until no pull request is open, the run is stopped, or the user interrupts.
fn keep_watching(
    address: &Address,
    mut report: Report,
    options: &Options,
    watch: Watch,
) -> Result<Report> {
    let is_unattended = true;
    while report.collected.any_open && report.run.stopped.is_none() {
        if address.pause().is_err() {
            break;
        }
        for item in unaddressed(&report.collected) {
            address.tell_once(item);
        }
        match run_round(address, &[], options, is_unattended, watch) {
            Ok(next) => report = report.followed_by(next),
            Err(error) => match address.after_failed_round(error)? {
                Watching::Continue => {}
                Watching::Stop => break,
            },
        }
    }
    Ok(report)
}

/// Collects comments and CI failures, runs workers on them, then pushes and replies.
fn run_round(
    address: &Address,
    accepted: &[String],
    options: &Options,
    is_unattended: bool,
    watch: Watch,
) -> Result<Report> {
    let collected = collect(address, accepted, is_unattended)?;
    let run = address.work(options)?;
    if run.interrupted {
        return Ok(Report {
            collected,
            run,
            pushed: false,
            replies: Vec::new(),
        });
    }

    let shipment = address.shipment()?;
    let replies = address.replies()?;
    if let Some(shipment) = &shipment {
        print_stderr(render::pulls::preview(&shipment.planned()));
    }
    for reply in &replies {
        print_stderr(quotation(
            format!("Reply on {}#{}", reply.repo, reply.number),
            &reply.text,
        ));
    }
    if shipment.is_some() || !replies.is_empty() {
        prompts::confirm_publishing("Push and reply?", is_unattended)?;
    }
    if let Some(shipment) = &shipment {
        shipment.ship(watch)?;
    }
    for reply in &replies {
        address.post(reply)?;
    }
    Ok(Report {
        collected,
        run,
        pushed: shipment.is_some(),
        replies,
    })
}

/// Collects the work of one round, and asks about each comment by someone without write access.
fn collect(address: &Address, accepted: &[String], is_unattended: bool) -> Result<Collected> {
    let first = address.collect(accepted)?;
    address.require_accepted(accepted)?;
    let mut accepted = accepted.to_vec();
    if !is_unattended {
        for comment in &first.untrusted {
            print_stderr(quotation(origin(comment), &comment.body));
            if prompts::confirm("Have a worker act on it?")? {
                accepted.push(comment.id.clone());
            }
        }
    }
    if !first
        .untrusted
        .iter()
        .any(|comment| accepted.contains(&comment.id))
    {
        return Ok(first);
    }
    let mut second = address.collect(&accepted)?;
    second.added.splice(..0, first.added);
    Ok(second)
}

fn origin(comment: &Untrusted) -> String {
    format!(
        "{}, who cannot write to the repo, on {}#{}",
        comment.author, comment.repo, comment.number
    )
}

/// Describes each comment and CI failure that no worker will address.
fn unaddressed(collected: &Collected) -> Vec<String> {
    let mut items = Vec::new();
    for comment in &collected.untrusted {
        items.push(plain(&format!(
            "Left alone: {}: {:.100}\n  pass --accept {} to address this comment",
            origin(comment),
            headline(&comment.body),
            comment.id
        )));
    }
    for job in &collected.given_up {
        items.push(plain(job));
    }
    items
}

fn describe(ws: &Workspace, report: &Report) -> String {
    let mut text = String::new();
    if !report.run.closed.is_empty() || !report.run.waiting.is_empty() {
        text += &render::run::summary(ws, &report.run);
    }
    let comments = count(report.replies.len(), "comment");
    if report.pushed {
        text += &format!("\nPushed, and answered {comments}.\n");
    } else if !report.replies.is_empty() {
        text += &format!("\nAnswered {comments}.\n");
    }
    for item in unaddressed(&report.collected) {
        text += &format!("\n{item}\n");
    }
    if text.is_empty() {
        return "No review comment or failed job is waiting.".into();
    }
    text
}
