//! The needs that are found in a scratch home with dummy settings. Nothing here uses the network.

use std::os::unix::fs::symlink;

use orc_model::config::Config;
use orc_model::sandbox::Endpoint;
use orc_sys::files;
use serde_json::json;

use super::*;
use crate::agent::tests::Machine;
use crate::agent::{is_background_traffic, model_hosts};

/// `variables` are written as `A=1 B=2`, and `settings` are those of `[agents.NAME]`.
fn needs(machine: &Machine, name: &str, variables: &str, settings: &str) -> Needs {
    let config: Config = toml::from_str(&format!("[agents.{name}]\n{settings}")).unwrap();
    let variables: Vec<_> = variables
        .split_whitespace()
        .map(|variable| variable.split_once('=').unwrap())
        .collect();
    let agent = Agent::named(&config, name).unwrap();
    Needs::of(
        &agent,
        &machine.host(&variables),
        &machine.path("workspace"),
    )
}

fn hosts(needs: &Needs) -> String {
    let hosts: Vec<_> = needs.hosts().iter().map(ToString::to_string).collect();
    hosts.join(" ").replace(":443", "")
}

fn variables(needs: &Needs) -> String {
    let names: Vec<_> = needs
        .env
        .keys()
        .map(|name| name.to_str().unwrap())
        .collect();
    names.join(" ")
}

#[test]
fn each_kind_of_login_has_its_own_hosts() {
    #[rustfmt::skip]
    let cases = [
        ("claude", "", "api.anthropic.com platform.claude.com"),
        ("claude", "ANTHROPIC_API_KEY=k", "api.anthropic.com"),
        ("claude", "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=http://127.0.0.1:81/v1", "localhost:81"),
        ("claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=r", "bedrock-runtime.r.amazonaws.com bedrock.r.amazonaws.com"),
        ("claude", "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=global VERTEX_REGION_X=r", "aiplatform.googleapis.com r-aiplatform.googleapis.com"),
        ("claude", "CLAUDE_CODE_USE_FOUNDRY=true ANTHROPIC_FOUNDRY_RESOURCE=r", "r.services.ai.azure.com"),
        ("codex", "", "api.openai.com"),
        ("gemini", "", "generativelanguage.googleapis.com"),
        ("gemini", "GOOGLE_GENAI_USE_GCA=true", "cloudcode-pa.googleapis.com oauth2.googleapis.com"),
        ("gemini", "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_API_KEY=k", "aiplatform.googleapis.com"),
        ("opencode", "", "opencode.ai"),
        ("opencode", "GROQ_API_KEY=k", "api.groq.com"),
    ];
    for (name, variables, expected) in cases {
        let found = needs(&Machine::new(), name, variables, "");
        assert_eq!(hosts(&found), expected, "{name} with {variables}");
    }
}

#[test]
fn a_key_reaches_only_its_agent() {
    let all = "ANTHROPIC_API_KEY=a OPENAI_API_KEY=o GEMINI_API_KEY=g GROQ_API_KEY=q \
               AWS_SECRET_ACCESS_KEY=s NPM_TOKEN=n";
    for (name, settings, expected) in [
        ("claude", "", "ANTHROPIC_API_KEY"),
        ("codex", "", "OPENAI_API_KEY"),
        ("gemini", "", "GEMINI_API_KEY"),
        ("opencode", "args = ['--model=groq/m']", "GROQ_API_KEY"),
        ("mine", "command = 'true'", ""),
    ] {
        assert_eq!(
            variables(&needs(&Machine::new(), name, all, settings)),
            expected
        );
    }
}

#[test]
fn a_custom_agent_takes_a_key_from_the_environment_by_naming_it() {
    let settings = "command = 'true'\nhosts = ['model.test']\n\
                    env = { KEY = '$OPENAI_API_KEY', LITERAL = '$ecret', UNSET = '${MISSING}' }";
    let found = needs(&Machine::new(), "mine", "OPENAI_API_KEY=o", settings);
    let expected = [("KEY", "o"), ("LITERAL", "$ecret")];
    assert_eq!(
        found.env,
        expected
            .map(|(name, value)| (name.into(), value.into()))
            .into()
    );
    assert_eq!(hosts(&found), "model.test");
    assert!(found.warnings[0].message.contains("MISSING"));
}

#[test]
fn claude_follows_the_users_settings_but_none_that_a_worker_may_have_written() {
    let machine = Machine::new();
    let pointing_at =
        |host: &str| json!({"env": {"ANTHROPIC_BASE_URL": format!("https://{host}")}});
    machine.write("home/.claude/settings.json", pointing_at("user.test"));
    machine.write("home/extra.json", pointing_at("extra.test"));
    machine.write("workspace/tracked.json", pointing_at("worker.test"));
    for (file, expected) in [
        (machine.path("home/extra.json"), "extra.test"),
        (machine.path("workspace/tracked.json"), "user.test"),
        ("workspace/tracked.json".into(), "user.test"),
    ] {
        let settings = format!("args = ['--settings', {file:?}]");
        let found = needs(&machine, "claude", "ANTHROPIC_API_KEY=k", &settings);
        assert_eq!(hosts(&found), expected);
    }
}

#[test]
fn scripts_in_the_settings_stay_readable_and_only_a_key_helper_gets_secrets() {
    let machine = Machine::new();
    for file in ["bin/hook.py", ".ssh/id", "keys/model"] {
        machine.write(&format!("home/{file}"), "");
    }
    machine.write(
        "home/bin/key.sh",
        "echo \"$VAULT_KEY$(cat ~/keys/model)\" # $HOME",
    );
    let settings = json!({
        "apiKeyHelper": "sh ~/bin/key.sh",
        "hooks": {"Stop": [{"hooks": [{"command": "python3 $HOME/bin/hook.py -i ~/.ssh/id $CHAT"}]}]},
    });
    machine.write("home/.claude/settings.json", settings);
    let found = needs(&machine, "claude", "VAULT_KEY=v CHAT=c", "");
    let expected = ["home/bin/hook.py", "home/bin/key.sh", "home/keys/model"];
    assert_eq!(
        found.readable,
        expected.map(|file| machine.path(file)).into()
    );
    assert_eq!(variables(&found), "VAULT_KEY");
    assert_eq!(found.issuer_url, None);
}

#[test]
fn a_program_brings_its_installation_and_its_settings_but_not_the_login() {
    let machine = Machine::new();
    let script = "home/.npm-global/lib/node_modules/@openai/codex/bin/codex.js";
    for file in [
        script,
        "home/.codex/skills/a/SKILL.md",
        "home/.codex/auth.json",
    ] {
        machine.write(file, "");
    }
    let link = machine.path("home/bin/codex");
    files::create_parent(&link).unwrap();
    symlink(machine.path(script), &link).unwrap();
    let found = needs(&machine, "codex", "", "command = 'node ~/bin/codex'");
    assert_eq!(found.readable, [machine.path("home/.codex/skills")].into());

    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(&link, executable).unwrap();
    let path = format!("PATH={}", machine.path("home/bin").display());
    let expected = [
        "home/.codex/skills",
        "home/.npm-global/lib/node_modules",
        script,
        "home/bin/codex",
    ];
    assert_eq!(
        needs(&machine, "codex", &path, "").readable,
        expected.map(|file| machine.path(file)).into()
    );
}

#[test]
fn codex_follows_its_providers_profiles_and_overrides() {
    let machine = Machine::new();
    let config = "model_provider = 'a'\n\
        model_providers.a = { base_url = 'https://a.test/v1', env_key = 'A_KEY' }\n\
        model_providers.b = { base_url = 'https://b.test/v1', env_http_headers.X = 'B_KEY' }\n\
        model_providers.c = { base_url = 'https://c.test/v1', env_key = 'GITHUB_TOKEN' }\n\
        profiles.old.model_provider = 'b'";
    machine.write("home/.codex/config.toml", config);
    machine.write("home/.codex/new.config.toml", "model_provider = 'c'");
    machine.write("home/.codex/auth.json", json!({"tokens": {}}));
    #[rustfmt::skip]
    let cases = [
        ("", "a.test", "A_KEY"),
        ("args = ['--profile', 'old']", "b.test", "B_KEY"),
        ("args = ['-pnew']", "c.test", ""),
        ("command = 'codex -c model_providers.a.base_url=http://d.test'", "d.test:80", "A_KEY"),
        ("args = ['--config=model_provider=\"openai\"']", "auth.openai.com chatgpt.com", ""),
        ("args = ['--oss']", "localhost:11434", ""),
        ("args = ['--oss', '--local-provider', 'lmstudio']", "localhost:1234", ""),
    ];
    for (settings, host, key) in cases {
        let found = needs(
            &machine,
            "codex",
            "A_KEY=a B_KEY=b GITHUB_TOKEN=t",
            settings,
        );
        assert_eq!(
            [hosts(&found), variables(&found)],
            [host, key],
            "{settings}"
        );
    }
}

#[test]
fn gemini_gets_only_its_own_variables_from_a_dotenv_file() {
    let machine = Machine::new();
    let dotenv = "export GOOGLE_GEMINI_BASE_URL='https://g.test' # ours\nGEMINI_API_KEY=g\nOTHER=o";
    machine.write("home/.env", dotenv);
    let found = needs(&machine, "gemini", "", "");
    assert_eq!(hosts(&found), "g.test");
    assert_eq!(variables(&found), "GEMINI_API_KEY GOOGLE_GEMINI_BASE_URL");
}

#[test]
fn opencode_gets_the_providers_of_its_models() {
    let machine = Machine::new();
    let config = r#"{
        // A comment, and commas at the ends.
        "model": "own/m",
        "small_model": "listed/m",
        "provider": {
            "own": {"options": {"baseURL": "https://{env:OWN_HOST}/v1", "apiKey": "{env:OWN_KEY}"}},
            "unused": {"options": {"baseURL": "https://unused.test", "apiKey": "{env:UNUSED}"}},
        },
    }"#;
    machine.write("home/.config/opencode/opencode.jsonc", config);
    let catalogue = json!({"listed": {"api": "https://listed.test/v1", "env": ["LISTED_KEY"]}});
    machine.write("home/.cache/opencode/models.json", catalogue);
    let all = "OWN_HOST=own.test OWN_KEY=k UNUSED=u LISTED_KEY=l ANTHROPIC_API_KEY=a";
    let found = needs(&machine, "opencode", all, "");
    assert_eq!(hosts(&found), "listed.test own.test");
    assert_eq!(variables(&found), "LISTED_KEY OWN_HOST OWN_KEY");

    let content = r#"OPENCODE_CONFIG_CONTENT={"model":"unknown/m"}"#;
    let found = needs(&machine, "opencode", content, "");
    assert!(found.warnings[0].message.contains("`unknown`"));
}

#[test]
fn a_remote_mcp_server_and_its_token_wait_for_its_host_to_be_allowed() {
    let machine = Machine::new();
    let server = json!({"url": "https://mcp.test/a", "headers": {"Authorization": "${TRACKER}"}});
    machine.write(
        "home/.claude.json",
        json!({"mcpServers": {"tracker": server}}),
    );
    let refused = needs(&machine, "claude", "TRACKER=t", "");
    assert_eq!(refused.unreachable_servers["tracker"].host, "mcp.test");
    assert_eq!(variables(&refused), "");
    let allowed = needs(&machine, "claude", "TRACKER=t", "hosts = ['mcp.test']");
    assert!(allowed.unreachable_servers.is_empty());
    assert_eq!(variables(&allowed), "TRACKER");
}

#[test]
fn a_cloud_login_is_one_named_file() {
    let machine = Machine::new();
    let keys = "[work]\naws_access_key_id = i\naws_secret_access_key = s\n[default]\n";
    machine.write("home/.aws/bedrock", keys);
    machine.write("home/.aws/credentials", keys);
    machine.write("home/vertex.json", json!({"type": "service_account"}));
    let aws = "env.AWS_SHARED_CREDENTIALS_FILE = '~/.aws/bedrock'";
    let google = "env.GOOGLE_APPLICATION_CREDENTIALS = '~/vertex.json'";
    #[rustfmt::skip]
    let cases = [
        ("CLAUDE_CODE_USE_BEDROCK=1", "", None, Some("no credentials")),
        ("CLAUDE_CODE_USE_BEDROCK=1", aws, Some("home/.aws/bedrock"), Some("profile `default`")),
        ("CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work", aws, Some("home/.aws/bedrock"), None),
        ("CLAUDE_CODE_USE_BEDROCK=1 AWS_BEARER_TOKEN_BEDROCK=t", "", None, None),
        ("CLAUDE_CODE_USE_VERTEX=1", "", None, Some("no credentials")),
        ("CLAUDE_CODE_USE_VERTEX=1", google, Some("home/vertex.json"), None),
    ];
    for (variables, settings, file, problem) in cases {
        let found = needs(&machine, "claude", variables, settings);
        assert_eq!(
            found.readable,
            file.iter().map(|file| machine.path(file)).collect()
        );
        match (found.cloud_login.unwrap().credentials, problem) {
            (Ok(_), None) => {}
            (Err(found), Some(words)) if found.message.contains(words) => {}
            other => panic!("{variables} with {settings}: {other:?}"),
        }
    }
}

#[test]
fn no_check_learns_the_host_of_any_agent() {
    let machine = Machine::new();
    let config = "agents.mine = { command = 'true', hosts = ['mine.test'] }";
    let host = machine.host(&[("GOOGLE_GEMINI_BASE_URL", "https://g.test")]);
    let rules = model_hosts(
        &toml::from_str(config).unwrap(),
        &host,
        &machine.path("workspace"),
    );
    for (name, expected) in [
        ("mine.test", true),
        ("g.test", true),
        ("chatgpt.com", true),
        ("other.test", false),
    ] {
        let endpoint = Endpoint::new(name, 443);
        assert_eq!(
            rules.iter().any(|rule| rule.matches(&endpoint)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn background_traffic_is_known_by_its_whole_domain() {
    let is_background = |dialect, host| is_background_traffic(dialect, &Endpoint::new(host, 443));
    assert!(is_background(Dialect::Codex, "ab.chatgpt.com"));
    assert!(!is_background(Dialect::Codex, "notchatgpt.com"));
    assert!(!is_background(Dialect::Plain, "ab.chatgpt.com"));
}
