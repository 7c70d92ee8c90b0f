//! Runs a client's commands in its worktree, inside the sandbox.

use std::ops::ControlFlow;
use std::time::Duration;

use orc_exec::denials::DenialFinder;
use orc_exec::tree::{Access, Slot};
use orc_model::commit_message::agent_title;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, WorktreeId};
use orc_model::records::Worktree;
use orc_model::sandbox::{Denial, JobDenials, describe_denials};
use orc_model::task::valid_title;
use orc_model::text::headline;
use orc_store::{Db, NewTask};
use orc_sys::process::{End, Job, Stream};
use orc_sys::progress::Watch;
use orc_sys::proxy::ConnectionLog;
use schemars::JsonSchema;
use serde::Serialize;

use super::client::Client;
use super::lifecycle::default_title;
use super::method::Method;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);
/// How many bytes are kept from the start of a stream, and again from its end.
const KEPT_BYTES: usize = 16 << 10;

/// The client's text is an argument of this script, so that it is never taken for a configured
/// command.
const RUN_SCRIPT: &str = r#"eval "set --; $1""#;
const COMMIT_SCRIPT: &str =
    r#"git add --all >&2 && git commit --quiet --message "$1" >&2 && git rev-parse HEAD"#;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Ran {
    /// Null when the deadline ended it.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
    /// What the sandbox refused it. Only a person can allow that.
    pub denials: Vec<Denial>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Committed {
    pub commit: Oid,
}

impl Client {
    /// Runs a shell command. Its `deadline` is at most the configured `timeout`.
    pub fn run_command(
        &self,
        id: &WorktreeId,
        command: &str,
        deadline: Option<Duration>,
        watch: Watch,
    ) -> Result<Ran> {
        let (worktree, slot) = self.lock_for_change(Method::RunCommand, id)?;
        let deadline = deadline
            .unwrap_or(DEFAULT_DEADLINE)
            .min(self.ws.config.run.timeout.0);
        self.execute(
            &worktree,
            &slot,
            shell_argv(RUN_SCRIPT, command),
            deadline,
            watch,
        )
    }

    /// Commits everything on the worktree's own branch, with the repo's hooks. This lands nothing.
    pub fn commit(&self, id: &WorktreeId, message: &str, watch: Watch) -> Result<Committed> {
        let (worktree, slot) = self.lock_for_change(Method::Commit, id)?;
        let deadline = self.ws.config.run.timeout.0;
        let ran = self.execute(
            &worktree,
            &slot,
            shell_argv(COMMIT_SCRIPT, message),
            deadline,
            watch,
        )?;
        if ran.exit_code != Some(0) {
            let mut message = format!("the commit failed: {}", ran.stderr.trim());
            if !ran.denials.is_empty() {
                message += &format!("\nnote: while it ran, {}", describe_denials(&ran.denials));
            }
            return Err(Error::failed(Code::Commit, message)
                .hint("fix that, or skip the commit, as `submit_patch_set` needs none"));
        }
        self.ws
            .store
            .write(|db| name_untitled_task(db, &worktree, message))?;
        Ok(Committed {
            commit: Oid::new(ran.stdout.trim()),
        })
    }

    /// Runs `argv` in the worktree, inside the sandbox, and returns its exit code with the start
    /// and the end of its output. Running past `deadline` is a result, and not an error.
    fn execute(
        &self,
        worktree: &Worktree,
        slot: &Slot,
        argv: Vec<String>,
        deadline: Duration,
        watch: Watch,
    ) -> Result<Ran> {
        let program = slot.program(self.ws.repo(&worktree.repo)?, argv, Access::Write)?;
        let connections = ConnectionLog::default();
        let mut finder = DenialFinder::new(self.ws.machine()?, slot, &program);
        let job = Job {
            connections: Some(&connections),
            cancel: Some(watch.cancel),
            busy: Some(slot.busy()),
            ..Job::new(program, deadline)
        };
        let mut stdout = CappedOutput::default();
        let mut stderr = CappedOutput::default();
        let end = job.run(self.ws.host(), |stream, bytes| {
            finder.push(bytes);
            if stream == Stream::Stdout {
                stdout.push(bytes);
            } else {
                stderr.push(bytes);
            }
            ControlFlow::Continue(())
        })?;
        let exit_code = match end {
            End::Cancelled => return Err(Error::interrupted()),
            End::Exited(code) => Some(code),
            _ => None,
        };
        let denials = finder.finish(&connections.all());
        let refused = JobDenials::new("a command of the MCP client", exit_code == Some(0), denials);
        self.ws
            .machine()?
            .record_denials(worktree.task.as_str(), &refused)?;
        Ok(Ran {
            denials: refused.worth_showing(),
            exit_code,
            timed_out: exit_code.is_none(),
            stdout: stdout.text(),
            stderr: stderr.text(),
            truncated: stdout.left_out > 0 || stderr.left_out > 0,
        })
    }
}

fn shell_argv(script: &str, argument: &str) -> Vec<String> {
    ["sh", "-c", script, "sh", argument]
        .map(String::from)
        .to_vec()
}

/// Gives the worktree's own task the subject of a commit as its title, if the client has given it
/// none.
fn name_untitled_task(db: &Db, worktree: &Worktree, commit_message: &str) -> Result<()> {
    let task = db.task(&worktree.task)?;
    let is_untitled =
        task.title == default_title(&worktree.id) || Some(&task.title) == worktree.task_id.as_ref();
    if worktree.owns_task
        && is_untitled
        && let Ok(title) = valid_title(&agent_title(headline(commit_message)))
    {
        db.rewrite_task(
            &task.id,
            &NewTask {
                title,
                priority: task.priority,
                ..NewTask::default()
            },
        )?;
    }
    Ok(())
}

/// The start and the end of a stream.
#[derive(Default)]
struct CappedOutput {
    bytes: Vec<u8>,
    /// How many bytes have been dropped from the middle.
    left_out: usize,
}

impl CappedOutput {
    /// Adds output, and keeps only the first and the last `KEPT_BYTES` of all of it.
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT_BYTES {
            let middle = KEPT_BYTES..self.bytes.len() - KEPT_BYTES;
            self.left_out += middle.len();
            self.bytes.drain(middle);
        }
    }

    /// Returns the output that was kept, with a line that says how much is left out of its middle.
    fn text(&self) -> String {
        if self.left_out == 0 {
            return String::from_utf8_lossy(&self.bytes).into_owned();
        }
        let (start, end) = self.bytes.split_at(KEPT_BYTES);
        format!(
            "{}\n[{} bytes left out]\n{}",
            String::from_utf8_lossy(start),
            self.left_out,
            String::from_utf8_lossy(end)
        )
    }
}
