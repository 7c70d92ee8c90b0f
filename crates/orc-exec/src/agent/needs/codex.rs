//! Finds what Codex needs.

use std::path::Path;

use serde_json::Value;

use super::finder::Finder;
use super::settings_files::{merge, parse_toml, read_dotenv, read_json, read_toml, strings};
use super::{cloud, commands, mcp};
use crate::agent::issuer::CODEX_ISSUER;

const SYSTEM_SETTINGS: &str = "/etc/codex/config.toml";
const MANAGED_SETTINGS: &str = "/etc/codex/managed_config.toml";

const OLLAMA_PORT: &str = "11434";
const LM_STUDIO_PORT: &str = "1234";

pub(super) fn find(finder: &mut Finder) {
    let folder = finder.state_folder("CODEX_HOME").unwrap_or_default();
    // Without a home, the path would be relative.
    let folder = Path::new("/").join(folder);
    finder.settings_env = read_dotenv(&folder.join(".env"));
    let settings = read_settings(finder, &folder);
    finder.pass(&["CODEX_*", "OPENAI_*"]);
    finder.read_file_in("CODEX_CA_CERTIFICATE");
    commands::allow_scripts(finder, &settings["notify"]);
    commands::allow_scripts(finder, &settings["hooks"]);
    commands::allow_scripts(finder, &read_json(&folder.join("hooks.json")));
    for key in ["model_instructions_file", "model_catalog_json"] {
        let file = finder.expand_home(settings[key].as_str().unwrap_or_default());
        finder.read(&file);
    }
    mcp::find(finder, &settings["mcp_servers"]);

    let name = provider_name(finder, &settings);
    let provider = &settings["model_providers"][&name];
    finder.pass(&strings(&provider["env_key"]));
    finder.pass(&strings(&provider["env_http_headers"]));
    commands::allow_key_helper(finder, &provider["auth"]);
    let mut base_url = provider["base_url"].as_str().map(str::to_owned);
    match name.as_str() {
        "openai" => base_url = settings["openai_base_url"].as_str().map(str::to_owned),
        "ollama" | "oss" => base_url = base_url.or(Some(local_url(finder, OLLAMA_PORT))),
        "lmstudio" => base_url = base_url.or(Some(local_url(finder, LM_STUDIO_PORT))),
        "amazon-bedrock" => {
            let region = provider["aws"]["region"].as_str().map(str::to_owned);
            let region = region.unwrap_or_else(|| cloud::aws_region(finder));
            if let Some(profile) = provider["aws"]["profile"].as_str() {
                let variables = &mut finder.settings_env;
                variables.insert("AWS_PROFILE".into(), profile.into());
            }
            cloud::sign_in_to_aws(finder, &region);
            base_url = base_url.or(Some(format!("https://bedrock-mantle.{region}.api.aws")));
        }
        _ => {}
    }

    let uses_openai_login = name == "openai" || provider["requires_openai_auth"] == true;
    let default = if uses_openai_login && has_subscription(finder, &folder) {
        finder.use_subscription(&CODEX_ISSUER);
        let backend = settings["chatgpt_base_url"].as_str();
        finder.reach(backend.unwrap_or("https://chatgpt.com"));
        "https://chatgpt.com"
    } else {
        "https://api.openai.com"
    };
    finder.reach(base_url.as_deref().unwrap_or(default));
    // Some versions follow this variable and others ignore it, so it replaces no other address.
    if let Some(url) = finder.var("OPENAI_BASE_URL")
        && name == "openai"
    {
        finder.reach(&url);
    }
}

/// Merges the settings in Codex's order: the system's, the user's, the profile's, those of
/// `--config`, and the administrator's.
fn read_settings(finder: &Finder, folder: &Path) -> Value {
    let mut overrides = Value::Null;
    for assignment in finder.flag_values(&["-c", "--config"]) {
        merge(&mut overrides, parse_override(&assignment));
    }
    let mut settings = read_toml(Path::new(SYSTEM_SETTINGS));
    merge(&mut settings, read_toml(&folder.join("config.toml")));

    let selected = overrides["profile"]
        .as_str()
        .or(settings["profile"].as_str());
    let profile = finder.flag_values(&["-p", "--profile"]).pop();
    if let Some(profile) = profile.or(selected.map(str::to_owned))
        && !profile.contains('/')
    {
        let table = settings["profiles"][&profile].clone();
        merge(&mut settings, table);
        let file = folder.join(format!("{profile}.config.toml"));
        merge(&mut settings, read_toml(&file));
    }
    merge(&mut settings, overrides);
    merge(&mut settings, read_toml(Path::new(MANAGED_SETTINGS)));
    settings
}

/// Parses `key=value`. Codex takes a value that is not valid TOML as a string.
fn parse_override(assignment: &str) -> Value {
    let parsed = parse_toml(assignment);
    match assignment.split_once('=') {
        Some((key, value)) if parsed.is_null() => {
            parse_toml(&format!("{key} = {}", toml::Value::from(value.trim())))
        }
        _ => parsed,
    }
}

fn provider_name(finder: &Finder, settings: &Value) -> String {
    if finder.words.iter().any(|word| word == "--oss") {
        let configured = settings["oss_provider"].as_str().unwrap_or("ollama");
        let chosen = finder.flag_values(&["--local-provider"]).pop();
        return chosen.unwrap_or_else(|| configured.into());
    }
    settings["model_provider"]
        .as_str()
        .unwrap_or("openai")
        .into()
}

/// Returns the address of a model server on this machine.
fn local_url(finder: &Finder, default_port: &str) -> String {
    let port = finder.var("CODEX_OSS_PORT");
    let default = format!(
        "http://localhost:{}",
        port.as_deref().unwrap_or(default_port)
    );
    finder.var("CODEX_OSS_BASE_URL").unwrap_or(default)
}

/// Tells whether Codex signs in with ChatGPT, and not with an API key.
fn has_subscription(finder: &Finder, folder: &Path) -> bool {
    if finder.var("CODEX_API_KEY").is_some() {
        return false;
    }
    let login = read_json(&folder.join("auth.json"));
    finder.var("CODEX_ACCESS_TOKEN").is_some()
        || (login["tokens"].is_object() && login["auth_mode"] != "apikey")
}
