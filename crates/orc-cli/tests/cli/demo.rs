//! `orc demo`.

use std::fs;

use orc_testkit::Workspace;

use crate::fixtures::{each, text};

fn machine() -> Workspace {
    let ws = Workspace::empty();
    ws.env("ORC_DEMO_PAUSE", "0");
    ws
}

fn entries(ws: &Workspace, folder: &str) -> usize {
    fs::read_dir(ws.root().join(folder)).unwrap().count()
}

#[test]
fn the_demo_catches_a_fault_and_a_cheat_and_lands_both_repos_in_order() {
    let ws = machine();
    let report = ws.orc("demo --dir example --json").succeeds().json();

    assert_eq!(report["scripted"], true);
    assert_eq!(
        ws.root().join("example"),
        std::path::Path::new(text(&report["dir"]))
    );
    let closed = &report["run"]["closed"];
    assert_eq!(each(closed, "resolution"), ["landed"; 5]);
    let mut attempts = Vec::from_iter(
        closed
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["attempts"].as_u64().unwrap()),
    );
    attempts.sort();
    assert_eq!(attempts, [1, 1, 1, 2, 2]);
    ws.orc_in("example", "log t-4")
        .succeeds()
        .says("`an unknown item is refused`, as it was, fails on the new code");

    let landed = &report["land"]["repos"];
    assert_eq!(each(landed, "repo"), ["api", "ui"]);
    for (name, commit) in each(landed, "repo").into_iter().zip(each(landed, "to")) {
        let repo = ws.repo_at(format!("example/{name}"));
        assert_eq!([repo.tip("main"), repo.status()], [commit, ""]);
        ws.program("sh", "test.sh")
            .dir(repo.path())
            .run()
            .succeeds();
    }
}

#[test]
fn the_demo_says_that_it_is_scripted_and_what_it_suggests_works() {
    let ws = machine();
    let stdout = ws
        .orc("demo")
        .succeeds()
        .says("The worker is scripted")
        .stdout;

    let suggested = stdout
        .lines()
        .skip_while(|line| *line != "Try next:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    // A remark follows its command after a gap.
    let commands = Vec::from_iter(suggested.map(|line| line.trim().split("  ").next().unwrap()));
    let orc = env!("CARGO_BIN_EXE_orc");
    let script = format!("orc() {{ \"$0\" \"$@\"; }}\n{}", commands.join("\n"));
    let tried = ws
        .program("sh", "-ec")
        .arg(script)
        .arg(orc)
        .run()
        .succeeds();

    tried
        .says("iterate")
        .says("Split a total into shares")
        .says("Tip")
        .says("Guest 3 pays")
        .says("Removed");
    assert_eq!(ws.repo_at("orc-demo/api").branches(), ["main"]);
}

#[test]
fn the_demo_refuses_a_folder_that_holds_something() {
    let ws = machine();
    ws.write("mine/notes.txt", "keep");
    ws.orc("demo --dir mine --json").exits(2).error("not_empty");
    assert_eq!(
        (entries(&ws, "mine"), ws.read("mine/notes.txt").as_str()),
        (1, "keep")
    );
}

#[test]
fn a_missing_agent_leaves_nothing_behind() {
    let ws = machine();
    let bin = ws.scratch();
    let git = ws
        .program("sh", "-c 'command -v git'")
        .run()
        .succeeds()
        .stdout;
    std::os::unix::fs::symlink(git.trim(), bin.join("git")).unwrap();
    ws.env("PATH", bin);

    ws.orc("demo --agent claude --json")
        .exits(2)
        .error("agent_missing")
        .says("claude");
    assert_eq!(entries(&ws, "."), 0);
    assert!(!ws.home().join(".local").exists());
}
