//! Runs the checks as a job on the cluster.

use std::ops::ControlFlow;

use orc_exec::bd_channel::Reply;
use orc_exec::checks::Subject;
use orc_exec::machine::log_path;
use orc_exec::runner::nomad::Nomad;
use orc_exec::runner::order::{Checked, Order, Outcome};
use orc_model::error::{Code, Error, Result};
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
    let mut show_output = |_, line: &[u8]| {
        watch.output(&String::from_utf8_lossy(line));
        ControlFlow::Continue(())
    };
    let no_bd = |_| Reply::failure(String::new());
    loop {
        let mut job = RemoteRun::new(ws, nomad, key, key)?;
        match job.run(&Order::checks(subject), &mut show_output, &no_bd, watch) {
            Ok(Outcome::Checks(results)) => {
                job.done();
                return write_logs(&ws.store, results);
            }
            Ok(Outcome::Stopped) => return Err(Error::interrupted()),
            Ok(Outcome::Attempt(_)) => {
                return Err(Error::failed(
                    Code::Node,
                    "the node sent an attempt, but was asked for check results",
                ));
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

/// Keeps each check's whole output beside the store, as if it had run here.
fn write_logs(store: &Store, results: Vec<Checked>) -> Result<Vec<CheckResult>> {
    let mut logged = Vec::new();
    for checked in results {
        let log = log_path(format!("check-{}", ulid::Ulid::generate()));
        files::write(&store.dir().join(&log), checked.output)?;
        logged.push(CheckResult {
            log,
            report: checked.report,
            ..checked.result
        });
    }
    Ok(logged)
}
