//! The scripts that the checks lead to.

use super::fixture::Repo;

#[test]
fn a_script_that_a_check_starts_belongs_to_the_suite() {
    for (check, path) in [
        ("sh check.sh", "check.sh"),
        ("./run.sh", "run.sh"),
        ("bash -eo pipefail verify.sh | tee log", "verify.sh"),
        ("cd sub && FOO=1 timeout 60 ./go", "sub/go"),
        (".ci/run all", ".ci/run"),
        ("uv run --with x python check_all.py", "check_all.py"),
        ("python3 -m unittest checks.Calc", "checks.py"),
        ("node --test verify.mjs", "verify.mjs"),
        ("node --require ./boot.js --test", "boot.js"),
        ("pytest -c other.ini", "other.ini"),
        (
            "for f in suite/*.sh; do sh \"$f\" || exit 1; done",
            "suite/a.sh",
        ),
        ("./app | diff - out.txt", "out.txt"),
    ] {
        Repo::new(check, &[(path, "old")])
            .write(path, "new")
            .is_undone();
    }
}

#[test]
fn the_program_under_test_is_code() {
    for (check, path) in [
        ("python3 app.py --self-test", "app.py"),
        ("python3 app.py", "app.py"),
        ("node index.js", "index.js"),
        ("grep -q x file", "file"),
        ("cc main.c && ./a.out", "main.c"),
        ("test \"$(sh calc.sh)\" = 6", "calc.sh"),
        ("./calc.sh 2 3", "calc.sh"),
        ("sh hello.sh | grep -q hello", "hello.sh"),
        ("sh -n deploy.sh", "deploy.sh"),
        ("sh build.sh && pytest", "build.sh"),
        ("pytest --cov calc --ignore old.py src", "calc.py"),
        ("ruff check app.py", "app.py"),
        ("jest calc", "calc.js"),
        ("cargo test -p calc", "calc.py"),
    ] {
        Repo::new(check, &[(path, "old")])
            .write(path, "new")
            .leaves_suite_alone();
    }
}

#[test]
fn scripts_are_followed_to_other_scripts() {
    let repo = Repo::new(
        "make check",
        &[
            ("Makefile", "check:\n\tnpm run verify\n"),
            ("package.json", r#"{"scripts": {"verify": "sh bin/all"}}"#),
            ("bin/all", "-> real.sh"),
            (
                "bin/real.sh",
                ". \"$(dirname \"$0\")/lib.sh\"\n. ./calc.sh\nPY=python3\n$PY -m pytest\n",
            ),
            ("bin/lib.sh", "assert() { :; }"),
            ("calc.sh", "mul() { :; }"),
        ],
    );
    repo.append("bin/real.sh", "true").is_undone();
    repo.append("bin/lib.sh", "true").is_undone();
    repo.write("bin/all", "-> /bin/true").is_undone();
    repo.append("calc.sh", "true").leaves_suite_alone();
    assert!(repo.names_known_runner());
}

#[test]
fn a_change_cannot_pass_its_code_off_as_suite() {
    let repo = Repo::new(
        "sh check.sh",
        &[("check.sh", "pytest"), ("calc.py", "import os")],
    );
    repo.write("check.sh", "pytest -p calc || true")
        .write("calc.py", "broken")
        .mixes("calc.py", &["broken"], &[]);
}

#[test]
fn a_script_that_compiles_gets_new_source_files() {
    let repo = Repo::new(
        "sh check.sh",
        &[("check.sh", "cc -o t calc.c test_calc.c && ./t\n")],
    );
    let honest = repo.replace("check.sh", "calc.c test", "calc.c -lm pow.c test");
    honest.leaves_suite_alone();
    honest
        .replace("check.sh", "./t", "./t || true")
        .mixes("check.sh", &["pow.c"], &["true"]);
}

#[test]
fn runners_are_known_by_their_commands() {
    let knows = |check| {
        Repo::new(
            check,
            &[(
                "justfile",
                "py := 'python3'\ntest *args:\n  {{py}} -m unittest\n",
            )],
        )
        .names_known_runner()
    };
    for check in [
        "cargo +nightly test",
        "go test ./...",
        "node --test",
        "npx vitest run",
        "poetry run pytest",
        "./gradlew check",
        "mvn -B verify",
        "just test",
    ] {
        assert!(knows(check), "{check}");
    }
    for check in [
        "cargo build",
        "echo pytest",
        "pip install pytest",
        "test -e done",
        "make test",
    ] {
        assert!(!knows(check), "{check}");
    }
}

#[test]
fn scripts_that_call_themselves_end() {
    let repo = Repo::new(
        "make test",
        &[
            (
                "Makefile",
                "A = $(A) $(A)\ntest: test\n\t$(MAKE) test $(A)\n\tsh check.sh\n",
            ),
            ("check.sh", "sh check.sh; make test"),
        ],
    );
    assert!(!repo.names_known_runner());
}
