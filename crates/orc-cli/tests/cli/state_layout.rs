//! The files under `.orc`, what orc shares of them with the orc plugin, and workspaces that move.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{
    PLAN, assert_mentions, each, finished_flow, one_task, planned_flow, text, two_repos,
};

fn json_at(ws: &Workspace, path: &str) -> Value {
    serde_json::from_str(&ws.read(path)).unwrap()
}

#[test]
fn the_registry_has_every_field() {
    let ws = two_repos();
    let origin = ws.repo("api").add_origin();
    ws.repo("api")
        .git("remote set-url origin https://me:secret@example.invalid/api.git");
    ws.repo("api").git(&format!(
        "config 'url.{}.insteadOf' https://me:secret@example.invalid/api.git",
        origin.path().display()
    ));
    let id = ws
        .write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos --json")
        .succeeds()
        .json()["id"]
        .clone();

    let mut registry = json_at(&ws, ".orc/orc.json");
    for stamp in ["created_at", "updated_at"] {
        assert!(text(&registry["sessions"][0][stamp].take()).ends_with('Z'));
    }
    assert_eq!(
        text(&registry["sessions"][0]["contractHash"].take()).len(),
        64
    );
    let state = |repo: &str, slice: u32| {
        let worktree = format!(".orc/.worktrees/{repo}/feat-sso");
        json!({"repoPath": repo, "worktree": worktree, "currentSlice": slice, "prUrl": null, "base": "main"})
    };
    let expected = json!({
        "schemaVersion": 2, "context": "workspace", "workspaceName": "myapp", "workspaceRoot": ws.root(),
        "repos": [
            {"name": "api", "path": ws.root().join("api"), "remote": "https://example.invalid/api.git"},
            {"name": "ui", "path": ws.root().join("ui"), "remote": null},
        ],
        "sessions": [{
            "session_id": id, "command": "flow", "scope": "workspace", "branch": "feat/sso", "branchSanitized": "feat-sso",
            "branchSuffix": null, "contractHash": null, "repos": ["ui", "api"], "planPath": ".orc/feat-sso/files/plan.md",
            "perRepoState": {"api": state("api", 1), "ui": state("ui", 2)}, "linkedPRs": [],
            "current_phase": 5, "total_phases": 9, "status": "in_progress", "created_at": null, "updated_at": null,
        }],
    });
    assert_eq!(registry, expected);
}

#[test]
fn a_member_has_a_link_its_own_pages_and_no_plan() {
    let ws = finished_flow();
    assert_eq!(ws.read(".orc/feat-sso/files/plan.md"), PLAN.trim_end());
    assert_mentions(
        &ws.read(".orc/feat-sso/files/progress.md"),
        &["[x] Slice 1: Token endpoint", "[x] Slice 2"],
    );
    assert_mentions(
        &ws.read(".orc/feat-sso/files/checkpoint.md"),
        &["phase: 7 of 9", "## api", "## ui"],
    );
    assert_mentions(
        &ws.read("api/.orc/feat-sso/files/checkpoint.md"),
        &["current slice: 1", "tasks closed: 1 of 1"],
    );
    assert!(
        !ws.read("api/.orc/feat-sso/files/progress.md")
            .contains("Login form")
    );
    assert!(!ws.root().join("api/.orc/feat-sso/files/plan.md").exists());

    let id = json_at(&ws, ".orc/orc.json")["sessions"][0]["session_id"].clone();
    let link = json!({"scope": "workspace-member", "workspaceRoot": "../../..", "workspaceName": "myapp", "sessionId": id, "branch": "feat/sso"});
    assert_eq!(json_at(&ws, "api/.orc/feat-sso/workspace-link.json"), link);
    assert_eq!(
        each(&json_at(&ws, "api/.orc/orc.json")["sessions"], "scope"),
        ["workspace-member"]
    );
    assert_eq!(ws.repo("api").status(), "");
    assert_eq!(
        ws.orc_in("api", "status --json").succeeds().json()["flows"][0]["id"],
        id
    );
}

#[test]
fn a_lone_repo_has_the_plan_and_no_link() {
    let ws = Workspace::lone();
    std::fs::write(ws.scratch().join("plan.md"), "### Slice 1: Only\n").unwrap();
    ws.command("start fix --plan")
        .arg(ws.scratch().join("plan.md"))
        .run()
        .succeeds();
    assert_eq!(ws.read(".orc/fix/files/plan.md"), "### Slice 1: Only");
    assert_eq!(
        each(&json_at(&ws, ".orc/orc.json")["sessions"], "scope"),
        ["repo"]
    );
    assert!(!ws.root().join(".orc/fix/workspace-link.json").exists());
    assert_eq!(ws.repo("app").status(), "");
}

#[test]
fn suffixes_and_overrides_are_recorded() {
    let ws = two_repos();
    ws.repo("api").git("branch x");
    ws.repo("api").commit_on("x", "old", "");
    ws.orc("start x --all-repos --on-collision suffix-all")
        .succeeds();
    ws.orc("start x --all-repos --on-collision suffix-conflicting")
        .succeeds();
    let sessions = json_at(&ws, ".orc/orc.json")["sessions"].take();
    assert_eq!(
        [&sessions[0]["branch"], &sessions[0]["branchSuffix"]],
        ["x-2", "-2"]
    );
    assert_eq!(
        [
            &sessions[1]["branch"],
            &sessions[1]["perRepoState"]["api"]["branch"]
        ],
        ["x", "x-api"]
    );
    assert_eq!(sessions[1]["perRepoState"]["ui"].get("branch"), None);
}

#[test]
fn views_follow_a_run_as_it_goes_and_come_back_after_git_clean() {
    let ws = planned_flow();
    ws.worker(r#"test "$ORC_REPO" = api || await go; touch "$ORC_TASK"; ok"#);
    let mut run = ws.spawn("run");
    run.until("the first slice shows as closed", || {
        ws.read(".orc/feat-sso/files/progress.md")
            .contains("[x] Slice 1")
    });
    ws.raise("go");
    run.wait().succeeds();

    ws.repo("api").git("clean -fdx");
    ws.orc("status").succeeds();
    assert_eq!(
        json_at(&ws, "api/.orc/feat-sso/workspace-link.json")["branch"],
        "feat/sso"
    );
}

#[test]
fn each_of_the_plugins_registries_is_read_kept_and_backed_up() {
    let shapes = [
        json!({"note": 1, "sessions": [{"session_id": "P", "branch": "fix/old", "current_phase": 5, "extra": [1]}]}),
        json!({"note": 1, "schemaVersion": 2, "sessions": [{"session_id": "P", "scope": "repo", "branch": "fix/old", "current_phase": 5}]}),
        json!({"note": 1, "schema": 1, "sessions": [{"sessionId": "P", "gitBranch": "fix/old", "branch": "fix-old", "phase": 5}]}),
    ];
    for shape in shapes {
        let ws = two_repos();
        ws.write("api/.orc/orc.json", &shape.to_string())
            .write(".orc/orc.json", &shape.to_string());
        let session = ws.orc("status --json").succeeds().json()["plugin_sessions"][1].take();
        assert_eq!(
            ["branch", "phase", "scope"].map(|key| text(&session[key])),
            ["fix/old", "implement", "repo"]
        );
        assert_eq!(session["repos"], json!(["api"]));
        ws.orc("resume fix/old")
            .exits(3)
            .says("--on-collision adopt");

        ws.orc("start feat/new --all-repos").succeeds();
        for path in ["api/.orc/orc.json", ".orc/orc.json"] {
            let registry = json_at(&ws, path);
            assert_eq!([&registry["schemaVersion"], &registry["note"]], [2, 1]);
            assert_eq!(registry["sessions"][0], shape["sessions"][0]);
            assert_eq!(registry["sessions"][1]["branch"], "feat/new");
            let backup = ws
                .root()
                .join(format!("{path}.bak"))
                .exists()
                .then(|| json_at(&ws, &format!("{path}.bak")));
            assert_eq!(
                backup.as_ref(),
                shape.get("schemaVersion").is_none().then_some(&shape)
            );
        }
    }
}

#[test]
fn fields_that_others_add_to_orcs_own_entry_stay() {
    let ws = planned_flow();
    let mut registry = json_at(&ws, ".orc/orc.json");
    registry["sessions"][0]["ticket"] = json!("SSO-1");
    registry["repos"][0]["team"] = json!("core");
    ws.write(".orc/orc.json", &registry.to_string())
        .orc("run")
        .succeeds();
    let registry = json_at(&ws, ".orc/orc.json");
    assert_eq!(
        [
            &registry["sessions"][0]["ticket"],
            &registry["repos"][0]["team"]
        ],
        ["SSO-1", "core"]
    );
    assert_eq!(registry["sessions"][0]["current_phase"], 7);
}

#[test]
fn a_registry_that_is_broken_newer_or_tracked_loses_nothing() {
    let ws = two_repos();
    ws.repo("api").commit(".orc/orc.json", "{\"sessions\":[]}");
    ws.write(".orc/orc.json", "{ not json")
        .write("ui/.orc/orc.json", "{\"schemaVersion\":3}");
    ws.orc("start feat/x --all-repos").succeeds();
    assert_eq!(ws.read(".orc/orc.json"), "{ not json");
    assert_eq!(ws.read("ui/.orc/orc.json"), "{\"schemaVersion\":3}");
    assert_eq!(ws.repo("api").status(), "");
}

#[test]
fn a_members_own_plan_is_never_overwritten_and_can_be_evicted() {
    let ws = two_repos();
    ws.write("api/.orc/feat-x/files/plan.md", "mine");
    ws.orc("start feat/x --all-repos").exits(3).says("--evict");
    assert_eq!(ws.repo("ui").branches(), ["main"]);
    ws.orc("cleanup feat/x --evict --repo api").succeeds();
    ws.orc("start feat/x --all-repos").succeeds();
    assert_eq!(ws.read("api/.orc/.evicted/feat-x/files/plan.md"), "mine");
    assert!(
        ws.root()
            .join("api/.orc/feat-x/workspace-link.json")
            .exists()
    );
}

#[test]
fn a_link_in_either_place_with_an_absolute_root_leads_to_the_workspace() {
    for place in ["feat-x", "feat-x/files"] {
        let ws = two_repos();
        let elsewhere = ws.scratch().join("api");
        std::fs::rename(ws.root().join("api"), &elsewhere).unwrap();
        std::os::unix::fs::symlink(&elsewhere, ws.root().join("api")).unwrap();
        assert_eq!(ws.orc_in(&elsewhere, "context --json").json()["lone"], true);
        ws.write(
            &format!("api/.orc/{place}/workspace-link.json"),
            &json!({"workspaceRoot": ws.root()}).to_string(),
        );
        assert_eq!(
            ws.orc_in(&elsewhere, "context --json").json()["workspace_root"],
            json!(ws.root())
        );
    }
}

#[test]
fn cleanup_takes_the_pages_away_and_leaves_other_peoples_files() {
    let ws = finished_flow();
    ws.write("ui/.orc/feat-sso/files/qa/shot.png", "");
    ws.orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    for gone in [
        ".orc/feat-sso",
        "api/.orc/feat-sso",
        "ui/.orc/feat-sso/workspace-link.json",
    ] {
        assert!(!ws.root().join(gone).exists(), "{gone}");
    }
    assert!(
        ws.root()
            .join("ui/.orc/feat-sso/files/qa/shot.png")
            .exists()
    );
    assert_eq!(
        each(&json_at(&ws, ".orc/orc.json")["sessions"], "status"),
        ["completed"]
    );
    assert_eq!(json_at(&ws, "api/.orc/orc.json")["sessions"], json!([]));
}

#[test]
fn a_moved_workspace_carries_on() {
    let ws = planned_flow();
    ws.orc("run --repo api").succeeds();
    let moved = ws.scratch().join("renamed");
    std::fs::rename(ws.root(), &moved).unwrap();
    ws.orc_in(moved.join(".orc/.worktrees/ui/feat-sso"), "resume")
        .succeeds();
    ws.repo_at(moved.join(".orc/.worktrees/api/feat-sso"))
        .commit("by-hand", "");
    ws.orc_in(&moved, "land").succeeds();
    assert_eq!(
        ws.repo_at(moved.join("api")).files("main"),
        ["README.md", "by-hand", "t-1.txt"]
    );
    assert_eq!(
        json_at(&ws, moved.join(".orc/orc.json").to_str().unwrap())["workspaceName"],
        "renamed"
    );
    ws.orc_in(&moved, "cleanup").succeeds();
}

#[test]
fn a_lone_repo_renamed_after_a_crash_keeps_its_unsaved_work() {
    let ws = one_task();
    ws.worker("if raised begun; then ok; else touch early; raise begun; await never; fi");
    let mut run = ws.spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    run.kill();
    let moved = ws.scratch().join("renamed");
    std::fs::rename(ws.root(), &moved).unwrap();
    ws.orc_in(&moved, "run").succeeds();
    assert_eq!(ws.repo_at(moved).files("main"), ["README.md", "early"]);
}

#[test]
fn a_copied_workspace_leaves_the_original_alone() {
    let ws = planned_flow();
    let copy = ws.scratch().join("copy");
    ws.program("cp", "-a .").arg(&copy).run().succeeds();
    ws.orc_in(&copy, "run").succeeds();
    assert!(copy.join(".orc/.worktrees/api/feat-sso/t-1.txt").exists());
    assert_eq!(ws.worktree("api", "feat/sso").files("HEAD"), ["README.md"]);
    assert_eq!(ws.worktree("api", "feat/sso").status(), "");
}

#[test]
fn nothing_lands_unchecked_after_git_clean_has_taken_the_configuration() {
    let ws = one_task();
    let config = ws.read("orc.toml");
    ws.repo("app").git("clean -fdx");
    ws.orc("run").exits(2).says("orc.toml.last");
    assert_eq!(ws.read(".git/orc/orc.toml.last"), config);
}

#[test]
fn a_repo_brings_its_checks_and_its_saved_work_into_a_workspace() {
    let ws = two_repos().unconfigured();
    ws.write("api/orc.toml", "[repo]\nchecks = ['test ! -e bad']\n")
        .orc_in("api", "start old")
        .succeeds();
    ws.repo_at("api/.orc/.worktrees/api/old").write("draft", "");
    ws.orc_in("api", "cleanup old --force").succeeds();

    ws.orc("start new --all-repos").succeeds();
    ws.worktree("api", "new").commit("bad", "");
    ws.orc("land --json").exits(1).error("checks");
    let path = ws.orc_in("api", "restore sv-1 --json").succeeds().json()["path"].take();
    assert!(ws.repo_at(text(&path)).has("HEAD", "draft"));
}

#[test]
fn the_remotes_branches_count_at_the_start() {
    let ws = two_repos();
    let (api, origin) = (ws.repo("api"), ws.repo("api").add_origin());
    for branch in ["feat", "top"] {
        origin.git(&format!("branch {branch} main"));
    }
    api.git("branch feat");
    origin.commit_on("feat", "theirs", "");
    ws.orc("start feat --repo api").succeeds();
    assert!(api.has("feat", "theirs"));
    ws.orc("start top/x --repo api")
        .exits(3)
        .says("beside the branch `top`");
}
