//! Reads the ends of the logs of services that run as processes on this machine.

use std::fs::File;
use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use orc_model::text::plain;

use super::state::ServiceState;

/// How many bytes of each service's output go into `boot.log`.
const BOOT_LOG_BYTES: usize = 256 << 10;

/// Returns the end of each service's output, with the service's name before every line.
pub(super) fn combined_log(services: &[ServiceState]) -> String {
    let mut combined = String::new();
    for service in services {
        let Some(log) = &service.log else { continue };
        for line in last_lines(log, BOOT_LOG_BYTES).lines() {
            combined.push_str(&format!("{} | {line}\n", service.name));
        }
    }
    combined
}

/// Returns up to `limit` bytes from the end of a log that may still be growing, in whole lines if
/// it has several.
pub(super) fn last_lines(log: &Path, limit: usize) -> String {
    let bytes = read_tail(log, limit as u64).unwrap_or_default();
    let text = plain(&String::from_utf8_lossy(&bytes));
    let text = text.trim_end();
    match text.split_once('\n') {
        Some((_, whole_lines)) if bytes.len() == limit => format!("[…]\n{whole_lines}"),
        _ => text.to_owned(),
    }
}

/// Returns up to `limit` bytes from the end of a file.
fn read_tail(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(limit);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
