//! Finds what the sandbox has refused the services, which run in another process of orc's.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::records::CheckResult;
use orc_model::sandbox::{Connection, Denial};
use orc_sys::process::refusals_file;
use orc_sys::progress::Watch;
use orc_sys::proxy::ConnectionLog;

use crate::machine::Machine;

/// Returns the connections that were refused to the service with this `log`, so far.
pub(super) fn refused_connections(log: &Path) -> Vec<Connection> {
    ConnectionLog::read_refusals(&refusals_file(log))
}

/// Returns those connections as denials.
pub(super) fn refused_hosts(log: &Path) -> Vec<Denial> {
    let connections = refused_connections(log);
    connections
        .iter()
        .filter_map(Denial::of_connection)
        .collect()
}

/// Counts the hosts that were refused to the services with these `logs` among the denials of a
/// check that has used them, since the check fails if a service does.
pub(super) fn add_to_check(
    machine: &Machine,
    logs: &[PathBuf],
    result: &mut CheckResult,
    watch: Watch,
) -> Result<()> {
    let own_count = result.denials.len();
    for denial in logs.iter().flat_map(|log| refused_hosts(log)) {
        if !result.denials.contains(&denial) {
            result.denials.push(denial);
        }
    }
    if result.denials.len() == own_count {
        return Ok(());
    }
    machine.record_denials(watch.subject(), &result.job_denials())
}
