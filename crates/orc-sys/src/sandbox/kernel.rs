//! Describes how much of the sandbox this machine's kernel can enforce.

use orc_model::error::{Code, Error};
use serde::{Deserialize, Serialize};

/// How a job is cut off from the rest of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// It gets mounts and a network of its own, with Landlock on top.
    Namespaces,
    /// The machine refuses namespaces. Landlock confines files, and seccomp the network.
    Seccomp,
    /// The machine refuses both namespaces and seccomp's notifier. Landlock confines files, and
    /// only a job with an open network may run.
    FilesOnly,
    /// macOS's Seatbelt confines files and the network. The loopback is the machine's.
    Seatbelt,
}

/// What the kernel enforces, beyond reading and writing files.
#[derive(Clone, Copy, Debug)]
pub struct Support {
    pub isolation: Isolation,
    /// The version of Landlock's ABI, or 0 with Seatbelt.
    pub version: i32,
    /// Whether it restricts the truncation of files.
    pub truncation: bool,
    /// Whether it restricts signals to other processes, and abstract unix sockets.
    pub scopes: bool,
    /// Whether it restricts unix sockets that have a path.
    pub sockets: bool,
}

/// Returns the error for a machine that cannot enforce a sandbox, for the reason `why`.
pub fn unavailable(why: String) -> Error {
    let message = format!("there is no sandbox on this machine: {why}");
    Error::usage(Code::NoSandbox, message).hint(
        "to run agents with all your own rights, set `enabled = false` under [sandbox] in orc.toml",
    )
}

/// Returns the error for a machine that has no namespaces, and no seccomp notifier for the reason
/// `why`.
#[cfg(target_os = "linux")]
pub(super) fn cannot_limit_network(why: &str) -> Error {
    let message = format!(
        "cannot limit the network of jobs: this machine refuses unprivileged namespaces, and {why}"
    );
    Error::usage(Code::NoSandbox, message).hint(
        "allow unprivileged user namespaces, or let jobs reach every host with \
         `network = \"open\"` under [sandbox] in orc.toml",
    )
}
