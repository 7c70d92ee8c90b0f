//! `orc diff`.

use std::io::{IsTerminal, Write};

use anstyle::Style;
use orc_engine::Workspace;
use orc_engine::ops::diff;
use orc_engine::ops::diff::Diff;
use orc_model::error::Result;
use orc_model::text::{count, visible};

use crate::Exit;
use crate::output::{BAD, BOLD, COMMAND, GOOD, Out, indent, paint};

#[derive(clap::Args)]
pub struct Args {
    /// A patch set, or a task for its latest one
    id: String,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let diff = diff::diff(ws, &args.id)?;
    if out.json || std::io::stdout().is_terminal() {
        out.report(&diff, for_reading);
    } else {
        // Byte for byte, so that `git apply` takes it.
        let _ = std::io::stdout().write_all(&diff.diff);
    }
    Ok(Exit::Done)
}

fn for_reading(Diff { patch_set, diff }: &Diff) -> String {
    let mut text = format!(
        "{}  {}\n{}",
        paint(BOLD, &patch_set.id),
        count(patch_set.files.len(), "file"),
        indent("  ", &patch_set.summary)
    );
    for check in &patch_set.checks {
        let (style, mark) = if check.passed {
            (GOOD, '✓')
        } else {
            (BAD, '✗')
        };
        text += &format!(
            "  {}\n",
            paint(
                style,
                format!("{mark} {} ({:.1} s)", check.command, check.seconds)
            )
        );
    }
    text.push('\n');
    for line in String::from_utf8_lossy(diff).lines() {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', ..] => BOLD,
            [b'+', ..] => GOOD,
            [b'-', ..] => BAD,
            [b'@', ..] => COMMAND,
            _ => Style::new(),
        };
        text += &(paint(style, visible(line)) + "\n");
    }
    text
}
