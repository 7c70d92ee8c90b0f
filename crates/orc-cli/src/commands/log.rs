//! `orc log`.

use std::collections::HashMap;

use orc_engine::Workspace;
use orc_engine::ops::log;
use orc_engine::ops::log::{History, TaskHistory};
use orc_engine::ops::provenance::LandingRecord;
use orc_model::error::Result;
use orc_model::names::AttemptId;
use orc_model::records::{Event, EventKind};
use orc_model::task::Resolution;
use orc_model::text::plain;
use orc_sys::process::Cancel;

use crate::output::{BOLD, DIM, Out, indent, paint, say, time};
use crate::{Exit, advice};

#[derive(clap::Args)]
pub struct Args {
    /// A task or one of its patch sets, a flow, or a landed commit
    id: String,
    /// Keep printing until the task closes or waits for a person
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    match log::history(ws, &args.id)? {
        history if out.json => out.report(&history, |_| String::new()),
        History::Flow {
            events, landings, ..
        } => {
            events.iter().for_each(|event| print_event(event, true));
            landings.iter().for_each(print_passage);
        }
        History::Task(history) => {
            let mut printer = Printer::default();
            say(advice::label(&history.task));
            printer.catch_up(&history)?;
            let mut landing = history.landing.clone();
            if args.follow {
                log::follow(ws, &history.task.id, &Cancel::on_signals()?, |history| {
                    landing.clone_from(&history.landing);
                    printer.catch_up(history)
                })?;
            }
            landing.iter().for_each(print_passage);
            if history.task.state.resolution == Some(Resolution::Reverted)
                && let Some(revert) = history
                    .events
                    .iter()
                    .rfind(|event| event.kind == EventKind::Reverted)
            {
                say(format!(
                    "\n{}",
                    paint(
                        BOLD,
                        plain(&format!("Reverted with its flow, {}", revert.message))
                    )
                ));
            }
        }
    }
    Ok(Exit::Done)
}

fn print_passage(passage: &LandingRecord) {
    let LandingRecord {
        repo,
        branch,
        commit,
        decision,
        ..
    } = passage;
    let verb = if passage.pushed {
        "Pushed to"
    } else if passage.reverts {
        "Reverted on"
    } else {
        "Landed on"
    };
    say(format!(
        "\n{}",
        paint(
            BOLD,
            format!("{verb} {branch} of {repo} as {}", commit.short())
        )
    ));
    let attempt = passage
        .attempt
        .iter()
        .map(|id| format!("from {id}, "))
        .collect::<String>();
    let mut text = format!(
        "{attempt}{} under {} by {}\n",
        decision.patch_set, decision.id, decision.author
    );
    for check in &passage.checks {
        text += &format!(
            "✓ {} ({:.1} s{})\n",
            check.command,
            check.seconds,
            if check.flaky { ", flaky" } else { "" }
        );
    }
    say(indent("  ", &text).trim_end());
}

fn print_event(event: &Event, with_task: bool) {
    let task = event
        .task
        .as_ref()
        .filter(|_| with_task)
        .map(|id| format!("{id} "))
        .unwrap_or_default();
    let kind = paint(
        BOLD,
        format!(
            "{task}{}",
            event.kind.to_string().replace(':', ": ").replace('_', " ")
        ),
    );
    say(format!(
        "{}  {kind}  {}",
        paint(DIM, time(&event.at)),
        indent("    ", &event.message).trim()
    )
    .trim_end());
}

/// Prints each event once, with each attempt's output after the event that started it.
#[derive(Default)]
struct Printer {
    events: usize,
    attempts: usize,
    offsets: HashMap<AttemptId, u64>,
}

impl Printer {
    fn catch_up(&mut self, history: &TaskHistory) -> Result<()> {
        self.output(history)?;
        for event in &history.events[self.events..] {
            print_event(event, false);
            if event.kind == EventKind::Result {
                let attempt = self
                    .attempts
                    .checked_sub(1)
                    .and_then(|index| history.attempts.get(index));
                say(attempt
                    .and_then(|logged| advice::usage(&logged.attempt.usage))
                    .map(|used| paint(DIM, format!("    used {used}")))
                    .unwrap_or_default());
            } else if event.kind == EventKind::Attempt {
                self.attempts += 1;
                self.output(history)?;
            }
        }
        self.events = history.events.len();
        Ok(())
    }

    fn output(&mut self, history: &TaskHistory) -> Result<()> {
        let Some(logged) = self
            .attempts
            .checked_sub(1)
            .and_then(|index| history.attempts.get(index))
        else {
            return Ok(());
        };
        let offset = self.offsets.entry(logged.attempt.id.clone()).or_default();
        let mut bytes = logged.output(*offset)?;
        if logged.attempt.outcome.is_none() {
            bytes.truncate(
                bytes
                    .iter()
                    .rposition(|byte| *byte == b'\n')
                    .map_or(0, |end| end + 1),
            );
        }
        *offset += bytes.len() as u64;
        say(indent("  │ ", &String::from_utf8_lossy(&bytes)).trim_end());
        Ok(())
    }
}
