//! What a worker is given: its prompt, its variables and its tree.

use std::path::Path;

use crate::fixtures::{assert_mentions, one_task, planned_flow, tasks};

#[test]
fn the_prompt_carries_the_slice_and_its_surroundings() {
    let ws = planned_flow();
    ws.orc("run").succeeds();
    let prompt = ws.prompt("t-1");
    assert_mentions(
        &prompt,
        &[
            "t-1",
            "Token endpoint",
            "Hash before comparing.",
            "a wrong password gives 401",
        ],
    );
    assert_mentions(
        &prompt,
        &["api", "POST /token answers 201.", "===RESULT==="],
    );
    assert!(
        prompt
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "ui"),
        "no sibling in:\n{prompt}"
    );
}

#[test]
fn the_variables_describe_the_attempt() {
    let ws = planned_flow();
    ws.config("agents.scripted.env.FLAVOUR = 'plain'").worker(
        r#"for name in ORC_TASK ORC_TASK_TITLE ORC_ATTEMPT ORC_REPO ORC_SIBLING_REPOS FLAVOUR; do
               printenv $name > "$SCRATCH/$name"
           done
           cp "$ORC_CONTRACT" "$SCRATCH/contract"
           test "$ORC_REPO_PATH" -ef .
           echo work > feature; ok"#,
    );
    ws.orc("run t-1").succeeds();
    let values = [
        "ORC_TASK",
        "ORC_TASK_TITLE",
        "ORC_ATTEMPT",
        "ORC_REPO",
        "FLAVOUR",
    ]
    .map(|name| ws.evidence(name));
    assert_eq!(values, ["t-1", "Token endpoint", "1", "api", "plain"]);
    let siblings = ws.evidence("ORC_SIBLING_REPOS");
    assert!(
        siblings.lines().count() == 1 && siblings.ends_with("ui"),
        "{siblings}"
    );
    assert_mentions(&ws.evidence("contract"), &["POST /token answers 201."]);
}

#[test]
fn workers_share_neither_a_tree_nor_a_temporary_folder() {
    let ws = tasks(2);
    ws.worker(
        r#"touch $ORC_TASK.txt "$TMPDIR/$ORC_TASK"; raise $ORC_TASK; await t-1; await t-2
           { ls t-*; ls "$TMPDIR" | grep ^t-; } > "$SCRATCH/$ORC_TASK.sees"; ok"#,
    );
    ws.orc("run --workers 2").succeeds();
    assert_eq!(
        [ws.evidence("t-1.sees"), ws.evidence("t-2.sees")],
        ["t-1.txt\nt-1", "t-2.txt\nt-2"]
    );
}

#[test]
fn a_tree_lies_outside_the_checkout_and_has_refs_of_its_own() {
    let ws = one_task();
    let app = ws.repo("app");
    let before = app.tip("main");
    ws.worker(
        r#"pwd -P > "$SCRATCH/tree"
           git commit --allow-empty -m Mine; git update-ref refs/heads/main HEAD; git branch stray; error"#,
    );
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/worker");
    assert!(!Path::new(&ws.evidence("tree")).starts_with(ws.root()));
    assert_eq!(app.tip("main"), before);
    assert!(!app.branches().contains(&"stray".into()));
}

#[test]
fn a_recycled_tree_holds_nothing_of_the_task_before() {
    let ws = tasks(2);
    ws.worker(
        r#"if [ $ORC_TASK = t-1 ]; then echo a > stashed; git stash -u; echo b > left; error; exit; fi
           { git stash list; git status --porcelain; ls; } > "$SCRATCH/found"; echo work > feature; ok"#,
    );
    ws.orc("run --workers 1").exits(3);
    assert_eq!(ws.evidence("found"), "README.md");
    assert_eq!(ws.repo("app").files("main"), ["README.md", "feature"]);
}

#[test]
fn the_sync_of_the_worker_contract_works_with_no_remote() {
    let ws = one_task();
    ws.worker("echo work > feature; git add .; git commit -m Work; git fetch origin; git rebase origin/main; ok");
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").show("main", "feature"), "work");
}

#[test]
fn in_a_flow_origin_main_holds_the_slices_that_have_landed() {
    let ws = planned_flow();
    ws.worktree("api", "feat/sso")
        .commit("earlier", "on the flow");
    ws.worker("git fetch origin; git rebase origin/main; git show origin/main:earlier > copy; ok");
    ws.orc("run t-1").succeeds();
    assert_eq!(ws.repo("api").show("feat/sso", "copy"), "on the flow");
}

#[test]
fn a_task_or_a_run_may_name_another_agent() {
    let ws = one_task();
    ws.agent("first", "echo first > $ORC_TASK.txt; ok")
        .agent("second", "echo second > $ORC_TASK.txt; ok");
    ws.orc("run --agent first").succeeds();
    ws.orc("task add Special --agent second").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(
        [ws.read("t-1.txt"), ws.read("t-2.txt")],
        ["first", "second"]
    );
}

#[test]
fn an_unknown_agent_is_bad_usage_and_blames_no_task() {
    let ws = one_task();
    ws.orc("run --agent nobody").exits(2).says("nobody");
    assert_eq!(ws.state("t-1"), "open");
}

#[test]
fn a_worker_may_leave_a_long_prompt_unread_and_print_a_lot() {
    let ws = tasks(0);
    ws.command("task add Long --description")
        .arg("word ".repeat(20_000))
        .run()
        .succeeds();
    let script =
        r#"seq 100000; seq 100000 >&2; echo work > feature; echo '===RESULT=== {"status":"ok"}'"#;
    ws.config(&format!("agents.deaf.command = ['sh', '-c', {script:?}]"))
        .orc("run --agent deaf")
        .succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}
