//! Each built-in agent takes a task to landing, against the scripted model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;
use orc_testkit::model::{INPUT_TOKENS, OUTPUT_TOKENS, Reply, ScriptedModel};

use crate::programs::{use_claude, use_codex, use_gemini, use_opencode, write_home};

const INSTRUCTION: &str = "Always mention quinces.";
const SKILL: &str = "---\nname: medlar-jam\ndescription: Makes jam\n---\nStir.\n";

/// Everything below `folder`, but for orc's own state.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.ends_with(".local/state/orc"));
    paths
        .flat_map(|path| {
            contents(&path)
                .into_iter()
                .chain([(path.clone(), fs::read_to_string(path).ok())])
        })
        .collect()
}

fn lands_a_task(
    agent: &str,
    set_up: fn(&Workspace, &ScriptedModel),
    folder: &str,
    instructions: &str,
) {
    let model = ScriptedModel::start(|conversation| match conversation.tool_results {
        0 => Reply::Shell("command -v opencode && git config user.nickname > hello.txt".into()),
        _ => Reply::done(),
    });
    let ws = Workspace::lone();
    set_up(&ws, &model);
    write_home(&ws, &format!("{folder}/{instructions}"), INSTRUCTION);
    write_home(&ws, &format!("{folder}/skills/medlar-jam/SKILL.md"), SKILL);
    write_home(&ws, ".config/git/config", "[user]\nnickname = hello\n");
    fs::create_dir_all(ws.home().join(".local/state")).unwrap();
    // Any run makes the folders of the package caches.
    ws.orc("run").succeeds();
    let before = contents(&ws.home());

    ws.orc("task add 'Say hello'").succeeds();
    ws.orc(&format!("run --agent {agent}")).succeeds();

    assert_eq!(ws.state("t-1"), "closed/landed");
    assert_eq!(ws.repo("app").files("main"), ["README.md", "hello.txt"]);
    assert_eq!(
        ws.repo("app").show("main", "hello.txt"),
        "hello",
        "its commands see the user's PATH and git config"
    );
    assert!(
        model.prompts()[0].starts_with("# Task t-1: Say hello"),
        "{:?}",
        model.prompts()
    );
    assert!(model.was_told(INSTRUCTION) && model.was_told("medlar-jam"));
    let log = ws.orc("log t-1 --json").succeeds().json();
    let usage = &log["attempts"][0]["usage"];
    assert_eq!(
        [&usage["input_tokens"], &usage["output_tokens"]],
        [2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS],
        "{log:#}"
    );
    assert_eq!(contents(&ws.home()), before);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_lands_a_task() {
    lands_a_task("claude", use_claude, ".claude", "CLAUDE.md");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_lands_a_task() {
    lands_a_task("codex", use_codex, ".codex", "AGENTS.md");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn gemini_lands_a_task() {
    lands_a_task("gemini", use_gemini, ".gemini", "GEMINI.md");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn opencode_lands_a_task() {
    lands_a_task("opencode", use_opencode, ".config/opencode", "AGENTS.md");
}
