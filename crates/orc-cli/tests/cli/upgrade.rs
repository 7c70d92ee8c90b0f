//! What a released orc has stored opens whole, and its work goes on. `tests/released/make.sh` made the archives.
//!
//! | Archive | Made by the orc of commit |
//! |---|---|
//! | `format-1.tar.gz` | `6a0c5ba` |

use std::fs;
use std::path::Path;

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{each, text};
use crate::mcp_client::Mcp;

/// Where the archives were made.
const OLD_BASE: &str = "/tmp/orc-released";

/// The tasks of format 1, each with its state once the killed run has been recovered.
const TASKS: [(&str, &str); 17] = [
    ("t-1", "closed/landed"),
    ("t-2", "review/decision"),
    ("t-3", "blocked/checks"),
    ("t-4", "blocked/worker"),
    ("t-5", "open/malformed"),
    ("t-6", "closed/rejected"),
    ("t-7", "queued/checkout"),
    ("t-8", "blocked/conflict"),
    ("t-9", "open/dependency"),
    ("t-10", "closed/done"),
    ("t-11", "open"),
    ("bd-1", "open"),
    ("t-12", "closed/landed"),
    ("t-13", "closed/landed"),
    ("t-14", "open"),
    ("t-15", "in_progress"),
    ("t-16", "open"),
];

/// Unpacks an archive as if it had been made in this test's own folder.
fn unpack(archive: &str) -> Workspace {
    let ws = Workspace::empty();
    let base = ws.root().parent().unwrap();
    let archive = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released")
        .join(archive);
    ws.program("tar", "--extract --gzip --no-same-owner --file")
        .arg(archive)
        .dir(base)
        .run()
        .succeeds();
    replace_base_in_files(base, base.to_str().unwrap());
    let store = rusqlite::Connection::open(ws.root().join(".orc/orc.db")).unwrap();
    for (table, column) in [
        ("meta", "value"),
        ("attempts", "slot"),
        ("worktrees", "slot"),
        ("flows", "plan_source"),
    ] {
        let sql = format!("UPDATE {table} SET {column} = replace({column}, ?, ?)");
        store
            .execute(&sql, [OLD_BASE, base.to_str().unwrap()])
            .unwrap();
    }
    ws
}

fn replace_base_in_files(folder: &Path, base: &str) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let kind = path.symlink_metadata().unwrap().file_type();
        if kind.is_dir() {
            replace_base_in_files(&path, base);
        } else if kind.is_symlink() {
            let target = fs::read_link(&path)
                .unwrap()
                .to_str()
                .unwrap()
                .replace(OLD_BASE, base);
            fs::remove_file(&path).unwrap();
            std::os::unix::fs::symlink(target, &path).unwrap();
        } else if kind.is_file()
            && let Ok(content) = fs::read_to_string(&path)
            && content.contains(OLD_BASE)
        {
            fs::write(&path, content.replace(OLD_BASE, base)).unwrap();
        }
    }
}

#[test]
fn a_store_of_format_1_opens_with_all_that_it_held() {
    let ws = unpack("format-1.tar.gz");
    ws.config("").orc("doctor").succeeds();

    for (id, state) in TASKS {
        assert_eq!(ws.state(id), state, "{id}");
    }
    assert_eq!(each(&ws.task("t-11")["notes"], "text"), ["Mind the gap"]);
    assert_eq!(
        ws.orc("log t-1 --json").succeeds().json()["landing"]["decision"]["decision"],
        "ship"
    );
    ws.orc("diff t-2").succeeds().says("guarded");
    let rejected = ws.orc("restore t-6 --json").succeeds().json();
    assert_eq!(
        ws.repo("api").show(text(&rejected["commit"]), "t-6.txt"),
        "first try"
    );
    assert_eq!(
        ws.orc("status feat/landed --json").succeeds().json()["flows"][0]["status"],
        "completed"
    );
    assert_eq!(ws.worktree("ui", "feat/half").read("draft.txt"), "draft");
}

#[test]
fn the_work_in_a_store_of_format_1_is_carried_to_its_end() {
    let ws = unpack("format-1.tar.gz");
    ws.worker("rm -f broken ready; echo 'second try' >> $ORC_TASK.txt; ok");
    let (api, ui) = (ws.repo("api"), ws.repo("ui"));

    fs::remove_file(api.path().join("t-7.txt")).unwrap();
    ws.orc("decide ship t-2").succeeds();
    ws.orc("task retry t-3 t-4 t-5 t-6 t-8").succeeds();
    let mut mcp = Mcp::start(&ws, "");
    let worktree = mcp.call("list_worktrees", json!({}))["worktrees"][0].take();
    mcp.land(&worktree);
    ws.orc("run --all-repos").succeeds();
    ws.orc("land feat/half").succeeds();
    ws.orc("land feat/landed --revert").succeeds();

    assert_eq!(api.read("t-7.txt"), "first try");
    for id in ["t-3", "t-4", "t-5", "t-6"] {
        assert_eq!(
            api.read(&format!("{id}.txt")),
            "first try\nsecond try",
            "{id}"
        );
    }
    // The first edit was only in the pool when the released orc was killed.
    assert_eq!(ui.read("t-16.txt"), "first try\nsecond try");
    assert_eq!(
        ui.files("main"),
        [
            "README.md",
            "bd-1.txt",
            "client.txt",
            "t-11.txt",
            "t-14.txt",
            "t-16.txt"
        ]
    );
    assert!(each(&ws.orc("task list --json").succeeds().json(), "id").is_empty());
}
