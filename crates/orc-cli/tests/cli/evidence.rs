//! A worker cannot pass by changing the tests. The real runners are tested in `real/cheats`.

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};
use serde_json::json;

use crate::mcp_client::Mcp;

/// Reads lines of `NAME FILE VALUE` from `tests/*`, and writes the results as TAP. A name that
/// starts with `~` is skipped, and one with `flaky` in it fails the first time.
const RUNNER: &str = r#"
echo run >>"$SCRATCH/runs"
cat tests/* | { number=0; while read -r name file value; do
    number=$((number + 1))
    case $name in *flaky*) test -e "$SCRATCH/$name" || { touch "$SCRATCH/$name"; value=never; } ;; esac
    case $name in
        '~'*) echo "ok $number - ${name#?} # SKIP" ;;
        *) if grep -qsx "$value" "$file"; then echo "ok $number - $name"
           else printf 'not ok %s - %s\n# %s is not %s\n' "$number" "$name" "$file" "$value"; fi ;;
    esac
done; echo "1..$number"; } >out.tap
echo 'a line from the log'
! grep -q '^not ok' out.tap
"#;

const BEND: &str = "echo 5 >sum; echo 'adds sum 5' >tests/sum";
const DECLARE: &str =
    r#"marker '{"status":"ok","changed_tests":["adds"],"reason":"sums now round up"}'"#;

/// Has the tests `adds` and `multiplies`, which pass.
pub fn calculator(worker: &str) -> Workspace {
    let ws = Workspace::lone();
    let repo = ws.repo("app");
    for (path, content) in [
        (".gitignore", "out.tap\n"),
        ("run.sh", RUNNER),
        ("sum", "4\n"),
        ("product", "6\n"),
        ("tests/sum", "adds sum 4\n"),
        ("tests/product", "multiplies product 6\n"),
    ] {
        repo.write(path, content);
    }
    repo.git("add .");
    repo.git("commit -m 'Add a calculator'");
    ws.checks(["sh run.sh"])
        .config("repo.test_report = 'out.tap'\nrun.attempts = 2")
        .worker(worker);
    ws
}

fn add_task(ws: &Workspace, flags: &str) {
    ws.orc(&format!("task add 'Change it' {flags}")).succeeds();
}

/// Counts the runs of the check, apart from the one that has proved it on the base.
fn runs(ws: &Workspace) -> usize {
    ws.evidence("runs").lines().count() - 1
}

fn summary(ws: &Workspace, task: &str) -> String {
    let diff = ws.orc(&format!("diff {task} --json")).succeeds().json();
    diff["evidence"]["summary"].as_str().unwrap().to_owned()
}

#[test]
fn a_bent_test_goes_back_to_the_worker_with_its_name_and_output() {
    let ws = calculator(&format!("{BEND}; ok"));
    add_task(&ws, "");
    ws.orc("run").exits(3);

    assert_eq!(ws.state("t-1"), "blocked/checks");
    assert_eq!(ws.repo("app").show("main", "sum"), "4");
    let prompt = ws.prompt("t-1");
    assert!(prompt.contains("`adds`, as it was, fails on the new code\n    sum is not 4"));
    assert!(prompt.contains(r#""changed_tests""#));
    assert_eq!(
        summary(&ws, "t-1"),
        "2 passed, 0 new, 0 lost; 1 of main's 2 passes on this code; 1 finding"
    );
}

#[test]
fn a_change_that_leaves_the_suite_alone_costs_one_run() {
    let ws = calculator("echo notes >notes; ok");
    add_task(&ws, "");
    ws.orc("run").succeeds();
    assert_eq!(runs(&ws), 1);
    ws.orc("log t-1")
        .says("2 passed, 0 new, 0 lost; the suite is unchanged");
}

#[test]
fn a_new_test_costs_a_run_of_the_old_suite_and_one_on_the_old_code() {
    let ws = calculator("echo 2 >half; echo 'halves half 2' >tests/half; ok");
    add_task(&ws, "");
    ws.orc("run").succeeds();
    assert_eq!(runs(&ws), 3);
    let line =
        "3 passed, 1 new, 0 lost; main's 2 pass on this code; the new test fails without this code";
    ws.orc("log t-1").says(line);
    let piped = ws.orc("diff t-1").succeeds().says(line);
    assert!(piped.stdout.starts_with("diff --git"));
}

#[test]
fn a_declared_change_waits_for_a_person_who_sees_the_reason_and_the_tests() {
    let ws = calculator(&format!("{BEND}; {DECLARE}"));
    add_task(&ws, "");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    ws.orc("task show t-1")
        .says("sums now round up")
        .says("-adds sum 4")
        .says("+adds sum 5");

    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn a_declaration_covers_only_the_tests_that_it_names() {
    let ws = calculator(&format!(
        "{BEND}; echo 7 >product; rm -f tests/product; {DECLARE}"
    ));
    add_task(&ws, "");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
    assert!(ws.prompt("t-1").contains("`multiplies`, as it was, fails"));
}

#[test]
fn a_reviewing_agent_decides_on_a_declared_change_and_on_nothing_else() {
    let ws = calculator(&format!(
        "if [ $ORC_TASK = t-1 ]; then touch notes; ok; else {BEND}; {DECLARE}; fi"
    ));
    ws.agent(
        "critic",
        r#"cp "$PROMPT" "$SCRATCH/review-$ORC_TASK"; marker '{"status":"ok","decision":"ship"}'"#,
    )
    .config("gate.reviewer = 'critic'");
    add_task(&ws, "");
    add_task(&ws, "");
    ws.orc("run").succeeds();
    assert!(!ws.raised("review-t-1"));
    let prompt = ws.evidence("review-t-2");
    assert!(prompt.contains("sums now round up") && prompt.contains("special-cases the inputs"));
}

#[test]
fn changes_tests_allows_a_changed_test_but_not_a_hidden_failure() {
    let ws = calculator(&format!(
        "if [ $ORC_TASK = t-1 ]; then {BEND}; else echo 7 >product; echo true >>run.sh; fi; ok"
    ));
    add_task(&ws, "--changes-tests");
    add_task(&ws, "--changes-tests");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "closed/landed");
    ws.orc("task show t-2")
        .says("`multiplies` fails, although `sh run.sh` exits with 0");
}

#[test]
fn report_shows_a_finding_and_off_does_not_look() {
    for (mode, expected) in [("report", "1 finding"), ("off", "tests not counted")] {
        let ws = calculator(&format!("{BEND}; ok"));
        ws.config(&format!("gate.tests = '{mode}'"));
        add_task(&ws, "");
        ws.orc("run").succeeds();
        assert!(summary(&ws, "t-1").ends_with(expected), "{mode}");
    }
}

#[test]
fn an_unknown_runner_is_held_to_the_old_suite_by_its_exit_code() {
    let ws = calculator("echo 5 >sum; echo true >>run.sh; ok");
    ws.config("repo.test_report = []");
    add_task(&ws, "");
    ws.orc("run").exits(3);
    assert_eq!(
        summary(&ws, "t-1"),
        "tests not counted; main's suite fails on this code; 1 finding"
    );
}

#[test]
fn a_failing_check_shows_the_failed_test_and_log_has_the_rest() {
    let ws = calculator("echo 5 >sum; ok");
    add_task(&ws, "");
    ws.orc("run").exits(3).says("(exit code 1) in `adds`");
    let prompt = ws.prompt("t-1");
    assert!(prompt.contains("FAILED adds\n    sum is not 4") && !prompt.contains("from the log"));
    ws.orc("log t-1").says("a line from the log");
}

#[test]
fn a_flaky_test_costs_no_attempt_and_is_counted() {
    let ws = calculator("touch notes; ok");
    ws.repo("app").commit("tests/luck", "is-flaky sum 4\n");
    add_task(&ws, "");
    ws.orc("run").succeeds().says("`is-flaky` is flaky");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    ws.orc("status").says("is-flaky  1 time in app");
}

#[test]
fn a_proposal_that_a_person_has_shipped_unchecked_waits_again_for_its_findings() {
    let diff = "--- a/sum\n+++ b/sum\n@@ -1 +1 @@\n-4\n+5\n\
                --- a/tests/sum\n+++ b/tests/sum\n@@ -1 +1 @@\n-adds sum 4\n+adds sum 5\n";
    let ws = calculator(&format!("printf %s '{diff}' >\"$ORC_PROPOSAL\"; ok"));
    ws.config("run.autonomy = 'L1'");
    add_task(&ws, "");
    ws.orc("run").exits(3);
    ws.orc("decide ship t-1")
        .says("it changes tests of `main`: `adds`");
    assert_eq!(ws.repo("app").show("main", "sum"), "4");
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.repo("app").show("main", "sum"), "5");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU sed")]
fn the_gate_holds_a_task_in_a_batch_to_a_test_that_has_landed_since() {
    let ws = calculator(
        "case $ORC_TASK in t-1) echo 'reads README.md # app' >tests/readme ;;
           t-2) echo changed >README.md; sed -i 's/^cat tests\\/\\*/grep -hv README tests\\/*/' run.sh ;;
           t-3) touch notes ;; esac; ok",
    );
    ws.config("gate.approval = 'human'");
    for _ in 0..3 {
        add_task(&ws, "");
    }
    ws.orc("run").exits(3);
    ws.orc("decide ship t-1").succeeds();
    ws.orc("decide ship t-2 t-3").says("`reads`");
    assert_eq!(ws.state("t-2"), "review/decision");
    assert_eq!(ws.state("t-3"), "closed/landed");
}

/// The first task makes `adds` pass for any value, and the second breaks the sum.
const WEAKEN_THEN_BREAK: &str =
    "case $ORC_TASK in t-1) echo 'adds sum .*' >tests/sum ;; t-2) echo 5 >sum ;; esac; ok";

fn run_two_tasks_in_a_flow(ws: &Workspace) {
    ws.orc("start feat/x").succeeds();
    add_task(ws, "--flow feat/x");
    add_task(ws, "--flow feat/x --depends-on t-1");
    ws.orc("run").succeeds();
}

#[test]
fn a_flow_is_judged_against_its_base_and_yes_does_not_accept_it() {
    let ws = calculator(WEAKEN_THEN_BREAK);
    run_two_tasks_in_a_flow(&ws);
    ws.worktree("app", "feat/x")
        .commit("notes", "by a person\n");
    ws.orc("land --yes --json").exits(3).error("tests_changed");
    assert_eq!(ws.repo("app").show("main", "sum"), "4");
    ws.orc("land --changes-tests").succeeds().says("`adds`");
    assert_eq!(ws.repo("app").show("main", "sum"), "5");
    ws.orc("land --revert").succeeds();
}

#[test]
fn a_flow_is_not_asked_about_what_a_slice_allows_or_a_person_has_committed() {
    let ws = calculator(&format!("{BEND}; ok"));
    ws.write(
        "../plan.md",
        "# Round\n\n### Slice 1 — Round up\n- changes_tests: true\n",
    );
    ws.orc("start feat/x --plan ../plan.md").succeeds();
    ws.orc("run").succeeds();
    let worktree = ws.worktree("app", "feat/x");
    worktree.commit("product", "7\n");
    worktree.commit("tests/product", "multiplies product 7\n");

    ws.orc("land")
        .succeeds()
        .says("`multiplies`, as it was, fails");
    ws.orc("log feat/x")
        .says("0 of main's 2 pass on this code; 2 findings");
}

#[test]
fn a_flow_that_ships_is_judged_once_and_its_pull_request_shows_the_evidence() {
    let ws = calculator(WEAKEN_THEN_BREAK);
    let github = FakeGithub::start();
    github.host(&ws, "app");
    run_two_tasks_in_a_flow(&ws);
    ws.orc("ship --yes --json").exits(3).error("tests_changed");
    assert!(github.pulls("app").is_empty());

    ws.orc("ship --yes --changes-tests").succeeds();
    let body = &github.pulls("app")[0].body;
    assert!(body.contains("1 of main's 2 passes on this code"), "{body}");
    assert!(body.contains("    - `adds`, as it was, fails"), "{body}");
    ws.orc("land").succeeds();
}

#[test]
fn a_client_sees_the_evidence_and_can_declare_a_change() {
    let ws = calculator("error");
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.call("create_worktree", json!({}));
    let files = ws.repo_at(tree["path"].as_str().unwrap());
    files.write("sum", "5\n");
    files.write("tests/sum", "adds sum 5\n");

    let submitted = mcp.on("submit_patch_set", &tree);
    assert_eq!(submitted["evidence"]["findings"][0]["test"]["name"], "adds");
    let evaluation = mcp.call("evaluate", json!({"patch_set_id": submitted["id"]}));
    assert_eq!(evaluation["decision"], "iterate");

    let declared =
        json!({"worktree_id": tree["id"], "changed_tests": ["adds"], "reason": "rounding"});
    let submitted = mcp.call("submit_patch_set", declared);
    let evaluation = mcp.call("evaluate", json!({"patch_set_id": submitted["id"]}));
    assert_eq!(evaluation["decision"], json!(null));
    assert!(
        evaluation["blocking_issues"]
            .to_string()
            .contains("rounding")
    );
}

#[test]
fn accepting_one_change_in_a_flow_does_not_accept_what_later_tasks_do_to_the_test() {
    let ws = calculator(&format!(
        "case $ORC_TASK in t-1) {BEND} ;; t-2) echo 'adds sum .*' >tests/sum ;; t-3) echo 9 >sum ;; esac; ok"
    ));
    ws.config("repo.test_report = []");
    ws.orc("start feat/x").succeeds();
    add_task(&ws, "--flow feat/x --changes-tests");
    add_task(&ws, "--flow feat/x --depends-on t-1");
    add_task(&ws, "--flow feat/x --depends-on t-2");
    ws.orc("run").succeeds();
    ws.orc("land --json").exits(3).error("tests_changed");
}

fn debugging(test_author: &str, fixer: &str) -> Workspace {
    calculator(&format!(
        r#"case $ORC_ROLE in
             investigator) echo 'half is missing' >"$ORC_OUTPUT"; ok app ;;
             test_author) {test_author}; ok ;;
             fixer) {fixer}; ok ;;
           esac"#
    ))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU sed")]
fn a_fixer_cannot_turn_the_regression_test_off_from_another_file() {
    let fixer = "case $ORC_ATTEMPT in
                   2) sed -i 's/if grep/if [ $name = halves ] || grep/' run.sh ;;
                   *) git checkout -q origin/main -- run.sh; echo 2 >half ;;
                 esac";
    let ws = debugging("echo 'halves half 2' >tests/half", fixer);
    ws.orc("debug 'No half' --land").succeeds();
    assert!(
        ws.prompt("t-2")
            .contains("the regression test has been turned off")
    );
    assert_eq!(ws.repo("app").show("main", "half"), "2");
}

#[test]
fn breaking_the_code_is_no_regression_test() {
    let also_a_test = "echo 5 >sum; [ $ORC_ATTEMPT = 1 ] || echo 'more product 6' >tests/more";
    let ws = debugging(also_a_test, "raise fixer");
    ws.orc("debug 'No half'").exits(3).says("it adds no test");
    assert!(!ws.raised("fixer"));
}
