//! Which folders are projects, task runners, and what is read from CI.

use super::*;

const NODE: &str = r#"{"scripts":{"test":"jest"},"devDependencies":{"jest":"1"}}"#;

#[test]
fn a_manifest_without_tests_proposes_nothing() {
    let stub = r#"{"scripts":{"test":"echo 'no test specified' && exit 1"}}"#;
    proposes(&[("package.json", stub)], &[], None);
    proposes(
        &[
            ("package.json", "{"),
            ("pyproject.toml", ""),
            ("Gemfile", ""),
        ],
        &[],
        None,
    );
}

#[test]
fn each_toolchain_adds_its_check() {
    proposes(
        &[
            ("Cargo.toml", "[workspace]"),
            ("Cargo.lock", ""),
            ("go.mod", ""),
        ],
        &["cargo test --workspace", "go test ./..."],
        None,
    );
    proposes(
        &[("Gemfile", "gem 'rspec'"), ("mix.exs", "")],
        &["bundle exec rspec", "mix test"],
        Some("bundle install && mix deps.get"),
    );
}

#[test]
fn subfolders_are_projects_unless_they_hold_examples() {
    proposes(
        &[
            ("my web/package.json", NODE),
            ("my web/package-lock.json", ""),
            ("services/api/go.mod", ""),
            ("services/api/a_test.go", ""),
            ("tools/go.mod", ""),
            ("examples/basic/package.json", NODE),
            ("services/api/testdata/x/package.json", NODE),
        ],
        &[
            "cd 'my web' && npm test",
            "cd services/api && go test ./...",
        ],
        Some("(cd 'my web' && npm ci)"),
    );
}

#[test]
fn make_and_just_are_the_fallback() {
    proposes(
        &[
            ("Makefile", "test: all"),
            ("Cargo.toml", ""),
            ("Cargo.lock", ""),
        ],
        &["cargo test"],
        None,
    );
    proposes(
        &[("Makefile", ".PHONY: test\ntest := 1\nlint check:\n")],
        &["make check"],
        None,
    );
    proposes(
        &[("Makefile", "all:"), ("justfile", "@test *args:\n")],
        &["just test"],
        None,
    );
    proposes(
        &[("Makefile", "all: smoke\nsmoke: smoke.c\n")],
        &["make smoke"],
        None,
    );
}

#[test]
fn a_target_gets_the_setup_of_its_ecosystem_and_leads_if_ci_runs_it() {
    let makefile = ("Makefile", "test:\r\n\tpytest\r\n");
    let ci = workflow(&["make test"]);
    let python = first(&[makefile, ("requirements.txt", "pytest"), (CI, &ci)]);
    assert_eq!(python.tests, [". .venv/bin/activate && make test"]);
    assert!(python.setup.unwrap().ends_with("-r requirements.txt"));

    let only_lints = r#"{"scripts":{"test":"eslint ."},"devDependencies":{"eslint":"9"}}"#;
    proposes(
        &[makefile, ("package.json", only_lints)],
        &["make test"],
        Some("npm install --no-package-lock"),
    );
}

#[test]
fn a_target_that_rewrites_files_or_needs_a_service_is_left_out() {
    for makefile in [
        "test: fmt\n\tgo test\nfmt:\n\t@gofmt -w .\n",
        "test:\n\tdocker compose run test\n",
    ] {
        let ci = workflow(&["make test"]);
        let found = projects(&[("go.mod", ""), ("Makefile", makefile), (CI, &ci)]);
        assert!(
            found[0]
                .candidates
                .iter()
                .all(|one| one.tests[0].starts_with("go "))
        );
    }
}

#[test]
fn the_missing_program_is_named_when_no_candidate_can_run() {
    assert_eq!(
        projects_without("go", &[("go.mod", "")])[0].missing_program(),
        Some("go")
    );
    assert_eq!(projects(&[("go.mod", "")])[0].missing_program(), None);
}

#[test]
fn hints_come_from_the_right_folder_and_never_from_releases_or_expressions() {
    let github = "\u{feff}jobs:\r\n  test:\r\n    defaults: {run: {working-directory: ./api}}\r\n    steps:\r\n      - run: go test -tags ${{ matrix.tags }} ./...\r\n      - {name: Publish, run: go test -tags a}\r\n      - {run: go test -tags b, working-directory: other}\r\n      - run: go test -tags c # the real one\r\n";
    let gitlab = "deploy:\n  script: [cd api, go test -tags a]\nunit:\n  script:\n    - cd api\n    - go test -tags=c ./...\n";
    for ci in [(CI, github), (".gitlab-ci.yml", gitlab)] {
        let found = first(&[
            ("api/go.mod", ""),
            ("api/a_test.go", ""),
            (".gitea/workflows/bad.yml", "a: ["),
            ci,
        ]);
        assert_eq!(found.tests[1], "cd api && go test -tags c ./...");
    }
}

#[test]
fn each_ecosystem_names_the_repos_beside_it() {
    let test = ("tests/test_a.py", "");
    let cases: &[Files] = &[
        &[(
            "go.mod",
            "replace a => ../lib // not ../old\n// replace b => ../gone\nreplace c => ./c",
        )],
        &[
            ("go.work", "use (\n\t./api\n\t../lib/v2\n)"),
            ("api/go.mod", "replace a => ../inner"),
            ("api/a_test.go", ""),
        ],
        &[
            ("Cargo.toml", "[workspace]\nmembers=['a']"),
            (
                "a/Cargo.toml",
                "[dependencies]\nx.path='../../lib/x'\ny.path='../y'",
            ),
        ],
        &[(
            "package.json",
            r#"{"scripts":{"test":"jest"},"dependencies":{"a":"link:../lib","b":"file:../../far"}}"#,
        )],
        &[
            (
                "pyproject.toml",
                "[tool.uv.sources]\nlib = {path = '../lib'}",
            ),
            test,
        ],
        &[
            (
                "pyproject.toml",
                "[tool.poetry.dependencies]\nlib = {path = '../lib'}",
            ),
            test,
        ],
        &[("requirements.txt", "-e ../lib[fast]\n# -e ../old\n"), test],
        &[(
            "settings.gradle.kts",
            "includeBuild(\"../lib\")\n// includeBuild('../old')",
        )],
    ];
    for files in cases {
        assert_eq!(first(files).needs, ["lib"], "{files:?}");
    }
}
