//! Real package managers fetch and build under the sandbox's defaults, from empty caches.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::Path;
use std::time::Duration;

use orc_testkit::{HttpServer, Workspace};

use crate::programs::write_home;

/// What a machine may need to find and trust its registries.
const PASSED: &[&str] = &[
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "PIP_INDEX_URL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "npm_config_registry",
];

fn workspace() -> Workspace {
    let ws = Workspace::lone();
    for (name, value) in PASSED.iter().filter_map(|name| Some((name, var_os(name)?))) {
        ws.env(name, value);
    }
    // A version manager's shims find no toolchain from a scratch home, or want to write beside it.
    let inherited = var_os("PATH").unwrap_or_default();
    let folders = split_paths(&inherited).filter(|folder| !folder.ends_with("shims"));
    let cargo = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    ws.env(
        "PATH",
        join_paths([cargo].into_iter().chain(folders)).unwrap(),
    );
    ws
}

/// Lands a task, and asserts that `cache` is filled in the home of the checks and not in the user's.
fn builds(ws: &Workspace, files: &[(&str, &str)], setup: &str, check: &str, cache: &str) {
    ws.repo("app").commit(
        ".gitignore",
        "target\nnode_modules\n.venv\nCargo.lock\npackage-lock.json\n",
    );
    for (path, content) in files {
        ws.repo("app").commit(path, content);
    }
    ws.config(&format!("repo.setup = '{setup}'"))
        .checks([check, &format!("ls ~/{cache} | grep -q .")]);
    ws.orc("task add Build").succeeds();
    ws.command("run")
        .deadline(Duration::from_secs(300))
        .run()
        .succeeds();

    assert_eq!(ws.state("t-1"), "closed/landed");
    assert!(!ws.home().join(cache).exists());
}

#[test]
#[ignore = "needs a registry"]
fn cargo_builds() {
    let manifest =
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nstrsim = '=0.11.1'\n";
    let test = "#[test]\nfn runs() { assert_eq!(strsim::levenshtein(\"a\", \"b\"), 1); }\n";
    builds(
        &workspace(),
        &[("Cargo.toml", manifest), ("src/lib.rs", test)],
        "cargo fetch",
        "cargo test",
        ".cargo/registry",
    );
}

#[test]
#[ignore = "needs a registry"]
fn npm_builds() {
    let manifest =
        r#"{"dependencies": {"minimist": "1.2.8"}, "scripts": {"test": "node -r minimist -e 0"}}"#;
    builds(
        &workspace(),
        &[("package.json", manifest)],
        "npm install --no-audit --no-fund",
        "npm test",
        ".npm/_cacache",
    );
}

#[test]
#[ignore = "needs a registry"]
fn pip_builds() {
    let setup = "python3 -m venv .venv && .venv/bin/pip install --disable-pip-version-check -r requirements.txt";
    // pip stores a download only if the registry's headers allow it, so the check writes to the cache itself.
    let check =
        r#".venv/bin/python -c 'import six' && mkdir -p "$(.venv/bin/pip cache dir)/written""#;
    builds(
        &workspace(),
        &[("requirements.txt", "six==1.17.0\n")],
        setup,
        check,
        ".cache/pip",
    );
}

/// Runs `script` in the scratch folder, and serves the file `name` that it makes there.
fn registry_with(ws: &Workspace, name: &str, script: &str) -> HttpServer {
    ws.program("sh", "-ec")
        .arg(script)
        .dir(ws.scratch())
        .run()
        .succeeds();
    HttpServer::local(fs::read(ws.scratch().join(name)).unwrap())
}

#[track_caller]
fn assert_logged_in(registry: &HttpServer, file: &str, login: &str) {
    let mut requests = registry.requests();
    requests.retain(|request| request.contains(file));
    assert!(
        !requests.is_empty() && requests.iter().all(|request| request.contains(login)),
        "{requests:?}"
    );
}

#[test]
#[ignore = "needs npm"]
fn npm_logs_in_to_a_private_registry_only_during_setup() {
    let ws = workspace();
    let pack = r#"mkdir package; echo '{"name": "inner", "version": "1.0.0"}' > package/package.json
                  touch package/index.js; tar czf inner.tgz package"#;
    let registry = registry_with(&ws, "inner.tgz", pack);
    let settings = format!(
        "registry={}\n//{}/:_authToken=${{FEED}}\nupdate-notifier=false\n",
        registry.url("/"),
        registry.address
    );
    write_home(&ws, ".npmrc", settings);
    ws.env("FEED", "hush");
    let manifest = format!(
        r#"{{"dependencies": {{"inner": "{}"}}}}"#,
        registry.url("/inner.tgz")
    );
    builds(
        &ws,
        &[("package.json", &manifest)],
        "npm install --no-audit --no-fund",
        "node -r inner -e 0 && ! printenv FEED && ! grep -r hush ~/",
        ".npm/_cacache",
    );
    assert_logged_in(&registry, "inner.tgz", "Bearer hush");
}

#[test]
#[ignore = "needs pip"]
fn pip_logs_in_to_a_private_index_only_during_setup() {
    let ws = workspace();
    let pack = r"info=inner-1.0.dist-info; mkdir $info; touch inner.py $info/RECORD
                 printf 'Metadata-Version: 2.1\nName: inner\nVersion: 1.0\n' > $info/METADATA
                 printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > $info/WHEEL
                 python3 -m zipfile -c inner.whl inner.py $info";
    let index = registry_with(&ws, "inner.whl", pack);
    ws.env(
        "PIP_INDEX_URL",
        format!("http://me:hush@{}/", index.address),
    );
    builds(
        &ws,
        &[(
            "requirements.txt",
            &index.url("/inner-1.0-py3-none-any.whl"),
        )],
        "python3 -m venv ~/venv && ~/venv/bin/pip install --disable-pip-version-check -r requirements.txt",
        "~/venv/bin/python -c 'import inner' && ! env | grep me:hush",
        "venv",
    );
    // This is `me:hush` in Base64.
    assert_logged_in(&index, "inner-1.0", "Basic bWU6aHVzaA==");
}

#[test]
#[ignore = "needs cargo"]
fn cargo_reads_the_copy_of_its_settings_and_not_the_file_above_the_pool() {
    let ws = workspace();
    let settings =
        "build.rustc-wrapper = 'missing'\nregistry.token = 'hush'\nenv.GREETING = 'hello'\n";
    write_home(&ws, ".cargo/config.toml", settings);
    let test = "#[test]\nfn runs() { assert_eq!(env!(\"GREETING\"), \"hello\"); }\n";
    builds(
        &ws,
        &[
            ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n"),
            ("src/lib.rs", test),
        ],
        "mkdir -p ~/made/here",
        "cargo test --lib --offline && ! grep hush $CARGO_HOME/config.toml",
        "made",
    );
}
