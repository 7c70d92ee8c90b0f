//! `orc diff` shows a patch set.

use std::io::{IsTerminal, Write};

use anstyle::Style;
use orc_engine::Workspace;
use orc_engine::ops::diff::{self, Diff};
use orc_model::error::Result;
use orc_model::text::{count, plain, visible};

use crate::exit::Exit;
use crate::output::{BAD, BOLD, COMMAND, Format, GOOD, indent, paint, print_stderr};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A patch set id, or a task id for its latest patch set
    id: String,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let diff = diff::diff(ws, &args.id)?;
    if format == Format::Json || std::io::stdout().is_terminal() {
        format.report(&diff, describe);
    } else {
        if let Some(evidence) = &diff.patch_set.evidence {
            print_stderr(plain(
                render::checks::for_reviewer(&[], Some(evidence)).trim_end(),
            ));
        }
        // A pipe gets the exact bytes, so that `git apply` accepts them.
        let _ = std::io::stdout().write_all(&diff.diff);
    }
    Ok(Exit::Done)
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
    for line in String::from_utf8_lossy(&diff.diff).lines() {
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
