//! `orc qa`.

use orc_testkit::{Workspace, web};
use serde_json::{Value, json};

use crate::fixtures::{NOT_BROKEN, each, finished_flow, two_repos};

/// `api` serves its files, and a check in `ui` wants `/word` to be what its own file `wanted` says.
fn served(before_the_call: &str) -> Workspace {
    let ws = two_repos();
    let call = web::fetch("http://127.0.0.1:$ORC_PORT_API/word");
    let check = format!(r#"cd ui; {before_the_call} test "$({call})" = "$(cat wanted)""#);
    ws.config(&format!("gate.checks = [{}]", json!(check)));
    ws.config(&format!(
        "[services.api]\nrepo = 'api'\ncommand = {}",
        json!(web::serve())
    ));
    ws
}

fn flow(ws: &Workspace, branch: &str, word: &str, wanted: &str) {
    ws.orc(&format!("start {branch} --all-repos")).succeeds();
    ws.worktree("api", branch).commit("word", word);
    ws.worktree("ui", branch).commit("wanted", wanted);
}

fn is_up(ws: &Workspace, branch: &str) -> bool {
    ws.orc(&format!("env status {branch} --json")).json()["status"] != "down"
}

#[test]
fn two_flows_at_once_each_call_their_own_service() {
    // Neither goes on until both services are up.
    let meet = r#"touch "$SCRATCH/$(cat wanted)"; until test -e "$SCRATCH/one" -a -e "$SCRATCH/two"; do sleep 0.02; done;"#;
    let ws = served(meet);
    flow(&ws, "one", "one", "one");
    flow(&ws, "two", "two", "two");
    ws.orc("env up two").succeeds();
    let reports = ["one", "two"]
        .map(|name| ws.spawn(&format!("qa {name} --json")))
        .map(|qa| qa.wait().succeeds().json());
    for (name, report) in ["one", "two"].into_iter().zip(&reports) {
        assert_eq!(report["verdict"], "pass");
        assert_eq!(
            each(&report["steps"], "kind"),
            ["check", "check", "service", "across"]
        );
        assert_eq!(
            report["commits"],
            json!({"api": ws.repo("api").tip(name), "ui": ws.repo("ui").tip(name)})
        );
        let kept: Value =
            serde_json::from_str(&ws.read(&format!(".orc/{name}/files/qa/verdict.json"))).unwrap();
        assert_eq!(kept["commits"], report["commits"]);
        assert!(
            ws.root()
                .join(format!("ui/.orc/{name}/files/qa/2-check.log"))
                .exists()
        );
    }
    assert_ne!(
        reports[0]["steps"][2]["detail"],
        reports[1]["steps"][2]["detail"]
    );
    assert_eq!([is_up(&ws, "one"), is_up(&ws, "two")], [false, true]);
    ws.orc("env down two").succeeds();
}

#[test]
fn a_failure_becomes_one_task_which_holds_the_landing_until_it_is_fixed() {
    let ws = served("");
    flow(&ws, "one", "hello", "bye");
    let failed = ws.orc("qa --json").exits(1).json();
    assert_eq!(
        each(&ws.orc("qa --json").exits(1).json()["tasks"], "id"),
        each(&failed["tasks"], "id")
    );
    ws.orc("land").exits(3);
    ws.worker(r#"test "$ORC_ROLE" = fixer; printf hello >wanted; ok"#)
        .orc("resume --land")
        .succeeds()
        .says("QA: pass");
    assert_eq!(ws.repo("ui").read("wanted"), "hello");
}

#[test]
fn a_repos_own_failure_is_fixed_there() {
    let ws = finished_flow();
    ws.checks([NOT_BROKEN])
        .worktree("api", "feat/sso")
        .commit("broken", "the reason\n");
    ws.orc("qa").exits(1).says("the reason");
    ws.worker(r#"grep 'the reason' "$PROMPT"; if test "$ORC_ATTEMPT" = 2; then rm broken; else touch try; fi; ok"#);
    ws.orc("resume").succeeds();
    ws.orc("qa").succeeds();
}

#[test]
fn a_service_that_does_not_come_up_fails_with_its_last_lines() {
    let ws = finished_flow();
    ws.config("[services.api]\nrepo = 'api'\ncommand = 'echo no database; exit 1'");
    let report = ws.orc("qa --json").exits(1).says("no database").json();
    assert_eq!(report["tasks"][0]["repo"], "api");
}

#[test]
fn an_agent_walks_the_acceptance_lines_and_states_no_verdict() {
    let ws = finished_flow();
    ws.worker(r#"marker '{"status":"ok","artifact":"pass","findings":[]}'"#);
    ws.orc("qa --walk")
        .exits(1)
        .says("a wrong password gives 401")
        .says("did not try it");
    ws.orc("qa").exits(1).says("did not try it");
    ws.worker(
        r#"grep '1. a wrong password' "$PROMPT"; echo 401 >"$ORC_EVIDENCE/seen"; ln -s "$HOME/.gitconfig" "$ORC_EVIDENCE/link"
           marker '{"status":"ok","findings":[{"line":1,"passed":true,"evidence":"curl gave 401"}]}'"#,
    );
    ws.orc("qa --walk").succeeds();
    assert_eq!(ws.read(".orc/feat-sso/files/qa/walk/seen"), "401");
    assert!(!ws.root().join(".orc/feat-sso/files/qa/walk/link").exists());
    assert!(
        ws.read(".orc/feat-sso/files/qa/report.md")
            .contains("curl gave 401")
    );
    assert_eq!(
        each(&ws.orc("qa --json").succeeds().json()["steps"], "kind"),
        ["check", "check"]
    );
}

/// Has an agent find the flow's acceptance line broken, and closes the task that was to fix it.
fn fail_the_walk(ws: &Workspace, flags: &str) {
    ws.worker(r#"marker '{"status":"ok","findings":[{"line":1,"passed":false,"evidence":"it gave 200"}]}'"#);
    let report = ws.orc(&format!("qa --walk --json {flags}")).exits(1).json();
    ws.orc("land --json").exits(3).error("unfinished");
    ws.orc(&format!("task close {}", each(&report["tasks"], "id")[0]))
        .succeeds();
}

#[test]
fn closing_the_task_does_not_take_back_a_failed_verdict() {
    for flags in ["", "--repo api"] {
        let ws = finished_flow();
        fail_the_walk(&ws, flags);
        ws.orc("land --json")
            .exits(3)
            .says("a wrong password gives 401")
            .error("qa_failed");
        ws.terminal("land")
            .expect("gives 401")
            .expect("Land it anyway?")
            .send("n")
            .wait()
            .exits(3);
        assert!(!ws.repo("api").has("main", "t-1.txt"));
        ws.orc("land --yes").succeeds().says("has failed QA");
    }
}

#[test]
fn a_failed_verdict_is_mentioned_until_qa_passes() {
    let (ws, _github) = crate::ship::finished();
    fail_the_walk(&ws, "");
    ws.orc("ship --yes").succeeds().says("has failed QA");
    ws.worktree("api", "feat/sso").commit("fixed", "");
    ws.orc("ship --yes")
        .succeeds()
        .says("failed QA at earlier commits");
    ws.worker(r#"marker '{"status":"ok","findings":[{"line":1,"passed":true,"evidence":"it gave 401"}]}'"#);
    ws.orc("qa").succeeds();
    ws.orc("land").succeeds().omits("failed QA");
}

#[test]
fn a_failed_verdict_on_earlier_commits_is_only_mentioned() {
    let ws = finished_flow();
    fail_the_walk(&ws, "");
    ws.worktree("api", "feat/sso").commit("fixed", "");
    ws.orc("land")
        .succeeds()
        .says("failed QA at earlier commits");
}
