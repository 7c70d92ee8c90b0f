//! The real Compose reads the repos' files, and then what orc has made of them. No engine takes part.

use orc_testkit::{Workspace, docker};
use serde_json::json;

use crate::programs::installed;

const API: &str = r#"
x-common: &common { restart: on-failure }
services:
  api:
    <<: *common
    build: .
    image: api
    container_name: api
    env_file: [api.env]
    environment: [UNSET, "PRICE=$$5"]
    ports: ["8080:80", "9000:9000/udp"]
    volumes: ["./src:/src", "data:/data", "/anonymous"]
    secrets: [key]
    healthcheck: { test: [CMD, "true"], interval: 1s }
volumes: { data: { name: precious } }
secrets: { key: { file: ./api.env } }
"#;

const UI: &str = r#"
services:
  ui:
    image: ui
    depends_on: [api]
    environment: { API: "http://127.0.0.1:${ORC_PORT_API}" }
    ports: ["8080:80"]
    volumes: ["data:/data"]
volumes: { data: }
"#;

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn the_generated_project_passes_compose_config() {
    let (ws, compose) = (
        Workspace::with_repos(["api", "ui"]),
        installed("bin/docker-compose"),
    );
    docker::fake(&ws, &format!(r#"'{}' "$@""#, compose.display()));
    docker::containers(&ws, &[("api", "running"), ("ui", "running")]);
    ws.repo("api").commit("api.env", "FROM_FILE=yes\n");
    ws.repo("api").commit("compose.yaml", API);
    ws.repo("ui").commit("docker-compose.yml", UI);
    ws.orc("start feat/sso --all-repos").succeeds();
    let ports = ws.orc("env up --json").succeeds().json()["ports"].clone();
    ws.orc("env down").succeeds();

    let read = ws.program(
        compose,
        "-f .orc/feat-sso/files/docker/compose.json config --format json",
    );
    let project = read.env("UNSET", "the user's").run().succeeds().json();
    let (api, ui) = (&project["services"]["api"], &project["services"]["ui"]);
    assert_eq!(
        api["environment"],
        json!({"FROM_FILE": "yes", "PRICE": "$$5"})
    );
    assert_eq!(
        ui["environment"]["API"],
        format!("http://127.0.0.1:{}", ports["ORC_PORT_API"])
    );
    for (port, variable) in [
        (&api["ports"][0], "API"),
        (&api["ports"][1], "API_9000_UDP"),
        (&ui["ports"][0], "UI"),
    ] {
        assert_eq!(
            port["published"],
            ports[format!("ORC_PORT_{variable}")].to_string()
        );
        assert_eq!(port["host_ip"], "127.0.0.1");
    }
    assert_ne!(api["volumes"][1]["source"], ui["volumes"][0]["source"]);
    assert!(!project.to_string().contains("precious"));

    ws.worktree("ui", "feat/sso").commit(
        "docker-compose.override.yml",
        "services: { ui: { network_mode: host } }",
    );
    ws.orc("env up").exits(1).says("`network_mode`");
}

const SHOP: &str = r#"
services:
  web:
    build: .
    image: shop
    ports: ["8080:80"]
    deploy: { replicas: 3 }
    volumes: [".:/app:z,rshared", "/app/node_modules"]
    depends_on:
      debugger: { condition: service_started, required: false }
      worker: { condition: service_started, required: false }
  worker: { image: "shop:latest", scale: 2 }
  tests: { build: { dockerfile_inline: "FROM shop" } }
  debugger: { image: debugger, profiles: [debug] }
  off: { image: "off", scale: 0 }
"#;

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_usual_file_for_development_can_start_and_runs_only_new_builds() {
    let (ws, compose) = (
        Workspace::with_repos(["api"]),
        installed("bin/docker-compose"),
    );
    docker::fake(&ws, &format!(r#"'{}' "$@""#, compose.display()));
    docker::containers(
        &ws,
        &["web", "worker", "tests"].map(|name| (name, "running")),
    );
    ws.repo("api").commit("compose.yaml", SHOP);
    ws.orc("start feat/sso --all-repos").succeeds();
    ws.orc("env up").succeeds();
    let read = ws.program(
        compose,
        "-f .orc/feat-sso/files/docker/compose.json config --format json",
    );
    let project = read.run().succeeds().json();
    docker::assert_can_start(&project);
    ws.orc("env up").succeeds().says("already up");
    ws.orc("env down").succeeds();

    let [web, worker, tests] = ["web", "worker", "tests"].map(|name| &project["services"][name]);
    assert_eq!(web["volumes"][0]["bind"], json!({"selinux": "z"}));
    assert_eq!(web["volumes"][0]["read_only"], true);
    assert!(web["depends_on"]["worker"].is_object());
    assert!(web["image"].is_null() && worker["image"].is_null());
    assert_eq!(worker["build"], web["build"]);
    assert_eq!(worker["scale"], 2);
    assert_eq!(tests["build"]["additional_contexts"]["shop"], "service:web");
}
