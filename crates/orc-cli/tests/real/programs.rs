//! Finds what `.ci/install-programs` installed, and puts it in a workspace's reach.

use std::env::{join_paths, split_paths, var_os};
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;
use orc_testkit::model::ScriptedModel;

/// Panics when it is missing: a skipped test would read as a pass.
#[track_caller]
pub fn installed(name: &str) -> PathBuf {
    let var = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || var("XDG_CACHE_HOME").unwrap_or_else(|| var("HOME").expect("HOME is set").join(".cache"));
    let path = var("ORC_TEST_PROGRAMS").unwrap_or_else(|| cache().join("orc-test-programs")).join(name);
    assert!(path.exists(), "{} is missing: run `bash .ci/install-programs`", path.display());
    path
}

/// Makes the workspace's `claude` the pinned Claude Code, talking to `model`.
pub fn use_claude(ws: &Workspace, model: &ScriptedModel) {
    let claude = installed("bin/claude");
    // The toolchain's own folder goes first, because rustup's proxies find no toolchain from a scratch home.
    let first = [&claude, Path::new(env!("CARGO"))].map(|program| program.parent().unwrap().to_owned());
    let inherited = var_os("PATH").unwrap_or_default();
    ws.env("PATH", join_paths(first.into_iter().chain(split_paths(&inherited))).unwrap());
    for (name, value) in model.claude_env() {
        ws.env(name, value);
    }
}
