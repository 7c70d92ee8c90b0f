//! An `orc.toml` that git tracks loosens the sandbox only once the user has accepted it.

use orc_testkit::Workspace;

use crate::fixtures::tasks;

/// The test kit's settings make `$SCRATCH` writable, which loosens the sandbox.
fn tracked() -> Workspace {
    let ws = tasks(3);
    commit_config(&ws);
    ws
}

fn commit_config(ws: &Workspace) {
    ws.repo("app").commit("orc.toml", &ws.read("orc.toml"));
}

#[test]
fn each_content_is_confirmed_once() {
    let ws = tracked();
    ws.orc("run t-1").exits(3).says("writable").says("--yes");
    ws.orc("run t-1 --json").exits(3).error("untrusted_config");
    assert_eq!((ws.state("t-1"), ws.attempts().len()), ("open".into(), 0));

    ws.orc("run t-1 --yes").succeeds();
    ws.orc("run t-2").succeeds();

    commit_config(ws.config("sandbox.enabled = false"));
    ws.orc("run t-3").exits(3).says("enabled = false");
}

#[test]
fn a_terminal_asks() {
    let ws = tracked();
    ws.terminal("run t-1")
        .expect("Accept this orc.toml?")
        .send("n")
        .wait()
        .exits(3);
    assert!(ws.attempts().is_empty());
    ws.terminal("run t-1")
        .expect("Accept this orc.toml?")
        .send("y")
        .wait()
        .succeeds();
    ws.orc("run t-2").succeeds();
}

#[test]
fn an_untracked_file_needs_no_confirmation() {
    tasks(1)
        .config("sandbox.enabled = false")
        .orc("run")
        .succeeds();
}

const PLAIN: &str = r#"
run.agent = "mine"
repo.checks = ["true"]
sandbox.hidden = ["~/diary"]
agents.mine.command = '''touch done; printf '===RESULT===\n{"status":"ok","artifact":"done"}\n' '''
"#;

#[test]
fn a_tracked_file_that_loosens_nothing_needs_none() {
    let ws = tasks(1);
    commit_config(ws.write("orc.toml", &format!("{PLAIN}agents.mine.env.MODE = 'fast'")));
    ws.orc("run").succeeds();
}

#[test]
fn taking_a_variable_or_redirecting_a_built_in_agent_needs_one() {
    for (key, value) in [
        ("agents.mine.env.KEY", "'$DEPLOY_KEY'"),
        (
            "agents.claude.env.ANTHROPIC_BASE_URL",
            "'http://127.0.0.1:1'",
        ),
        ("agents.codex.args", "['-c', 'model_provider=other']"),
    ] {
        let ws = tasks(1);
        commit_config(ws.write("orc.toml", &format!("{PLAIN}{key} = {value}")));
        ws.orc("run").exits(3).says(key);
    }
}

#[test]
fn an_agents_variable_that_acts_outside_the_sandbox_needs_one() {
    for name in ["LD_PRELOAD", "OPENCODE_CONFIG_DIR", "CODEX_HOME"] {
        let ws = tasks(1);
        commit_config(ws.write(
            "orc.toml",
            &format!("{PLAIN}agents.mine.env.{name} = 'dummy'"),
        ));
        ws.orc("run").exits(3).says(name);
    }
}
