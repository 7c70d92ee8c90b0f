//! Real package managers fetch and build under the sandbox's defaults, from empty caches.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::Path;
use std::time::Duration;

use orc_testkit::Workspace;

/// What a machine may need to find and trust its registries.
const PASSED: &[&str] = &[
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "PIP_INDEX_URL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "npm_config_registry",
];

fn builds(files: &[(&str, &str)], setup: &str, check: &str, cache: &str) {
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

    ws.repo("app").commit(
        ".gitignore",
        "target\nnode_modules\n.venv\nCargo.lock\npackage-lock.json\n",
    );
    for (path, content) in files {
        ws.repo("app").commit(path, content);
    }
    ws.config(&format!("repo.setup = '{setup}'"))
        .checks([check]);
    ws.orc("task add Build").succeeds();
    ws.command("run")
        .deadline(Duration::from_secs(300))
        .run()
        .succeeds();

    assert_eq!(ws.state("t-1"), "closed/landed");
    assert!(
        fs::read_dir(ws.home().join(cache))
            .unwrap()
            .next()
            .is_some(),
        "{cache} is filled"
    );
}

#[test]
#[ignore = "needs a registry"]
fn cargo_builds() {
    let manifest =
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nstrsim = '=0.11.1'\n";
    let test = "#[test]\nfn runs() { assert_eq!(strsim::levenshtein(\"a\", \"b\"), 1); }\n";
    builds(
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
    let check = r#".venv/bin/python -c 'import six' && touch "$(.venv/bin/pip cache dir)/written""#;
    builds(
        &[("requirements.txt", "six==1.17.0\n")],
        setup,
        check,
        ".cache/pip",
    );
}
