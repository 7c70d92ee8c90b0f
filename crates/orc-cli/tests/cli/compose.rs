//! A flow's services from compose files, with a `docker` that only takes notes.

use orc_testkit::{Workspace, docker};
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, two_repos};

/// The files are written in Compose's normal form, with `TREE` for their folder.
fn composed(api: &Value) -> Workspace {
    let ws = two_repos();
    docker::fake(&ws, r#"sed "s|TREE|$PWD|g" compose.yaml"#);
    docker::containers(&ws, &[("api", "running"), ("ui", "running")]);
    ws.repo("ui")
        .commit("compose.yaml", r#"{"services": {"ui": {"image": "ui"}}}"#);
    ws.repo("api").commit(
        "compose.yaml",
        &json!({"services": {"api": api}}).to_string(),
    );
    ws.orc("start feat/sso --all-repos").succeeds();
    ws
}

fn last_call(ws: &Workspace) -> String {
    ws.evidence("docker").lines().last().unwrap().into()
}

#[test]
fn the_repos_files_run_as_one_project_on_leased_ports() {
    let mount = json!({"type": "bind", "source": "TREE", "target": "/src"});
    let ws = composed(
        &json!({"container_name": "api", "ports": [{"target": 80, "published": "80"}], "volumes": [mount]}),
    );
    let port = ws.orc("env up --json").succeeds().json()["ports"]["ORC_PORT_API"].to_string();
    let project: Value =
        serde_json::from_str(&ws.read(".orc/feat-sso/files/docker/compose.json")).unwrap();
    let api = &project["services"]["api"];
    assert_eq!(
        api["ports"],
        json!([{"target": 80, "protocol": "tcp", "host_ip": "127.0.0.1", "published": port}])
    );
    assert_eq!(
        (&api["container_name"], &api["volumes"][0]["read_only"]),
        (&Value::Null, &json!(true))
    );
    assert_eq!(project["services"]["ui"]["image"], "ui");
    ws.orc("env up").succeeds().says("already up");
    ws.orc("env down").succeeds();
    assert_mentions(&last_call(&ws), &[" down "]);
    ws.orc("env logs")
        .succeeds()
        .says("ui | a container's last words");

    docker::containers(&ws, &[("api", "exited"), ("ui", "running")]);
    ws.orc("env up")
        .exits(1)
        .says("service api")
        .says("last words");
    assert_mentions(&last_call(&ws), &[" down "]);
    assert!(!ws.evidence("docker").contains("--volumes"));
    ws.orc("cleanup").succeeds();
    assert_mentions(&last_call(&ws), &[" down --volumes"]);
}

#[test]
fn what_reaches_the_host_is_refused_until_it_is_allowed() {
    let ws = composed(&json!({}));
    let api = ws.worktree("api", "feat/sso");
    std::os::unix::fs::symlink(ws.scratch(), api.path().join("link")).unwrap();
    api.git("add link");
    api.git("commit -m Link");
    for (services, message) in [
        (
            json!({"api": {"volumes": [{"type": "bind", "source": "TREE/link/new"}]}}),
            "link/new",
        ),
        (json!({"api": {"build": {"context": "TREE/.."}}}), "api/.."),
        (json!({"ui": {}}), "both `api` and `ui` have a service `ui`"),
        (json!({"api": {"privileged": true}}), "`privileged`"),
    ] {
        api.commit("compose.yaml", &json!({"services": services}).to_string());
        ws.orc("env up").exits(1).says(message);
    }
    assert!(!ws.evidence("docker").contains(" up "));
    ws.config("env.allow = ['privileged']")
        .orc("env up")
        .succeeds();
    ws.orc("env down").succeeds();
}

#[test]
fn docker_is_left_alone_unless_it_is_needed() {
    let ws = composed(&json!({}));
    ws.worktree("api", "feat/sso").commit("new", "");
    ws.config("gate.checks = ['true']").orc("land").succeeds();
    ws.config("services.job = { command = 'sleep 600', repo = 'api', port = false }")
        .orc("env up feat/sso")
        .succeeds();
    ws.orc("cleanup").succeeds();
    assert!(!ws.raised("docker"));
}

#[test]
fn a_service_that_runs_once_is_ready_and_the_others_are_still_waited_for() {
    let ws = composed(&json!({}));
    let ui_becomes = |health: &str| {
        for (file, health) in [("ps", "starting"), ("ps.next", health)] {
            let containers = json!([
                {"Service": "api", "State": "exited", "ExitCode": 0},
                {"Service": "ui", "State": "running", "Health": health},
            ]);
            std::fs::write(ws.scratch().join(file), containers.to_string()).unwrap();
        }
    };
    ui_becomes("unhealthy");
    ws.orc("env up")
        .exits(1)
        .says("service ui")
        .says("unhealthy");
    ui_becomes("healthy");
    let up = ws.orc("env up --json").succeeds().json();
    assert_eq!(up["services"][0]["detail"], "completed", "{up}");
    assert_eq!(up["services"][1]["detail"], "healthy");
    ws.orc("env down").succeeds();
}
