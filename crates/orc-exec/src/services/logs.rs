//! Reads the logs of services.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::records::Flow;
use orc_model::text::plain;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::compose;
use super::env_dir::EnvDir;
use super::state::ServiceState;
use crate::machine::Machine;

/// How many bytes of each service's output go into `boot.log`.
const BOOT_LOG_BYTES: usize = 256 << 10;

#[derive(Debug, Serialize)]
pub struct LogLine {
    pub service: String,
    pub line: String,
}

/// Reads what the services of a flow have printed since their last start, a piece at a time.
pub struct LogReader<'a> {
    machine: &'a Machine,
    dir: EnvDir,
    only_service: Option<&'a str>,
    bytes_read: HashMap<PathBuf, u64>,
}

impl<'a> LogReader<'a> {
    /// Prepares to read the output of `only_service`, or of all. It fails if there is no such output.
    pub fn open(machine: &'a Machine, flow: &Flow, only_service: Option<&'a str>) -> Result<Self> {
        let dir = EnvDir::kept(machine, flow);
        let state = dir.state()?;
        if state.services.is_empty() {
            if !dir.is_locked() {
                let message = format!("the services of `{}` have not been started", flow.branch);
                let hint = format!("run `orc env up {}`", flow.branch);
                return Err(Error::failed(Code::NotUp, message).hint(hint));
            }
        } else if let Some(name) = only_service {
            state.service(name)?;
        }
        Ok(Self {
            machine,
            dir,
            only_service,
            bytes_read: HashMap::new(),
        })
    }

    /// Tells whether more output may come, because the services run or are being started.
    pub fn may_grow(&self) -> bool {
        self.dir.is_locked() || self.dir.is_running()
    }

    /// Returns the lines that are new since the last call. A line that lacks its end is left for the
    /// next call, unless this one `is_last`.
    pub fn read_new(&mut self, is_last: bool, watch: Watch) -> Result<Vec<LogLine>> {
        let state = self.dir.state()?;
        compose::save_logs(self.machine, &self.dir, &state, watch)?;
        let mut lines = Vec::new();
        for service in &state.services {
            if self.only_service.is_some_and(|name| name != service.name) {
                continue;
            }
            let log = match &service.log {
                Some(log) => log.clone(),
                None => self.dir.container_log(&state, &service.name),
            };
            let offset = self.bytes_read.entry(log.clone()).or_default();
            let mut bytes = read_from(&log, *offset).unwrap_or_default();
            if !is_last {
                let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
                bytes.truncate(last_newline.map_or(0, |index| index + 1));
            }
            *offset += bytes.len() as u64;
            for line in plain(&String::from_utf8_lossy(&bytes)).lines() {
                lines.push(LogLine {
                    service: service.name.clone(),
                    line: line.into(),
                });
            }
        }
        Ok(lines)
    }
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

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
