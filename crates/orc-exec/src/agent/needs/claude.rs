//! Finds what Claude Code needs.

use std::path::{Path, PathBuf};

use orc_sys::files;
use serde_json::Value;

use super::finder::Finder;
use super::settings_files::{entries, merge, read_json};
use super::{cloud, commands, mcp};
use crate::agent::issuer::CLAUDE_ISSUER;
use crate::agent::layout::claude_state_file;

const VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "API_TIMEOUT_MS",
    "BASH_DEFAULT_TIMEOUT_MS",
    "BASH_MAX_*",
    "CLAUDE_*",
    "DISABLE_*",
    "ENABLE_PROMPT_CACHING*",
    "ENABLE_TOOL_SEARCH",
    "IS_SANDBOX",
    "MAX_MCP_OUTPUT_TOKENS",
    "MAX_THINKING_TOKENS",
    "MCP_TIMEOUT",
    "MCP_TOOL_TIMEOUT",
    "USE_BUILTIN_RIPGREP",
];

/// With one of these, Claude Code does not use the login in its folder.
const KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
];

/// The variables that name the files of a company's TLS setup.
const TLS_FILES: &[&str] = &["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"];

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

pub(super) fn find(finder: &mut Finder) {
    let settings = read_settings(finder);
    for (name, value) in entries(&settings["env"]) {
        let value = value.as_str().map_or(value.to_string(), str::to_owned);
        finder.settings_env.insert(name.clone(), value);
    }
    finder.pass(VARIABLES);
    finder.switch("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    for variable in TLS_FILES {
        finder.read_file_in(variable);
    }
    if let Some(certificates) = finder.settings_env.get("NODE_EXTRA_CA_CERTS").cloned() {
        finder.read(Path::new(&certificates));
    }
    for key in ["hooks", "statusLine", "fileSuggestion"] {
        commands::allow_scripts(finder, &settings[key]);
    }
    commands::allow_key_helper(finder, &settings["apiKeyHelper"]);
    find_mcp_servers(finder);

    if finder.is_on("CLAUDE_CODE_USE_BEDROCK") || finder.is_on("CLAUDE_CODE_USE_MANTLE") {
        use_bedrock(finder, &settings);
    } else if finder.is_on("CLAUDE_CODE_USE_VERTEX") {
        use_vertex(finder);
    } else if finder.is_on("CLAUDE_CODE_USE_FOUNDRY") {
        use_foundry(finder);
    } else {
        finder.reach_configured("ANTHROPIC_BASE_URL", "https://api.anthropic.com");
        if finder.first_set(KEYS).is_none() && settings["apiKeyHelper"].is_null() {
            finder.use_subscription(&CLAUDE_ISSUER);
        }
    }
}

/// Merges the user's settings, those of `--settings`, and the administrator's, which win.
fn read_settings(finder: &mut Finder) -> Value {
    let mut settings = Value::Null;
    if let Some(folder) = finder.state_folder("CLAUDE_CONFIG_DIR") {
        merge(&mut settings, read_json(&folder.join("settings.json")));
    }
    for named in finder.flag_values(&["--settings"]) {
        merge(&mut settings, finder.named_settings(&named));
    }
    let managed = PathBuf::from(MANAGED_FOLDER);
    let mut managed_files = vec![managed.join("managed-settings.json")];
    managed_files.extend(files::children(&managed.join("managed-settings.d")));
    for file in managed_files {
        merge(&mut settings, read_json(&file));
    }
    settings
}

fn find_mcp_servers(finder: &mut Finder) {
    if let Some(file) = claude_state_file(&finder.host) {
        mcp::find(finder, &read_json(&file)["mcpServers"]);
    }
    for named in finder.flag_values(&["--mcp-config"]) {
        let settings = finder.named_settings(&named);
        mcp::find(finder, &settings["mcpServers"]);
    }
}

fn use_bedrock(finder: &mut Finder, settings: &Value) {
    let region = cloud::aws_region(finder);
    if finder.is_on("CLAUDE_CODE_USE_MANTLE") {
        let default = format!("https://bedrock-mantle.{region}.api.aws");
        finder.reach_configured("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", &default);
    }
    if let Some(url) = finder.var("ANTHROPIC_BEDROCK_BASE_URL") {
        finder.reach(&url);
    } else if finder.is_on("CLAUDE_CODE_USE_BEDROCK") {
        cloud::reach_bedrock(finder, &region);
        // It asks this host which models the account has.
        let default = format!("https://bedrock.{region}.amazonaws.com");
        finder.reach_configured("AWS_ENDPOINT_URL_BEDROCK", &default);
        if let Some(other) = finder.var("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION") {
            cloud::reach_bedrock(finder, &other);
        }
    }
    if finder.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH") || finder.is_on("CLAUDE_CODE_SKIP_MANTLE_AUTH")
    {
        return;
    }
    cloud::sign_in_to_aws(finder, &region);
    let helper = &settings["awsCredentialExport"];
    if let Some(login) = &mut finder.needs.cloud_login
        && !helper.is_null()
    {
        login.credentials = Ok("awsCredentialExport");
        commands::allow_key_helper(finder, helper);
    }
}

fn use_vertex(finder: &mut Finder) {
    const REGION_OF_A_MODEL: &str = "VERTEX_REGION_";
    finder.pass(&["CLOUD_ML_REGION", "VERTEX_REGION_*"]);
    if let Some(url) = finder.var("ANTHROPIC_VERTEX_BASE_URL") {
        finder.reach(&url);
    } else {
        let default = finder.var("CLOUD_ML_REGION");
        let mut regions = vec![default.unwrap_or_else(|| "us-east5".into())];
        let users_names = finder.host.env.keys().filter_map(|name| name.to_str());
        for name in users_names.chain(finder.settings_env.keys().map(String::as_str)) {
            if name.starts_with(REGION_OF_A_MODEL) {
                regions.extend(finder.var(name));
            }
        }
        for region in regions {
            finder.reach(&cloud::vertex_url(&region));
        }
    }
    if !finder.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
        cloud::sign_in_to_google(finder);
    }
}

fn use_foundry(finder: &mut Finder) {
    if let Some(url) = finder.var("ANTHROPIC_FOUNDRY_BASE_URL") {
        finder.reach(&url);
    } else if let Some(resource) = finder.var("ANTHROPIC_FOUNDRY_RESOURCE") {
        finder.reach(&format!("https://{resource}.services.ai.azure.com"));
    }
    if !finder.is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") {
        let keys = ["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"];
        cloud::sign_in_to_azure(finder, &keys);
    }
}
