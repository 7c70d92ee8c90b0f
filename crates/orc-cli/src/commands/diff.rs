//! `orc diff` shows a patch set, or all that a flow changes.

use std::io::{IsTerminal, Write};

use anstyle::Style;
use orc_engine::Workspace;
use orc_engine::ops::diff::{self, Diff, Shown};
use orc_engine::ops::flow_diff::{ChangeState, FlowChange, FlowDiff};
use orc_engine::ops::note_on_hidden_flow;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::text::{count, one_line, plain, visible};

use crate::exit::Exit;
use crate::output::{
    BAD, BOLD, COMMAND, Format, GOOD, indent, note, paint, print_stderr, print_stdout,
};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A task, for its latest patch set; a patch set; a flow; or a commit that orc landed
    id: String,
    /// Show only this repo of a flow
    #[arg(long, value_name = "NAME")]
    repo: Option<RepoName>,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let shown = diff::diff(ws, &args.id, args.repo.as_ref())?;
    if let Some(text) = note_on_hidden_flow(ws, &args.id)? {
        note(&text);
    }
    let is_piped = format == Format::Text && !std::io::stdout().is_terminal();
    match &shown {
        Shown::PatchSet(diff) if is_piped => pipe_patch_set(diff),
        Shown::PatchSet(diff) => format.report(diff.as_ref(), describe),
        Shown::Flow(diff) if is_piped => pipe_flow(diff),
        Shown::Flow(diff) => format.report(diff.as_ref(), describe_flow),
    }
    Ok(Exit::Done)
}

/// Writes the exact bytes of the diff, so that `git apply` accepts them.
fn pipe_patch_set(diff: &Diff) {
    if let Some(evidence) = &diff.patch_set.evidence {
        print_stderr(plain(
            render::checks::for_reviewer(&[], Some(evidence)).trim_end(),
        ));
    }
    let _ = std::io::stdout().write_all(&diff.diff);
}

/// Writes the exact bytes of each change. Several are set apart by comments, which `git apply`
/// skips, and which tell a reader the repo.
fn pipe_flow(diff: &FlowDiff) {
    if diff.changes.is_empty() {
        note(&nothing_changed(diff));
    }
    for change in &diff.changes {
        if diff.changes.len() > 1 {
            print_stdout(format!("# {}", heading(change)));
        } else {
            print_stderr(heading(change));
        }
        let _ = std::io::stdout().write_all(&change.diff);
    }
}

fn nothing_changed(diff: &FlowDiff) -> String {
    format!("flow `{}` has no change to show", diff.flow.branch)
}

fn heading(change: &FlowChange) -> String {
    let base = &change.branch;
    let state = match change.state {
        ChangeState::Landed => format!("landed on {base}"),
        ChangeState::Reverted => format!("landed on {base}, and reverted"),
        ChangeState::Unlanded => format!("not on {base} yet"),
        ChangeState::Saved => "saved when the flow was given up".into(),
        ChangeState::Task => "added to the flow's branch by a task".into(),
    };
    let (from, to) = (change.base.short(), change.head.short());
    let files = count(change.files.len(), "file");
    one_line(
        &format!("{}: {files}, {state} ({from}..{to})", change.repo),
        usize::MAX,
    )
}

fn describe_flow(diff: &FlowDiff) -> String {
    if diff.changes.is_empty() {
        return plain(&nothing_changed(diff));
    }
    let mut text = String::new();
    for change in &diff.changes {
        text += &format!(
            "{}\n\n{}\n",
            paint(BOLD, heading(change)),
            paint_diff(&change.diff)
        );
    }
    text
}

fn describe(diff: &Diff) -> String {
    let patch_set = &diff.patch_set;
    let mut text = format!(
        "{}  {}\n",
        paint(BOLD, &patch_set.id),
        count(patch_set.files.len(), "file")
    );
    text += &indent("  ", &patch_set.summary);
    let checks = render::checks::for_reviewer(&patch_set.checks, patch_set.evidence.as_ref());
    for line in indent("  ", &checks).lines() {
        let style = match line.trim_start().chars().next() {
            Some('✓') => GOOD,
            Some('✗') => BAD,
            _ => Style::new(),
        };
        text += &format!("{}\n", paint(style, line));
    }
    text.push('\n');
    text + &paint_diff(&diff.diff)
}

fn paint_diff(diff: &[u8]) -> String {
    let mut text = String::new();
    for line in String::from_utf8_lossy(diff).lines() {
        text += &paint(line_style(line), visible(line));
        text.push('\n');
    }
    text
}

fn line_style(line: &str) -> Style {
    if line.starts_with("+++ ") || line.starts_with("--- ") {
        return BOLD;
    }
    match line.chars().next() {
        // The line starts with `diff` or `deleted file`.
        Some('d') => BOLD,
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => COMMAND,
        _ => Style::new(),
    }
}
