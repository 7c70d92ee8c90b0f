//! Runs the `docker` program.

use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;
use orc_sys::process::{End, Job, Program, Stream};
use orc_sys::progress::Watch;

use super::env_dir::EnvDir;
use crate::checks::EXCERPT;
use crate::machine::Machine;

const TIMEOUT: Duration = Duration::from_secs(120);
const VERSION_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_OUTPUT: usize = 16 << 20;

/// How a `docker` command ended.
pub(super) enum Outcome {
    Succeeded { stdout: String },
    Failed { reason: String },
}

/// Returns why Docker cannot be used, or `None` if it can.
pub(super) fn why_unavailable(machine: &Machine, watch: Watch) -> Result<Option<String>> {
    let host = machine.host();
    if host.find("docker", machine.root()).is_none() {
        return Ok(Some("`docker` is not on PATH".into()));
    }
    let program = Program::new(
        ["docker", "version", "--format", "{{.Server.Version}}"],
        "/",
        &host.env,
    );
    match run_within(host, program, VERSION_TIMEOUT, watch)? {
        Outcome::Succeeded { .. } => Ok(None),
        Outcome::Failed { reason } => Ok(Some(reason)),
    }
}

/// Returns a `docker compose` command on the generated project.
///
/// It runs outside the sandbox, so its working directory is one that no job can write.
pub(super) fn compose(host: &Host, dir: &EnvDir, args: &[&str]) -> Program {
    let mut program = Program::new(
        ["docker", "compose", "-p", &dir.project, "-f"],
        &dir.path,
        &host.env,
    );
    program.argv.push(dir.compose_file().into());
    program.argv.extend(args.iter().map(Into::into));
    program
}

pub(super) fn run(host: &Host, program: Program, watch: Watch) -> Result<Outcome> {
    run_within(host, program, TIMEOUT, watch)
}

/// Runs a `docker` command, and returns its output or the reason why it failed or did not end
/// within `timeout`. A cancellation is an error.
fn run_within(host: &Host, program: Program, timeout: Duration, watch: Watch) -> Result<Outcome> {
    let job = Job {
        cancel: Some(watch.cancel),
        ..Job::new(program, timeout)
    };
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let end = job.run(host, |stream, bytes| {
        let buffer = if stream == Stream::Stdout {
            &mut stdout
        } else {
            &mut stderr
        };
        buffer.extend_from_slice(bytes);
        if buffer.len() > MAX_OUTPUT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    watch.cancel.check()?;

    let stderr_tail = &stderr[stderr.len().saturating_sub(EXCERPT)..];
    let message = plain(&String::from_utf8_lossy(stderr_tail));
    let reason = match end {
        End::Exited(0) => {
            let stdout = String::from_utf8_lossy(&stdout).into_owned();
            return Ok(Outcome::Succeeded { stdout });
        }
        End::Exited(code) if message.trim().is_empty() => {
            format!("`docker` exited with code {code}")
        }
        End::Exited(_) => message.trim().into(),
        End::Stopped => "`docker` printed more than 16 MiB".into(),
        _ => format!(
            "`docker` did not finish within {} seconds",
            timeout.as_secs()
        ),
    };
    Ok(Outcome::Failed { reason })
}
