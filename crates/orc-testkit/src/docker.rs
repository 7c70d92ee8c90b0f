//! A `docker` that reaches no engine.

use std::env::{join_paths, split_paths, var_os};

use serde_json::json;

use crate::files::{write, write_executable};
use crate::workspace::Workspace;

/// Puts a fake `docker` first on `PATH`. It lists its calls in the evidence file `docker`. It
/// answers `compose ps` with the file `ps` in `$SCRATCH`, and `compose config` with the shell
/// command `config`, which gets the arguments after `compose`.
pub fn fake(ws: &Workspace, config: &str) {
    let folder = ws.scratch().join("bin");
    let inherited = var_os("PATH").unwrap_or_default();
    let script = format!(
        r#"#!/bin/sh
echo "$*" >> "$SCRATCH/docker"
case " $* " in
*" config "*) shift; {config} ;;
*" ps "*) cat "$SCRATCH/ps" ;;
*" logs "*) echo "a container's last words" ;;
esac
"#
    );
    write_executable(&folder.join("docker"), &script);
    ws.env(
        "DOCKER_HOST",
        format!("unix://{}/no-engine.sock", ws.scratch().display()),
    );
    ws.env(
        "PATH",
        join_paths([folder].into_iter().chain(split_paths(&inherited))).unwrap(),
    );
}

/// Makes `compose ps` list these services, each in its state.
pub fn containers(ws: &Workspace, states: &[(&str, &str)]) {
    let mut lines = String::new();
    for (service, state) in states {
        let container = json!({"Service": service, "State": state, "Health": "", "ExitCode": 1});
        lines += &format!("{container}\n");
    }
    write(&ws.scratch().join("ps"), &lines);
}
