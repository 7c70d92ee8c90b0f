//! A `docker` that reaches no engine.

use std::env::{join_paths, split_paths, var_os};
use std::path::Path;

use serde_json::{Value, json};

use crate::files::{write, write_executable};
use crate::workspace::Workspace;

/// Puts a fake `docker` first on `PATH`. It lists its calls in the evidence file `docker`. It
/// answers `compose ps` with the file `ps` in `$SCRATCH`, and `compose config` with the shell
/// command `config`, which gets the arguments after `compose`.
///
/// If there is a file `ps.next`, it replaces `ps` after one answer. As in Compose, `up --wait` fails
/// if a container has exited, whatever its exit code.
pub fn fake(ws: &Workspace, config: &str) {
    let folder = ws.scratch().join("bin");
    let inherited = var_os("PATH").unwrap_or_default();
    let script = format!(
        r#"#!/bin/sh
echo "$*" >> "$SCRATCH/docker"
case " $* " in
*" config "*) shift; {config} ;;
*" ps "*) cat "$SCRATCH/ps"; [ ! -e "$SCRATCH/ps.next" ] || mv "$SCRATCH/ps.next" "$SCRATCH/ps" ;;
*" up "*"--wait "*) ! grep exited "$SCRATCH/ps" ;;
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

/// Asserts that Docker would accept the generated `project`, by the rules that only an engine or
/// `compose up` applies.
#[track_caller]
pub fn assert_can_start(project: &Value) {
    let services = project["services"].as_object().unwrap();
    for (name, service) in services {
        for (other, _) in service["depends_on"].as_object().into_iter().flatten() {
            assert!(
                services.contains_key(other),
                "{name} depends on undefined service {other}"
            );
        }
        let replicas = service["scale"]
            .as_u64()
            .or(service["deploy"]["replicas"].as_u64());
        assert!(
            replicas.unwrap_or(1) <= 1 || service["ports"][0]["published"].is_null(),
            "the replicas of {name} share a port"
        );
        let mounts = service["volumes"].as_array().cloned().unwrap_or_default();
        let path = |mount: &Value, key: &str| Path::new(mount[key].as_str().unwrap()).to_owned();
        for outer in &mounts {
            for inner in &mounts {
                if outer["type"] == "bind"
                    && outer["read_only"] == true
                    && let Ok(below) = path(inner, "target").strip_prefix(path(outer, "target"))
                {
                    let mount_point = path(outer, "source").join(below);
                    assert!(
                        mount_point.exists(),
                        "cannot create {}: read-only file system",
                        mount_point.display()
                    );
                }
            }
        }
    }
}
