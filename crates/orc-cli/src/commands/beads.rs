//! `orc task import`, `export` and `sync` exchange tasks with a beads tracker.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::beads::{self, Imported, Sent, Synced};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::text::{count, plain};

use crate::exit::Exit;
use crate::output::{BOLD, Format, escape_json_controls, indent, join, paint};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add and update tasks from a beads JSONL file
    Import {
        /// File written by `bd export`, or `-` for stdin
        file: PathBuf,
        /// Repo for beads that name no repo of this workspace; by default the one you are in
        #[arg(long)]
        repo: Option<RepoName>,
    },
    /// Print every task as beads JSONL
    Export,
    /// Read tasks from the installed `bd`, and write their progress back
    Sync {
        /// Repo for beads that name no repo of this workspace; by default the one their tracker is in
        #[arg(long)]
        repo: Option<RepoName>,
    },
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    match args {
        Args::Import { file, repo } => import(ws, &file, repo.as_ref(), format),
        Args::Export => export(ws, format),
        Args::Sync { repo } => sync(ws, repo.as_ref(), format),
    }
}

fn import(ws: &Workspace, file: &Path, repo: Option<&RepoName>, format: Format) -> Result<Exit> {
    let is_stdin = file == "-";
    let name = if is_stdin {
        "stdin".into()
    } else {
        file.display().to_string()
    };
    let content = if is_stdin {
        beads::read_stream(&name, io::stdin())?
    } else {
        beads::read_file(&name, &ws.host().cwd.join(file))?
    };
    let imported = beads::import(ws, &name, &content, repo)?;
    format.report(&imported, describe_import);
    Ok(Exit::Done)
}

fn export(ws: &Workspace, format: Format) -> Result<Exit> {
    let lines = beads::export(ws)?;
    // A failed write counts here, because unlike a report, an export is a file that someone relies on.
    if let Err(error) = write_export(&lines, format)
        && error.kind() != ErrorKind::BrokenPipe
    {
        return Err(
            Error::failed(Code::Io, format!("cannot write the export: {error}"))
                .hint("the output is incomplete; export again to a disk with free space"),
        );
    }
    Ok(Exit::Done)
}

fn write_export(lines: &[String], format: Format) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    if format == Format::Json {
        writeln!(stdout, "[{}]", escape_json_controls(&lines.join(",\n")))?;
    } else {
        for line in lines {
            writeln!(stdout, "{}", escape_json_controls(line))?;
        }
    }
    stdout.flush()
}

fn sync(ws: &Workspace, repo: Option<&RepoName>, format: Format) -> Result<Exit> {
    let trackers = beads::sync(ws, repo)?;
    format.report(&trackers, |trackers| {
        trackers.iter().map(describe_sync).collect()
    });
    if trackers
        .iter()
        .any(|synced| !synced.written.refused.is_empty())
    {
        return Ok(Exit::Failed);
    }
    Ok(Exit::Done)
}

fn describe_import(imported: &Imported) -> String {
    let Imported {
        added,
        updated,
        unchanged,
        held,
        other,
        ..
    } = *imported;
    if added + updated + unchanged + other + held == 0 {
        return "The backlog is empty.\n".into();
    }
    let mut text = format!(
        "Added {}, updated {updated}, left {unchanged} unchanged.\n",
        count(added, "task")
    );
    if held > 0 {
        text += &format!(
            "Blocked {} not open in the tracker; run `orc task show ID` to see why.\n",
            count(held, "task")
        );
    }
    if other > 0 {
        text += &format!(
            "Kept {} that will not run, for export.\n",
            count(other, "row")
        );
    }
    for missing in &imported.missing {
        text += &plain(&format!(
            "Line {}: `{}` waits, because it depends on `{}`, which does not exist.\n",
            missing.line, missing.task, missing.depends_on
        ));
    }
    text + &id_list(
        "Ignored the tracker's status for tasks that orc has landed or is working on",
        &imported.kept,
    )
}

fn describe_sync(synced: &Synced) -> String {
    let text = describe_import(&synced.read) + &describe_writes(&synced.written);
    format!("{}\n{}", paint(BOLD, &synced.tracker), indent("  ", &text))
}

fn describe_writes(written: &Sent) -> String {
    let kinds = [
        (written.children, "new bead"),
        (written.edges, "edge"),
        (written.notes, "note"),
        (written.statuses, "status change"),
        (written.closings, "closing"),
    ];
    let counts: Vec<_> = kinds
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(*number, noun))
        .collect();
    let mut text = if counts.is_empty() {
        "Wrote nothing.\n".into()
    } else {
        format!("Wrote {}.\n", counts.join(", "))
    };
    text += &id_list(
        "Left open in the tracker until their blockers and children close",
        &written.postponed,
    );
    for refusal in &written.refused {
        text += &format!("{}: {}\n", refusal.id, refusal.message);
    }
    if !written.refused.is_empty() {
        text += "The next sync tries these again.\n";
    }
    text
}

/// Returns a line with `heading` and `ids`, or nothing if there are no ids.
fn id_list(heading: &str, ids: &[TaskId]) -> String {
    if ids.is_empty() {
        return String::new();
    }
    format!("{heading}: {}\n", plain(&join(ids, " ")))
}
