//! `orc plan GOAL` and `orc flow`.

use orc_testkit::Workspace;

use crate::fixtures::{NOT_BROKEN, PLAN, two_repos};

/// Its planner writes [`PLAN`] after running `first`.
fn planning(first: &str) -> Workspace {
    let ws = two_repos();
    ws.agent(
        "drafter",
        &format!("{first}\ncat >\"$ORC_OUTPUT\" <<'END'\n{PLAN}END\nok"),
    );
    ws.config("roles.planner.agent = 'drafter'");
    ws
}

fn phase(ws: &Workspace) -> String {
    ws.orc("status --json --offline").succeeds().json()["flows"][0]["phase"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn a_plan_is_handed_back_until_it_is_valid_by_a_planner_that_cannot_write() {
    let ws = planning(
        r#"test -f api/README.md; test -f ui/README.md; if touch api/new; then exit 1; fi
           if ! raised once; then raise once; printf '### Slice 1 — X\n- repo: apo\n' >"$ORC_OUTPUT"; ok; exit; fi"#,
    );
    ws.write("plan.md", "mine")
        .orc("plan 'Add single sign-on' --all-repos --yes")
        .succeeds()
        .says("plan-2.md");
    assert!(ws.prompt("t-2").contains("there is no repo `apo`"));
    assert_eq!(
        [ws.read("plan.md"), ws.read("plan-2.md")],
        ["mine", PLAN.trim_end()]
    );
    assert_eq!(ws.repo("api").branches(), ["main"]);
    assert_eq!(
        ws.orc("status --json").json()["flows"]
            .as_array()
            .unwrap()
            .len(),
        0
    );
}

#[test]
fn a_file_that_lists_no_work_is_offered_to_the_planner() {
    let ws = planning("");
    ws.write("idea.md", "# Sign-on\n\nPeople should sign in only once.\n");

    ws.orc("flow --plan idea.md --all-repos")
        .exits(2)
        .says(r#"orc plan "$(cat idea.md)""#);
    assert!(ws.attempts().is_empty());

    ws.orc("flow --plan idea.md --all-repos --yes").succeeds();
    assert!(ws.prompt("t-1").contains("sign in only once"));
}

#[test]
fn a_checklist_gets_a_task_for_each_item_that_is_not_ticked() {
    let ws = Workspace::lone();
    let checklist = |second: &str| format!("- [x] T001 A\n- [{second}] T002 B\n- [ ] T003 C\n");
    ws.write("tasks.md", &checklist(" "));
    ws.orc("start feat/x --plan tasks.md").succeeds();
    assert_eq!(
        [&ws.task("t-1")["title"], &ws.task("t-2")["title"]],
        ["B", "C"]
    );

    ws.write("tasks.md", &checklist("x"));
    ws.orc("resume feat/x --yes").succeeds();
    assert_eq!(ws.attempts(), ["t-2#1"]);

    ws.write("done.md", "- [x] T001 A\n");
    ws.orc("start feat/y --plan done.md")
        .exits(2)
        .says("is ticked off");
}

#[test]
fn an_open_item_that_gets_no_task_is_listed() {
    let ws = Workspace::lone();
    ws.write("plan.md", "## Task 1: A\n## Later\n- [ ] Write the docs\n");
    for command in ["plan --check plan.md", "start feat/x --plan plan.md"] {
        ws.orc(command)
            .succeeds()
            .says("line 3: \"Write the docs\" is in no slice");
    }
}

#[test]
fn a_planner_waits_out_a_rate_limit_as_a_worker_does() {
    let ws = planning(
        r#"if ! raised once; then raise once; marker '{"status":"error","retry":"rate_limit"}'; exit; fi"#,
    );
    ws.config("run.backoff = '10ms'");

    ws.orc("plan 'Add single sign-on' --all-repos --yes")
        .succeeds()
        .says("again in 10ms");

    assert_eq!(ws.read("plan.md"), PLAN.trim_end());
}

#[test]
fn a_planner_that_cannot_sign_in_is_not_asked_again() {
    let ws = planning(r#"marker '{"status":"error","retry":"auth"}'; exit"#);

    ws.orc("plan 'Add single sign-on' --all-repos --yes")
        .exits(3)
        .says("sign in to the agent again");

    assert_eq!(ws.attempts().len(), 1);
}

#[test]
fn a_draft_waits_for_its_acceptance_and_is_not_paid_for_twice() {
    let ws = planning("");
    ws.orc("flow 'Add single sign-on' --all-repos")
        .exits(3)
        .says("orc resume feat/add-single-sign --yes");
    assert_eq!(
        (phase(&ws).as_str(), ws.repo("api").branches().len()),
        ("plan", 1)
    );
    ws.orc("flow 'Add single sign-on' --all-repos").exits(3);
    let done = ws.orc("resume --yes").succeeds().says("QA: pass");
    done.says("orc land feat/add-single-sign")
        .says("orc ship feat/add-single-sign");
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1", "t-3#1"]);
    assert_eq!(
        (phase(&ws).as_str(), ws.repo("api").has("main", "t-2.txt")),
        ("ship", false)
    );
    assert!(
        ws.read(".orc/feat-add-single-sign/files/checkpoint.md")
            .contains("7 of 9")
    );
    ws.config("gate.checks = ['false']\nqa.rounds = 0")
        .orc("resume")
        .exits(3)
        .says("QA: fail");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU sed")]
fn the_user_can_edit_a_plan_or_cancel_it() {
    let ws = planning("");
    let mut terminal = ws.terminal("flow Sso --all-repos");
    terminal
        .expect("Go on with this plan?")
        .pick(2)
        .wait()
        .exits(3);
    ws.orc("resume").exits(2);

    ws.env("EDITOR", "sed -i s/Token/Session/");
    let mut terminal = ws.terminal("flow Sso --all-repos");
    terminal
        .expect("Go on with this plan?")
        .pick(1)
        .expect("Session endpoint")
        .expect("Go on with")
        .pick(0);
    terminal.wait().succeeds();
    assert_eq!(
        ws.repo("api").subjects("main..feat/sso"),
        ["Session endpoint"]
    );
}

#[test]
fn a_goal_goes_through_an_rfc_to_its_landing_and_cleanup() {
    let ws = planning(
        r#"if grep -q 'Write an RFC' "$PROMPT"; then echo 'Use tokens.' >"$ORC_OUTPUT"; ok; exit; fi"#,
    );
    let report = ws
        .orc("flow Sso --rfc --all-repos --land --yes --json")
        .succeeds()
        .json();
    assert!(ws.prompt("t-2").contains("Use tokens."));
    assert_eq!(
        [&report["flow"]["status"], &report["qa"]["verdict"]],
        ["completed", "pass"]
    );
    assert!(ws.repo("api").has("main", "t-3.txt") && ws.repo("ui").has("main", "t-4.txt"));
    assert_eq!(ws.repo("ui").branches(), ["main"]);
    assert_eq!(ws.task("t-1")["flow"], report["flow"]["id"]);
    assert!(
        !ws.root().join(".orc/feat-sso").exists() && !ws.root().join("api/.orc/feat-sso").exists()
    );
    assert_eq!(
        ws.read(&format!(
            ".orc/logs/{}/rfc.md",
            report["flow"]["id"].as_str().unwrap()
        )),
        "Use tokens."
    );
}

#[test]
fn with_a_plan_only_the_slices_have_workers() {
    let ws = planning("exit 1");
    ws.config("gate.checks = ['test -e ui/fixed']");
    ws.write("plan.md", PLAN)
        .orc("flow --plan plan.md --all-repos --land")
        .exits(3)
        .says("QA: fail");
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1"]);
    assert_eq!(ws.repo("api").subjects("main").len(), 1);
}

#[test]
fn a_failure_across_repos_goes_to_each_suspect_in_turn() {
    let ws = planning("");
    ws.agent(
        "fixing",
        r#"if test "$ORC_REPO" = ui; then touch fixed; fi; ok"#,
    );
    ws.config("gate.checks = ['test -e ui/fixed']\nroles.fixer.agent = 'fixing'");
    ws.orc("flow Sso --all-repos --land --yes").succeeds();
    assert_eq!(
        [ws.state("t-4"), ws.state("t-5")],
        ["closed/done", "closed/landed"]
    );
    assert!(ws.repo("ui").has("main", "fixed"));
}

#[test]
fn a_flow_that_cannot_work_is_refused_before_any_agent_runs() {
    let ws = planning("");
    ws.orc("flow Sso --all-repos --ship --yes").exits(2);
    ws.orc("flow Sso --all-repos --branch 'a..b' --yes --json")
        .exits(2)
        .error("bad_branch");
    ws.orc("flow ' ' --all-repos --yes").exits(2);
    ws.orc("flow Sso --yes --json")
        .exits(3)
        .error("choose_repos");
    assert!(ws.attempts().is_empty());
    assert_eq!(
        ws.orc("status --json").json()["flows"]
            .as_array()
            .unwrap()
            .len(),
        0
    );
}

#[test]
fn a_fresh_workspace_is_offered_init() {
    let ws = two_repos().unconfigured();
    ws.repo("api").commit("Makefile", "test:\n\ttrue\n");
    ws.orc("fan-out --exec 'touch x' --branch b --repo api")
        .exits(3)
        .says("--yes");
    assert!(!ws.root().join("orc.toml").exists());
    ws.orc("fan-out --exec true --branch b --repo api --yes")
        .succeeds();
    assert!(ws.read("orc.toml").contains("make test"));
}

#[test]
fn a_draft_can_be_given_up() {
    let ws = planning("");
    ws.orc("flow Sso --all-repos").exits(3);
    ws.orc("status").says("orc resume feat/sso");
    ws.orc("cleanup feat/sso").exits(3);
    ws.orc("cleanup feat/sso --force").succeeds();
    ws.orc("resume feat/sso").exits(2);
}

#[test]
fn each_role_has_a_template_that_the_workspace_can_replace() {
    let ws = two_repos();
    ws.checks([NOT_BROKEN]).config(
        "roles.implementer.prompt = 'In {{ repo }} at {{ repoPath }} beside {{ siblingRepos[0] }}: {{ crossRepoContract }}'",
    );
    ws.worker(r#"grep "In $ORC_REPO at $ORC_REPO_PATH beside .*: POST /token" "$PROMPT"; echo "$ORC_ROLE" >role; ok"#);
    ws.write("plan.md", PLAN)
        .orc("flow --plan plan.md --branch b --all-repos")
        .succeeds();
    assert_eq!(ws.repo("ui").show("b", "role"), "implementer");
    ws.config("roles.fixer.prompt = '{{ repos }}'")
        .orc("status")
        .exits(2)
        .says("did you mean `repo`");
}

#[test]
fn a_flow_that_is_killed_in_each_phase_resumes_there() {
    let ws = planning(
        r#"echo planner >>"$SCRATCH/paid"
 if grep -q 'Write an RFC' "$PROMPT"; then echo 'Use tokens.' >"$ORC_OUTPUT"; ok; exit; fi"#,
    );
    let github = crate::ship::host(&ws, &["api", "ui"]);
    ws.agent(
        "walker",
        r#"echo walker >>"$SCRATCH/paid"
 marker '{"status":"ok","findings":[{"line":1,"passed":true,"evidence":"401"}]}'"#,
    );
    ws.config("repo.landing = 'pr'\nqa.walk = true\nroles.qa.agent = 'walker'");
    // The first place is before the flow's request is stored, and the second just after.
    ws.command("flow Sso --rfc --all-repos --land --yes")
        .env("ORC_CRASH_AT", "2")
        .run();
    let (mut phases, mut place) = (vec![phase(&ws)], 2);
    while ws
        .command("resume --yes")
        .env("ORC_CRASH_AT", place.to_string())
        .run()
        .code()
        .is_none()
    {
        let now = phase(&ws);
        place = if phases.last() == Some(&now) {
            place + 2
        } else {
            2
        };
        phases.push(now);
    }
    phases.dedup();
    assert_eq!(
        phases,
        [
            "triage",
            "rfc",
            "plan",
            "start",
            "implement",
            "qa",
            "ship",
            "address",
            "cleanup"
        ]
    );
    // Every second place is just after a commit, so no agent has ended unrecorded.
    assert_eq!(ws.evidence("paid"), "planner\nplanner\nwalker");
    let tasks = ws.orc("task list --all --json").json();
    let slices = tasks
        .as_array()
        .unwrap()
        .iter()
        .filter(|task| task["slice"].is_number());
    assert_eq!(Vec::from_iter(slices.map(|task| &task["attempts"])), [1, 1]);
    for repo in ["api", "ui"] {
        let states: Vec<_> = orc_testkit::forge::TestForge::pulls(&github, repo)
            .into_iter()
            .map(|pull| pull.state)
            .collect();
        assert_eq!(
            (states, ws.repo(repo).branches()),
            (vec!["merged"], vec!["main".into()])
        );
    }
}

#[test]
fn the_same_goal_with_other_repos_is_taken_until_a_draft_depends_on_the_first() {
    let ws =
        planning(r#"if ! raised once; then raise once; echo 'No marker' >"$ORC_OUTPUT"; exit; fi"#);
    ws.orc("flow Sso --repo api").exits(1).says("t-1-output.md");
    assert_eq!(ws.read(".orc/logs/t-1-output.md"), "No marker");
    ws.orc("flow Sso --all-repos")
        .exits(3)
        .says("the plan waits for you");
    ws.orc("flow Sso --repo api --yes")
        .exits(2)
        .says("in `api`, `ui`");
    ws.orc("flow Sso --all-repos --rfc --yes")
        .exits(2)
        .says("without an RFC");
    ws.config(
        "qa.walk = true\nroles.qa.agent = 'absent'\nagents.absent.command = ['no-such-agent']",
    );
    ws.orc("flow Other --all-repos --yes")
        .exits(2)
        .says("no-such-agent");
    assert_eq!(
        ws.orc("task list --all --json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}
