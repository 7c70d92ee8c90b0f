//! `orc resume`, edits to a plan, and `orc plan --check`.

use orc_testkit::Workspace;

use crate::fixtures::{PLAN, each, finished_flow, planned_flow, two_repos};

const KEPT_PLAN: &str = ".orc/feat-sso/files/plan.md";
const THIRD: &str = "\n### Slice 3 — Logout\n- repo: ui\n";

fn titles(ws: &Workspace) -> Vec<String> {
    each(&ws.orc("task list --all --json").json(), "title")
        .into_iter()
        .map(Into::into)
        .collect()
}

#[test]
fn from_a_member_every_repo_resumes_unless_narrowed() {
    let ws = planned_flow();
    ws.orc_in("ui", "resume --repo api").succeeds();
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["closed/landed", "open"]
    );
    ws.orc_in("api", "resume")
        .succeeds()
        .says("orc land feat/sso");
    assert_eq!(ws.state("t-2"), "closed/landed");
}

#[test]
fn a_new_slice_in_either_copy_is_added_and_closed_ones_stay() {
    for copy in [KEPT_PLAN, "plan.md"] {
        let ws = finished_flow();
        ws.write(
            copy,
            &(PLAN.replace("Hash before", "Salt and hash before") + THIRD),
        );
        ws.orc("run").succeeds().says("orc resume");
        let plan = ws.orc("resume --json").succeeds().json()["plan"].take();
        assert_eq!(
            plan.to_string(),
            r#"{"added":["t-3"],"changed":[],"removed":[],"stay_closed":["t-1"]}"#
        );
        assert_eq!(ws.attempts(), ["t-1#1", "t-2#1", "t-3#1"]);
        assert!(ws.read(KEPT_PLAN).contains("Logout"));
        assert!(ws.orc("resume --json").succeeds().json()["plan"].is_null());
    }
}

#[test]
fn open_slices_follow_the_plan_through_renumbering_and_removal() {
    let ws = planned_flow();
    let plan = "# Single sign-on\n### Slice 1: Schema\n- repo: api\n### Slice 2: Token endpoint\n- repo: api\n\nUse argon2.\n";
    ws.write(KEPT_PLAN, plan)
        .orc("resume --json")
        .exits(3)
        .error("contract_changed");
    assert!(ws.attempts().is_empty());
    ws.write(
        KEPT_PLAN,
        &format!("{plan}## Cross-repo contract\nPOST /token\nanswers 201.\n"),
    )
    .orc("resume")
    .succeeds();
    assert_eq!(titles(&ws), ["Token endpoint", "Login form", "Schema"]);
    assert_eq!(ws.attempts(), ["t-3#1", "t-1#1"]);
    assert_eq!(ws.state("t-2"), "closed/done");
    crate::fixtures::assert_mentions(&ws.prompt("t-1"), &["Use argon2.", "answers 201."]);
}

#[test]
fn a_faulty_edit_changes_nothing() {
    let ws = planned_flow();
    ws.write(KEPT_PLAN, &format!("{PLAN}{THIRD}- depends_on: [9]\n"))
        .orc("resume")
        .exits(2)
        .says("line 25");
    assert_eq!(titles(&ws).len(), 2);
    assert!(ws.attempts().is_empty());
    assert!(ws.read(KEPT_PLAN).contains("Logout"));
}

#[test]
fn two_different_edits_need_a_choice_and_the_loser_is_kept() {
    let ws = planned_flow();
    ws.write(KEPT_PLAN, &format!("{PLAN}\nMine.\n"))
        .write("plan.md", &format!("{PLAN}{THIRD}"));
    ws.orc("resume --json").exits(3).error("two_plans");
    ws.orc("resume --plan plan.md").succeeds();
    assert_eq!(titles(&ws).len(), 3);
    assert!(ws.read(&format!("{KEPT_PLAN}.bak")).ends_with("Mine."));
}

#[test]
fn another_plan_in_the_same_file_is_no_edit() {
    let ws = planned_flow();
    ws.write("plan.md", &format!("# Single sign-on\n{THIRD}"));
    let resumed = ws.orc("resume").succeeds().says("so it is ignored");
    assert_eq!(resumed.stderr.matches("so it is ignored").count(), 1);
    assert_eq!(titles(&ws), ["Token endpoint", "Login form"]);
}

#[test]
fn a_worker_builds_on_a_persons_commit_and_a_lost_worktree_comes_back() {
    let ws = planned_flow();
    ws.worktree("api", "feat/sso").commit("by-hand", "mine");
    std::fs::remove_dir_all(ws.worktree("api", "feat/sso").path()).unwrap();
    ws.worker(r#"cat by-hand > seen || true; ok"#)
        .orc("resume")
        .succeeds();
    assert_eq!(ws.worktree("api", "feat/sso").read("seen"), "mine");
}

#[test]
fn a_task_outside_a_flow_waits_until_that_flow_has_landed() {
    let ws = finished_flow();
    ws.orc("task add Docs --repo api --depends-on t-1")
        .succeeds();
    ws.orc("run t-3").exits(3);
    ws.orc("land").succeeds();
    ws.orc("run t-3").succeeds();
}

#[test]
fn a_check_names_every_problem_with_its_line() {
    let ws = two_repos();
    let plan = "\
### Slice 1: A
- repo: aip
### Slice 2: B
- repo: ui
- depends_on: [3, 7]
### Slice 3: C
- repo: ui
- depends_on: [2]
### Slice 3: D
- repo: ui
### Slice 4: E
- repo: api
- parallel_group: x
- touchpoints: src/
### Slice 5: F
- repo: api
- parallel_group: x
- touchpoints: src/a.rs
";
    ws.write("plan.md", plan)
        .orc("plan --check plan.md")
        .exits(2)
        .says("5 problems")
        .says("did you mean `api`?");
    let problems = ws
        .orc("plan --check plan.md --json")
        .exits(2)
        .error("plan")
        .json()["problems"]
        .take();
    let lines: Vec<_> = problems
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| problem["line"].as_u64().unwrap())
        .collect();
    assert_eq!(lines, [2, 5, 5, 9, 18]);
    assert!(!ws.root().join(".orc").exists());
}

#[test]
fn a_plan_reads_the_same_as_windows_saves_it() {
    let ws = two_repos();
    let read = |bytes: Vec<u8>| {
        std::fs::write(ws.root().join("plan.md"), bytes).unwrap();
        ws.orc("plan --check plan.md --json").succeeds().json()
    };
    let windows = format!("\u{feff}{}", PLAN.replace('\n', "\r\n"));
    let clean = read(PLAN.into());
    assert_eq!(
        each(&clean["plan"]["slices"], "title"),
        ["Token endpoint", "Login form"]
    );
    assert_eq!(
        read(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        clean
    );
    assert_eq!(read(windows.into()), clean);
}

#[test]
fn an_unclosed_comment_and_an_unchosen_repo_are_problems() {
    let ws = two_repos();
    ws.write(
        "plan.md",
        &PLAN.replace("### Slice 2", "<!-- later\n### Slice 2"),
    )
    .orc("plan --check plan.md")
    .exits(2)
    .says("line 19");
    ws.write("plan.md", PLAN)
        .orc("plan --check plan.md --repo api")
        .exits(2)
        .says("`ui` is not among the chosen");
}

#[test]
fn an_edit_to_the_plan_that_orc_has_seen_survives_git_clean() {
    let ws = Workspace::lone();
    ws.repo("app").git("add --force orc.toml");
    ws.repo("app").commit("plan.md", "### Slice 1: One\n");
    ws.orc("start f --plan plan.md").succeeds();
    ws.write(
        ".orc/f/files/plan.md",
        "### Slice 1: One\n### Slice 2: Two\n",
    )
    .orc("status")
    .succeeds();
    ws.repo("app").git("clean -fdx");
    ws.orc("resume --yes").succeeds();
    assert_eq!(titles(&ws), ["One", "Two"]);
}

#[test]
fn resume_takes_one_repo_flag_at_most() {
    planned_flow()
        .orc("resume --repo api --all-repos")
        .exits(2)
        .says("cannot be used with");
}
