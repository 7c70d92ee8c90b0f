//! Finds the git commands that are changing a checkout's `HEAD` at this moment.
//!
//! `git switch` reads the branches, then locks the index and writes the files, then unlocks the
//! index and sets `HEAD`. No lock covers the whole of that, so the only way to know that none is
//! under way is to look for its process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_sys::clock::Instant;
use orc_sys::process::table::Process;

use crate::parse::subcommand;

/// The subcommands that act on a branch's tip as they read it before they locked the index.
const SUBCOMMANDS: &[&str] = &["switch", "checkout", "rebase", "bisect", "reset", "merge"];

/// How long to wait for a switch. A slow hook or a prompt can keep one running for much longer.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A running git command.
pub(super) struct Switch {
    process: Process,
    /// The top of its checkout, where git goes before it reads a ref.
    pub checkout: PathBuf,
}

impl Switch {
    /// Returns whether the process still exists, and is a git command that may change `HEAD`.
    fn is_running(&self) -> bool {
        let command_line = self.process.command_line();
        subcommand(&command_line).is_some_and(|name| SUBCOMMANDS.contains(&name))
    }
}

/// Returns the switches that are under way in `checkouts`, or none if the processes cannot be
/// listed.
pub(super) fn find(checkouts: &[&Path]) -> Vec<Switch> {
    let mut found = Vec::new();
    if checkouts.is_empty() {
        return found;
    }
    for process in Process::all().unwrap_or_default() {
        if let Ok(checkout) = process.cwd()
            && checkouts.contains(&checkout.as_path())
        {
            found.push(Switch { process, checkout });
        }
    }
    found.retain(Switch::is_running);
    found
}

/// Waits until each of `switches` has ended or `can_ignore` holds for it. Returns those that are
/// left at the timeout.
pub(super) fn wait_for(
    mut switches: Vec<Switch>,
    can_ignore: impl Fn(&Switch) -> bool,
) -> Vec<Switch> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        switches.retain(|switch| switch.is_running() && !can_ignore(switch));
        if switches.is_empty() || Instant::now() >= deadline {
            return switches;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
