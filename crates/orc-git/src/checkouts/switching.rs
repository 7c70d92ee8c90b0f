//! Finds the git commands that are changing a checkout's `HEAD` at this moment.
//!
//! `git switch` reads the branches, then locks the index and writes the files, then unlocks the
//! index and sets `HEAD`. No lock covers the whole of that, so the only way to know that none is
//! under way is to look for its process.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use orc_sys::files;

/// The subcommands that act on a branch's tip as they read it before they locked the index.
const SUBCOMMANDS: &[&str] = &["switch", "checkout", "rebase", "bisect", "reset", "merge"];

/// The options before the subcommand whose value is the next argument.
const OPTIONS_WITH_VALUE: &[&str] = &[
    "-c",
    "-C",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
];

/// How long to wait for a switch. A slow hook or a prompt can keep one running for much longer.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A running git command.
pub(super) struct Switch {
    /// Its folder under `/proc`.
    process: PathBuf,
    /// The top of its checkout, where git goes before it reads a ref.
    pub checkout: PathBuf,
}

impl Switch {
    /// Returns whether the process still exists, and is a git command that may change `HEAD`.
    fn is_running(&self) -> bool {
        let Ok(command_line) = std::fs::read(self.process.join("cmdline")) else {
            return false;
        };
        subcommand(&String::from_utf8_lossy(&command_line))
            .is_some_and(|name| SUBCOMMANDS.contains(&name))
    }
}

/// Returns the switches that are under way in `checkouts`. A system without `/proc` shows none.
pub(super) fn find(checkouts: &[&Path]) -> Vec<Switch> {
    let mut found = Vec::new();
    if checkouts.is_empty() {
        return found;
    }
    for process in files::children(Path::new("/proc")) {
        if let Ok(checkout) = process.join("cwd").read_link()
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

/// Returns the subcommand of a git command line whose arguments are separated by NULs. For an
/// alias, git starts a second process with the real subcommand.
fn subcommand(command_line: &str) -> Option<&str> {
    let mut arguments = command_line.split('\0');
    if Path::new(arguments.next()?).file_name()? != "git" {
        return None;
    }
    while let Some(argument) = arguments.next() {
        if OPTIONS_WITH_VALUE.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with('-') {
            return Some(argument);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::subcommand;

    #[test]
    fn the_subcommand_follows_gits_own_options() {
        assert_eq!(
            subcommand("/usr/bin/git\0-C\0log\0--no-pager\0switch\0main\0"),
            Some("switch")
        );
        assert_eq!(subcommand("git\0log\0--grep\0checkout\0"), Some("log"));
        assert_eq!(subcommand("vim\0switch\0"), None);
        assert_eq!(subcommand(""), None);
    }
}
