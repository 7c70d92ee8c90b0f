//! Runs the checks as a job on the cluster.

use std::ops::ControlFlow;

use orc_exec::bd_channel::Reply;
use orc_exec::checks::{Spoiled, Subject, Trial};
use orc_exec::machine::log_path;
use orc_exec::runner::nomad::Nomad;
use orc_exec::runner::order::{Checked, Order, Outcome};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Branch;
use orc_model::records::CheckResult;
use orc_store::Store;
use orc_sys::files;
use orc_sys::progress::Watch;

use super::remote_run::RemoteRun;
use crate::workspace::Workspace;

/// Runs the checks once, up to the first failure. `key` stands for all that their result depends
/// on.
///
/// If the node is lost, they start again on another.
pub fn run_checks_on(
    ws: &Workspace,
    nomad: &Nomad,
    subject: &Subject,
    key: &str,
    watch: Watch,
) -> Result<Vec<CheckResult>> {
    let Outcome::Checks(results) = carry_out(ws, nomad, &Order::checks(subject), key, watch)?
    else {
        return Err(unexpected_outcome());
    };
    let mut logged = Vec::new();
    for checked in results {
        logged.push(write_log(&ws.store, checked)?);
    }
    Ok(logged)
}

/// Runs a trial of a repo's checks for the branch `base`, on one node.
pub fn run_trial_on(
    ws: &Workspace,
    nomad: &Nomad,
    subject: &Subject,
    base: &Branch,
    spoiled: Option<&Spoiled>,
    watch: Watch,
) -> Result<Trial> {
    // No later orc takes this job over, since its order may have been for other settings.
    let key = format!("trial-{}", ulid::Ulid::generate());
    match carry_out(
        ws,
        nomad,
        &Order::trial(subject, base, spoiled),
        &key,
        watch,
    )? {
        Outcome::Trial(trial) => trial.convert(|checked| write_log(&ws.store, checked)),
        _ => Err(unexpected_outcome()),
    }
}

/// Has a node carry out `order`, and another if that one is lost.
fn carry_out(
    ws: &Workspace,
    nomad: &Nomad,
    order: &Order,
    key: &str,
    watch: Watch,
) -> Result<Outcome> {
    let mut show_output = |_, line: &[u8]| {
        watch.output(&String::from_utf8_lossy(line));
        ControlFlow::Continue(())
    };
    let no_bd = |_| Reply::failure(String::new());
    loop {
        let mut job = RemoteRun::new(ws, nomad, key, key)?;
        match job.run(order, &mut show_output, &no_bd, watch) {
            Ok(Outcome::Stopped) => return Err(Error::interrupted()),
            Ok(outcome) => {
                job.done();
                return Ok(outcome);
            }
            Err(lost) if lost.code == Code::NodeLost => {
                watch.notice(&format!("{lost}; checking again"))
            }
            Err(error) => {
                watch.cancel.check()?;
                return Err(error);
            }
        }
    }
}

fn unexpected_outcome() -> Error {
    Error::failed(
        Code::Node,
        "the node did not send the check results that it was asked for",
    )
}

/// Keeps a check's whole output beside the store, as if it had run here.
fn write_log(store: &Store, checked: Checked) -> Result<CheckResult> {
    let log = log_path(format!("check-{}", ulid::Ulid::generate()));
    files::write(&store.dir().join(&log), checked.output)?;
    Ok(CheckResult {
        log,
        report: checked.report,
        ..checked.result
    })
}
