//! Files and commands in a client's worktree, and nowhere else.

use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use orc_exec::tree::{Access, Slot};
use orc_model::commit_message::agent_title;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::{Oid, WorktreeId};
use orc_model::records::Worktree;
use orc_model::text::headline;
use orc_store::NewTask;
use orc_sys::files;
use orc_sys::process::{End, Job, Stream};
use orc_sys::progress::Watch;
use schemars::JsonSchema;
use serde::Serialize;

use super::lifecycle::untitled;
use super::{Client, Method, TextPage};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);
const LISTED_NAMES: usize = 500;
/// A stream keeps this much from its start, and as much from its end.
const KEPT: usize = 16 << 10;

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileContent {
    pub path: PathBuf,
    pub content: String,
    /// The size of the whole file, if a page of it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Written {
    pub path: PathBuf,
    pub bytes: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Ran {
    /// Null when the deadline ended it.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Committed {
    pub commit: Oid,
}

impl Client {
    /// A long file is given in pages only on request: a client that took a part for the whole would write it back.
    pub fn read_file(&self, id: &WorktreeId, path: &Path, page: &TextPage) -> Result<FileContent> {
        self.admit(Method::ReadFile)?;
        let (worktree, _slot) = self.enter(id)?;
        let (path, shown) = (inside(&worktree.path, path)?, path.display());
        let (full, hint) = (worktree.path.join(&path), "look at it with `run_command`");
        let found = full.symlink_metadata().map_err(|_| {
            Error::usage(Code::NotFound, format!("there is no file `{shown}`"))
                .hint("check the path, which counts from the top of the worktree")
        })?;
        if found.is_dir() {
            let names = files::children(&full)
                .into_iter()
                .filter_map(|child| Some(child.file_name()?.to_string_lossy().into_owned()));
            let mut names: Vec<_> = names.filter(|name| name != ".git").collect();
            if names.len() > LISTED_NAMES {
                let more = names.split_off(LISTED_NAMES).len();
                names.push(format!("and {more} more, which `run_command` can list"));
            }
            let names = names.join(", ");
            return Err(Error::usage(
                Code::NotAFile,
                format!("`{shown}` is a folder, with: {names}"),
            )
            .hint("name a file in it"));
        } else if found.len() > limits::MCP_FILE_PAGE.max as u64 && !page.is_asked_for() {
            return Err(Error::usage(
                Code::TooLarge,
                limits::MCP_FILE_PAGE.exceeded_by(&format!("`{shown}`")),
            )
            .hint("pass an empty `cursor` to read it in pages, or search it with `run_command`"));
        }
        let (bytes, next_cursor) = page.of_file(&full)?;
        let content = String::from_utf8(bytes).map_err(|_| {
            Error::usage(Code::NotText, format!("`{shown}` is not UTF-8 text")).hint(hint)
        })?;
        let total_bytes = if page.is_asked_for() || next_cursor.is_some() {
            Some(found.len())
        } else {
            None
        };
        Ok(FileContent {
            path,
            content,
            total_bytes,
            next_cursor,
        })
    }

    pub fn write_file(&self, id: &WorktreeId, path: &Path, content: &str) -> Result<Written> {
        let (worktree, _slot) = self.enter_active(Method::WriteFile, id)?;
        let path = inside(&worktree.path, path)?;
        files::write(&worktree.path.join(&path), content)?;
        Ok(Written {
            path,
            bytes: content.len(),
        })
    }

    /// A `deadline` is cut to the configured `timeout`.
    pub fn run_command(
        &self,
        id: &WorktreeId,
        command: &str,
        deadline: Option<Duration>,
        watch: Watch,
    ) -> Result<Ran> {
        let (worktree, slot) = self.enter_active(Method::RunCommand, id)?;
        // As an argument to a script of orc's, so that the text is never taken for a configured command.
        self.execute(
            &worktree,
            &slot,
            r#"eval "set --; $1""#,
            command,
            deadline,
            watch,
        )
    }

    /// Commits everything on the worktree's own branch, with the repo's hooks. Nothing lands by it.
    pub fn commit(&self, id: &WorktreeId, message: &str, watch: Watch) -> Result<Committed> {
        let (worktree, slot) = self.enter_active(Method::Commit, id)?;
        let script =
            r#"git add --all >&2 && git commit --quiet --message "$1" >&2 && git rev-parse HEAD"#;
        let ran = self.execute(
            &worktree,
            &slot,
            script,
            message,
            Some(self.ws.config.run.timeout.0),
            watch,
        )?;
        if ran.exit_code != Some(0) {
            return Err(Error::failed(
                Code::Commit,
                format!("the commit failed: {}", ran.stderr.trim()),
            )
            .hint("mend that; or leave it, as `submit_patch_set` needs no commit"));
        }
        self.ws.store.write(|db| {
            let task = db.task(&worktree.task)?;
            let is_unnamed = worktree.owns_task
                && (task.title == untitled(id) || Some(&task.title) == worktree.task_id.as_ref());
            let title = orc_model::task::valid_title(&agent_title(headline(message)))
                .ok()
                .filter(|_| is_unnamed);
            title.map_or(Ok(()), |title| {
                db.rewrite_task(
                    &task.id,
                    &NewTask {
                        title,
                        priority: task.priority,
                        ..NewTask::default()
                    },
                )
            })
        })?;
        Ok(Committed {
            commit: Oid::new(ran.stdout.trim()),
        })
    }

    fn execute(
        &self,
        worktree: &Worktree,
        slot: &Slot,
        script: &str,
        argument: &str,
        deadline: Option<Duration>,
        watch: Watch,
    ) -> Result<Ran> {
        let argv = ["sh", "-c", script, "sh", argument]
            .map(String::from)
            .to_vec();
        let program = slot.program(self.ws.repo(&worktree.repo)?, argv, Access::Write)?;
        let deadline = deadline
            .unwrap_or(DEFAULT_DEADLINE)
            .min(self.ws.config.run.timeout.0);
        let (mut stdout, mut stderr) = (Capped::default(), Capped::default());
        let job = Job {
            cancel: Some(watch.cancel),
            busy: Some(slot.busy()),
            ..Job::new(program, deadline)
        };
        let end = job.run(self.ws.host(), |stream, bytes| {
            if stream == Stream::Stdout {
                &mut stdout
            } else {
                &mut stderr
            }
            .push(bytes);
            ControlFlow::Continue(())
        })?;
        let exit_code = match end {
            End::Cancelled => return Err(Error::interrupted()),
            End::Exited(code) => Some(code),
            _ => None,
        };
        let truncated = stdout.left_out + stderr.left_out > 0;
        Ok(Ran {
            exit_code,
            timed_out: exit_code.is_none(),
            stdout: stdout.text(),
            stderr: stderr.text(),
            truncated,
        })
    }
}

/// `path` from the top of `tree`, if it stays there. The caller holds the slot, so no command can swap a folder for a
/// link between this look and the use.
fn inside(tree: &Path, path: &Path) -> Result<PathBuf> {
    let refused = |why: &str| {
        Error::usage(Code::PathRefused, format!("`{}` {why}", path.display()))
            .hint("use a plain path from the top of the worktree")
    };
    let mut clean = PathBuf::new();
    // By components, so that `…/work-10` is not taken to be inside `…/work-1`.
    for component in path.strip_prefix(tree).unwrap_or(path).components() {
        match component {
            Component::CurDir => continue,
            Component::Normal(name) if name.eq_ignore_ascii_case(".git") => {
                return Err(refused("is in a git directory"));
            }
            Component::Normal(name) => clean.push(name),
            _ => return Err(refused("leaves the worktree")),
        }
        if tree
            .join(&clean)
            .symlink_metadata()
            .is_ok_and(|found| !found.is_dir() && !found.is_file())
        {
            return Err(refused("is, or goes through, a symlink or a special file"));
        }
    }
    if files::is_real_dir(tree) {
        Ok(clean)
    } else {
        Err(
            Error::failed(Code::TreeLost, format!("{} has vanished", tree.display()))
                .hint("clean it up, and make another"),
        )
    }
}

/// The start and the end of a stream.
#[derive(Default)]
struct Capped {
    bytes: Vec<u8>,
    left_out: usize,
}

impl Capped {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT {
            self.left_out += self.bytes.drain(KEPT..self.bytes.len() - KEPT).len();
        }
    }

    fn text(&self) -> String {
        let (start, end) = self
            .bytes
            .split_at(if self.left_out > 0 { KEPT } else { 0 });
        let gap = if self.left_out > 0 {
            format!("\n[{} bytes left out]\n", self.left_out)
        } else {
            String::new()
        };
        format!(
            "{}{gap}{}",
            String::from_utf8_lossy(start),
            String::from_utf8_lossy(end)
        )
    }
}
