//! An MCP client's files and commands stay in its worktree.

use std::fs;
use std::path::Path;

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::text;
use crate::mcp_client::Mcp;

#[test]
fn a_path_that_leaves_the_worktree_is_refused() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    let (top, secret) = (text(&tree["path"]), ws.scratch().join("secret"));
    let sibling = format!("{top}-10/secret");
    fs::create_dir(format!("{top}-10")).unwrap();
    for path in [Path::new(&sibling), &secret] {
        fs::write(path, "theirs").unwrap();
    }
    mcp.run(
        &tree,
        r#"ln -s "$SCRATCH" folder; ln -s "$SCRATCH/secret" link; ln -s "$SCRATCH/new" dangling; mkfifo pipe"#,
    );

    let outside = [
        &sibling,
        "../app-10/secret",
        &format!("{top}/../app-10/secret"),
        secret.to_str().unwrap(),
    ];
    let special = [
        "folder/secret",
        "link",
        "dangling",
        "pipe",
        ".git/config",
        ".GIT/config",
        "sub/.git/config",
    ];
    for path in outside.into_iter().chain(special) {
        mcp.refused(
            "read_file",
            json!({"worktree_id": tree["id"], "path": path}),
            "path_refused",
        );
        mcp.refused(
            "write_file",
            json!({"worktree_id": tree["id"], "path": path, "content": ""}),
            "path_refused",
        );
    }
    assert_eq!(
        [ws.evidence("secret"), fs::read_to_string(&sibling).unwrap()],
        ["theirs"; 2]
    );
    assert!(!ws.raised("new"));

    mcp.write(&tree, &format!("{top}/deep/er/file"), "mine");
    assert_eq!(
        mcp.call(
            "read_file",
            json!({"worktree_id": tree["id"], "path": "./deep/er/file"})
        )["content"],
        "mine"
    );
}

#[test]
fn what_cannot_be_read_as_text_says_why() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    mcp.run(
        &tree,
        r"printf '\377' > binary; head -c 1100000 /dev/zero > large",
    );
    for (path, code) in [
        ("missing", "not_found"),
        ("binary", "not_text"),
        ("large", "too_large"),
        (".", "not_a_file"),
    ] {
        mcp.refused(
            "read_file",
            json!({"worktree_id": tree["id"], "path": path}),
            code,
        );
    }
}

#[test]
fn a_command_reaches_neither_the_checkout_nor_another_worktree() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let (tree, other) = (mcp.create(), mcp.create());
    let ran = mcp.run(&tree, "pwd; cat; echo oh >&2; exit 4");
    assert_eq!(
        [text(&ran["stdout"]).trim(), text(&ran["stderr"])],
        [text(&tree["path"]), "oh\n"]
    );
    assert_eq!(ran["exit_code"], 4);
    for folder in [ws.root(), Path::new(text(&other["path"]))] {
        for command in ["cat", "echo mine >"] {
            let ran = mcp.run(
                &tree,
                &format!("{command} '{}/README.md'", folder.display()),
            );
            assert_ne!(ran["exit_code"], 0, "{ran}");
            assert_eq!(ran["stdout"], "");
        }
        let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
        assert_eq!(readme, "# app\n");
    }
}

#[test]
fn a_command_ends_at_its_deadline() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    let endless = |seconds| json!({"worktree_id": tree["id"], "command": "tail -f /dev/null", "timeout_seconds": seconds});
    let ran = mcp.call("run_command", endless(1));
    assert_eq!(
        [&ran["timed_out"], &ran["exit_code"]],
        [&json!(true), &Value::Null]
    );
    ws.config("run.timeout = '1s'");
    assert_eq!(
        mcp.call("run_command", endless(u64::MAX))["timed_out"],
        true
    );
}

#[test]
fn long_output_keeps_its_start_and_its_end() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    let ran = mcp.run(&tree, "seq 200000");
    let output = text(&ran["stdout"]);
    assert!(
        output.starts_with("1\n2\n") && output.ends_with("\n200000\n") && output.len() < 33 << 10
    );
    assert_eq!(ran["truncated"], true);
}
