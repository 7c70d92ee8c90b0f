//! Each built-in agent takes a task to landing, against the scripted model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use orc_testkit::model::{INPUT_TOKENS, OUTPUT_TOKENS, Reply, ScriptedModel};
use orc_testkit::{HttpServer, Workspace};
use serde_json::json;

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
        0 => Reply::Shell(
            "command -v opencode && git config user.nickname > hello.txt \
             && git add hello.txt && git commit -m 'feat: greet' -m 'Closes #42'"
                .into(),
        ),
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
    let message = ws.repo("app").git("log -1 --format=%B main");
    assert!(
        message.starts_with("feat: greet\n\nCloses #42\n"),
        "{message}"
    );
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

fn says_hello() -> ScriptedModel {
    ScriptedModel::start(|conversation| match conversation.tool_results {
        0 => Reply::Shell("touch hello".into()),
        _ => Reply::done(),
    })
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_works_without_the_refresh_token_and_runs_the_users_hook() {
    let model = says_hello();
    let ws = Workspace::lone();
    use_claude(&ws, &model);
    // This proxy answers by itself, so that no request could reach the real issuer.
    let proxy = HttpServer::local("");
    ws.env("ANTHROPIC_API_KEY", "")
        .env("HTTPS_PROXY", proxy.url(""));
    let login = json!({"claudeAiOauth": {
        "accessToken": "dummy",
        "refreshToken": "dummy",
        "expiresAt": 10_000_000_000_000_u64,
        "scopes": ["user:inference", "user:profile"],
    }});
    write_home(&ws, ".claude/.credentials.json", login);
    write_home(&ws, "scripts/stop.sh", r#"touch "$SCRATCH/hook""#);
    let hook = json!({"type": "command", "command": "sh ~/scripts/stop.sh"});
    write_home(
        &ws,
        ".claude/settings.json",
        json!({"hooks": {"Stop": [{"hooks": [hook]}]}}),
    );

    ws.orc("task add 'Say hello'").succeeds();
    ws.orc("run --agent claude").succeeds();

    assert!(ws.repo("app").has("main", "hello") && ws.raised("hook"));
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_works_with_the_token_that_orc_has_refreshed() {
    /// An unsigned token with the claims `{"exp":10000000000}`.
    const TOKEN: &str = "e30.eyJleHAiOjEwMDAwMDAwMDAwfQ.c2ln";
    let model = says_hello();
    let issuer =
        HttpServer::local(json!({"access_token": TOKEN, "refresh_token": "r2"}).to_string());
    let backend = HttpServer::local("{}");
    let ws = Workspace::lone();
    use_codex(&ws, &model);
    let config = fs::read_to_string(ws.home().join(".codex/config.toml")).unwrap();
    let config = config.replace(r#"env_key = "SCRIPTED_KEY""#, "requires_openai_auth = true");
    let backend_url = backend.url("/backend-api");
    write_home(
        &ws,
        ".codex/config.toml",
        format!("chatgpt_base_url = '{backend_url}'{config}"),
    );
    let login = json!({
        "tokens": {"id_token": TOKEN, "access_token": "a1", "refresh_token": "r1", "account_id": "me"},
        "last_refresh": "2020-01-01T00:00:00Z",
    });
    write_home(&ws, ".codex/auth.json", login);
    ws.env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", issuer.url("/token"));

    ws.orc("task add 'Say hello'").succeeds();
    ws.orc("run --agent codex").succeeds();

    assert!(ws.repo("app").has("main", "hello"));
    assert_eq!(issuer.requests().len(), 1);
}
