//! How far a worker's result goes without a person.

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, explanation, one_task};

const DIFF: &str = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-# app\n+# proposed\n";

fn with_a_telltale_check() -> Workspace {
    let ws = one_task();
    ws.checks([r#"touch "$SCRATCH/checked""#]);
    ws
}

#[test]
fn l0_runs_nothing() {
    let ws = one_task();
    ws.orc("run --autonomy L0 --json")
        .exits(3)
        .error("autonomy");
    ws.config("run.autonomy = 'L0'").orc("run").exits(3);
    assert!(ws.attempts().is_empty());
    ws.orc("run --autonomy L3").succeeds();
}

#[cfg(target_os = "linux")]
#[test]
fn l1_has_a_read_only_tree() {
    let ws = one_task();
    ws.worker("cat README.md; git log; touch new || (echo x >> README.md) || rm README.md || git branch b || ok");
    ws.orc("run --autonomy L1").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/no_change");
    assert_mentions(&ws.prompt("t-1"), &["read-only", "$ORC_PROPOSAL"]);
}

#[test]
fn l1_proposes_a_diff_that_is_neither_checked_nor_applied_until_it_is_shipped() {
    let by_file = format!("printf %s '{DIFF}' > \"$ORC_PROPOSAL\"; ok");
    let fenced = format!("printf %s 'Here:\n```diff\n{DIFF}```\n'; ok");
    for script in [by_file, fenced] {
        let ws = with_a_telltale_check();
        ws.worker(&script).orc("run --autonomy L1").exits(3);
        ws.orc("diff t-1").succeeds().says("+# proposed");
        ws.orc("run --autonomy L3").exits(3);
        assert_eq!(ws.state("t-1"), "review/decision");
        assert!(!ws.raised("checked"));
        assert_eq!(ws.read("README.md"), "# app");

        ws.orc("decide ship t-1").succeeds();
        assert!(ws.raised("checked"));
        assert_eq!(
            (ws.read("README.md"), ws.attempts().len()),
            ("# proposed".into(), 1)
        );
    }
}

#[test]
fn a_shipped_proposal_still_has_to_pass_the_checks() {
    let ws = one_task();
    ws.checks(["! grep proposed README.md"])
        .worker(&format!("printf %s '{DIFF}'; ok"));
    ws.orc("run --autonomy L1").exits(3);
    ws.orc("decide ship t-1");
    assert_eq!(ws.read("README.md"), "# app");
}

#[test]
fn a_proposal_that_does_not_apply_is_shown_and_malformed() {
    let ws = one_task();
    ws.worker(&format!(
        "printf %s '{}'; ok",
        DIFF.replace("# app", "# other")
    ))
    .orc("run --autonomy L1")
    .exits(3);
    assert_eq!(ws.state("t-1"), "open/malformed");
    assert_mentions(&explanation(&ws, "t-1"), &["does not apply", "+# proposed"]);
}

#[test]
fn a_proposal_is_never_taken_in_part() {
    let huge = "{ printf '%s\n' '--- /dev/null' '+++ b/big' '@@ -0,0 +1,2000000 @@'; yes +abcdef | head -n 2000000; }";
    let long = format!(
        "printf '%s\n' '```diff' '--- /dev/null' '+++ b/big' '@@ -0,0 +1,30000 @@'; yes +abcdef | head -n 30000
         printf %s '{DIFF}```\n'"
    );
    for script in [format!("{huge} > \"$ORC_PROPOSAL\""), long] {
        let ws = one_task();
        ws.worker(&format!("{script}; ok"))
            .orc("run --autonomy L1")
            .exits(3)
            .says("too long");
        assert_eq!(ws.state("t-1"), "open/malformed");
    }
}

#[test]
fn a_proposal_that_is_sent_back_is_built_on() {
    let ws = one_task();
    let second = DIFF
        .replace("proposed", "better")
        .replace("app", "proposed");
    ws.config("run.autonomy = 'L1'");
    ws.worker(&format!(
        "if [ $ORC_ATTEMPT = 1 ]; then printf %s '{DIFF}'; else printf %s '{second}'; fi; ok"
    ));
    ws.orc("run").exits(3);
    ws.orc("decide iterate t-1 -m Better").succeeds();
    ws.orc("run").exits(3);
    ws.orc("diff t-1").succeeds().says("-# app\n+# better");
}

#[test]
fn l2_is_checked_and_waits_even_through_a_later_l3_run() {
    let ws = with_a_telltale_check();
    ws.orc("run --autonomy L2").exits(3).says("L2");
    assert!(ws.raised("checked"));
    ws.orc("run --autonomy L3").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    assert_eq!(
        ws.repo("app").git("log --branches --format=%s"),
        "Write README.md"
    );
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn l2_work_that_an_l3_run_comes_to_check_still_waits() {
    let ws = one_task();
    ws.checks(["test -e fixed"])
        .orc("run --autonomy L2")
        .exits(3);
    assert_eq!(ws.state("t-1"), "blocked/target");
    ws.repo("app").commit("fixed", "");
    ws.orc("run --autonomy L3").exits(3);
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("review/decision".into(), 1)
    );
}
