//! `orc config-schema`, against a validator and against orc's own reading of a file.

use orc_model::config::{self, Layer};
use orc_testkit::Workspace;
use serde_json::Value;

use super::page;

#[test]
fn the_stored_schema_is_what_orc_prints() {
    page::assert_current(
        "orc.schema.json",
        &Workspace::empty().orc("config-schema").succeeds().stdout,
    );
}

#[test]
fn the_schema_accepts_and_refuses_what_orc_does() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:orc", config::schema()).unwrap();
    let schema = compiler.compile("urn:orc", &mut schemas).unwrap();
    let verdicts = |text: &str| {
        let file: Value = toml::from_str(text).unwrap();
        [
            schemas.validate(&file, schema).is_ok(),
            Layer::parse(text).is_ok(),
        ]
    };

    for valid in [
        "",
        "run = { workers = 2, timeout = '1h 30m', autonomy = 'L2', budget_usd = 25, budget_tokens = 9 }",
        "agents.mine = { command = ['python3', 'w.py'], args = ['-v'], env = { A = 'b' } }",
        "repo = { checks = ['make', ['npm', 'test']], cache = ['target'], landing = 'pr', forge = 'forgejo' }",
        "repos.ui = { base = 'develop', needs = ['api'], strategy = 'squash' }",
        "gate = { approval = 'human', protected = ['db/**'], retries = 1, on_conflict = 'rework' }",
        "sandbox.network = ['a.test', 5432]\nagents.mine.hosts = ['*.a.test', 11434]",
        "sandbox = { network = 'open', env = ['APP_*'] }",
        "roles.test_author = { agent = 'codex', prompt = '{{ default }}' }",
        "services.api = { command = 'serve', ready = '/health', timeout = '90s' }\nenv.mode = 'host'",
        "pool.max_size = '20 GB'\nsandbox.enabled = false\nship.style = 'caveman'\nqa.rounds = 0",
    ] {
        assert_eq!(verdicts(valid), [true; 2], "{valid}");
    }
    let tables =
        "run agents.a repo repos.a gate sandbox ship roles roles.qa qa pool services.a env"
            .split(' ');
    let unknown_keys = tables.map(|table| format!("{table}.unknown = {{}}"));
    let others = [
        "unknown = 1",
        "source = ''",
        "run.workers = 0",
        "run.timeout = 45",
        "run.timeout = '45M'",
        "run.budget_usd = 0",
        "run.autonomy = 'L4'",
        "repo.checks = 'make'",
        "repo.checks = [' ']",
        "repo.forge = 'other'",
        "gate.protected = ['!keep']",
        "pool.max_size = '20'",
        "sandbox.network = 'a.test'",
        "sandbox.network = [0]",
    ];
    for invalid in unknown_keys.chain(others.map(String::from)) {
        assert_eq!(verdicts(&invalid), [false; 2], "{invalid}");
    }
}
