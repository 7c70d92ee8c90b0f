//! Finds the user's beads trackers, and runs the real `bd` on them.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::beads::{BacklogBuffer, Fault, Viewer};
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::text::plain;
use orc_store::Db;
use orc_sys::files;
use orc_sys::process::{Cancel, End, Job, Program, Stream};

use crate::workspace::Workspace;

const FOLDER: &str = ".beads";
const FOLDER_VARIABLE: &str = "BEADS_DIR";
const MAX_STDERR_BYTES: usize = 16 << 10;
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Tracker<'a> {
    ws: &'a Workspace,
    bd: Program,
    cancel: Option<&'a Cancel>,
    /// The path of the tracker's folder, relative to the workspace's root if it is under that.
    pub name: String,
    /// The repo that the tracker is in.
    pub repo: Option<RepoName>,
}

impl<'a> Tracker<'a> {
    /// Returns the trackers to sync with, or an error if there is none.
    pub fn find_all(ws: &'a Workspace) -> Result<Vec<Self>> {
        let candidates = candidate_folders(ws);
        let mut folders: Vec<_> = candidates
            .iter()
            .filter(|folder| folder.is_dir())
            .filter_map(|folder| folder.canonicalize().ok())
            .collect();
        folders.dedup();
        if folders.is_empty() {
            let message = format!("there is no tracker at {}", candidates[0].display());
            return Err(Error::usage(Code::NoTracker, message).hint(format!(
                "run `bd init` here or in a repo, or set {FOLDER_VARIABLE}; `orc task import` \
                 reads a file"
            )));
        }
        let exe = find_bd(ws)?;
        Ok(folders
            .iter()
            .map(|folder| Self::at(ws, &exe, folder))
            .collect())
    }

    /// Returns the tracker that an earlier sync has called `name`. `cancel` stops its `bd`.
    pub fn named(ws: &'a Workspace, name: &str, cancel: &'a Cancel) -> Result<Self> {
        let folder = ws.root().join(name);
        if !folder.is_dir() {
            let message = format!("there is no tracker at {}", folder.display());
            return Err(Error::usage(Code::NoTracker, message)
                .hint("run `orc task sync`, so that orc learns where it is now"));
        }
        Ok(Self {
            cancel: Some(cancel),
            ..Self::at(ws, &find_bd(ws)?, &folder)
        })
    }

    /// Describes the tracker in `folder`, whose `bd` is `exe`. It belongs to the innermost repo
    /// that holds the folder, if any does.
    fn at(ws: &'a Workspace, exe: &Path, folder: &Path) -> Self {
        let mut bd = Program::new([exe], folder.parent().unwrap_or(folder), &ws.host().env);
        if ws.host().var(FOLDER_VARIABLE).is_some() || !folder.ends_with(FOLDER) {
            bd.set(FOLDER_VARIABLE, folder);
        }
        let innermost_repo = ws
            .repos()
            .iter()
            .filter(|repo| ws.place.lone || folder.starts_with(&repo.root))
            .max_by_key(|repo| repo.root.as_os_str().len());
        let name = folder.strip_prefix(ws.root()).unwrap_or(folder);
        Self {
            ws,
            bd,
            cancel: None,
            name: name.display().to_string(),
            repo: innermost_repo.map(|repo| repo.name.clone()),
        }
    }

    /// Runs `bd` and returns its stdout. If `bd` exits with a failure, the error's code is `bd`.
    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run_job(self.job(args), args[0])
    }

    /// Works like [`Self::run`], with `input` on stdin.
    pub fn run_with_input(&self, args: &[&str], input: &str) -> Result<Vec<u8>> {
        let input_file = self.ws.store.dir().join("bd.input");
        files::replace(&input_file, input)?;
        let mut job = self.job(args);
        job.stdin = Some(input_file);
        self.run_job(job, args[0])
    }

    /// Describes one run of `bd` on this tracker, which waits until no other run of a sync is left.
    fn job(&self, args: &[&str]) -> Job<'_> {
        let mut program = self.bd.clone();
        program.argv.extend(args.iter().map(Into::into));
        let mut job = Job::new(program, TIMEOUT);
        job.cancel = self.cancel;
        // A `bd` that a killed sync left behind must end before this one starts, so that none of
        // its writes arrives after the next read.
        job.busy = Some(self.ws.store.dir().join("bd.lock"));
        job
    }

    /// Runs `bd` and returns its stdout. It is stopped as soon as that output is over the limits of
    /// a backlog.
    fn run_job(&self, job: Job, subcommand: &str) -> Result<Vec<u8>> {
        let mut stdout = BacklogBuffer::default();
        let mut stderr = Vec::new();
        let mut overflow = None;
        let end = job.run(self.ws.host(), |stream, bytes| {
            if stream != Stream::Stdout {
                stderr.extend(bytes.iter().take(MAX_STDERR_BYTES - stderr.len()));
            } else if overflow.is_none() {
                overflow = stdout.push(bytes).err();
            }
            match overflow {
                Some(_) => ControlFlow::Break(()),
                None => ControlFlow::Continue(()),
            }
        })?;
        if let Some(fault) = overflow {
            return Err(over_limit_error(
                &format!("the output of `bd {subcommand}`"),
                &fault,
            ));
        }
        let stdout = stdout.into_bytes();
        let error = match end {
            End::Exited(0) => return Ok(stdout),
            End::Exited(_) => {
                let output = plain(&String::from_utf8_lossy(&[stderr, stdout].concat()));
                Error::failed(
                    Code::Bd,
                    format!("`bd {subcommand}` failed: {:.4000}", output.trim()),
                )
            }
            _ => Error::failed(Code::BdTimeout, format!("`bd {subcommand}` did not finish")),
        };
        let folder = self.bd.cwd.display();
        Err(error.hint(format!(
            "check that `bd list` works in {folder}, then run `orc task sync` again"
        )))
    }
}

fn find_bd(ws: &Workspace) -> Result<PathBuf> {
    let host = ws.host();
    host.find("bd", &host.cwd).ok_or_else(|| {
        Error::usage(Code::NoBd, "`bd` is not on PATH")
            .hint("install beads, or read its file with `orc task import .beads/issues.jsonl`")
    })
}

/// Returns the folder that `BEADS_DIR` names, or else those of the root and of the repos. Inside a
/// repo, the other repos are left out.
fn candidate_folders(ws: &Workspace) -> Vec<PathBuf> {
    let host = ws.host();
    if let Some(folder) = host.var(FOLDER_VARIABLE) {
        return vec![host.cwd.join(folder)];
    }
    let current_repo = ws.place.here.as_ref().map(|(here, _)| here);
    let mut folders = vec![ws.root().join(FOLDER)];
    for repo in ws.repos() {
        if current_repo.is_none_or(|current| repo.name == *current) {
            folders.push(repo.root.join(FOLDER));
        }
    }
    folders
}

/// Returns the file that is locked during a sync and during a claim.
pub fn lock_file(ws: &Workspace) -> PathBuf {
    ws.store.dir().join("sync.lock")
}

/// Returns the store and the time from which a bead's status is judged.
pub fn viewer(db: &Db) -> Result<Viewer> {
    Ok(Viewer {
        store: db.meta("id")?.unwrap_or_default(),
        now: jiff::Timestamp::now(),
    })
}

/// Returns the error that names the line at which the backlog `name` went over a limit.
pub fn over_limit_error(name: &str, fault: &Fault) -> Error {
    too_large_error(format!("{name}, line {}: {}", fault.line, fault.message))
}

pub fn too_large_error(message: String) -> Error {
    Error::usage(Code::TooLarge, message)
        .hint("shorten that bead, or import the backlog in parts; nothing was imported")
}
