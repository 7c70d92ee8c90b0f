//! A file that orc shares with others, and cannot read, is named and left alone.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, planned_flow, two_repos};
use crate::mcp_client::Mcp;

const REGISTRY: &str = ".orc/orc.json";
const SOUND: &str = "{\n\"schemaVersion\": 2,\n\"sessions\": [{\"session_id\": \"A\", \"branch\": \"feat/theirs\"}]\n}";

fn branches_in(ws: &Workspace, registry: &str) -> Vec<String> {
    let registry: Value = serde_json::from_str(&ws.read(registry)).unwrap();
    each(&registry["sessions"], "branch")
        .into_iter()
        .map(Into::into)
        .collect()
}

#[test]
fn every_command_names_the_line_and_the_registry_catches_up_once_it_is_fixed() {
    for registry in [REGISTRY, "api/.orc/orc.json"] {
        let ws = two_repos();
        let damaged = SOUND.replace("}]", "},]");
        ws.write(registry, &damaged);
        for command in [
            "status",
            "start feat/a --all-repos",
            "task add One --repo api",
            "run",
            "cleanup --dry-run",
            "doctor",
        ] {
            ws.orc(command).says("orc.json, line 3: trailing comma");
            assert_eq!(ws.read(registry), damaged, "{command}");
        }
        assert!(ws.root().join(".orc/feat-a/files/progress.md").exists());
        assert!(
            ws.orc("status --json")
                .succeeds()
                .says("line 3")
                .json()
                .is_object()
        );
        let mut mcp = Mcp::start(&ws, "");
        assert_mentions(
            &mcp.call("status", json!({}))["notices"].to_string(),
            &["line 3"],
        );
        assert_mentions(
            &mcp.call("add_task", json!({"title": "Two"}))["notices"].to_string(),
            &["line 3"],
        );
        assert_eq!(ws.read(registry), damaged);

        ws.write(registry, SOUND)
            .orc("status")
            .succeeds()
            .says("feat/theirs")
            .omits("orc.json");
        assert_eq!(branches_in(&ws, registry), ["feat/theirs", "feat/a"]);
    }
}

#[test]
fn json_of_another_shape_is_left_alone_too() {
    let ws = Workspace::lone();
    let shapes = [
        "\n[]",
        "{\n\"sessions\": {\"A\": {}}}",
        "{\n\"sessions\": [\"A\"]}",
        "{\n\"sessions\": [{\"branch\": 7}]}",
        "{\n\"sessions\": [{\"branch\": \"a\", \"linkedPRs\": \"none\"}]}",
        "{\n\"repos\": \"api\"}",
        "{\"sessions\": [],\n\"sessions\": []}",
        "{\n<<<<<<< HEAD",
    ];
    for (number, shape) in shapes.into_iter().enumerate() {
        ws.write(REGISTRY, shape)
            .orc(&format!("start feat/{number}"))
            .succeeds()
            .says("orc.json, line 2");
        assert_eq!(ws.read(REGISTRY), shape);
    }
}

#[test]
fn a_file_from_windows_and_an_empty_one_are_sound() {
    let ws = Workspace::lone();
    ws.write(
        REGISTRY,
        &format!("\u{feff}{}", SOUND.replace('\n', "\r\n")),
    );
    ws.orc("start feat/a").succeeds().omits("orc.json");
    assert_eq!(branches_in(&ws, REGISTRY), ["feat/theirs", "feat/a"]);
    ws.write(REGISTRY, "")
        .orc("start feat/b")
        .succeeds()
        .omits("orc.json");
    assert!(branches_in(&ws, REGISTRY).contains(&"feat/b".into()));
}

#[test]
fn a_damaged_link_is_left_alone() {
    let ws = planned_flow();
    let link = "api/.orc/feat-sso/workspace-link.json";
    let sound = ws.read(link);
    ws.write(link, &format!("\u{feff}{}", sound.replace('\n', "\r\n")))
        .orc("status")
        .succeeds()
        .omits("link.json");

    let damaged = sound.replace("\n}", ",\n}");
    ws.write(link, &damaged)
        .orc("run")
        .succeeds()
        .says("workspace-link.json, line 7");
    assert_eq!(ws.read(link), damaged);
}

#[test]
fn nothing_is_evicted_from_a_damaged_registry() {
    let ws = two_repos();
    ws.write("api/.orc/feat-x/files/plan.md", "# Theirs")
        .write("api/.orc/orc.json", "{,}");
    ws.orc("cleanup feat/x --evict --all-repos")
        .fails()
        .says("line 1");
    assert_eq!(
        [
            ws.read("api/.orc/feat-x/files/plan.md"),
            ws.read("api/.orc/orc.json")
        ],
        ["# Theirs", "{,}"]
    );
}
