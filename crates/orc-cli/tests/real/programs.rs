//! Finds what `.ci/install-programs` installed, and puts it in a workspace's reach.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;
use orc_testkit::model::ScriptedModel;
use serde_json::json;

/// Panics when it is missing: a skipped test would read as a pass.
#[track_caller]
pub fn installed(name: &str) -> PathBuf {
    let var = |name| {
        var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = || {
        var("XDG_CACHE_HOME").unwrap_or_else(|| var("HOME").expect("HOME is set").join(".cache"))
    };
    let path = var("ORC_TEST_PROGRAMS")
        .unwrap_or_else(|| cache().join("orc-test-programs"))
        .join(name);
    assert!(
        path.exists(),
        "{} is missing: run `bash .ci/install-programs`",
        path.display()
    );
    path
}

/// Makes the workspace's `claude` the pinned Claude Code, talking to `model`.
pub fn use_claude(ws: &Workspace, model: &ScriptedModel) {
    put_on_path(ws, "claude");
    for (name, value) in model.claude_env() {
        ws.env(name, value);
    }
}

/// The same for Codex.
pub fn use_codex(ws: &Workspace, model: &ScriptedModel) {
    put_on_path(ws, "codex");
    ws.env("SCRIPTED_KEY", "dummy");
    let config = format!(
        r#"
        model = "m"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        [model_providers.scripted]
        name = "scripted"
        base_url = "{}/v1"
        env_key = "SCRIPTED_KEY"
        wire_api = "responses"
        "#,
        model.url()
    );
    write_home(ws, ".codex/config.toml", config);
}

/// The same for Gemini CLI.
pub fn use_gemini(ws: &Workspace, model: &ScriptedModel) {
    put_on_path(ws, "gemini");
    ws.env("GOOGLE_GEMINI_BASE_URL", model.url())
        .env("GEMINI_API_KEY", "dummy");
    let settings = json!({
        "model": {"name": "gemini-2.5-pro"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    write_home(ws, ".gemini/settings.json", settings);
}

/// The same for opencode.
pub fn use_opencode(ws: &Workspace, model: &ScriptedModel) {
    put_on_path(ws, "opencode");
    for switch in [
        "AUTOUPDATE",
        "MODELS_FETCH",
        "LSP_DOWNLOAD",
        "DEFAULT_PLUGINS",
    ] {
        ws.env(&format!("OPENCODE_DISABLE_{switch}"), "1");
    }
    // In the environment, so that it never falls back on a hosted model, even if its folder is seeded wrongly.
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{}/v1", model.url()), "apiKey": "dummy"},
        "models": {"m": {}},
    });
    let config = json!({
        "autoupdate": false,
        "share": "disabled",
        "model": "scripted/m",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
    });
    ws.env("npm_config_offline", "true")
        .env("OPENCODE_CONFIG_CONTENT", config.to_string());
}

pub fn write_home(ws: &Workspace, path: &str, content: impl ToString) {
    let path = ws.home().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

fn put_on_path(ws: &Workspace, name: &str) {
    let agent = installed(&format!("bin/{name}"));
    // The toolchain's own folder goes first, because rustup's proxies find no toolchain from a scratch home.
    let first =
        [&agent, Path::new(env!("CARGO"))].map(|program| program.parent().unwrap().to_owned());
    let inherited = var_os("PATH").unwrap_or_default();
    ws.env(
        "PATH",
        join_paths(first.into_iter().chain(split_paths(&inherited))).unwrap(),
    );
}
