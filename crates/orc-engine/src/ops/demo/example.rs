//! The demo's example workspace: a café's till and its receipt printer, in POSIX sh.

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("files/", $path)))),*]
    };
}

/// Workspace-relative paths and their contents. In `orc.toml`, `@WORKER@` stands for the quoted
/// path of `worker.sh`.
pub const FILES: &[(&str, &str)] = files![
    "api/README.md",
    "api/api.sh",
    "api/lib/bill.sh",
    "api/test.sh",
    "api/tests/bill.sh",
    "orc.toml",
    "plan.md",
    "ui/README.md",
    "ui/lib/receipt.sh",
    "ui/test.sh",
    "ui/tests/receipt.sh",
    "ui/ui.sh",
    "worker.sh",
];
