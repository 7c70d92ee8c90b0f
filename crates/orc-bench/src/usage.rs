//! Observes an `orc run` in the background: when its workers start, and what resources it uses.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::scratch::Scratch;

/// The positions of fields in `/proc/PID/stat`, counted from the one after the command's name.
const PARENT_FIELD: usize = 1;
const USER_TICKS_FIELD: usize = 11;
const SYSTEM_TICKS_FIELD: usize = 12;

const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Default)]
pub struct Usage {
    /// The proportional set size, in which a shared page is divided among its users.
    pub megabytes: f64,
    pub cpu_seconds: f64,
}

impl Usage {
    /// Returns the total usage of the process `root` and its direct children, which are orc too.
    pub fn of_process_and_children(root: u32) -> Self {
        let mut total = Self::default();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            if let Some(usage) = read_usage(&entry.path(), &root.to_string()) {
                total.megabytes += usage.megabytes;
                total.cpu_seconds += usage.cpu_seconds;
            }
        }
        total
    }

    /// Returns the percentage of one core that was used in the `interval` since `earlier`.
    pub fn cpu_percent_since(&self, earlier: &Self, interval: Duration) -> f64 {
        100.0 * (self.cpu_seconds - earlier.cpu_seconds) / interval.as_secs_f64()
    }
}

/// Reads a process's folder under `/proc`. Returns `None` unless it is `root` or a child of `root`.
fn read_usage(folder: &Path, root: &str) -> Option<Usage> {
    let stat = fs::read_to_string(folder.join("stat")).ok()?;
    let (pid_and_name, rest) = stat.rsplit_once(") ")?;
    let pid = pid_and_name.split(' ').next()?;
    let fields: Vec<&str> = rest.split(' ').collect();
    if pid != root && fields[PARENT_FIELD] != root {
        return None;
    }
    let memory = fs::read_to_string(folder.join("smaps_rollup")).ok()?;
    let size = memory.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    let kilobytes: f64 = size.trim_end_matches("kB").trim().parse().ok()?;
    let user_ticks: f64 = fields[USER_TICKS_FIELD].parse().ok()?;
    let system_ticks: f64 = fields[SYSTEM_TICKS_FIELD].parse().ok()?;
    Some(Usage {
        megabytes: kilobytes * 1024.0 / 1e6,
        cpu_seconds: (user_ticks + system_ticks) / TICKS_PER_SECOND,
    })
}

/// Starts an `orc run` in `work/orc`, and returns once that many workers have printed something.
pub fn start_workers(scratch: &Scratch, mut command: Command, workers: usize) -> Child {
    let mut run = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let logs = scratch.path("work/orc/.git/orc/logs");
    while count_nonempty_files(&logs) < workers {
        let has_exited = run.try_wait().unwrap().is_some();
        assert!(!has_exited, "the workers did not start");
        std::thread::sleep(Duration::from_millis(50));
    }
    run
}

fn count_nonempty_files(folder: &Path) -> usize {
    let Ok(entries) = fs::read_dir(folder) else {
        return 0;
    };
    entries
        .flatten()
        .filter(|entry| entry.metadata().is_ok_and(|file| file.len() > 0))
        .count()
}
