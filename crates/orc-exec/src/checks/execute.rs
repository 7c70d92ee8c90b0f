//! Runs `setup` and checks on clean trees.

use std::ops::ControlFlow;
use std::time::Instant;

use orc_git::Repo;
use orc_model::config::CommandLine;
use orc_model::error::{Error, Result};
use orc_model::names::Branch;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::suggest;
use orc_sys::log::Log;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;

use super::{Subject, Suite};
use crate::machine::Machine;
use crate::tree::{Access, Purpose, Slot, TreeSpec};

/// How much of a failed command's output is kept with its result, and shown to the next worker.
pub const EXCERPT: usize = 8000;

/// The results up to the first failure.
pub fn run_all(
    machine: &Machine,
    subject: &Subject,
    variables: &[(String, String)],
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    let (commands, [(repo, commit), needs @ ..]) =
        (subject.commands(&machine.config), subject.trees.as_slice())
    else {
        return Ok(Vec::new());
    };
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let slot = match &subject.suite {
        Suite::Repo(base_name) => {
            let (slot, branch) = (
                Slot::take_near(machine, repo, Purpose::Check, &subject.before[0].1)?,
                &Branch::new("orc/candidate"),
            );
            slot.check_out(&TreeSpec {
                repo,
                commit,
                branch,
                base: (base_name, &subject.before[0].1),
                extra: None,
                needs,
            })?;
            slot
        }
        Suite::Across => Slot::side_by_side(machine, &subject.trees)?,
    };
    for (repo, _) in subject.own() {
        if let Some(failed) = set_up(machine, &slot, repo, watch)? {
            return Ok(vec![failed]);
        }
    }
    let mut results: Vec<CheckResult> = Vec::new();
    for command in commands {
        let mut program = slot.program(repo, command.argv(&[]), Access::Write)?;
        program.set_all(variables);
        if matches!(subject.suite, Suite::Across) {
            slot.widen(&mut program, &subject.trees);
        }
        let result = untouched(
            execute(machine, &slot, program, command, watch)?,
            &slot,
            subject,
        )?;
        results.push(result);
        if results.iter().any(|result| !result.passed) {
            break;
        }
    }
    Ok(results)
}

/// A check that rewrites tracked files, as a formatter does, has passed some other tree than the one that would land.
fn untouched(result: CheckResult, slot: &Slot, subject: &Subject) -> Result<CheckResult> {
    for (repo, _) in subject.own().iter().filter(|_| result.passed) {
        let mut modified = slot.modified(repo)?;
        modified.retain(|path| !repo.settings.volatile.matches(path));
        if !modified.is_empty() {
            let files = suggest::quoted(modified.iter().take(10).map(|path| path.display()));
            let end = CheckEnd::ChangedFiles { files };
            let output = "A check must leave tracked files as they are. Run it, and keep what it writes. Files that it \
                          rewrites on every run belong under `volatile` in orc.toml.";
            return Ok(CheckResult {
                passed: false,
                end,
                output: output.into(),
                ..result
            });
        }
    }
    Ok(result)
}

/// Runs the repo's `setup` if the tree is owed it, and gives the result if that failed.
///
/// Every tree that has been laid for a job passes through here, which also rids it of caches that are not sound.
pub fn set_up(
    machine: &Machine,
    slot: &Slot,
    repo: &Repo,
    watch: Watch,
) -> Result<Option<CheckResult>> {
    let Some(mut setup) = slot.prepare_setup(repo)? else {
        return Ok(None);
    };
    let program = slot.program(repo, setup.command.argv(&[]), Access::Write)?;
    setup.begin();
    let result = execute(machine, slot, program, setup.command, watch)?;
    if result.passed {
        setup.done().map(|()| None)
    } else {
        Ok(Some(result))
    }
}

/// Runs `program`, which is known to people as `command`, in the time that a check has.
pub fn execute(
    machine: &Machine,
    slot: &Slot,
    program: Program,
    command: &CommandLine,
    watch: Watch,
) -> Result<CheckResult> {
    let path = crate::machine::log_path(format!("check-{}", ulid::Ulid::generate()));
    let mut log = Log::create(&machine.records_dir().join(&path), watch)?;
    watch.output(&command.to_string());
    let (timeout, start) = (machine.config.run.timeout, Instant::now());
    let job = Job {
        cancel: Some(watch.cancel),
        busy: Some(slot.busy()),
        ..Job::new(program, timeout.0)
    };
    let end = job.run(machine.host(), |_, bytes| {
        log.push(bytes);
        ControlFlow::Continue(())
    })?;
    let (passed, output) = (end == End::Exited(0), log.last(EXCERPT));
    log.finish()?;
    // That is no fault of the change, and no worker could fix it.
    if !passed && orc_sys::files::is_full(slot.path()) {
        return Err(Error::disk_full(format!("`{command}` ran out of space")));
    }
    let end = match end {
        End::Exited(code) => CheckEnd::Exited(code),
        End::Cancelled => return Err(Error::interrupted()),
        _ => CheckEnd::TimedOut {
            limit: timeout.to_string(),
        },
    };
    let (command, seconds, output) = (
        command.to_string(),
        start.elapsed().as_secs_f64(),
        if passed { String::new() } else { output },
    );
    Ok(CheckResult {
        command,
        passed,
        flaky: false,
        end,
        seconds,
        output,
        log: path,
    })
}
