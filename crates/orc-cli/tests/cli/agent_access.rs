//! The hosts, keys and logins that an agent gets and other jobs do not. The built-in agents here
//! are scripts, and every server is on loopback.

use std::fs;

use orc_testkit::{HttpServer, Workspace};
use serde_json::{Value, json};

use crate::fixtures::one_task;

/// Ends a script as Codex ends a turn.
const CODEX_IS_DONE: &str = r#"
touch done
printf '%s\n' '{"type":"item.completed","item":{"type":"agent_message","text":"===RESULT===\n{\"status\":\"ok\",\"artifact\":\"done\"}"}}' '{"type":"turn.completed"}'
"#;

fn write_home(ws: &Workspace, path: &str, content: impl ToString) {
    let path = ws.home().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

/// Returns a command that writes to the evidence `name` what the job gets from `server`, and which
/// keys it has.
fn probe(name: &str, server: &HttpServer) -> String {
    format!(
        r#"echo "$(curl -fsm 20 {}) [$OWN_KEY] [$ANTHROPIC_API_KEY]" > "$SCRATCH/{name}""#,
        server.url("/")
    )
}

#[test]
fn a_models_host_and_key_reach_only_their_agent() {
    let model = HttpServer::remote("answer");
    let ws = one_task();
    let provider = format!(
        "model_provider = 'own'\nmodel_providers.own = {{ base_url = '{}', env_key = 'OWN_KEY' }}",
        model.url("/v1")
    );
    write_home(&ws, ".codex/config.toml", provider);
    ws.env("OWN_KEY", "own").env("ANTHROPIC_API_KEY", "claude");
    ws.agent(
        "codex",
        &format!("{}{CODEX_IS_DONE}", probe("codex", &model)),
    );
    ws.worker(&format!("{}; touch other; ok", probe("custom", &model)));
    ws.checks([probe("check", &model).as_str()]);
    ws.orc("task add Another --agent codex").succeeds();

    ws.orc("run").succeeds();

    assert_eq!(ws.evidence("codex").trim(), "answer [own] []");
    assert_eq!(ws.evidence("custom").trim(), "[] []");
    assert_eq!(ws.evidence("check").trim(), "[] []");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_custom_agent_is_asked_for_its_hosts_and_its_key() {
    let model = HttpServer::remote("answer");
    let ws = one_task();
    ws.env("ANTHROPIC_API_KEY", "key");
    ws.config("agents.mine.command = 'true'");
    ws.orc("doctor")
        .says("the agent `mine` names no hosts")
        .says(r#"env.ANTHROPIC_API_KEY = "$ANTHROPIC_API_KEY""#);

    ws.agent(
        "mine",
        &format!("{}; touch done; ok", probe("agent", &model)),
    );
    ws.checks([probe("check", &model).as_str()]);
    ws.orc(&format!(
        "allow --agent mine {} ANTHROPIC_API_KEY",
        model.address
    ))
    .succeeds();
    ws.orc("doctor")
        .says(&format!("reaches {}", model.address))
        .omits("does not get");
    ws.orc("run --agent mine").succeeds();

    assert_eq!(ws.evidence("agent").trim(), "answer [] [key]");
    assert_eq!(ws.evidence("check").trim(), "[] []");
}

#[test]
fn orc_refreshes_a_login_and_discards_the_tokens_that_a_worker_leaves() {
    let issuer =
        HttpServer::local(json!({"access_token": "a2", "refresh_token": "r2"}).to_string());
    let login = |access: &str, refresh: &str, year: u16| {
        json!({
            "tokens": {"access_token": access, "refresh_token": refresh, "account_id": "me"},
            "last_refresh": format!("{year}-01-01T00:00:00Z"),
        })
    };
    let ws = one_task();
    write_home(&ws, ".codex/auth.json", login("a1", "r1", 2020));
    ws.env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", issuer.url("/token"));
    let swap = format!(
        r#"cp "$CODEX_HOME/auth.json" "$SCRATCH/given"; echo '{}' > "$CODEX_HOME/auth.json""#,
        login("theirs", "theirs", 2999)
    );
    ws.agent("codex", &format!("{swap}{CODEX_IS_DONE}"));

    ws.orc("run --agent codex")
        .succeeds()
        .says("orc has discarded those tokens");

    let tokens = |text: String| serde_json::from_str::<Value>(&text).unwrap()["tokens"].take();
    let users = fs::read_to_string(ws.home().join(".codex/auth.json")).unwrap();
    assert_eq!(tokens(users), login("a2", "r2", 2020)["tokens"]);
    assert_eq!(
        tokens(ws.evidence("given")),
        login("a2", "", 2020)["tokens"]
    );
    assert_eq!(issuer.requests().len(), 1);
}

#[test]
fn doctor_checks_a_cloud_login_and_only_the_agent_reads_it() {
    let ws = one_task();
    let keys = "[default]\naws_access_key_id = id\naws_secret_access_key = dummy\n";
    write_home(&ws, ".aws/bedrock", keys);
    write_home(&ws, ".aws/credentials", keys);
    let read = |name: &str| {
        let folder = ws.home().join(".aws");
        format!(
            r#"cat {}/bedrock {0}/credentials > "$SCRATCH/{name}" || true"#,
            folder.display()
        )
    };
    write_home(
        &ws,
        ".codex/config.toml",
        "model_provider = 'amazon-bedrock'",
    );
    ws.agent("codex", &format!("{}{CODEX_IS_DONE}", read("agent")));
    ws.checks([read("check").as_str()])
        .config("run.agent = 'codex'");
    ws.orc("doctor")
        .exits(1)
        .says("env.AWS_SHARED_CREDENTIALS_FILE");

    ws.config("agents.codex.env.AWS_SHARED_CREDENTIALS_FILE = '~/.aws/bedrock'");
    ws.orc("doctor").succeeds().says("which no check gets");
    ws.orc("run").succeeds();
    assert_eq!(ws.evidence("agent").trim(), keys.trim());
    assert_eq!(ws.evidence("check"), "");

    ws.config("sandbox.readable = ['~/.aws']");
    ws.orc("doctor")
        .says("checks can read the Bedrock credentials");
}

#[test]
fn an_agent_that_retries_its_connection_without_end_is_stopped() {
    let ws = one_task();
    let retries = r#"
        if raised tried; then : ; else
            raise tried
            while :; do echo '{"type":"error","message":"waiting for network"}'; sleep 0.01; done
        fi"#;
    ws.agent("codex", &format!("{retries}{CODEX_IS_DONE}"));
    ws.config("run = { agent = 'codex', attempts = 1, backoff = '10ms' }");
    ws.orc("run").succeeds().says("could not reach its model");
}
