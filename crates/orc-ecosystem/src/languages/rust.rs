//! Rust, with cargo.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};
use serde_json::Value;

use crate::cargo;
use crate::ecosystem::Ecosystem;
use crate::propose::commands::{has_word, option_values, quote, unique};
use crate::propose::{Candidate, ProjectFolder, keys, matches_globs, strings};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Rust",
    manifests: &[cargo::MANIFEST],
    detect,
    covers,
    default_cache: &[cargo::TARGET_FOLDER],
    generated: &["/target"],
    leftovers: &[
        LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &[".rustc_info.json"]),
        LeftoverRule::Files(LeftoverKind::Backup, &["*.snap.new", "*.pending-snap"]),
        // Every published crate has this file, and so has every vendored one.
        LeftoverRule::AllowedInVendor("Cargo.toml.orig"),
    ],
    ..Ecosystem::EMPTY
};

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    if !folder.has(cargo::MANIFEST) {
        return Vec::new();
    }
    let manifest = folder.toml(cargo::MANIFEST);
    let scope = if manifest["workspace"].is_object() {
        " --workspace"
    } else {
        ""
    };
    let mut base = Candidate::using(folder, &["cargo"]);
    let mut has_dependencies = false;
    let mut local_paths = Vec::new();
    for path in folder.files_named(cargo::MANIFEST) {
        let member = path.trim_end_matches(cargo::MANIFEST);
        if !member.is_empty() && !covers(folder, member.trim_end_matches('/')) {
            continue;
        }
        for dependency in dependencies(&folder.toml(path)) {
            has_dependencies = true;
            local_paths.extend(
                dependency["path"]
                    .as_str()
                    .map(|path| format!("{member}{path}")),
            );
        }
    }
    local_paths.extend(strings(&manifest["workspace"]["members"]));
    base.needs = folder.siblings(local_paths);
    // Only `setup` gets a registry's credentials, and a lock file that it writes does not land.
    if has_dependencies || !(folder.has("Cargo.lock") || folder.ignores("Cargo.lock")) {
        base = base.with_setup("cargo fetch");
    }
    base = base.keeping_warm(folder, cargo::TARGET_FOLDER);
    if folder.has("Cargo.lock") && folder.has("Cargo.toml.orig") {
        // The lock file of a published crate need not match its rewritten manifest.
        base.volatile.push("Cargo.lock".into());
    }
    if folder.ci_runs(&["fmt"]) {
        base.lints.push("cargo fmt --all --check".into());
    }
    if folder.ci_runs(&["clippy"]) {
        base.lints
            .push(format!("cargo clippy{scope} --all-targets -- -D warnings"));
    }

    let plain = format!("cargo test{scope}");
    let mut tests = Vec::new();
    for features in feature_options(folder, &manifest) {
        let with_features = format!("{plain} {features}");
        if folder
            .ci_commands()
            .any(|words| is_test(words) && !names_features(words))
        {
            tests.push(vec![plain.clone(), with_features]);
        } else {
            tests.push(vec![with_features]);
        }
    }
    tests.push(vec![plain.clone()]);
    tests.push(vec!["cargo test".into()]);
    // Examples and doctests may need files or features that the tests do not.
    tests.push(vec![format!("{plain} --tests")]);
    let with_tests = |tests| base.clone().with_tests(tests);
    tests.into_iter().map(with_tests).collect()
}

/// Tells whether the crate at `path` is a member of the workspace in `folder`.
fn covers(folder: &ProjectFolder, path: &str) -> bool {
    let manifest = folder.toml(cargo::MANIFEST);
    let workspace = &manifest["workspace"];
    let mut members = strings(&workspace["members"]);
    for dependency in dependencies(&manifest) {
        members.extend(dependency["path"].as_str().map(String::from));
    }
    workspace.is_object()
        && matches_globs(&members, path)
        && !matches_globs(&strings(&workspace["exclude"]), path)
}

/// Returns each entry of a manifest's tables of dependencies and patches.
fn dependencies(manifest: &Value) -> Vec<&Value> {
    fn values(table: &Value) -> impl Iterator<Item = &Value> {
        table
            .as_object()
            .into_iter()
            .flat_map(|table| table.values())
    }
    let mut tables: Vec<&Value> = values(&manifest["patch"]).collect();
    for owner in [manifest, &manifest["workspace"]]
        .into_iter()
        .chain(values(&manifest["target"]))
    {
        tables.extend(
            ["dependencies", "dev-dependencies", "build-dependencies"].map(|key| &owner[key]),
        );
    }
    tables.into_iter().flat_map(values).collect()
}

/// Tells whether a command of CI runs cargo's tests on a stable toolchain.
fn is_test(words: &[String]) -> bool {
    let may_be_cargo = words[0] == "cargo" || words[0].starts_with('$');
    may_be_cargo && has_word(words, "test nextest llvm-cov") && !has_word(words, "+nightly miri")
}

fn names_features(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| word.contains("-features") || word == "-F")
}

/// Returns the options that turn on the features which CI tests, the widest first.
fn feature_options(folder: &ProjectFolder, manifest: &Value) -> Vec<String> {
    let declared = keys(&manifest["features"]);
    let needs_nightly = |name: &str| name.contains("nightly") || name.contains("unstable");
    let mut options = Vec::new();
    let mut features = Vec::new();
    for words in folder.ci_commands().filter(|words| is_test(words)) {
        // Where a matrix or a variable holds the options, they are likely to name features.
        let may_name_features = words[1..].iter().any(|word| word.contains('$'))
            && !declared.is_empty()
            && !declared.iter().any(|name| needs_nightly(name));
        if has_word(words, "--all-features") || may_name_features {
            options = vec!["--all-features".to_owned()];
        }
        for list in option_values(words, "--features -F") {
            features.extend(list.split([',', ' ']));
        }
    }
    let mut known = declared;
    known.extend(keys(&manifest["dependencies"]));
    features.retain(|name| {
        let is_known = manifest["package"].is_null() || known.iter().any(|one| one == name);
        is_known && !name.is_empty() && !needs_nightly(name)
    });
    if !features.is_empty() {
        options.push(format!("--features {}", quote(&unique(features).join(","))));
    }
    options
}
