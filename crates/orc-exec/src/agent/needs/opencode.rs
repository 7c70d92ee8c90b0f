//! Finds what opencode needs. It knows many providers, and gets the hosts and keys only of those
//! that its settings use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::finder::Finder;
use super::settings_files::{entries, merge, parse_json, read_json, read_text, strings};
use super::{cloud, commands, mcp};
use crate::agent::issuer::OPENCODE_OPENAI_ISSUER;

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/opencode"
} else {
    "/etc/opencode"
};

const FILE_NAMES: &[&str] = &["config.json", "opencode.json", "opencode.jsonc"];

/// The name, the host and the keys of common providers.
///
/// opencode's cached catalogue has the others, but lacks the addresses that are built into its
/// libraries.
#[rustfmt::skip]
const PROVIDERS: &[(&str, &str, &[&str])] = &[
    ("anthropic", "api.anthropic.com", &["ANTHROPIC_API_KEY"]),
    ("cerebras", "api.cerebras.ai", &["CEREBRAS_API_KEY"]),
    ("cohere", "api.cohere.com", &["COHERE_API_KEY"]),
    ("deepinfra", "api.deepinfra.com", &["DEEPINFRA_API_KEY"]),
    ("deepseek", "api.deepseek.com", &["DEEPSEEK_API_KEY"]),
    ("github-copilot", "api.githubcopilot.com", &[]),
    ("google", "generativelanguage.googleapis.com", &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]),
    ("groq", "api.groq.com", &["GROQ_API_KEY"]),
    ("mistral", "api.mistral.ai", &["MISTRAL_API_KEY"]),
    ("openai", "api.openai.com", &["OPENAI_API_KEY"]),
    ("opencode", "opencode.ai", &["OPENCODE_API_KEY"]),
    ("opencode-go", "opencode.ai", &["OPENCODE_API_KEY"]),
    ("openrouter", "openrouter.ai", &["OPENROUTER_API_KEY"]),
    ("perplexity", "api.perplexity.ai", &["PERPLEXITY_API_KEY"]),
    ("togetherai", "api.together.xyz", &["TOGETHER_API_KEY"]),
    ("vercel", "ai-gateway.vercel.sh", &["AI_GATEWAY_API_KEY"]),
    ("xai", "api.x.ai", &["XAI_API_KEY"]),
];

/// What opencode knows of its providers.
struct Sources {
    settings: Value,
    logins: Value,
    catalogue: Value,
    /// The models that the user has chosen lately.
    recent: Value,
}

pub(super) fn find(finder: &mut Finder) {
    finder.pass(&["OPENCODE_*"]);
    finder.switch("OPENCODE_DISABLE_AUTOUPDATE", "1");
    finder.switch("OPENCODE_DISABLE_LSP_DOWNLOAD", "1");
    finder.switch("OPENCODE_DISABLE_MODELS_FETCH", "1");
    let mut settings = read_settings(finder);
    mcp::find(finder, &settings["mcp"]);
    let read_state = |variable: &str, file: &str| match finder.state_folder(variable) {
        Some(folder) => read_json(&folder.join("opencode").join(file)),
        None => Value::Null,
    };
    let sources = Sources {
        settings: settings.clone(),
        logins: match finder.var("OPENCODE_AUTH_CONTENT") {
            Some(content) => parse_json(&content),
            None => read_state("XDG_DATA_HOME", "auth.json"),
        },
        catalogue: read_state("XDG_CACHE_HOME", "models.json"),
        recent: read_state("XDG_STATE_HOME", "model.json"),
    };
    for name in providers_in_use(finder, &sources) {
        use_provider(finder, &sources, &name);
    }
    // opencode does not start if any file that its settings include is missing.
    for text in strings(&settings) {
        for path in placeholders(text, "{file:") {
            let path = finder.expand_home(path);
            finder.read(&path);
        }
    }
    if let Some(table) = settings.as_object_mut() {
        table.remove("mcp");
        table.remove("provider");
    }
    commands::pass_variables(finder, &settings);
    for key in ["formatter", "lsp", "plugin"] {
        commands::allow_scripts(finder, &settings[key]);
    }
}

/// Merges the settings in opencode's order, without those of the project.
fn read_settings(finder: &mut Finder) -> Value {
    let read_folder = |settings: &mut Value, folder: Option<PathBuf>| {
        let Some(folder) = folder else {
            return;
        };
        for name in FILE_NAMES {
            merge(settings, read_json(&folder.join(name)));
        }
    };
    let mut settings = Value::Null;
    let shared = finder.state_folder("XDG_CONFIG_HOME");
    read_folder(&mut settings, shared.map(|folder| folder.join("opencode")));
    if let Some(path) = finder.var("OPENCODE_CONFIG") {
        merge(&mut settings, finder.named_settings(&path));
    }
    let extra = finder.state_folder("OPENCODE_CONFIG_DIR");
    read_folder(
        &mut settings,
        extra.filter(|folder| !finder.may_be_a_workers(folder)),
    );
    if let Some(content) = finder.var("OPENCODE_CONFIG_CONTENT") {
        merge(&mut settings, parse_json(&content));
    }
    read_folder(&mut settings, Some(MANAGED_FOLDER.into()));
    settings
}

/// Returns the providers of the models that the settings name. Where they name no main model,
/// opencode may choose any provider that the user has set up.
fn providers_in_use(finder: &Finder, sources: &Sources) -> BTreeSet<String> {
    let settings = &sources.settings;
    let provider_of = |model: &str| {
        let model = substitute(finder, model);
        Some(model.split_once('/')?.0.to_owned())
    };
    let mut names = BTreeSet::new();
    let chosen = finder.flag_values(&["-m", "--model"]).pop();
    let main_model = chosen.as_deref().or(settings["model"].as_str());
    match main_model.and_then(provider_of) {
        Some(name) => names.extend([name]),
        None => names.extend(available_providers(finder, sources)),
    }
    names.extend(settings["small_model"].as_str().and_then(provider_of));
    for (_, agent) in entries(&settings["agent"]) {
        names.extend(agent["model"].as_str().and_then(provider_of));
    }
    names
}

/// Returns the providers that have settings, a login or a key, and are not turned off. Without any,
/// opencode uses its own.
fn available_providers(finder: &Finder, sources: &Sources) -> BTreeSet<String> {
    let settings = &sources.settings;
    let mut names = BTreeSet::new();
    for (name, _) in entries(&settings["provider"]).chain(entries(&sources.logins)) {
        names.insert(name.clone());
    }
    let common = PROVIDERS.iter().map(|(name, _, _)| *name);
    for name in common.chain(entries(&sources.catalogue).map(|(name, _)| name.as_str())) {
        // A variable such as `AWS_REGION` or a forge's token says nothing about models.
        let has_key = |key: &&str| key.ends_with("_API_KEY") && finder.var(key).is_some();
        if keys_of(sources, name).iter().any(has_key) {
            names.insert(name.to_owned());
        }
    }
    names.extend(
        sources.recent["recent"][0]["providerID"]
            .as_str()
            .map(Into::into),
    );

    let enabled = strings(&settings["enabled_providers"]);
    let disabled = strings(&settings["disabled_providers"]);
    if !enabled.is_empty() {
        names = enabled.into_iter().map(Into::into).collect();
    }
    names.retain(|name| !disabled.contains(&name.as_str()));
    if names.is_empty() {
        names.insert("opencode".into());
    }
    names
}

/// Returns the variables from which opencode takes the key of a provider.
fn keys_of<'a>(sources: &'a Sources, name: &str) -> Vec<&'a str> {
    let mut keys = strings(&sources.settings["provider"][name]["env"]);
    keys.extend(strings(&sources.catalogue[name]["env"]));
    for (known, _, known_keys) in PROVIDERS {
        if *known == name {
            keys.extend(*known_keys);
        }
    }
    keys
}

/// Gives the agent the key and the hosts of the provider `name`.
fn use_provider(finder: &mut Finder, sources: &Sources, name: &str) {
    let provider = &sources.settings["provider"][name];
    let options = &provider["options"];
    finder.pass(&keys_of(sources, name));
    commands::pass_variables(finder, provider);

    let mut urls = Vec::new();
    for configured in [&options["baseURL"], &options["endpoint"], &provider["api"]] {
        urls.extend(configured.as_str().map(|url| substitute(finder, url)));
    }
    let default = sign_in(finder, sources, name);
    let Some(url) = urls.into_iter().find(|url| !url.is_empty()).or(default) else {
        finder.warn(
            format!("orc does not know the address of opencode's provider `{name}`"),
            "add its host to `hosts` under [agents.opencode] in orc.toml".into(),
        );
        return;
    };
    finder.reach(&url);
    for (_, model) in entries(&provider["models"]) {
        if let Some(url) = model["provider"]["api"].as_str() {
            finder.reach(&substitute(finder, url));
        }
    }
}

/// Gives the agent what the login of the provider `name` needs, and returns the provider's default
/// address.
fn sign_in(finder: &mut Finder, sources: &Sources, name: &str) -> Option<String> {
    let options = &sources.settings["provider"][name]["options"];
    let option = |finder: &Finder, key: &str| Some(substitute(finder, options[key].as_str()?));
    let login = &sources.logins[name];
    match name {
        "amazon-bedrock" => {
            let region = option(finder, "region").unwrap_or_else(|| cloud::aws_region(finder));
            if let Some(profile) = option(finder, "profile") {
                finder.settings_env.insert("AWS_PROFILE".into(), profile);
            }
            if login.is_null() {
                cloud::sign_in_to_aws(finder, &region);
            }
            finder.pass(&["AWS_REGION"]);
            return Some(format!("https://bedrock-runtime.{region}.amazonaws.com"));
        }
        "google-vertex" | "google-vertex-anthropic" => {
            const REGIONS: &[&str] = &[
                "GOOGLE_VERTEX_LOCATION",
                "GOOGLE_CLOUD_LOCATION",
                "VERTEX_LOCATION",
            ];
            finder.pass(&["GOOGLE_VERTEX_*", "VERTEX_LOCATION"]);
            cloud::sign_in_to_google(finder);
            let region = option(finder, "location").or(finder.first_var(REGIONS));
            if region.is_none() && name == "google-vertex" {
                finder.reach(&cloud::vertex_url("us-central1"));
            }
            return Some(cloud::vertex_url(region.as_deref().unwrap_or("global")));
        }
        "azure" => {
            finder.pass(&["AZURE_API_KEY", "AZURE_RESOURCE_NAME"]);
            let resource = option(finder, "resourceName").or(finder.var("AZURE_RESOURCE_NAME"))?;
            return Some(format!("https://{resource}.openai.azure.com"));
        }
        "openai" if login["type"] == "oauth" => {
            finder.use_subscription(&OPENCODE_OPENAI_ISSUER);
            finder.reach("https://chatgpt.com");
        }
        "github-copilot" => {
            if let Some(domain) = login["enterpriseUrl"].as_str() {
                let domain = domain.trim_start_matches("https://");
                return Some(format!("https://copilot-api.{domain}"));
            }
        }
        _ => {}
    }
    if matches!(name, "anthropic" | "openai") {
        let variable = format!("{}_BASE_URL", name.to_ascii_uppercase());
        finder.pass(&[&variable]);
        if let Some(url) = finder.var(&variable) {
            return Some(url);
        }
    }
    if let Some(url) = sources.catalogue[name]["api"].as_str() {
        return Some(substitute(finder, url));
    }
    let (_, host, _) = PROVIDERS.iter().find(|(known, _, _)| *known == name)?;
    Some(format!("https://{host}"))
}

/// Returns what stands between each `opening` in `text` and the next `}`.
fn placeholders<'a>(text: &'a str, opening: &'a str) -> impl Iterator<Item = &'a str> {
    let after_openings = text.split(opening).skip(1);
    after_openings.filter_map(|after| Some(after.split_once('}')?.0))
}

/// Replaces `{env:NAME}`, `${NAME}` and `{file:PATH}` in `text`, as opencode does.
fn substitute(finder: &Finder, text: &str) -> String {
    let mut result = text.to_owned();
    for opening in ["{env:", "${"] {
        for name in placeholders(text, opening) {
            let value = finder.var(name).unwrap_or_default();
            result = result.replace(&format!("{opening}{name}}}"), &value);
        }
    }
    for name in placeholders(text, "{file:") {
        let path = finder.expand_home(name);
        if Path::is_absolute(&path) && !finder.may_be_a_workers(&path) {
            result = result.replace(&format!("{{file:{name}}}"), read_text(&path).trim());
        }
    }
    result
}
