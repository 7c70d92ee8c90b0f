//! A flow's worktree is set up, and its services keep their ports and data.

use std::net::TcpListener;

use orc_testkit::{Output, Workspace, has_namespaces, web};
use serde_json::json;

/// A lone repo whose service serves its files, and counts its starts in the ignored `data/starts`.
fn served() -> Workspace {
    let ws = Workspace::lone();
    ws.repo("app").commit(".gitignore", "data\ndist\n");
    let command = format!(
        "echo starting; mkdir -p data; printf x >> data/starts; {}",
        web::serve()
    );
    ws.config("repo.setup = 'mkdir -p dist; cp README.md dist/page'")
        .config(&format!(
            "services.web = {{ command = {}, env.DB = 'data/starts' }}",
            json!(command)
        ))
        .orc("start feat/x")
        .succeeds();
    ws
}

fn up(ws: &Workspace) -> u64 {
    let report = ws.orc("env up --json").succeeds().json();
    report["ports"]["ORC_PORT_WEB"].as_u64().unwrap()
}

fn exec(ws: &Workspace, script: &str) -> Output {
    ws.command("env exec -- sh -c").arg(script).run()
}

#[test]
fn edits_are_served_on_the_same_port_and_data_that_checks_never_see() {
    let ws = served();
    let port = up(&ws);
    ws.orc("env up").succeeds().says("already up");
    ws.worktree("app", "feat/x").write("README.md", "edited");
    assert_eq!(up(&ws), port);
    assert_eq!(web::get(port, "/dist/page").unwrap(), "edited");
    assert_eq!(web::get(port, "/data/starts").unwrap(), "xx");

    let check = format!(
        r#"test "$({})" = x"#,
        web::fetch("http://127.0.0.1:$ORC_PORT_WEB/data/starts")
    );
    ws.config(&format!("gate.checks = [{}]", json!(check)))
        .orc("qa")
        .succeeds();

    ws.orc("env down").succeeds();
    ws.orc("cleanup --pool").succeeds();
    let other_program = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    ws.orc("env up")
        .exits(1)
        .says(&format!("another program is using port {port}"));
    drop(other_program);
    assert_eq!(up(&ws), port);
    assert_eq!(web::get(port, "/data/starts").unwrap(), "xxx");

    let tree = ws.orc("env exec --json -- pwd").succeeds().json()["stdout"].clone();
    let tree = std::path::Path::new(tree.as_str().unwrap().trim());
    assert!(tree.exists());
    ws.orc("cleanup feat/x --force").succeeds();
    assert!(!tree.exists());
}

#[test]
fn what_a_command_has_built_or_edited_does_not_hide_the_worktrees_code() {
    let ws = served();
    let build = "mkdir -p dist; cp README.md dist/app.js; echo seed > dist/app.db";
    ws.config(&format!("repo.setup = '{build}'"));
    let port = up(&ws);
    exec(&ws, "echo old > dist/app.js; printf rows > dist/app.db")
        .succeeds()
        .omits("tracked");
    let worktree = ws.worktree("app", "feat/x");
    worktree.write("README.md", "edited");
    up(&ws);
    assert_eq!(web::get(port, "/dist/app.js").unwrap(), "edited");
    assert_eq!(web::get(port, "/dist/app.db").unwrap(), "rows");

    exec(&ws, "echo formatted > README.md")
        .succeeds()
        .says("not in the flow's worktree: `README.md`");
    up(&ws);
    assert_eq!(web::get(port, "/README.md").unwrap(), "edited");
    ws.orc("env up").succeeds().says("already up");
}

#[test]
fn an_ignored_env_file_is_named_and_a_landed_flows_services_can_be_stopped() {
    let ws = served();
    let worktree = ws.worktree("app", "feat/x");
    worktree.commit(".gitignore", "data\ndist\n.env\n");
    worktree.write(".env", "A=1");
    ws.orc("env up").succeeds().says("do not get `.env`");
    ws.checks(["true"]).orc("land").succeeds();
    ws.orc("env down").succeeds().says("are down");
}

#[test]
fn logs_and_commands_work_while_the_services_run_and_after() {
    let ws = served();
    ws.orc("env logs").exits(1).says("have not been started");
    exec(&ws, "true").exits(1).says("orc env up feat/x");
    up(&ws);
    let script = format!(
        "cat $DB; {}; exit 7",
        web::fetch("http://127.0.0.1:$PORT/README.md")
    );
    exec(&ws, &script).exits(7).says("x# app");
    ws.program("sh", "-c")
        .arg(r#"echo typed | "$0" env exec -- tr a-z A-Z"#)
        .arg(env!("CARGO_BIN_EXE_orc"))
        .run()
        .succeeds()
        .says("TYPED");
    ws.orc("env logs --service wbe").exits(2).says("`web`");

    let mut follow = ws.spawn("env logs --follow");
    assert_eq!(follow.first_line().trim(), "web | starting");
    let mut command = ws.spawn("env exec -- sh -c 'echo begun; sleep 600'");
    command.first_line();
    ws.orc("env down").succeeds();
    follow.wait().succeeds();
    command.wait().exits(1).says("were stopped");
    ws.orc("env logs --service web")
        .succeeds()
        .says("GET /README.md 200");
    exec(&ws, "cat $DB").succeeds().says("services are down");
}

#[test]
fn what_setup_leaves_in_a_worktree_is_nobodys_work_and_cannot_steer_git() {
    let ws = Workspace::lone();
    let setup = "mkdir -p node_modules sub/.git; touch node_modules/dep sub/.git/config .envrc; \
                 echo made > lock; echo more >> README.md; git rev-parse HEAD > head; \
                 case $PWD in */.worktrees/*) echo 'gitdir: sub/.git' > .git ;; esac; true";
    ws.config(&format!("repo.setup = {}", json!(setup)))
        .orc("start feat/x")
        .succeeds()
        .says("changed the tracked `README.md`");
    let worktree = ws.worktree("app", "feat/x");
    assert_eq!(
        worktree.git("ls-files --others --modified --exclude-standard"),
        "head\nlock"
    );
    assert!(worktree.path().join("node_modules/dep").exists());
    assert!(!worktree.path().join("sub").exists());
    if has_namespaces() {
        assert_eq!(worktree.read("head").trim(), worktree.tip("HEAD"));
    }

    ws.config("repo.setup = 'true'")
        .checks(["true"])
        .worker("echo mine > lock; ok");
    ws.orc("task add Lock --flow feat/x").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(worktree.read("lock").trim(), "mine");
    ws.orc("land").succeeds().omits("uncommitted");
    worktree.write("head", "a person's edit");
    ws.orc("cleanup")
        .exits(3)
        .says("uncommitted changes to `head`");
}

#[test]
fn a_run_says_when_the_install_in_a_worktree_is_outdated() {
    let ws = Workspace::lone();
    ws.config("repo.setup = 'true'").checks(["true"]);
    ws.orc("start feat/x").succeeds();
    ws.worker("echo requests > requirements.txt; ok");
    ws.orc("task add Depend --flow feat/x").succeeds();
    ws.orc("run")
        .succeeds()
        .says("`requirements.txt` has changed in the worktree");
    ws.orc("run").succeeds().omits("has changed in");
}

#[test]
fn a_setup_that_fails_in_the_worktree_does_not_stop_the_flow() {
    let ws = Workspace::lone();
    ws.config("repo.setup = 'touch half; echo no such package | tr a-z A-Z; exit 1'")
        .orc("start feat/x")
        .succeeds()
        .says("is not set up")
        .says("NO SUCH PACKAGE");
    ws.orc("cleanup feat/x").succeeds();
}
