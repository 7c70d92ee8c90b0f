//! A `docker` that reaches no engine.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::Workspace;
use crate::repo::write;

/// Puts it first on `PATH`. It lists its calls in the evidence `docker`, answers `compose ps` with the file `ps` in
/// `$SCRATCH`, and `compose config` with the shell command `config`, which gets the arguments after `compose`.
pub fn fake(ws: &Workspace, config: &str) {
    let (folder, inherited) = (ws.scratch().join("bin"), var_os("PATH").unwrap_or_default());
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
    write(&folder.join("docker"), &script);
    fs::set_permissions(folder.join("docker"), fs::Permissions::from_mode(0o755)).unwrap();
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
    let line = |(service, state): &(&str, &str)| {
        format!(
            "{}\n",
            serde_json::json!({"Service": service, "State": state, "Health": "", "ExitCode": 1})
        )
    };
    write(
        &ws.scratch().join("ps"),
        &states.iter().map(line).collect::<String>(),
    );
}
