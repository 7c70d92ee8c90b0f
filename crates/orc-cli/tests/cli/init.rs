//! `orc init`.

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, two_repos};

#[test]
fn checks_come_from_each_manifest_and_the_agent_from_path() {
    let ws = two_repos().unconfigured();
    ws.repo("api")
        .commit("Cargo.toml", "[package]\nname = \"api\"\n");
    ws.repo("ui")
        .commit("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    ws.write("bin/claude", "#!/bin/sh\n")
        .program("chmod", "+x bin/claude")
        .run()
        .succeeds();
    ws.env(
        "PATH",
        format!(
            "{}:{}",
            ws.root().join("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );

    ws.orc("init").succeeds().says("orc.toml");

    assert_mentions(
        &ws.read("orc.toml"),
        &[
            "[repos.api]",
            "cargo test",
            "[repos.ui]",
            "npm test",
            "\"claude\"",
        ],
    );
    ws.orc("run --all-repos").succeeds();
}

#[test]
fn a_lone_repo_gets_the_file_at_its_root() {
    let ws = Workspace::lone().unconfigured();
    ws.repo("app")
        .commit("go.mod", "module example.invalid/app\n");
    ws.write("src/main.go", "");
    assert!(
        ws.orc_in("src", "init --json")
            .succeeds()
            .json()
            .is_object()
    );
    assert_mentions(&ws.read("orc.toml"), &["go test"]);
}

#[test]
fn an_existing_file_is_kept() {
    let ws = Workspace::lone();
    let before = ws.read("orc.toml");
    ws.orc("init").fails().says("orc.toml");
    assert_eq!(ws.read("orc.toml"), before);
}

#[test]
fn the_users_own_agent_is_kept() {
    let ws = Workspace::lone().unconfigured();
    ws.write(
        "../home/.config/orc/config.toml",
        "run.agent = 'mine'\nagents.mine.command = ['sh']\n",
    );
    assert_eq!(ws.orc("init --json").succeeds().json()["agent"], "mine");
}

#[test]
fn a_repo_needs_the_sibling_that_its_manifest_refers_to() {
    let ws = two_repos().unconfigured();
    let manifest = "module ui\nreplace api => ../api\nreplace other => ../other\n";
    ws.repo("ui").commit("go.mod", manifest);
    ws.orc("init").succeeds().says("`../other`, which is not");
    assert_mentions(&ws.read("orc.toml"), &["needs = [\"api\"]"]);
}

#[test]
fn a_lock_file_that_setup_wrote_does_not_land_even_if_it_has_changed() {
    let ws = Workspace::lone();
    ws.config("repo.setup = 'echo one > Cargo.lock'");
    ws.checks(["test -e done"])
        .worker("touch done; echo two >> Cargo.lock; ok");
    ws.orc("task add Work").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
    assert!(!ws.repo("app").path().join("Cargo.lock").exists());
}

#[test]
fn later_candidates_reuse_the_install() {
    let ws = Workspace::lone().unconfigured();
    let package = r#"{"dependencies": {"dep": "file:dep"}, "scripts": {
        "postinstall": "echo installed-once", "test": "false && node --test"}}"#;
    for (path, text) in [
        ("package.json", package),
        ("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#),
        ("sum.js", "module.exports = 1;\n"),
        (
            "sum.test.js",
            "require('./sum.js'); require('node:test')('loads', () => {});\n",
        ),
    ] {
        ws.repo("app").commit(path, text);
    }
    ws.orc("init").succeeds().says("1 test passes");
    assert_mentions(&ws.read("orc.toml"), &["checks = [\"node --test\"]"]);
    let logs = std::fs::read_dir(ws.repo("app").path().join(".git/orc/logs")).unwrap();
    let texts = logs.map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap_or_default());
    assert_eq!(
        texts.filter(|text| text.contains("installed-once")).count(),
        1
    );
}

#[test]
fn the_cause_is_given_if_nothing_works() {
    let ws = Workspace::lone().unconfigured();
    ws.repo("app").commit("Makefile", "test:\n\tnosuchtool\n");
    ws.orc("init")
        .succeeds()
        .says("the program `nosuchtool` was not found");
    assert_mentions(&ws.read("orc.toml"), &["checks = [\"make test\"]"]);
}

#[test]
fn trees_have_the_packed_and_the_loose_tags() {
    let ws = Workspace::lone();
    let app = ws.repo("app");
    app.git("tag -a v1.0 -m Release");
    app.git("pack-refs --all");
    app.git("tag docs/v2");
    ws.checks(["git describe | grep ^v1.0 && git rev-parse --verify docs/v2"])
        .worker("git describe >version; ok");
    ws.orc("task add Work").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.read("version"), "v1.0");
}

#[test]
fn ctrl_c_leaves_no_configuration() {
    let ws = Workspace::lone().unconfigured();
    ws.repo("app")
        .commit("Makefile", "test:\n\t@echo waiting; sleep 600\n");
    let mut terminal = ws.terminal("init");
    terminal.expect("waiting").send("\x03").wait().exits(3);
    assert!(!ws.root().join("orc.toml").exists());
}
