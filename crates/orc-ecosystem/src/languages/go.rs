//! Go.

use crate::ecosystem::Ecosystem;
use crate::propose::commands::{has_word, option_values, quote};
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Go",
    manifests: &["go.mod"],
    detect,
    dependency_files: &["go.mod", "go.sum"],
    generated: &["go.sum", "*.pb.go"],
    ..Ecosystem::EMPTY
};

/// Each module is a project of its own, since `./...` stops at a nested one.
fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let has_tests = folder.files().any(|path| path.ends_with("_test.go"));
    if !folder.has("go.mod") || !(has_tests || folder.is_top()) {
        return Vec::new();
    }
    let mut base = Candidate::using(folder, &["go"]);
    if folder.mentions("go.mod", "require") && !folder.has("vendor/modules.txt") {
        base = base.with_setup("go mod download");
    }
    base.needs = folder.siblings(local_modules(folder));
    base.lints.push("go vet ./...".into());
    if folder.is_installed("golangci-lint") && folder.has_any(&[".golangci.yml", ".golangci.yaml"])
    {
        base.lints.push("golangci-lint run".into());
    }

    let mut tests = Vec::new();
    let ci_tags = folder
        .ci_commands()
        .filter(|words| words[0] == "go" && has_word(words, "test"))
        .flat_map(|words| option_values(words, "-tags --tags"))
        .next();
    let plain = "go test ./...".to_owned();
    if let Some(tags) = ci_tags {
        // A tag can leave files out as well as bring them in.
        tests.push(vec![
            plain.clone(),
            format!("go test -tags {} ./...", quote(tags)),
        ]);
    }
    tests.push(vec![plain]);
    // The vet checks that `go test` runs get stricter with each release of Go.
    tests.push(vec!["go test -vet=off ./...".into()]);
    if folder.ci_runs(&["go", "test", "-short"]) {
        tests.push(vec!["go test -short ./...".into()]);
    }
    let with_tests = |tests| base.clone().with_tests(tests);
    tests.into_iter().map(with_tests).collect()
}

/// Returns the paths that `go.mod` and the `go.work` files here or further up name.
fn local_modules(folder: &ProjectFolder) -> Vec<String> {
    let mut files = vec![(String::new(), folder.text("go.mod"))];
    files.extend(folder.texts_here_and_above("go.work"));
    let mut paths = Vec::new();
    for (way_up, text) in files {
        for line in text.lines() {
            let code = line.split("//").next().unwrap_or_default();
            for word in code.split([' ', '\t', '"', '`', '>', '(', ')']) {
                if word.starts_with("../") {
                    paths.push(format!("{way_up}{word}"));
                }
            }
        }
    }
    paths
}
