//! Where git does something else for orc than for a person: the owner of a repo, and the attributes of a merge.

use orc_testkit::Workspace;

use crate::fixtures::{one_task, tasks, two_repos};

/// Has git take every repo for another user's, which needs no second user.
const AS_STRANGER: &str = "GIT_TEST_ASSUME_DIFFERENT_OWNER";

#[test]
fn another_users_repo_is_refused_until_the_user_trusts_it() {
    let ws = one_task();
    let app = ws.repo("app");
    ws.env(AS_STRANGER, "1");
    ws.orc("doctor").exits(1).says("belongs to another user");
    ws.orc("run --json").exits(1).error("dubious_ownership");
    let said = ws.orc("start feat").exits(1).stderr;
    assert_eq!(
        (app.branches(), ws.attempts().len()),
        (vec!["main".to_owned()], 0)
    );

    ws.program("sh", "-c")
        .arg(said.split('`').nth(1).unwrap())
        .run()
        .succeeds();
    ws.orc("run").succeeds();
    assert!(app.has("main", "t-1.txt"));
}

#[test]
fn a_member_of_another_user_stops_only_its_own_work() {
    let ws = two_repos();
    ws.repo("api").git(&format!(
        "config --global safe.directory '{}'",
        ws.repo("api").path().display()
    ));
    ws.env(AS_STRANGER, "1");
    ws.orc("start one --repo api").succeeds();
    ws.orc("start two --repo ui")
        .fails()
        .says("belongs to another user");
}

/// Two tasks that start together and each add a line to `docs/log`. The user's checkout is on the branch `side`.
fn run_two_appends(on_main: &str, on_side: &str) -> Workspace {
    let ws = tasks(2);
    let app = ws.repo("app");
    app.commit("docs/log", "start\n");
    app.commit("join.sh", "sort -u \"$1\" \"$2\" -o \"$1\"\n");
    app.git("config merge.join.driver 'sh join.sh %A %B'");
    app.commit("docs/.gitattributes", &format!("# main\n{on_main}\n"));
    app.git("switch --create side");
    app.commit("docs/.gitattributes", &format!("# side\n{on_side}\n"));
    ws.worker(r#"echo "$ORC_TASK" >> docs/log; raise "$ORC_TASK"; await t-1; await t-2; ok"#);
    ws.config("repo.base = 'main'\ngate.on_conflict = 'block'\nrun.workers = 2")
        .orc("run");
    ws
}

#[test]
fn a_merge_follows_the_attributes_of_the_target() {
    for attribute in ["log merge=union", "log merge=join"] {
        let log = run_two_appends(attribute, "")
            .repo("app")
            .show("main", "docs/log");
        assert!(
            log.contains("t-1") && log.contains("t-2"),
            "{attribute}: {log}"
        );
    }
}

#[test]
fn a_merge_ignores_the_attributes_of_the_users_branch() {
    let ws = run_two_appends("", "log merge=union");
    let mut states = [ws.state("t-1"), ws.state("t-2")];
    states.sort();
    assert_eq!(states, ["blocked/conflict", "closed/landed"]);
}
