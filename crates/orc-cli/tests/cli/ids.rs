//! An id means one thing, and a decision applies to the work that the person saw.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{one_task, text};
use crate::mcp_client::Mcp;

fn import_beads(ws: &Workspace, ids: &[&str]) {
    let rows = ids.iter().map(|id| {
        format!(
            "{}\n",
            json!({"id": id, "title": format!("Do {id}"), "status": "open"})
        )
    });
    let file = ws.scratch().join("issues.jsonl");
    std::fs::write(&file, rows.collect::<String>()).unwrap();
    ws.command("task import").arg(file).run().succeeds();
}

#[test]
fn a_patch_set_never_gets_the_id_of_a_task() {
    let ws = Workspace::lone();
    import_beads(&ws, &["ps-1", "ps-2"]);
    ws.config("gate.approval = 'human'")
        .orc("run ps-2")
        .exits(3)
        .says("orc decide ship task:ps-2");
    ws.orc("run ps-1").exits(3);

    assert_eq!(
        ws.orc("diff ps-2 --json").succeeds().json()["files"],
        json!(["ps-2.txt"])
    );
    ws.orc("decide ship ps-2").succeeds();

    assert_eq!(
        [ws.state("ps-1"), ws.state("ps-2")],
        ["review/decision", "closed/landed"]
    );
}

#[test]
fn an_id_that_an_import_has_made_ambiguous_is_refused() {
    let ws = one_task();
    ws.config("gate.approval = 'human'").orc("run").exits(3);
    import_beads(&ws, &["ps-1"]);
    ws.orc("run").exits(3);

    for command in ["decide ship", "decide reject", "diff", "log"] {
        ws.orc(&format!("{command} ps-1 --json"))
            .exits(2)
            .says("task:ps-1")
            .error("ambiguous_id");
    }
    assert_eq!(
        ws.orc("log patch-set:ps-1 --json").succeeds().json()["task"]["id"],
        "t-1"
    );
    ws.orc("decide ship task:ps-1").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "ps-1.txt"]);
    ws.orc("decide ship t-1").succeeds();
}

#[test]
fn a_decision_on_a_task_is_refused_once_the_patch_set_that_was_shown_has_been_replaced() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.config("gate.approval = 'human'"), "");
    let tree = mcp.changed("seen");
    mcp.judged(&tree);
    ws.orc("diff t-1").succeeds().says("seen");
    mcp.write(&tree, "unseen", "surprise\n");
    let newer = text(&mcp.judged(&tree)["patch_set_id"]).to_owned();

    for decision in ["ship t-1", "reject t-1", "ship ps-1"] {
        ws.orc(&format!("decide {decision} --json"))
            .exits(1)
            .says(&newer)
            .error("superseded");
    }
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);

    ws.orc("diff t-1").succeeds().says("surprise");
    // A look back at the older one does not undo that.
    ws.orc("diff ps-1").succeeds();
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("app").has("main", "unseen"));
}

#[test]
fn work_that_a_person_has_asked_for_can_be_shipped_by_its_task() {
    let ws = one_task();
    ws.config("gate.approval = 'human'")
        .worker("echo $ORC_ATTEMPT > number; ok")
        .orc("run")
        .exits(3);
    ws.orc("diff t-1").succeeds();
    ws.orc("decide iterate t-1 -m Again").succeeds();
    ws.orc("run").exits(3);
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.read("number"), "2");
}

#[test]
fn restore_refuses_an_id_of_both_a_task_and_saved_work() {
    let ws = one_task();
    ws.config("gate.approval = 'human'").orc("run").exits(3);
    import_beads(&ws, &["sv-1"]);
    ws.orc("run").exits(3);
    ws.orc("decide reject t-1 sv-1").succeeds();

    for command in ["restore sv-1 --json", "restore sv-1 --drop --json"] {
        ws.orc(command)
            .exits(2)
            .says("task:sv-1")
            .says("saved:sv-1")
            .error("ambiguous_id");
    }

    let by_id = ws.orc("restore saved:sv-1 --json").succeeds().json();
    assert_eq!(by_id["task"], "t-1");
    let by_task = ws.orc("restore task:sv-1 --drop --json").succeeds().json();
    assert_eq!(by_task["task"], "sv-1");
}

#[test]
fn the_commands_suggested_for_a_task_with_an_ambiguous_id_work() {
    let ws = one_task();
    ws.config("gate.approval = 'human'").orc("run").exits(3);
    import_beads(&ws, &["ps-1"]);

    ws.orc("run ps-1")
        .exits(3)
        .says("orc diff task:ps-1")
        .says("orc decide ship task:ps-1");
    ws.orc("diff task:ps-1").succeeds();
    ws.orc("decide reject task:ps-1")
        .succeeds()
        .says("orc restore task:ps-1");
    ws.orc("restore task:ps-1").succeeds();
    ws.orc("log --follow task:ps-1").says("Do ps-1");
}
