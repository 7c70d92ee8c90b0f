//! Calls the `docker` program.

use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::process::{End, Job, Program, Stream};
use orc_sys::progress::Watch;

use crate::machine::Machine;
use crate::services::home::Home;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT: usize = 16 << 20;

/// Why Docker cannot be used, if it cannot.
pub fn silence(machine: &Machine, watch: Watch) -> Result<Option<String>> {
    if machine.host().find("docker", machine.root()).is_none() {
        return Ok(Some("`docker` is not on PATH".into()));
    }
    let program = Program::new(
        ["docker", "version", "--format", "{{.Server.Version}}"],
        "/",
        &machine.host().env,
    );
    Ok(run_within(machine, program, Duration::from_secs(15), watch)?.err())
}

/// A command on the generated project. It runs outside the sandbox, and in no folder that a job can write.
pub fn compose(machine: &Machine, home: &Home, args: &[&str]) -> Program {
    let mut program = Program::new(
        ["docker", "compose", "-p", &home.project, "-f"],
        &home.folder,
        &machine.host().env,
    );
    program.argv.push(home.compose_file().into());
    program.argv.extend(args.iter().map(Into::into));
    program
}

/// Its stdout, or why it failed.
pub fn run(machine: &Machine, program: Program, watch: Watch) -> Result<Result<String, String>> {
    run_within(machine, program, PATIENCE, watch)
}

fn run_within(
    machine: &Machine,
    program: Program,
    time: Duration,
    watch: Watch,
) -> Result<Result<String, String>> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let end = Job {
        cancel: Some(watch.cancel),
        ..Job::new(program, time)
    }
    .run(machine.host(), |stream, bytes| {
        let kept = if stream == Stream::Stdout {
            &mut stdout
        } else {
            &mut stderr
        };
        kept.extend_from_slice(bytes);
        if kept.len() > MAX_OUTPUT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    watch.cancel.check()?;
    let said = plain(&String::from_utf8_lossy(
        &stderr[stderr.len().saturating_sub(crate::checks::EXCERPT)..],
    ));
    Ok(match end {
        End::Exited(0) => Ok(String::from_utf8_lossy(&stdout).into_owned()),
        End::Exited(code) if said.trim().is_empty() => {
            Err(format!("`docker` gave exit code {code}"))
        }
        End::Exited(_) => Err(said.trim().into()),
        End::Stopped => Err("`docker` printed more than 16 MiB".into()),
        _ => Err(format!(
            "`docker` gave no answer within {} seconds",
            time.as_secs()
        )),
    })
}
