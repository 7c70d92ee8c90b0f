//! Runs one check or one `setup` command in a slot, and logs its output.

use std::ops::ControlFlow;

use orc_git::Repo;
use orc_model::config::CommandLine;
use orc_model::error::{Error, Result};
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::sandbox::JobDenials;
use orc_model::test_results::TestReport;
use orc_sys::clock::Instant;
use orc_sys::files;
use orc_sys::log::Log;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;
use orc_sys::proxy::ConnectionLog;

use crate::denials::DenialFinder;
use crate::machine::{Machine, log_path};
use crate::tree::{Access, Slot};

/// How many bytes of a failed command's output are kept with its result, and shown to the next worker.
pub const EXCERPT: usize = 8000;

/// Runs the repo's `setup` if the tree needs it, and returns the result if it failed.
///
/// Every checkout for a job has to pass through here, because this also removes the caches that cannot be trusted.
pub fn set_up(
    machine: &Machine,
    slot: &Slot,
    repo: &Repo,
    watch: Watch,
) -> Result<Option<CheckResult>> {
    let result = run_setup(machine, slot, repo, &|_| {}, watch)?;
    Ok(result.filter(|result| !result.passed))
}

/// Like [`set_up`], but lets `adjust` change the program, and also returns the result of a success.
pub(super) fn run_setup(
    machine: &Machine,
    slot: &Slot,
    repo: &Repo,
    adjust: &dyn Fn(&mut Program),
    watch: Watch,
) -> Result<Option<CheckResult>> {
    let Some(mut setup) = slot.prepare_setup(repo)? else {
        return Ok(None);
    };
    let mut program = slot.program(repo, setup.command.argv(&[]), Access::Write)?;
    adjust(&mut program);
    setup.begin(&mut program)?;
    let result = execute(machine, slot, program, setup.command, watch)?;
    if result.passed {
        setup.done()?;
    }
    Ok(Some(result))
}

/// Runs `program` within the timeout of a check. The log and the result show it as `command`.
pub(crate) fn execute(
    machine: &Machine,
    slot: &Slot,
    program: Program,
    command: &CommandLine,
    watch: Watch,
) -> Result<CheckResult> {
    execute_and_read(machine, slot, program, command, watch, &mut |_| {})
}

/// Like [`execute`], but also passes all the output to `read`, even the part that the log leaves out.
pub(super) fn execute_and_read(
    machine: &Machine,
    slot: &Slot,
    program: Program,
    command: &CommandLine,
    watch: Watch,
    read: &mut dyn FnMut(&[u8]),
) -> Result<CheckResult> {
    let path = log_path(format!("check-{}", ulid::Ulid::generate()));
    let mut log = Log::create(&machine.records_dir().join(&path), watch)?;
    watch.output(&command.to_string());
    let timeout = machine.config.run.timeout;
    let began = Instant::now();
    let connections = ConnectionLog::default();
    let mut finder = DenialFinder::new(machine, slot, &program);
    let job = Job {
        connections: Some(&connections),
        cancel: Some(watch.cancel),
        busy: Some(slot.busy()),
        merges_streams: true,
        ..Job::new(program, timeout.0)
    };
    let end = job.run(machine.host(), |_, bytes| {
        log.push(bytes);
        finder.push(bytes);
        read(bytes);
        ControlFlow::Continue(())
    })?;
    let passed = end == End::Exited(0);
    let excerpt = log.last(EXCERPT);
    let connections = connections.all();
    if !passed {
        finder.guess_if_silent();
    }
    let refused = JobDenials::of_command(&command.to_string(), passed, finder.finish(&connections));
    log.push_remark(&refused.log_lines());
    log.finish()?;

    // A full disk is no fault of the change, and no worker could fix it.
    if !passed && files::is_full(slot.path()) {
        return Err(Error::disk_full(format!("`{command}` ran out of space")));
    }
    let end = match end {
        End::Exited(code) => CheckEnd::Exited(code),
        End::Cancelled => return Err(Error::interrupted()),
        _ => CheckEnd::TimedOut {
            limit: timeout.to_string(),
        },
    };
    machine.record_denials(watch.subject(), &refused)?;
    Ok(CheckResult {
        command: command.to_string(),
        passed,
        flaky: false,
        failed_tests: Vec::new(),
        flaky_tests: Vec::new(),
        known_failures: Vec::new(),
        end,
        seconds: began.elapsed().as_secs_f64(),
        output: if passed { String::new() } else { excerpt },
        denials: refused.denials,
        connections,
        log: path,
        report: TestReport::NoRunner,
    })
}
