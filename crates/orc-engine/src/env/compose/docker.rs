//! Calls the `docker` program.

use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::text::plain;

use crate::env::home::Home;
use crate::error::Result;
use crate::process::{End, Job, Program, Stream};
use crate::progress::Watch;
use crate::workspace::Workspace;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT: usize = 16 << 20;

/// Why Docker cannot be used, if it cannot.
pub fn silence(ws: &Workspace, watch: Watch) -> Result<Option<String>> {
    if ws.host().find("docker", ws.root()).is_none() {
        return Ok(Some("`docker` is not on PATH".into()));
    }
    let program = Program::new(["docker", "version", "--format", "{{.Server.Version}}"], "/", &ws.host().env);
    Ok(run_within(ws, program, Duration::from_secs(15), watch)?.err())
}

/// A command on the generated project. It runs outside the sandbox, and in no folder that a job can write.
pub fn compose(ws: &Workspace, home: &Home, args: &[&str]) -> Program {
    let mut program = Program::new(["docker", "compose", "-p", &home.project, "-f"], &home.folder, &ws.host().env);
    program.argv.push(home.compose_file().into());
    program.argv.extend(args.iter().map(Into::into));
    program
}

/// Its stdout, or why it failed.
pub fn run(ws: &Workspace, program: Program, watch: Watch) -> Result<Result<String, String>> {
    run_within(ws, program, PATIENCE, watch)
}

fn run_within(ws: &Workspace, program: Program, time: Duration, watch: Watch) -> Result<Result<String, String>> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let end = Job { cancel: Some(watch.cancel), ..Job::new(program, time) }.run(ws.host(), |stream, bytes| {
        let kept = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
        kept.extend_from_slice(bytes);
        if kept.len() > MAX_OUTPUT { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    watch.cancel.check()?;
    let said = plain(&String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(crate::checks::EXCERPT)..]));
    Ok(match end {
        End::Exited(0) => Ok(String::from_utf8_lossy(&stdout).into_owned()),
        End::Exited(code) if said.trim().is_empty() => Err(format!("`docker` gave exit code {code}")),
        End::Exited(_) => Err(said.trim().into()),
        End::Stopped => Err("`docker` printed more than 16 MiB".into()),
        _ => Err(format!("`docker` gave no answer within {} seconds", time.as_secs())),
    })
}
