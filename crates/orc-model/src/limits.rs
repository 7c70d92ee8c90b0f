//! Sets the size limit of every input. Each is far above real use, and `docs/limits.md` states them all.

use std::fmt;

/// A maximum size, with the unit in which messages state it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The largest size that is accepted.
    pub max: usize,
    /// What is counted, such as `items`. With `None`, it is bytes, shown in KiB or MiB.
    unit: Option<&'static str>,
}

const fn kib(count: usize) -> Limit {
    Limit {
        max: count << 10,
        unit: None,
    }
}

const fn mib(count: usize) -> Limit {
    kib(count << 10)
}

const fn count(max: usize, unit: &'static str) -> Limit {
    Limit {
        max,
        unit: Some(unit),
    }
}

pub const TITLE: Limit = count(500, "characters");
/// A description with its acceptance criteria, a note, or the reason for a decision.
pub const TEXT: Limit = mib(1);
pub const BRANCH: Limit = count(200, "bytes");

pub const CONFIG_FILE: Limit = mib(1);
pub const PLAN_FILE: Limit = mib(4);
pub const PLAN_SLICES: Limit = count(5_000, "slices");
/// `orc.json` and `workspace-link.json`.
pub const REGISTRY_FILE: Limit = mib(32);

/// A beads file, or one answer of the user's `bd`.
pub const BEADS_FILE: Limit = mib(256);
pub const BEADS_LINE: Limit = mib(4);
/// A bead's id. It becomes a file name, which must have room for a child's suffix such as `.12`.
pub const BEAD_ID: Limit = count(160, "bytes");

/// The JSON of a worker's result marker.
pub const MARKER: Limit = kib(256);
/// One line of a built-in agent's output.
pub const AGENT_EVENT: Limit = mib(8);
/// A diff, a plan, an RFC or a diagnosis that an agent writes to a file.
pub const AGENT_DOCUMENT: Limit = mib(8);
/// One call of `bd` by a worker.
pub const WORKER_BD_CALL: Limit = kib(256);
pub const WORKER_NOTES: Limit = count(1_000, "notes");
pub const WORKER_METADATA: Limit = count(100, "keys");

/// All the reports and events that one check writes.
pub const TEST_REPORTS: Limit = mib(128);
pub const TESTS: Limit = count(200_000, "tests");

pub const MCP_MESSAGE: Limit = mib(8);
/// A command, a commit message or a summary. Each is passed to a program as one argument, which
/// Linux limits to 128 KiB.
pub const MCP_ARGUMENT: Limit = kib(120);
/// An id, a name or a path.
pub const MCP_NAME: Limit = kib(4);
pub const MCP_LIST: Limit = count(1_000, "items");
/// The server reads no further request while this many are unanswered.
pub const MCP_CALLS: Limit = count(256, "calls");
pub const MCP_DEFAULT_PAGE: Limit = count(200, "items");
pub const MCP_PAGE: Limit = count(1_000, "items");
pub const MCP_PAGE_SIZE: Limit = kib(256);
pub const MCP_FILE_PAGE: Limit = mib(1);
pub const MCP_DIFF_PAGE: Limit = count(200_000, "bytes");

/// A request to the dashboard. Percent-encoding can triple the size of a [`TEXT`] in a form.
pub const DASHBOARD_REQUEST: Limit = mib(4);

impl Limit {
    /// Fails with a message about `subject` if `size` is over the limit.
    pub fn check(self, subject: &str, size: usize) -> Result<(), String> {
        if size > self.max {
            Err(self.exceeded_by(subject))
        } else {
            Ok(())
        }
    }

    /// Returns the message that says that `subject` is over the limit.
    pub fn exceeded_by(self, subject: &str) -> String {
        format!("{subject} is over the limit of {self}")
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            None if self.max >= 1 << 20 => write!(f, "{} MiB", self.max >> 20),
            None => write!(f, "{} KiB", self.max >> 10),
            // No count reaches a million, so one thousands separator is enough.
            Some(unit) if self.max >= 1000 => {
                write!(f, "{},{:03} {unit}", self.max / 1000, self.max % 1000)
            }
            Some(unit) => write!(f, "{} {unit}", self.max),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_states_each_limit() {
        let rows = [
            ("A title", TITLE),
            ("A description", TEXT),
            ("A flow's branch", BRANCH),
            ("`orc.toml`", CONFIG_FILE),
            ("A plan |", PLAN_FILE),
            ("A plan |", PLAN_SLICES),
            ("`orc.json`", REGISTRY_FILE),
            ("A beads file", BEADS_FILE),
            ("One line of beads", BEADS_LINE),
            ("A bead's id", BEAD_ID),
            ("A result marker", MARKER),
            ("One line from a built-in agent", AGENT_EVENT),
            ("An agent's file", AGENT_DOCUMENT),
            ("A worker's `bd` call", WORKER_BD_CALL),
            ("What workers add", WORKER_NOTES),
            ("What workers add", WORKER_METADATA),
            ("The test results of one check", TEST_REPORTS),
            ("The test results of one check", TESTS),
            ("An MCP message", MCP_MESSAGE),
            ("An MCP `command`", MCP_ARGUMENT),
            ("An MCP id", MCP_NAME),
            ("A list in an MCP call", MCP_LIST),
            ("Unanswered MCP calls", MCP_CALLS),
            ("A page of an MCP list", MCP_DEFAULT_PAGE),
            ("A page of an MCP list", MCP_PAGE),
            ("A page of an MCP list", MCP_PAGE_SIZE),
            ("A page of a file", MCP_FILE_PAGE),
            ("A page of a diff", MCP_DIFF_PAGE),
            ("A dashboard request", DASHBOARD_REQUEST),
        ];
        let manual = include_str!("../../../docs/limits.md");
        for (input, limit) in rows {
            let row = manual
                .lines()
                .find(|row| row.starts_with(&format!("| {input}")));
            assert!(
                row.is_some_and(|row| row.contains(&limit.to_string())),
                "{input}: {limit}"
            );
        }
        assert_eq!(
            include_str!("limits.rs").matches("\npub const ").count(),
            rows.len()
        );
    }
}
