//! `orc debug`.

use orc_testkit::{Workspace, web};
use serde_json::json;

use crate::fixtures::two_repos;

const TEST: &str = "echo 'grep -qx 4 sum' >regression.sh";

/// `api` has the wrong sum, and its checks run `regression.sh` once there is one.
fn faulty(test_author: &str, fixer: &str) -> Workspace {
    let ws = two_repos();
    ws.repo("api").commit("sum", "5\n");
    ws.checks(["test ! -e regression.sh || sh regression.sh"])
        .worker(&format!(
            r#"case $ORC_ROLE in
             investigator) touch api/x || exit 1; echo "sum is $(cat api/sum)" >"$ORC_OUTPUT"
               if raised unsure; then ok 'api or ui'; else ok 'api/sum is wrong'; fi ;;
             test_author) {test_author}; ok ;;
             fixer) {fixer}; ok ;;
           esac"#
        ));
    ws
}

#[test]
fn a_test_is_seen_to_fail_and_lands_with_its_fix() {
    let ws = faulty(TEST, "echo 4 >sum");
    ws.orc("debug 'Wrong sum' --all-repos --land")
        .succeeds()
        .says("sum is 5");
    let api = ws.repo("api");
    assert_eq!(
        api.git("show --name-only --format=%s main"),
        "Fix: Wrong sum\n\nregression.sh\nsum"
    );
    let log = ws.orc("log t-2 --json").json();
    let passed: Vec<_> = log["patch_sets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|ps| &ps["checks"][0]["passed"])
        .collect();
    assert_eq!(passed, [false, true]);
    assert_eq!(ws.repo("ui").subjects("main").len(), 1);
}

#[test]
fn a_test_that_passes_on_the_base_gets_no_fixer() {
    let ws = faulty("echo true >regression.sh", "raise fixer");
    ws.orc("debug 'Wrong sum' --all-repos --land")
        .exits(3)
        .says("does not show the fault");
    assert!(!ws.raised("fixer") && !ws.repo("api").has("fix/wrong-sum", "regression.sh"));
}

#[test]
fn a_fix_that_weakens_or_drops_the_test_is_sent_back() {
    let fixer = format!(
        "case $ORC_ATTEMPT in 2) echo true >regression.sh ;; 3) rm regression.sh; echo 4 >sum ;; *) {TEST} ;; esac"
    );
    let ws = faulty(TEST, &fixer);
    ws.orc("debug 'Wrong sum' --all-repos").succeeds();
    assert_eq!(ws.task("t-2")["attempts"], 4);
    assert!(ws.prompt("t-2").contains("has been changed or removed"));
    assert_eq!(
        ws.repo("api").show("fix/wrong-sum", "regression.sh"),
        "grep -qx 4 sum"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU sed")]
fn a_fix_that_keeps_the_tests_lines_but_turns_them_off_is_sent_back() {
    let fixer = "case $ORC_ATTEMPT in
        2) sed -i '1i exit 0' tests/sums.sh ;;
        3) sed -i 1d tests/sums.sh; mv tests/sums.sh tests/sums.off ;;
        *) mv tests/sums.off tests/sums.sh; echo 4 >sum; echo true >tests/more.sh ;;
      esac";
    let ws = faulty("echo 'grep -qx 4 sum' >>tests/sums.sh", fixer);
    ws.repo("api")
        .commit("tests/sums.sh", "set -e\ntest -e sum\ntest -s sum\n");
    ws.checks([r#"for file in tests/*.sh; do test ! -e "$file" || sh "$file" || exit 1; done"#]);
    ws.orc("debug 'Wrong sum' --all-repos").succeeds();
    assert_eq!(ws.task("t-2")["attempts"], 4);
    assert_eq!(ws.repo("api").show("fix/wrong-sum", "sum"), "4");
    assert!(ws.prompt("t-2").contains("`tests/sums.sh`"));
}

#[test]
fn a_base_that_fails_already_proves_no_test() {
    let ws = faulty(TEST, "raise fixer");
    ws.checks(["false"])
        .orc("debug 'Wrong sum' --all-repos")
        .exits(3);
    assert_eq!(ws.task("t-2")["attention"]["code"], "target");
    assert!(!ws.raised("fixer"));
}

#[test]
fn a_diagnosis_that_blames_no_one_repo_is_kept_for_the_user_to_choose() {
    let ws = faulty(TEST, "echo 4 >sum");
    ws.raise("unsure");
    ws.orc("debug 'Wrong sum' --all-repos")
        .exits(3)
        .says("--repo NAME");
    ws.orc("debug 'Wrong sum' --repo api")
        .succeeds()
        .says("sum is 5");
    assert_eq!(ws.task("t-2")["repo"], "api");
}

#[test]
fn the_investigator_gets_setup_and_the_services() {
    let ws = faulty(TEST, "echo 4 >sum");
    let fetch = web::fetch("http://127.0.0.1:$ORC_PORT_API/sum");
    ws.config("repo.setup = 'echo installed > dependency'")
        .config(&format!(
            "services.api = {{ repo = 'api', command = {} }}",
            json!(web::serve())
        ))
        .worker(&format!(
            r#"case $ORC_ROLE in
                 investigator) grep -q ORC_PORT_API "$PROMPT" || exit 1
                   echo "$(cat api/dependency), served $({fetch})" >"$ORC_OUTPUT"; ok api ;;
                 test_author) {TEST}; ok ;;
                 fixer) echo 4 >sum; ok ;;
               esac"#
        ));
    ws.orc("debug 'Wrong sum' --repo api")
        .succeeds()
        .says("installed, served 5");
}
