//! What rustup and cargo need.

use super::toolchain::{Format, SettingsFile, Toolchain};

/// The variable that names the last folder in which cargo looks for settings on its way up from a
/// tree. Cargo has no documented setting for that, and fails on a file that it cannot read.
pub const CARGO_CEILING_VARIABLE: &str = "__CARGO_TEST_ROOT";

/// The keys that name the user's own folders, or a wrapper such as sccache that asks a daemon.
const LOCAL_KEYS: &[&str] = &[
    "build-dir",
    "root",
    "rustc-workspace-wrapper",
    "rustc-wrapper",
    "target-dir",
];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "CARGO_*",
        "RUST_*",
        "RUSTC",
        "RUSTC_BOOTSTRAP",
        "RUSTFLAGS",
        "RUSTDOCFLAGS",
        "RUSTUP_*",
        "NEXTEST_*",
    ],
    path_variables: &["RUSTUP_HOME", "CARGO_HTTP_CAINFO"],
    withheld_variables: &[
        "CARGO_TARGET_DIR",
        "CARGO_BUILD_TARGET_DIR",
        "CARGO_BUILD_BUILD_DIR",
        "CARGO_INSTALL_ROOT",
        "CARGO_MAKEFLAGS",
        "*RUSTC_WRAPPER",
        "*RUSTC_WORKSPACE_WRAPPER",
    ],
    redirected: &[("CARGO_HOME", ".cargo")],
    installed: &[".rustup", ".cargo/bin/*", ".cargo/env"],
    caches: &[".cargo/registry", ".cargo/git"],
    disposable: &[".cargo/.global-cache*", ".cargo/.package-cache*"],
    settings: &[
        SettingsFile::new(".cargo/config.toml", Format::Toml).without(LOCAL_KEYS),
        SettingsFile::new(".cargo/config", Format::Toml).without(LOCAL_KEYS),
        SettingsFile::new(".cargo/credentials.toml", Format::Credentials),
        SettingsFile::new(".cargo/credentials", Format::Credentials),
    ],
    repo_files: &[
        (".cargo/config.toml", Format::Toml),
        (".cargo/config", Format::Toml),
        ("Cargo.toml", Format::Toml),
        ("Cargo.lock", Format::Toml),
    ],
    ..Toolchain::EMPTY
};
