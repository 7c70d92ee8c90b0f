//! Inputs that are over their limits.

use std::os::unix::fs::PermissionsExt;

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, text};
use crate::mcp_client::Mcp;

/// Makes a huge file that starts as text. The rest of it is a hole, which takes no room on the disk.
fn sparse(ws: &Workspace, path: &str, size: u64) {
    ws.write(path, &"#".repeat(17 << 20));
    std::fs::File::options()
        .write(true)
        .open(ws.root().join(path))
        .unwrap()
        .set_len(size)
        .unwrap();
}

pub fn import(ws: &Workspace, beads: impl Iterator<Item = Value>) {
    let lines: Vec<_> = beads.map(|bead| bead.to_string()).collect();
    ws.write("../backlog.jsonl", &lines.join("\n"))
        .orc("task import ../backlog.jsonl")
        .succeeds();
}

#[test]
fn a_backlog_is_refused_before_it_has_been_read_to_its_end() {
    let ws = Workspace::lone();
    // This input has no end.
    ws.orc("task import /dev/zero --json")
        .error("too_large")
        .says("line 1")
        .says("4 MiB");
    sparse(&ws, "../huge.jsonl", 300 << 20);
    ws.orc("task import ../huge.jsonl --json")
        .error("too_large")
        .says("256 MiB");

    let endless = r#"echo '{"id":"a-1","title":"Sound"}'; cat /dev/zero"#;
    let orc = env!("CARGO_BIN_EXE_orc");
    let piped = format!("{{ {endless}; }} | {orc} task import -");
    ws.program("sh", "-c")
        .arg(piped)
        .run()
        .exits(2)
        .says("stdin, line 2");

    ws.write(".beads/config.yaml", "")
        .write("../bin/bd", &format!("#!/bin/sh\n{endless}\n"));
    let bin = ws.root().join("../bin");
    std::fs::set_permissions(bin.join("bd"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    ws.command("task sync --json")
        .env("PATH", path)
        .run()
        .error("too_large")
        .says("line 2");
    assert_eq!(ws.orc("task list --json").json(), json!([]));

    import(
        &ws,
        [json!({"id": "a-1", "title": "A long log", "description": "x".repeat(1 << 20)})]
            .into_iter(),
    );
}

#[test]
fn a_huge_file_is_refused_by_its_limit() {
    let ws = Workspace::lone();
    sparse(&ws, "../plan.md", 8 << 30);
    ws.orc("start feat/x --plan ../plan.md")
        .exits(2)
        .says("4 MiB");
    sparse(&ws, ".orc/orc.json", 8 << 30);
    ws.orc("status")
        .succeeds()
        .says("orc.json is over the limit of 32 MiB");
    sparse(&ws, "orc.toml", 8 << 30);
    ws.orc("run").exits(2).says("1 MiB");
}

#[test]
fn a_parameter_over_its_limit_is_named() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let (tree, long) = (mcp.changed("new.txt"), |kib: usize| "x".repeat(kib << 10));
    let id = &tree["id"];
    for (tool, arguments, words) in [
        (
            "add_task",
            json!({"title": "T", "description": long(1025)}),
            ["`description`", "1 MiB"],
        ),
        (
            "add_task",
            json!({"title": "T", "acceptance": [long(600), long(600)]}),
            ["acceptance", "1 MiB"],
        ),
        (
            "add_task",
            json!({"title": "T", "depends_on": vec!["t-1"; 1001]}),
            ["`depends_on`", "1,000 items"],
        ),
        (
            "run_command",
            json!({"worktree_id": id, "command": long(121)}),
            ["`command`", "120 KiB"],
        ),
        (
            "submit_patch_set",
            json!({"worktree_id": id, "summary": long(121)}),
            ["`summary`", "120 KiB"],
        ),
        (
            "read_file",
            json!({"worktree_id": id, "path": long(5)}),
            ["`path`", "4 KiB"],
        ),
    ] {
        assert_mentions(
            text(&mcp.refused(tool, arguments, "too_large")["message"]),
            &words,
        );
    }
    assert_eq!(mcp.run(&tree, &format!(": {}", long(119)))["exit_code"], 0);
    mcp.call(
        "submit_patch_set",
        json!({"worktree_id": id, "summary": long(120)}),
    );
    assert_eq!(mcp.land(&tree)["status"], "merged");
}
