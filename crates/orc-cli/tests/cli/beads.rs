//! `orc task import` and `export`.

use orc_testkit::{Output, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, one_task, text, two_repos};

/// An open bead with `more` fields, and edges written as `type:id`.
fn bead(id: &str, edges: &[&str], more: Value) -> Value {
    let mut bead =
        json!({ "id": id, "title": format!("Do {id}"), "status": "open", "priority": 2 });
    if !edges.is_empty() {
        let edges = edges.iter().map(|edge| edge.split_once(':').unwrap());
        bead["dependencies"] = edges
            .map(|(kind, to)| json!({ "issue_id": id, "depends_on_id": to, "type": kind }))
            .collect();
    }
    bead.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    bead
}

fn open(id: &str, edges: &[&str]) -> Value {
    bead(id, edges, Value::Null)
}

fn with_status(id: &str, status: &str) -> Value {
    bead(id, &[], json!({ "status": status }))
}

fn jsonl(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn import_text(ws: &Workspace, content: &str, options: &str) -> Output {
    let file = ws.scratch().join("issues.jsonl");
    std::fs::write(&file, content).unwrap();
    ws.command(&format!("task import --json {options}"))
        .arg(file)
        .run()
}

fn import(ws: &Workspace, rows: &[Value]) -> Output {
    import_text(ws, &jsonl(rows), "")
}

fn export(ws: &Workspace) -> String {
    ws.orc("task export").succeeds().stdout
}

#[track_caller]
fn assert_ready(ws: &Workspace, ids: &[&str]) {
    assert_eq!(
        each(&ws.orc("task ready --json").succeeds().json(), "id"),
        ids
    );
}

#[test]
fn a_bead_that_depends_on_an_unknown_id_waits_until_that_exists_and_is_closed() {
    let ws = Workspace::lone();
    let rows = [open("b-1", &[]), open("b-2", &["blocks:b-9"])];
    assert_eq!(
        import(&ws, &rows).succeeds().json()["missing"],
        json!([{ "line": 2, "task": "b-2", "depends_on": "b-9" }])
    );
    assert_ready(&ws, &["b-1"]);
    ws.orc("task show b-2")
        .succeeds()
        .says("b-9, which does not exist");

    import(&ws, &[open("b-9", &[])]).succeeds();
    assert_ready(&ws, &["b-1", "b-9"]);
    import(&ws, &[with_status("b-9", "closed")]).succeeds();
    assert_ready(&ws, &["b-1", "b-2"]);
}

#[test]
fn a_backlog_comes_back_as_it_was_and_only_its_work_runs() {
    let ws = Workspace::lone();
    let file = jsonl(&[
        bead(
            "b-1",
            &["related:b-2", "related:elsewhere-1"],
            json!({ "custom": [1, {}], "metadata": "{\"a\": 1}" }),
        ),
        with_status("b-2", "tombstone"),
        json!({ "_type": "memory", "key": "style", "value": "tabs" }),
        bead("b-3", &[], json!({ "issue_type": "gate" })),
        open("b-4", &["blocks:b-3"]),
        open("b-5", &["blocks:b-2"]),
        with_status("b-6", "closed"),
        with_status("b-7", "hooked"),
    ]);
    let report = import_text(
        &ws,
        &format!("\u{feff}{}", file.replace('\n', "\r\n\r\n")),
        "",
    )
    .succeeds()
    .json();
    assert_eq!(
        report,
        json!({ "added": 5, "updated": 0, "unchanged": 0, "held": 1, "other": 3, "kept": [], "missing": [] })
    );
    assert_ready(&ws, &["b-1", "b-5"]);
    assert_eq!(export(&ws), file);

    let before = ws.orc("task list --all --json").stdout;
    assert_eq!(
        import_text(&ws, &file, "").succeeds().json()["unchanged"],
        5
    );
    assert_eq!(ws.orc("task list --all --json").stdout, before);
    ws.orc("task import -").succeeds().says("empty");

    import(
        &ws,
        &[bead(
            "b-3",
            &[],
            json!({ "issue_type": "gate", "status": "closed" }),
        )],
    )
    .succeeds();
    assert_ready(&ws, &["b-1", "b-4", "b-5"]);
}

#[test]
fn a_bad_line_is_named_and_nothing_is_imported() {
    let ws = one_task();
    let before = export(&ws);
    let ids = ["../up", "a/b", "-f", "a..b", "a.lock", "a b", ""]
        .map(|id| (open(id, &[]).to_string(), "bad_bead"));
    let others = [
        ("{\"id\":".into(), "bad_bead"),
        (
            bead("b-2", &[], json!({ "priority": 9 })).to_string(),
            "bad_bead",
        ),
        (
            bead(
                "b-2",
                &[],
                json!({ "metadata": { "base_branch": "--force" } }),
            )
            .to_string(),
            "bad_bead",
        ),
        (
            bead("b-2", &[], json!({ "metadata": { "base_branch": 1.1 } })).to_string(),
            "bad_bead",
        ),
        (
            bead("b-2", &[], json!({ "metadata": { "base_repo": "web" } })).to_string(),
            "unknown_repo",
        ),
        (open("t-1", &[]).to_string(), "id_taken"),
        (open("b-2", &["blocks:b-1"]).to_string(), "cycle"),
        (open("b-2", &["parent-child:b-2"]).to_string(), "cycle"),
    ];
    for (line, code) in ids.into_iter().chain(others) {
        let file = format!("{}\n\n{line}\n", open("b-1", &["blocks:b-2"]));
        import_text(&ws, &file, "")
            .exits(2)
            .error(code)
            .says("line 3");
    }
    assert_eq!(export(&ws), before);
}

#[test]
fn a_bead_picks_its_repo_and_branch_and_briefs_its_worker() {
    let ws = two_repos();
    ws.repo("ui").git("branch next");
    let brief = json!({
        "metadata": r#"{"base_repo":"/elsewhere/ui/","base_branch":"next"}"#,
        "design": "Use a form", "notes": "Mind the tabs", "acceptance_criteria": "- It submits",
    });
    let file = jsonl(&[bead("b-1", &[], brief), open("b-2", &[])]);
    import_text(&ws, &file, "")
        .exits(2)
        .error("no_repo")
        .says("line 2")
        .says("--repo");
    import_text(&ws, &file, "--repo api").succeeds();
    ws.orc("run --all-repos").succeeds();
    assert_eq!(ws.repo("ui").show("next", "b-1.txt"), "Do b-1");
    assert_eq!(ws.repo("api").show("main", "b-2.txt"), "Do b-2");
    assert_mentions(
        &ws.prompt("b-1"),
        &["Use a form", "Mind the tabs", "It submits"],
    );
}

#[test]
fn children_wait_while_their_parent_waits_but_not_for_themselves() {
    let ws = Workspace::lone();
    let rows = [
        open("grandchild", &["parent-child:child"]),
        open("child", &["parent-child:epic"]),
        open("epic", &["blocks:first", "blocks:child"]),
        open("first", &[]),
        open("gather", &["waits-for:epic"]),
    ];
    import(&ws, &rows).succeeds();
    assert_eq!(ws.task("child")["parent"], "epic");
    assert_ready(&ws, &["first"]);
    ws.orc("task close first --done").succeeds();
    assert_ready(&ws, &["grandchild", "child"]);
    ws.orc("task close child --done").succeeds();
    assert_ready(&ws, &["grandchild", "epic", "gather"]);
    ws.orc("task retry first child").succeeds();
    assert_ready(&ws, &["first"]);
}

#[test]
fn a_gate_may_wait_for_any_one_child() {
    let ws = Workspace::lone();
    let mut any = open("any", &["waits-for:epic"]);
    any["dependencies"][0]["metadata"] = r#"{"gate":"any-children"}"#.into();
    let [one, two] = ["one", "two"].map(|id| open(id, &["parent-child:epic"]));
    import(
        &ws,
        &[
            any,
            open("all", &["waits-for:epic"]),
            with_status("epic", "closed"),
            one,
            two,
        ],
    )
    .succeeds();
    assert_ready(&ws, &["one", "two"]);
    ws.orc("task close one --done").succeeds();
    assert_ready(&ws, &["any", "two"]);
    import(&ws, &[open("two", &[])]).succeeds();
    assert_ready(&ws, &["any", "all", "two"]);
}

#[test]
fn a_fallback_runs_only_if_the_other_fails() {
    let ws = Workspace::lone();
    let closed = |id, reason: &str| {
        bead(
            id,
            &[],
            json!({ "status": "closed", "close_reason": reason }),
        )
    };
    let [a, b] = [
        open("plan-a", &["conditional-blocks:a"]),
        open("plan-b", &["conditional-blocks:b"]),
    ];
    import(&ws, &[a, b, open("a", &[]), open("b", &[])]).succeeds();
    assert_ready(&ws, &["a", "b"]);
    import(&ws, &[closed("a", "Failed twice"), closed("b", "Shipped")]).succeeds();
    assert_ready(&ws, &["plan-a"]);
    assert_eq!(ws.state("plan-b"), "open/dependency");
}

#[test]
fn what_the_tracker_holds_does_not_run_until_it_is_freed_or_taken_over() {
    let ws = Workspace::lone();
    let mut rows = [
        bead(
            "b-1",
            &[],
            json!({ "status": "in_progress", "assignee": "ann" }),
        ),
        with_status("b-2", "blocked"),
        bead("b-3", &[], json!({ "defer_until": "2999-01-01T00:00:00Z" })),
    ];
    import(&ws, &rows).succeeds();
    ws.orc("run")
        .exits(3)
        .says("ann")
        .says("orc task retry b-1");
    assert_eq!(
        (ws.attempts().len(), &*ws.state("b-1")),
        (0, "blocked/tracker")
    );

    ws.orc("task retry b-1").succeeds();
    rows[1] = open("b-2", &[]);
    import(&ws, &rows).succeeds();
    assert_ready(&ws, &["b-1", "b-2"]);
}

#[test]
fn a_changed_file_does_not_undo_what_orc_has_landed_or_is_working_on() {
    let ws = Workspace::lone();
    import(&ws, &[open("b-1", &[]), open("b-2", &[]), open("b-3", &[])]).succeeds();
    ws.orc("run b-1").succeeds();
    ws.worker("raise here; await go; echo x > x; ok");
    let mut run = ws.spawn("run b-2");
    run.until("the worker is there", || ws.raised("here"));

    let edited = bead("b-3", &["blocks:b-2"], json!({ "title": "Renamed" }));
    let report = import(
        &ws,
        &[
            with_status("b-1", "blocked"),
            with_status("b-2", "closed"),
            edited,
        ],
    )
    .succeeds()
    .json();
    assert_eq!(report["kept"], json!(["b-2"]));
    assert_eq!(
        ["b-1", "b-2"].map(|id| ws.state(id)),
        ["closed/landed", "in_progress"]
    );
    assert_eq!(ws.task("b-3")["title"], "Renamed");
    assert_ready(&ws, &[]);
    ws.raise("go");
    run.wait().succeeds();
    assert_eq!(ws.state("b-2"), "closed/landed");
}

#[test]
fn an_export_shows_what_orc_did_and_can_be_imported_again() {
    let ws = Workspace::lone();
    let first = bead("b-1", &[], json!({ "notes": "Theirs", "custom": true }));
    import(
        &ws,
        &[
            first,
            open("b-2", &["blocks:b-1", "tracks:b-9"]),
            open("b-3", &[]),
        ],
    )
    .succeeds();
    for args in [
        "add Own",
        "note b-1 Ours",
        "depend b-2 --on t-1",
        "depend b-2 --on b-1 --remove",
    ] {
        ws.orc(&format!("task {args}")).succeeds();
    }
    ws.orc("run b-1").succeeds();
    ws.worker("error").orc("run b-3").exits(3);

    let rows = ws.orc("task export --json").succeeds().json();
    assert_eq!(each(&rows, "id"), ["b-1", "b-2", "b-3", "t-1"]);
    assert_eq!(each(&rows, "status"), ["closed", "open", "blocked", "open"]);
    assert_eq!(
        (&rows[0]["close_reason"], &rows[0]["custom"]),
        (&json!("Landed by orc"), &json!(true))
    );
    assert_mentions(text(&rows[0]["notes"]), &["Theirs", "Ours"]);
    assert_eq!(
        each(&rows[1]["dependencies"], "depends_on_id"),
        ["b-9", "t-1"]
    );

    let (file, tasks) = (export(&ws), ws.orc("task list --all --json").stdout);
    import_text(&ws, &file, "").succeeds();
    assert_eq!(
        (&export(&ws), ws.orc("task list --all --json").stdout),
        (&file, tasks)
    );

    let other = Workspace::lone();
    import_text(&other, &file, "").succeeds();
    assert_eq!(other.state("b-3"), "blocked/tracker");
    assert_ready(&other, &["t-1"]);
}

#[test]
fn a_sync_says_what_it_lacks() {
    let ws = Workspace::lone();
    ws.orc("task sync --json").exits(2).error("no_tracker");
    ws.write(".beads/config.yaml", "");
    ws.command("task sync --json")
        .env("PATH", ws.scratch())
        .run()
        .exits(2)
        .error("no_bd");
}

#[test]
fn a_milestone_gets_no_worker_and_blocks_until_it_is_closed() {
    let ws = Workspace::lone();
    let milestone = |status: &str| {
        bead(
            "m",
            &[],
            json!({ "issue_type": "milestone", "status": status }),
        )
    };
    import(&ws, &[milestone("open"), open("after", &["blocks:m"])]).succeeds();
    assert_ready(&ws, &[]);
    import(&ws, &[milestone("closed")]).succeeds();
    assert_ready(&ws, &["after"]);
}
