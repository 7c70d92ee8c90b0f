//! Describes how much of the sandbox this machine's kernel can enforce.

use orc_model::error::{Code, Error};

/// What the kernel enforces, beyond reading and writing files.
#[derive(Clone, Copy, Debug)]
pub struct Support {
    /// The version of Landlock's ABI.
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
