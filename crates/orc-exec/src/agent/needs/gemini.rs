//! Finds what Gemini CLI needs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::finder::Finder;
use super::settings_files::{merge, read_dotenv, read_json};
use super::{cloud, commands, mcp};

const VARIABLES: &[&str] = &[
    "CODE_ASSIST_*",
    "GEMINI_*",
    "GOOGLE_API_KEY",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT*",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_GENAI_*",
    "GOOGLE_VERTEX_BASE_URL",
];

const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};

const GOOGLE_ACCOUNT: &str = "oauth-personal";
const VERTEX: &str = "vertex-ai";

pub(super) fn find(finder: &mut Finder) {
    // Without a home, the path would be relative.
    let home = Path::new("/").join(finder.state_folder("GEMINI_CLI_HOME").unwrap_or_default());
    load_dotenv(finder, &home);
    let settings = read_settings(finder, &home);
    finder.pass(VARIABLES);
    finder.read_file_in("GEMINI_SYSTEM_MD");
    commands::allow_scripts(finder, &settings["hooks"]);
    commands::allow_scripts(finder, &settings["tools"]["discoveryCommand"]);
    commands::allow_scripts(finder, &settings["tools"]["callCommand"]);
    commands::pass_variables(finder, &settings["model"]);
    mcp::find(finder, &settings["mcpServers"]);

    match login_kind(finder, &settings) {
        GOOGLE_ACCOUNT => {
            finder.pass(&["GOOGLE_CLOUD_ACCESS_TOKEN"]);
            finder.reach_configured(
                "CODE_ASSIST_ENDPOINT",
                "https://cloudcode-pa.googleapis.com",
            );
            finder.reach(cloud::GOOGLE_LOGIN_URL);
        }
        VERTEX => {
            let has_key = finder.var("GOOGLE_API_KEY").is_some();
            let region = finder.var("GOOGLE_CLOUD_LOCATION");
            let default = cloud::vertex_url(region.as_deref().unwrap_or("global"));
            finder.reach_configured("GOOGLE_VERTEX_BASE_URL", &default);
            if has_key {
                // A key works without a project, at the global address.
                finder.reach_configured("GOOGLE_VERTEX_BASE_URL", &cloud::vertex_url("global"));
            } else {
                cloud::sign_in_to_google(finder);
            }
        }
        _ => finder.reach_configured(
            "GOOGLE_GEMINI_BASE_URL",
            "https://generativelanguage.googleapis.com",
        ),
    }
}

/// Adds the variables of the user's `.env` file to the environment, as Gemini CLI would.
///
/// `~/.env` is not copied, since it may hold any secret. The agent gets only its own variables
/// from it.
fn load_dotenv(finder: &mut Finder, home: &Path) {
    let candidates = [home.join(".gemini/.env"), home.join(".env")];
    let Some(file) = candidates.iter().find(|file| file.is_file()) else {
        return;
    };
    for (name, value) in read_dotenv(file) {
        finder.host.env.entry(name.into()).or_insert(value.into());
    }
}

/// Merges the system's defaults, the user's settings, and the system's, which win.
fn read_settings(finder: &mut Finder, home: &Path) -> Value {
    let mut system_layer = |variable: &str, name: &str| match finder.var(variable) {
        Some(path) => finder.named_settings(&path),
        None => read_json(&PathBuf::from(SYSTEM_FOLDER).join(name)),
    };
    let mut settings = system_layer("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "system-defaults.json");
    let enforced = system_layer("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "settings.json");
    merge(
        &mut settings,
        read_json(&home.join(".gemini/settings.json")),
    );
    merge(&mut settings, enforced);
    settings
}

/// Returns the kind of login, by the name that it has in Gemini CLI's settings.
fn login_kind<'a>(finder: &Finder, settings: &'a Value) -> &'a str {
    let auth = &settings["security"]["auth"];
    let selected = [
        &auth["enforcedType"],
        &auth["selectedType"],
        &settings["selectedAuthType"],
    ];
    match selected.into_iter().find_map(Value::as_str) {
        Some(kind) => kind,
        None if finder.is_on("GOOGLE_GENAI_USE_GCA") => GOOGLE_ACCOUNT,
        None if finder.is_on("GOOGLE_GENAI_USE_VERTEXAI") => VERTEX,
        None => "gemini-api-key",
    }
}
