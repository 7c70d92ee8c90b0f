//! `orc task sync` with the real `bd`.

use std::env::{join_paths, split_paths, var_os};
use std::os::unix::fs::PermissionsExt;

use orc_testkit::dolt::Dolt;
use orc_testkit::{Output, Workspace};
use serde_json::{Value, json};

use crate::programs::installed;

/// Logs each write once it has been made, and then stops there if asked to, so that the test can kill orc.
const WRAPPER: &str = r#"#!/bin/sh
"$REAL_BD" "$@" || exit
[ "$1" != export ] || exit 0
echo "$1 $2" >>"$SCRATCH/writes"
[ -z "${STOP:-}" ] || { touch "$SCRATCH/$STOP"; exec tail -f /dev/null; }
"#;

/// Gives each folder a tracker with the prefix beside it.
pub fn trackers(ws: &Workspace, folders: &[(&str, &str)]) -> Dolt {
    let dolt = Dolt::start(
        &installed("mariadb"),
        &Vec::from_iter(folders.iter().map(|(_, prefix)| *prefix)),
    );
    let wrapper = ws.scratch().join("bd");
    std::fs::write(&wrapper, WRAPPER).unwrap();
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let path = join_paths(
        [ws.scratch()]
            .into_iter()
            .chain(split_paths(&var_os("PATH").unwrap())),
    )
    .unwrap();
    ws.env("PATH", path)
        .env("REAL_BD", installed("bin/bd"))
        .env("BEADS_DOLT_SERVER_PORT", dolt.port.to_string());
    // Its metrics are off unless an address for them is set, and it looks for updates only in `doctor`.
    ws.env("BEADS_DOLT_AUTO_START", "0")
        .env("DO_NOT_TRACK", "1");
    for (folder, prefix) in folders {
        bd(
            ws,
            folder,
            &format!(
                "init -p {prefix} --server-port {} --skip-agents --skip-hooks -q",
                dolt.port
            ),
        );
    }
    dolt
}

#[track_caller]
pub fn bd(ws: &Workspace, folder: &str, args: &str) -> Output {
    ws.program(installed("bin/bd"), args)
        .dir(folder)
        .run()
        .succeeds()
}

#[track_caller]
pub fn bead(ws: &Workspace, folder: &str, id: &str) -> Value {
    bd(ws, folder, &format!("show {id} --json")).json()[0].clone()
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_team_keeps_its_tracker() {
    let ws = Workspace::with_repos(["api", "ui"]);
    let _dolt = trackers(&ws, &[("api", "api"), ("ui", "ui")]);
    for args in [
        "create --id api-first --title First",
        "create --id api-second --title Second",
        "create --id api-hard --title Hard",
        "create --id api-taken --title Taken",
        "dep add api-second api-first",
        "update api-taken --claim --actor ann",
    ] {
        bd(&ws, "api", args);
    }
    bd(&ws, "ui", "create --id ui-form --title Form");
    ws.worker(r#"if [ "$ORC_TASK" = api-hard ]; then error 'No key'; else echo x > "$ORC_TASK.txt"; ok; fi"#);

    ws.orc("task sync")
        .succeeds()
        .says("Added 4 tasks")
        .says("Wrote nothing");
    assert_eq!(ws.state("api-taken"), "blocked/tracker");
    assert_eq!(ws.task("ui-form")["repo"], "ui");
    ws.orc("run --all-repos").exits(3);
    ws.orc("task sync").succeeds();
    for (folder, id) in [
        ("api", "api-first"),
        ("api", "api-second"),
        ("ui", "ui-form"),
    ] {
        assert_eq!(bead(&ws, folder, id)["close_reason"], "Landed by orc");
    }
    let hard = bead(&ws, "api", "api-hard");
    assert!(
        hard["status"] == "blocked" && hard["notes"].as_str().unwrap().contains("No key"),
        "{hard}"
    );
    assert_eq!(bead(&ws, "api", "api-taken")["status"], "in_progress");

    // orc's own `blocked` does not come back as the tracker's, and what the team does there stands.
    ws.orc("task retry api-hard").succeeds();
    bd(&ws, "api", "reopen api-second");
    bd(&ws, "api", "update api-hard --notes Rewritten");
    bd(&ws, "api", "update api-taken --status open");
    ws.command("task sync")
        .env("BEADS_DIR", "api/.beads")
        .run()
        .succeeds()
        .omits("ui/.beads");
    assert_eq!(
        ["api-hard", "api-taken", "api-second"].map(|id| ws.state(id)),
        ["open", "open", "closed/landed"]
    );
    let hard = bead(&ws, "api", "api-hard");
    assert_eq!(
        (&hard["status"], &hard["notes"]),
        (&json!("open"), &json!("Rewritten"))
    );
    assert_eq!(bead(&ws, "api", "api-second")["status"], "open");

    bd(&ws, "api", "delete api-taken --force");
    ws.orc("task sync").succeeds();
    assert_eq!(ws.state("api-taken"), "blocked/tracker");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_sync_that_is_killed_after_every_write_makes_each_once() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    for args in [
        "create --id app-big --title Big",
        "create --id app-last --title Last",
        "dep add app-last app-big",
    ] {
        bd(&ws, ".", args);
    }
    ws.orc("task sync").succeeds();
    // A worker's child, as an export has it. The tracker has never seen it.
    let metadata = json!({ "base_branch": "1.10", "orc_created_at": "2026-01-01T00:00:00.000Z" });
    let child = json!({ "id": "app-big.1", "title": "--Part", "description": "Half", "metadata": metadata });
    ws.write("child.jsonl", &child.to_string())
        .orc("task import child.jsonl")
        .succeeds();
    for args in [
        "depend app-big --on app-big.1",
        "note app-big -- '-Split\nin two'",
        "note app-big.1 Small",
    ] {
        ws.orc(&format!("task {args}")).succeeds();
    }
    ws.orc("task close app-last app-big app-big.1").succeeds();

    for write in 1..=7 {
        let flag = format!("write-{write}");
        let mut sync = ws.command("task sync").env("STOP", &flag).spawn();
        sync.until("bd has written", || ws.raised(&flag));
        sync.kill();
    }
    ws.orc("task sync").succeeds().says("Wrote nothing");
    let mut writes: Vec<_> = ws.evidence("writes").lines().map(str::to_owned).collect();
    writes[2..4].sort();
    let closings = ["close app-big.1", "close app-big", "close app-last"];
    assert_eq!(
        writes,
        [
            &[
                "create --force",
                "dep add",
                "note app-big",
                "note app-big.1"
            ][..],
            &closings
        ]
        .concat()
    );
    let child = bead(&ws, ".", "app-big.1");
    assert_eq!(
        (&child["description"], &child["metadata"]["base_branch"]),
        (&json!("Half"), &json!("1.10"))
    );
    assert_eq!(
        bead(&ws, ".", "app-big")["notes"]
            .as_str()
            .unwrap()
            .matches("-Split\nin two")
            .count(),
        1
    );
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_closing_waits_for_a_blocker_that_is_still_open() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    for args in [
        "create --id app-one --title One",
        "create --id app-two --title Two",
        "dep add app-two app-one",
    ] {
        bd(&ws, ".", args);
    }
    ws.orc("task sync").succeeds();
    ws.orc("task close app-two").succeeds();
    assert_eq!(
        ws.orc("task sync --json").succeeds().json()[0]["written"]["postponed"],
        json!(["app-two"])
    );
    bd(&ws, ".", "close app-one");
    ws.orc("task sync").succeeds().says("1 closing");
    assert_eq!(ws.state("app-one"), "closed/done");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn bd_imports_what_orc_exports() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "t")]);
    for args in [
        "add One",
        "add Two --depends-on t-1",
        "add Three --depends-on t-2",
        "close t-1 -m Enough",
    ] {
        ws.orc(&format!("task {args}")).succeeds();
    }
    ws.write("out.jsonl", &ws.orc("task export").succeeds().stdout);
    bd(&ws, ".", "import out.jsonl");
    bd(&ws, ".", "ready --json")
        .says("\"title\": \"Two\"")
        .omits("Three")
        .omits("One");
    ws.orc("task sync")
        .succeeds()
        .says("Added 0 tasks")
        .says("Wrote nothing");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_run_claims_its_bead_and_leaves_one_that_another_has_claimed() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    bd(&ws, ".", "create --id app-ours --title Ours");
    bd(&ws, ".", "create --id app-theirs --title Theirs");
    ws.orc("task sync").succeeds();
    bd(&ws, ".", "update app-theirs --claim --actor ann");

    let mut run = ws.worker("raise begun; await go; error").spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    assert_eq!(bead(&ws, ".", "app-ours")["status"], "in_progress");
    ws.program(installed("bin/bd"), "update app-ours --claim --actor bob")
        .run()
        .says("already claimed by orc-");
    ws.raise("go");
    run.wait().exits(3).says("with ann");
    assert_eq!(ws.attempts(), ["app-ours#1"]);
    assert_eq!(ws.state("app-theirs"), "blocked/tracker");

    // A sync gives up the claim on what orc has stopped working on, and keeps the other task held.
    ws.orc("task sync").succeeds();
    let ours = bead(&ws, ".", "app-ours");
    assert!(
        ours["status"] == "blocked" && ours["assignee"].is_null(),
        "{ours}"
    );
    assert_eq!(ws.state("app-theirs"), "blocked/tracker");

    ws.orc("task retry app-ours app-theirs").succeeds();
    ws.worker("touch $ORC_TASK; ok").orc("run").succeeds();
    assert_eq!(bead(&ws, ".", "app-ours")["status"], "in_progress");
    assert_eq!(bead(&ws, ".", "app-theirs")["assignee"], "ann");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn a_bead_that_cannot_be_claimed_waits_for_the_next_sync() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    bd(&ws, ".", "create --id app-one --title One");
    ws.orc("task sync").succeeds();
    let run = ws.command("run").env("REAL_BD", "false").run();
    run.exits(3).says("could not claim it");
    assert!(ws.attempts().is_empty());
    ws.orc("task sync").succeeds();
    assert_eq!(ws.state("app-one"), "open");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn an_epic_waits_for_its_child_in_orc_although_bd_refuses_that_edge() {
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    bd(&ws, ".", "create --id app-epic --title Epic --type epic");
    bd(&ws, ".", "create --id app-part --title Part");
    ws.program(installed("bin/bd"), "dep add app-epic app-part")
        .run()
        .fails()
        .says("epics can only block other epics");
    bd(&ws, ".", "dep add app-part app-epic --type parent-child");
    ws.orc("task sync").succeeds();
    ws.orc("task depend app-epic --on app-part").succeeds();
    ws.orc("task sync").succeeds().says("Wrote nothing");
    let ready = ws.orc("task ready --json").succeeds().json();
    assert!(
        ready[0]["id"] == "app-part" && ready[1].is_null(),
        "{ready}"
    );
}
