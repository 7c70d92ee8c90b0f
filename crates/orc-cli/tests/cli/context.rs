//! Where orc thinks it is, and the conventions that every command shares.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{assert_mentions, each, text, two_repos};

#[test]
fn a_folder_of_repos_is_a_workspace() {
    let ws = two_repos();
    ws.write("docs/notes.md", "not a repo");
    ws.orc("context")
        .succeeds()
        .says("orc context: workspace[myapp]");
    let context = ws.orc("context --json").succeeds().json();
    assert_eq!(context["context"], "workspace");
    assert_eq!(context["workspace_name"], "myapp");
    assert_eq!(context["workspace_root"], json!(ws.root()));
    assert_eq!(context["repos"], json!(["api", "ui"]));
    assert_eq!(context["state_dir"], json!(ws.root().join(".orc")));
}

#[test]
fn a_lone_repo_is_found_from_any_folder_in_it() {
    let ws = Workspace::lone();
    ws.write("src/deep/file", "");
    let context = ws.orc_in("src/deep", "context --json").succeeds().json();
    assert_eq!(context["context"], "repo");
    assert_eq!(context["repo_root"], json!(ws.root()));
}

#[test]
fn a_member_repo_shares_the_store_of_its_workspace() {
    let ws = two_repos();
    ws.orc("task add First --repo api").succeeds();
    assert_eq!(
        ws.orc_in("ui", "context --json").succeeds().json()["repo_root"],
        json!(ws.repo("ui").path())
    );
    assert_eq!(
        ws.orc_in("ui", "task add Second --json").succeeds().json()["repo"],
        "ui"
    );
    assert_eq!(
        each(&ws.orc("task list --json").succeeds().json(), "title"),
        ["First", "Second"]
    );
}

#[test]
fn exports_survive_a_shell() {
    let ws = Workspace::with_repos(["api", "it's ui"]);
    let exports = ws.orc("context --env").succeeds().stdout;
    let script = format!("{exports}\nprintenv ORC_CONTEXT ORC_WORKSPACE_NAME ORC_WORKSPACE_REPOS");
    assert_eq!(
        ws.program("sh", "-c").arg(script).run().succeeds().stdout,
        "workspace\nmyapp\napi,it's ui\n"
    );
}

#[test]
fn dash_c_names_the_folder() {
    let ws = two_repos();
    let output = ws
        .command("-C")
        .arg(ws.root())
        .arg("context")
        .dir(ws.home())
        .run();
    output.succeeds().says("workspace[myapp]");
}

#[test]
fn outside_any_repo_commands_refuse_and_write_nothing() {
    let ws = Workspace::empty();
    ws.orc("task add Anything").fails().says("hint");
    assert_eq!(ws.root().read_dir().unwrap().count(), 0);
}

#[test]
fn bad_usage_exits_2() {
    let ws = two_repos();
    for args in [
        "frobnicate",
        "task add",
        "task add A --priority 5",
        "run --repo api --all-repos",
    ] {
        ws.orc(args).exits(2);
    }
}

#[test]
fn an_error_goes_to_stderr_or_as_json_to_stdout() {
    let ws = Workspace::lone();
    let plain = ws.orc("task show t-9").fails();
    assert_eq!(plain.stdout, "");
    assert_mentions(&plain.stderr, &["error", "t-9"]);

    let error = &ws.orc("task show t-9 --json").fails().json()["error"];
    assert_ne!(text(&error["code"]), "");
    assert_mentions(text(&error["message"]), &["t-9"]);
    assert!(error.get("hint").is_some());
}

#[test]
fn an_unknown_setting_is_named_with_its_line_and_the_nearest_key() {
    let ws = Workspace::lone();
    ws.write(
        "orc.toml",
        &format!("[run]{}wrokers = 2\n", "\n".repeat(76)),
    );
    ws.orc("run")
        .exits(2)
        .says("wrokers")
        .says("workers")
        .says("77");
}

#[test]
fn personal_settings_lie_under_those_of_the_workspace() {
    let ws = Workspace::lone();
    let personal = ws.home().join(".config/orc");
    std::fs::create_dir_all(&personal).unwrap();
    std::fs::write(
        personal.join("config.toml"),
        "run.agent = 'missing'\ngate.approval = 'human'\n",
    )
    .unwrap();
    ws.orc("task add Work").succeeds();
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
}
