//! `orc task import`, `export` and `sync`.

use std::io;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::beads;
use orc_engine::ops::beads::{Imported, Synced};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::text::{count, plain};

use crate::Exit;
use crate::output::{BOLD, Out, indent, inert_json, paint};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add and update tasks from a beads JSONL file
    Import {
        /// As `bd export` writes it; `-` for stdin
        file: PathBuf,
        /// The repo for beads that name none of those here; by default the one you are in
        #[arg(long)]
        repo: Option<RepoName>,
    },
    /// Print every task as beads JSONL
    Export,
    /// Read tasks from the installed `bd`, and write back what became of them
    Sync {
        /// The repo for beads that name none of those here; by default the one their tracker is in
        #[arg(long)]
        repo: Option<RepoName>,
    },
}

pub fn run(ws: &Workspace, args: Args, out: Out) -> Result<Exit> {
    match args {
        Args::Import { file, repo } => {
            let (name, content) = read(&file, &ws.host().cwd)?;
            out.report(
                &beads::import(ws, &name, &content, repo.as_ref())?,
                imported,
            );
        }
        Args::Export => match print(&beads::export(ws)?, out) {
            // Unlike a report, this is a file that someone will rely on.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                return Err(
                    Error::failed(Code::Io, format!("cannot write the export: {error}"))
                        .hint("it is incomplete; send it somewhere with room"),
                );
            }
            _ => {}
        },
        Args::Sync { repo } => {
            let all = beads::sync(ws, repo.as_ref())?;
            out.report(&all, |all| all.iter().map(synced).collect());
            if all.iter().any(|one| !one.written.refused.is_empty()) {
                return Ok(Exit::Failed);
            }
        }
    }
    Ok(Exit::Done)
}

fn read(file: &Path, cwd: &Path) -> Result<(String, Vec<u8>)> {
    if file == "-" {
        return Ok(("stdin".into(), beads::read_stream("stdin", io::stdin())?));
    }
    let name = file.display().to_string();
    let content = beads::read_file(&name, &cwd.join(file))?;
    Ok((name, content))
}

fn print(lines: &[String], out: Out) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    if out.json {
        writeln!(stdout, "[{}]", inert_json(&lines.join(",\n")))?;
    } else {
        lines
            .iter()
            .try_for_each(|line| writeln!(stdout, "{}", inert_json(line)))?;
    }
    stdout.flush()
}

fn imported(
    Imported {
        added,
        updated,
        unchanged,
        held,
        other,
        kept,
    }: &Imported,
) -> String {
    if added + updated + unchanged + other + held == 0 {
        return "The backlog is empty.\n".into();
    }
    let mut text = format!(
        "Added {}, updated {updated}, left {unchanged} unchanged.\n",
        count(*added, "task")
    );
    if *held > 0 {
        text += &format!(
            "Blocked {} not open in the tracker; `orc task show ID` says why.\n",
            count(*held, "task")
        );
    }
    if *other > 0 {
        text += &format!(
            "Kept {} that will not run, for export.\n",
            count(*other, "row")
        );
    }
    text + &listed(
        "Not following the tracker's status, as orc has landed them or has them in hand",
        kept,
    )
}

fn synced(
    Synced {
        tracker,
        read,
        written,
    }: &Synced,
) -> String {
    let counts = [
        (written.children, "new bead"),
        (written.edges, "edge"),
        (written.notes, "note"),
        (written.statuses, "status change"),
        (written.closings, "closing"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, noun)| count(*n, noun))
        .collect();
    let mut text = imported(read);
    text += &format!(
        "Wrote {}.\n",
        if counts.is_empty() {
            "nothing".into()
        } else {
            counts.join(", ")
        }
    );
    text += &listed(
        "Left open there until their blockers and children close",
        &written.postponed,
    );
    text.extend(
        written
            .refused
            .iter()
            .map(|refusal| format!("{}: {}\n", refusal.id, refusal.message)),
    );
    if !written.refused.is_empty() {
        text += "The next sync tries these again.\n";
    }
    format!("{}\n{}", paint(BOLD, tracker), indent("  ", &text))
}

fn listed(heading: &str, ids: &[TaskId]) -> String {
    let ids = ids.iter().map(TaskId::as_str).collect::<Vec<_>>().join(" ");
    if ids.is_empty() {
        ids
    } else {
        format!("{heading}: {}\n", plain(&ids))
    }
}
