//! What orc says and does when the sandbox refuses a job something, and `orc allow`.

use std::fs;

use orc_testkit::{HttpServer, Workspace};
use serde_json::Value;

use crate::fixtures::{assert_mentions, each, finished_flow, one_task, text};

/// A command that fails unless it gets the server's answer.
fn fetch(server: &HttpServer) -> String {
    format!("curl -fsS {}", server.url("/"))
}

/// A check that runs `command` only once `t-1` has done its work, so the base teaches orc nothing.
fn with_the_change(command: &str) -> String {
    format!("test ! -e t-1.txt || {{ {command}; }}")
}

/// Runs the command that orc suggests for a denial through a shell, as it is printed.
#[track_caller]
fn run_as_printed(ws: &Workspace, denial: &Value) -> orc_testkit::Output {
    let script = format!(r#"orc() {{ "$0" "$@"; }}; {}"#, text(&denial["command"]));
    let shell = ws.program("sh", "-c").arg(script);
    shell.arg(env!("CARGO_BIN_EXE_orc")).run().succeeds()
}

/// Runs `t-1`, which has to stop for one denial, and returns that.
#[track_caller]
fn run_into_denial(ws: &Workspace) -> Value {
    let run = ws.orc("run").exits(3).omits("without this task's change");
    assert_eq!(ws.state("t-1"), "blocked/denied", "{run}");
    let denial = ws.task("t-1")["denials"][0].clone();
    assert_eq!(denial["blocks"], true);
    run.says(text(&denial["command"]))
        .says(text(&denial["setting"]));
    denial
}

#[test]
fn a_check_that_is_refused_a_host_waits_and_needs_no_second_worker() {
    let ws = one_task();
    let server = HttpServer::remote("rates");
    ws.checks([with_the_change(&fetch(&server)).as_str()]);
    let denial = run_into_denial(&ws);
    let command = format!("orc allow {}", server.address);
    assert_eq!(denial["command"], *command);
    for view in ["status", "log t-1", "task show t-1"] {
        ws.orc(view).succeeds().says(&command);
    }
    assert!(server.requests().is_empty());

    run_as_printed(&ws, &denial).says("Ready for `orc run`: t-1");
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    ws.orc("status").succeeds().omits("Refused");
}

#[test]
fn a_custom_agent_gets_its_host_alone_and_continues_from_its_work() {
    let ws = one_task();
    let server = HttpServer::remote("answer");
    let fetch = fetch(&server);
    ws.worker(&format!(
        "echo step >> t-1.txt; {fetch} > got || exit 1; ok"
    ))
    .checks([with_the_change(&format!("! {fetch}")).as_str()]);
    let denial = run_into_denial(&ws);
    assert_eq!(denial["setting"], "agents.scripted.hosts");
    assert_eq!(ws.task("t-1")["attempts"], 0);
    assert!(ws.prompt("t-1").contains("You run in a sandbox"));

    // Until something changes, no worker is paid to meet the same refusal.
    ws.orc("run").exits(3);
    run_as_printed(&ws, &denial);
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#1"]);
    assert_eq!(ws.repo("app").read("t-1.txt"), "step\nstep");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_refused_host_is_shown_even_if_the_job_succeeds() {
    let ws = one_task();
    let server = HttpServer::remote("");
    ws.worker(&format!("{} || true; touch done; ok", fetch(&server)));
    ws.orc("run").succeeds();

    let host = server.address.to_string();
    let history = ws.orc("log t-1 --json").succeeds().json();
    let log = fs::read_to_string(text(&history["attempts"][0]["log"])).unwrap();
    assert_mentions(&log, &[&format!("orc allow --agent scripted {host}")]);
    assert_eq!(each(&history["task"]["denials"], "name"), [&host]);
    let status = ws.orc("status --json").succeeds().json();
    assert_eq!(each(&status["denials"], "name"), [&host]);
}

#[test]
fn a_harmless_denial_or_a_plain_mistake_goes_back_to_the_worker() {
    let server = HttpServer::local("");
    let telemetry = format!("{} || true", fetch(&server));
    for check in [
        format!("{telemetry}; test ! -e broken"),
        format!("test ! -e broken || {{ {telemetry}; echo 'AssertionError: 2 != 3'; exit 1; }}"),
    ] {
        let ws = one_task();
        ws.checks([check.as_str()])
            .worker("if [ $ORC_ATTEMPT = 1 ]; then touch broken; else mv broken fixed; fi; ok");
        ws.orc("run").succeeds();
        assert_eq!(ws.attempts(), ["t-1#1", "t-1#2"], "{check}");
        assert_mentions(&ws.prompt("t-1"), &["the sandbox refused the local port"]);
    }
}

#[test]
fn a_path_a_port_and_a_variable_are_each_named_until_the_check_has_them_all() {
    let ws = one_task();
    let server = HttpServer::local("rows");
    let secret = ws.home().join("it's $(here)/rates");
    let cache = ws.home().join("cache");
    fs::create_dir_all(secret.parent().unwrap()).unwrap();
    fs::write(&secret, "rates").unwrap();
    fs::create_dir(&cache).unwrap();
    let script = format!(
        "set -e\ncat {}\ntouch {}/entry\n{}\n: \"${{RATES_TOKEN:?is not set}}\"\n",
        shlex::try_quote(secret.to_str().unwrap()).unwrap(),
        cache.display(),
        fetch(&server)
    );
    ws.repo("app").commit("check.sh", &script);
    ws.env("RATES_TOKEN", "hunter2")
        .checks([with_the_change("sh check.sh").as_str()]);

    for kind in ["read", "write", "port", "variable"] {
        let denial = run_into_denial(&ws);
        assert_eq!(denial["kind"], kind, "{denial}");
        ws.orc("log t-1").succeeds().omits("hunter2");
        run_as_printed(&ws, &denial);
    }
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert!(cache.join("entry").exists());
}

#[test]
fn a_key_is_named_with_what_it_gives_away_and_a_missing_file_is_no_denial() {
    let ws = one_task();
    let key = ws.home().join(".ssh/id_dummy");
    let read_key = format!("cat {} || error 'no key'", key.display());
    ws.worker(&read_key).orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/worker");

    fs::create_dir_all(key.parent().unwrap()).unwrap();
    fs::write(&key, "dummy").unwrap();
    ws.orc("task retry t-1").succeeds();
    let denial = run_into_denial(&ws);
    assert_eq!(denial["name"], "~/.ssh/id_dummy");
    ws.orc("status").succeeds().says("a store of credentials");
}

#[test]
fn a_path_in_the_jobs_home_stands_for_the_users() {
    let ws = one_task();
    fs::write(ws.home().join(".toolrc"), "fast").unwrap();
    ws.worker("cat ~/.toolrc > mode; ok");
    let denial = run_into_denial(&ws);
    assert_eq!(denial["command"], "orc allow ~/.toolrc");
    run_as_printed(&ws, &denial);
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").read("mode"), "fast");
    assert_mentions(&ws.prompt("t-1"), &["now allows reading `~/.toolrc`"]);
}

#[test]
fn a_setup_that_is_refused_something_pays_no_worker_and_blames_no_base() {
    let ws = one_task();
    let server = HttpServer::local("");
    ws.config(&format!("repo.setup = '{}'", fetch(&server)));
    let denial = run_into_denial(&ws);
    assert!(ws.attempts().is_empty());
    run_as_printed(&ws, &denial);
    ws.orc("run").succeeds();
}

#[test]
fn editing_the_file_by_hand_releases_a_task_too() {
    let ws = one_task();
    ws.env("REGION", "north")
        .worker(r#"test -n "$REGION" || exit 1; touch done; ok"#);
    assert_eq!(run_into_denial(&ws)["command"], "orc allow REGION");
    ws.config("sandbox.env = ['SCRATCH', 'REG*']");
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn a_denied_reviewer_leaves_the_work_finished() {
    let ws = one_task();
    let server = HttpServer::remote("");
    ws.agent("judge", &format!("{} || exit 1; ok ship", fetch(&server)))
        .config("gate.approval = 'agent'\nroles.reviewer.agent = 'judge'");
    let denial = run_into_denial(&ws);
    assert_eq!(denial["setting"], "agents.judge.hosts");
    run_as_printed(&ws, &denial);
    ws.orc("run").succeeds();
    let history = ws.orc("log t-1 --json").succeeds().json();
    assert_eq!(
        each(&history["attempts"], "role"),
        ["worker", "reviewer", "reviewer"]
    );
}

#[test]
fn a_hook_and_the_gate_hold_a_task_for_a_denial_too() {
    let ws = one_task();
    let (for_hook, for_gate) = (HttpServer::remote(""), HttpServer::remote(""));
    let hook = format!("#!/bin/sh\n{}\n", with_the_change(&fetch(&for_hook)));
    ws.write(".git/hooks/pre-commit", &hook);
    ws.program("chmod", "+x .git/hooks/pre-commit")
        .run()
        .succeeds();
    let across = format!("cd app; {}", with_the_change(&fetch(&for_gate)));
    ws.config(&format!("gate.checks = ['{across}']"));

    for server in [&for_hook, &for_gate] {
        let denial = run_into_denial(&ws);
        assert_eq!(denial["name"], server.address.to_string());
        run_as_printed(&ws, &denial);
    }
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn qa_and_land_name_the_denial_and_call_nothing_broken() {
    let ws = finished_flow();
    let server = HttpServer::local("");
    ws.checks([fetch(&server).as_str()]);
    for command in ["qa", "land"] {
        ws.orc(&format!("{command} feat/sso --json"))
            .exits(3)
            .error("denied")
            .says(&format!("orc allow localhost:{}", server.port()));
    }
    assert_eq!(ws.orc("task list --json").json(), Value::Array(Vec::new()));

    run_as_printed(&ws, &ws.orc("status --json").json()["denials"][0]);
    ws.orc("land feat/sso").succeeds();
}

#[test]
fn a_service_that_is_refused_a_host_says_so() {
    let ws = finished_flow();
    let server = HttpServer::remote("");
    ws.config(&format!(
        "[services.api]\nrepo = 'api'\nready = 'test -e up'\n\
         command = '{} && touch up && exec sleep 600'",
        fetch(&server)
    ));
    ws.orc("qa feat/sso --json").exits(3).error("denied");
    run_as_printed(&ws, &ws.orc("status --json").json()["denials"][0]);
    ws.orc("qa feat/sso").succeeds();
}

#[test]
fn allow_keeps_comments_and_the_personal_list_and_accepts_nothing_for_the_user() {
    let ws = Workspace::lone();
    let personal = ws.home().join(".config/orc/config.toml");
    fs::create_dir_all(personal.parent().unwrap()).unwrap();
    fs::write(personal, "sandbox.network = ['mine.example']\n").unwrap();
    let theirs = "# Ours.\n[sandbox]\nenv = ['THEIRS'] # For CI.\n";
    ws.write("orc.toml", theirs);
    ws.repo("app").git("add --force orc.toml");
    ws.repo("app").git("commit -m Configure");

    ws.orc("allow new.example --json").error("untrusted_config");
    ws.orc("allow new.example db --yes").exits(2).says("--host");
    assert_eq!(ws.read("orc.toml"), theirs.trim_end());

    let report = ws.orc("allow new.example MINE --json").succeeds().json();
    assert_eq!(
        each(&report["allowed"], "setting"),
        ["sandbox.network", "sandbox.env"]
    );
    assert_eq!(
        ws.read("orc.toml"),
        "# Ours.\n[sandbox]\nenv = ['THEIRS', \"MINE\"] # For CI.\n\
         network = [\"mine.example\", \"new.example\"]"
    );
    ws.orc("allow new.example").succeeds().says("already");
    ws.orc("allow GITHUB_TOKEN --json").error("not_permitted");
    ws.env("ORC_BD", "bd");
    ws.orc("allow other.example --json").error("not_permitted");
}

#[test]
fn a_script_that_fails_without_a_word_is_told_what_it_lacks() {
    let ws = one_task();
    fs::write(ws.home().join("data"), "").unwrap();
    ws.repo("app").commit(
        "check.sh",
        "test -f \"$HOME/data\" && test -n \"$DATASET\"\n",
    );
    ws.env("DATASET", "small").checks(["sh check.sh"]);
    ws.orc("run").exits(3).says("~/data").says("DATASET");
    assert_eq!(ws.state("t-1"), "blocked/denied");
    assert!(ws.attempts().is_empty());

    ws.orc("allow '~/data' DATASET").succeeds();
    ws.orc("run").succeeds();
}

#[test]
fn a_variable_that_a_silent_script_does_without_excuses_no_failure() {
    let ws = one_task();
    ws.repo("app")
        .commit("check.sh", ": \"$DATASET\"; test ! -e t-1.txt\n");
    ws.env("DATASET", "small")
        .checks(["sh check.sh"])
        .config("run.attempts = 1");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn a_login_inside_a_granted_folder_can_be_allowed_by_its_name() {
    let ws = one_task();
    fs::create_dir_all(ws.home().join("data/private")).unwrap();
    fs::write(ws.home().join("data/private/login"), "dummy").unwrap();
    ws.config("sandbox.hidden = ['~/data/private']")
        .checks(["cat ~/data/private/login"]);
    ws.orc("allow '~/data'").succeeds();
    ws.orc("allow '~/data/private/login'")
        .succeeds()
        .omits("already");
    ws.orc("run").succeeds();
}

#[test]
fn a_credential_that_a_pattern_leaves_out_can_be_allowed_by_its_name() {
    let ws = one_task();
    ws.env("MYAPP_TOKEN", "dummy")
        .checks([r#"test -n "$MYAPP_TOKEN""#]);
    ws.orc("allow 'MYAPP_*'").succeeds();
    run_as_printed(&ws, &run_into_denial(&ws));
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}
