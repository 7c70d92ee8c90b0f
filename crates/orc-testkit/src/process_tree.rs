//! Finds and signals the descendants of a process, through Linux's `/proc`.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

struct Process {
    pid: Pid,
    parent: Pid,
}

/// Returns all the processes below `root`, each after its parent.
pub(crate) fn descendants(root: Pid) -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let processes: Vec<Process> = entries
        .filter_map(|entry| read_process(&entry.path()))
        .collect();
    let mut tree = vec![root];
    let mut next = 0;
    while let Some(&parent) = tree.get(next) {
        for process in &processes {
            if process.parent == parent {
                tree.push(process.pid);
            }
        }
        next += 1;
    }
    tree.split_off(1)
}

/// Reads a folder under `/proc`. Returns `None` if it is not that of a process with a parent.
fn read_process(folder: &Path) -> Option<Process> {
    let stat = std::fs::read_to_string(folder.join("stat")).ok()?;
    // The line starts with `PID (NAME) STATE PARENT`, and the name may contain any character.
    let (pid, _) = stat.split_once(' ')?;
    let (_, after_name) = stat.rsplit_once(") ")?;
    let parent = after_name.split(' ').nth(1)?;
    Some(Process {
        pid: Pid::from_raw(pid.parse().ok()?)?,
        parent: Pid::from_raw(parent.parse().ok()?)?,
    })
}

/// Returns whether the process exists and has `text` somewhere in its environment.
pub(crate) fn environment_contains(pid: Pid, text: &str) -> bool {
    let path = format!("/proc/{}/environ", pid.as_raw_nonzero());
    let environment = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&environment).contains(text)
}

/// Sends the signal to each process that still exists.
pub(crate) fn signal_all(pids: &[Pid], signal: Signal) {
    for pid in pids {
        let _ = kill_process(*pid, signal);
    }
}
