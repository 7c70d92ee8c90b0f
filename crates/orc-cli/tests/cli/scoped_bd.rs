//! The `bd` that a worker gets.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, explanation, one_task, tasks};

/// Stands in for `jq`: prints the first text under the key with which the filter's path ends.
const FIELD: &str =
    r#"field() { key=${1%% *}; sed -n "s/^ *\"${key##*.}\": \"\([^\"]*\)\".*/\1/p" | sed -n 1p; }"#;

/// `refused COMMAND…` ends the worker unless the command fails, and keeps what it said.
pub const REFUSED: &str =
    r#"refused() { if "$@" >> "$SCRATCH/refusals" 2>&1; then error "allowed: $*"; exit; fi; }"#;

fn by_the_contract(title: &str) -> Workspace {
    let ws = Workspace::lone();
    ws.repo("app").git("branch -m trunk");
    ws.worker(&format!("{FIELD}\n{}", include_str!("../contract.sh")));
    ws.orc(&format!("task add {title}")).succeeds();
    ws
}

fn printed(ws: &Workspace, name: &str) -> Value {
    serde_json::from_str(&ws.evidence(name)).unwrap()
}

#[test]
fn a_worker_that_follows_the_contract_succeeds() {
    let ws = by_the_contract("Work");
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
    assert_eq!(ws.read("Work"), "trunk");
}

#[test]
fn a_worker_that_follows_the_contract_fails() {
    let ws = by_the_contract("Fail");
    ws.orc("run").exits(3);
    ws.orc("run").exits(3);
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("blocked/worker".into(), 1)
    );
    assert_mentions(&explanation(&ws, "t-1"), &["The key is missing", "No key"]);
}

#[test]
fn a_worker_that_follows_the_contract_decomposes() {
    let ws = by_the_contract("Split");
    ws.orc("run --workers 1").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1.1#1", "t-1.2#1", "t-1#2"]);
    assert_eq!(
        ["t-1", "t-1.1", "t-1.2"].map(|id| ws.state(id)),
        ["closed/done", "closed/landed", "closed/landed"]
    );
    assert_eq!(
        ws.repo("app").files("trunk"),
        ["Left", "README.md", "Right"]
    );
}

#[test]
fn blocked_with_no_marker_is_the_workers_own_failure() {
    for block in ["set-state t-1 blocked", "update t-1 --status blocked"] {
        let ws = one_task();
        ws.worker(&format!(
            "bd note t-1 'sync: no remote'; bd {block}; exit 1"
        ))
        .orc("run")
        .exits(3);
        assert_eq!(ws.state("t-1"), "blocked/worker");
        assert_mentions(&explanation(&ws, "t-1"), &["sync: no remote"]);
    }
}

#[test]
fn a_status_is_only_a_claim() {
    let ws = one_task();
    ws.worker(
        r#"bd update t-1 --status blocked --json > "$SCRATCH/blocked"; bd update t-1 --claim --json > "$SCRATCH/claimed"
           bd set-state t-1 done"#,
    );
    ws.orc("run").exits(3);
    assert_eq!(
        ["blocked", "claimed"].map(|name| printed(&ws, name)[0]["status"].clone()),
        ["blocked", "in_progress"]
    );
    assert_eq!(ws.state("t-1"), "open/malformed");
}

#[test]
fn a_command_that_is_refused_has_no_effect_at_all() {
    let ws = one_task();
    ws.worker(&format!(
        "{REFUSED}
         refused bd update t-1 --status blocked --notes Lost --title Easier
         refused bd create Part --deps t-9
         refused bd note t-1 ' '
         refused bd update t-1 --set-metadata orc_created_at=never
         refused bd update t-1 --set-metadata base_branch=other
         refused bd update t-1 --set-metadata base_repo=other"
    ));
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "open/malformed");
    assert_eq!(ws.task("t-1")["notes"], json!([]));
    assert_eq!(
        each(&ws.orc("task list --json").json(), "title"),
        ["Task 1"]
    );
}

#[test]
fn a_worker_closes_nothing() {
    let ws = one_task();
    ws.worker(&format!(
        r#"{REFUSED}
           bd create Part
           for id in t-1 t-1.1; do
               refused bd close $id --reason Done; refused bd update $id --status closed; refused bd set-state $id closed
           done
           bd close t-1 --json > "$SCRATCH/close" || error Finished"#
    ));
    ws.orc("run").exits(3).says("Finished");
    assert_eq!(
        ws.evidence("refusals").matches("only orc closes").count(),
        6
    );
    assert!(printed(&ws, "close")["error"].is_string());
    assert_eq!(
        [ws.state("t-1"), ws.state("t-1.1")],
        ["blocked/worker", "open"]
    );
}

#[test]
fn another_task_is_out_of_reach() {
    let ws = tasks(2);
    let before = ws.task("t-2");
    ws.worker(&format!(
        "{REFUSED}
         for line in 'show t-2' 'children t-2' 'note t-2 Hello' 'set-state t-2 blocked' 'update t-2 --claim' \
             'update t-2 --title Mine' 'update t-2 --set-metadata a=b' 'dep add t-2 t-1' 'dep add t-1 t-2' \
             'create Part --parent t-2' 'create Part --deps t-2'
         do refused bd $line; done
         bd list --json > \"$SCRATCH/list\"; touch work; ok"
    ));
    ws.orc("run t-1").succeeds();
    assert_eq!(ws.task("t-2"), before);
    assert_eq!(each(&printed(&ws, "list"), "id"), ["t-1"]);
    assert!(!ws.evidence("refusals").contains("Task 2"));
}

#[test]
fn a_child_reaches_neither_its_parent_nor_its_sibling() {
    let ws = one_task();
    ws.worker(&format!(
        "{REFUSED}
         case $ORC_TASK#$ORC_ATTEMPT in
             t-1#1) bd create One; bd create Two;;
             t-1.1#1) refused bd note t-1 Hello; refused bd note t-1.2 Hello;;
         esac
         touch $ORC_TASK; ok"
    ));
    ws.orc("run").succeeds();
    assert_eq!(ws.evidence("refusals").lines().count(), 2);
}

#[test]
fn concurrent_notes_are_all_kept() {
    let ws = one_task();
    ws.worker("for n in $(seq 40); do bd note t-1 $n & done; wait; touch work; ok")
        .orc("run")
        .succeeds();
    let mut notes: Vec<u32> = each(&ws.task("t-1")["notes"], "text")
        .iter()
        .map(|n| n.parse().unwrap())
        .collect();
    notes.sort_unstable();
    assert_eq!(notes, Vec::from_iter(1..=40));
}

#[test]
fn the_bd_of_a_finished_attempt_is_dead() {
    let ws = tasks(2);
    ws.worker(&format!(
        r#"{REFUSED}
           if [ $ORC_TASK = t-1 ]; then cp "$(command -v bd)" "$SCRATCH/old-bd"; else
               refused sh "$SCRATCH/old-bd" note t-1 Late; refused sh "$SCRATCH/old-bd" note t-2 Late
           fi
           touch $ORC_TASK; ok"#
    ));
    ws.orc("run --workers 1").succeeds();
    assert_mentions(&ws.evidence("refusals"), &["another attempt"]);
    ws.program(ws.scratch().join("old-bd"), "note t-1 Late")
        .run()
        .exits(1)
        .says("may be over");
    assert_eq!(
        [&ws.task("t-1")["notes"], &ws.task("t-2")["notes"]],
        [&json!([]); 2]
    );
}

#[test]
fn answers_have_the_shapes_of_beads() {
    let ws = one_task();
    ws.worker(
        r#"keep() { name=$1; shift; bd "$@" --json > "$SCRATCH/$name"; }
           keep create create Part -p P1; keep note note t-1.1 Small; keep dep dep add t-1 t-1.1
           keep update update t-1.1 --set-metadata size=small; keep show show t-1; keep below children t-1.1; error"#,
    );
    ws.orc("run").exits(3);
    let created = printed(&ws, "create");
    assert_eq!(
        (&created["id"], &created["status"], &created["priority"]),
        (&json!("t-1.1"), &json!("open"), &json!(1))
    );
    assert!(
        created.get("description").is_none(),
        "empty fields are left out"
    );
    assert_eq!(printed(&ws, "note")["notes"], "Small");
    assert_eq!(printed(&ws, "dep")["depends_on_id"], "t-1.1");
    let metadata = json!({ "size": "small", "base_repo": "app", "base_branch": "main" });
    assert_eq!(printed(&ws, "update")[0]["metadata"], metadata);
    assert_eq!(
        each(&printed(&ws, "show")[0]["dependencies"], "id"),
        ["t-1.1"]
    );
    assert_eq!(printed(&ws, "below"), json!([]));
}

#[test]
fn bd_comes_first_on_a_path_that_the_agent_sets() {
    let ws = one_task();
    ws.config("agents.scripted.env.PATH = '/usr/bin:/bin'")
        .worker("bd note t-1 Here; touch work; ok");
    ws.orc("run").succeeds();
    assert_eq!(each(&ws.task("t-1")["notes"], "text"), ["Here"]);
}
