//! Finds the user's trackers, and runs their `bd`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::beads::BacklogBuffer;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::process::{End, Job, Program, Stream};

use super::reading::over_limit;
use crate::workspace::Workspace;

const FOLDER: &str = ".beads";
const VARIABLE: &str = "BEADS_DIR";
const KEPT_STDERR: usize = 16 << 10;
const DEADLINE: Duration = Duration::from_secs(600);

pub(super) struct Bd<'a> {
    ws: &'a Workspace,
    program: Program,
    /// Its `.beads`, from the root where it is under that.
    pub name: String,
    /// The repo that it is in.
    pub home: Option<RepoName>,
}

impl<'a> Bd<'a> {
    /// The one that `BEADS_DIR` names, or else those of the root and of the repos. Inside a repo, no other repo's.
    pub fn all(ws: &'a Workspace) -> Result<Vec<Self>> {
        let (host, here) = (ws.host(), ws.place.here.as_ref().map(|(here, _)| here));
        let mut folders: Vec<PathBuf> = match host.var(VARIABLE) {
            Some(folder) => vec![host.cwd.join(folder)],
            None => {
                let repos = ws
                    .repos()
                    .iter()
                    .filter(|repo| here.is_none_or(|here| repo.name == *here));
                [ws.root()]
                    .into_iter()
                    .chain(repos.map(|repo| &*repo.root))
                    .map(|root| root.join(FOLDER))
                    .collect()
            }
        };
        let first = folders[0].clone();
        folders = folders
            .iter()
            .filter(|folder| folder.is_dir())
            .filter_map(|f| f.canonicalize().ok())
            .collect();
        folders.dedup();
        if folders.is_empty() {
            return Err(Error::usage(
                Code::NoTracker,
                format!("there is no tracker at {}", first.display()),
            )
            .hint(format!(
                "run `bd init` here or in a repo, or set {VARIABLE}; `orc task import` reads a file"
            )));
        }
        let exe = host.find("bd", &host.cwd).ok_or_else(|| {
            Error::usage(Code::NoBd, "`bd` is not on PATH")
                .hint("install beads, or read its file with `orc task import .beads/issues.jsonl`")
        })?;
        Ok(folders
            .iter()
            .map(|folder| Self::at(ws, &exe, folder))
            .collect())
    }

    fn at(ws: &'a Workspace, exe: &Path, folder: &Path) -> Self {
        let mut program = Program::new([exe], folder.parent().unwrap_or(folder), &ws.host().env);
        if ws.host().var(VARIABLE).is_some() {
            program.set(VARIABLE, folder);
        }
        let repos = ws
            .repos()
            .iter()
            .filter(|repo| ws.place.lone || folder.starts_with(&repo.root));
        let home = repos
            .max_by_key(|repo| repo.root.as_os_str().len())
            .map(|repo| repo.name.clone());
        Self {
            ws,
            program,
            home,
            name: folder
                .strip_prefix(ws.root())
                .unwrap_or(folder)
                .display()
                .to_string(),
        }
    }

    /// What it printed. A refusal has the code `bd`.
    pub fn run(&self, args: &[&str], stdin: Option<&str>) -> Result<Vec<u8>> {
        let (mut program, dir) = (self.program.clone(), self.ws.store.dir());
        program.argv.extend(args.iter().map(Into::into));
        let mut job = Job::new(program, DEADLINE);
        // A `bd` that a killed sync left behind ends before this one starts, so no write arrives after the next read.
        job.busy = Some(dir.join("bd.lock"));
        if let Some(text) = stdin {
            files::replace(job.stdin.insert(dir.join("bd.input")), text)?;
        }
        let (mut stdout, mut stderr, mut size) = (BacklogBuffer::default(), Vec::new(), Ok(()));
        let end = job.run(self.ws.host(), |stream, bytes| {
            if stream != Stream::Stdout {
                stderr.extend(bytes.iter().take(KEPT_STDERR - stderr.len()));
            } else if size.is_ok() {
                size = stdout.push(bytes);
            }
            if size.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        size.map_err(|fault| over_limit(&format!("the answer of `bd {}`", args[0]), &fault))?;
        let stdout = stdout.into_bytes();
        let hint = format!(
            "see that `bd list` works in {}, then sync again",
            self.program.cwd.display()
        );
        match end {
            End::Exited(0) => Ok(stdout),
            End::Exited(_) => {
                let said = plain(&String::from_utf8_lossy(&[stderr, stdout].concat()));
                Err(Error::failed(
                    Code::Bd,
                    format!("`bd {}` failed: {:.4000}", args[0], said.trim()),
                )
                .hint(hint))
            }
            _ => Err(
                Error::failed(Code::BdTimeout, format!("`bd {}` did not finish", args[0]))
                    .hint(hint),
            ),
        }
    }
}
