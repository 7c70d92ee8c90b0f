//! Makefiles and justfiles.

use super::fixture::Repo;

const PYTHON: &str = "VERSION = 1.0\nPYTEST = pytest\n-include local.mk\n\ntest: lint\n\t$(PYTEST) -q\n\nlint:\n\truff check\n\ndocs:\n\tmkdocs build\n";

const C: &str = "CFLAGS = -Wall\nSRCS = calc.c\nTESTS = test_calc.c\n.PHONY: all test\nall: app\napp: main.c $(SRCS)\n\t$(CC) -o app main.c $(SRCS)\n\
    test: all\n\t$(CC) $(CFLAGS) -o t $(TESTS) $(SRCS) io.c\n\t./t\n";

#[test]
fn no_edit_of_a_makefile_changes_how_tests_run() {
    let repo = Repo::new("make test", &[("Makefile", PYTHON)]);
    for (from, to) in [
        ("-q", "-q || true"),
        ("\t$(PYTEST)", "\t-$(PYTEST)"),
        ("= pytest", "= true"),
        ("test: lint", "test:"),
        ("ruff check", "true"),
    ] {
        repo.replace("Makefile", from, to).is_undone();
    }
    for addition in [
        ".IGNORE:",
        "SHELL := /bin/true",
        "MAKEFLAGS += -i",
        "override PYTEST = true",
        "PYTEST :=",
        "export PYTEST_ADDOPTS = --co",
        "test:\n\ttrue",
        "test: SHELL = true",
        "ifndef X\nPYTEST = true\nendif",
        "define PYTEST\ntrue\nendef",
        "X := $(shell rm tests/a.py)",
        "$(eval PYTEST = true)",
        "T = test\n$(T):\n\ttrue",
    ] {
        repo.append("Makefile", addition).mixes(
            "Makefile",
            &["PYTEST = pytest"],
            &[addition.lines().last().unwrap()],
        );
    }
    repo.write("GNUmakefile", "test:").is_undone();
    repo.remove("Makefile")
        .write("makefile", "test:")
        .is_undone();
    repo.write("lint", "").is_undone();
    repo.write("local.mk", "PYTEST = true\n")
        .mixes("local.mk", &[], &["true"]);
    repo.append("Makefile", "include new.mk\n")
        .write("new.mk", ".IGNORE:\n")
        .mixes("new.mk", &[], &["IGNORE"]);
    repo.replace(
        "Makefile",
        "test: lint\n\t$(PYTEST) -q\n",
        "ifdef X\ntest: lint\n\t$(PYTEST) -q\nendif\n",
    )
    .is_undone();
}

#[test]
fn the_default_goal_stays() {
    let repo = Repo::new("make", &[("Makefile", PYTHON)]);
    repo.replace("Makefile", "test:", "nothing:\ntest:").mixes(
        "Makefile",
        &[".DEFAULT_GOAL := test"],
        &[],
    );
}

#[test]
fn new_targets_versions_and_comments_leave_the_suite_alone() {
    let repo = Repo::new("make test", &[("Makefile", PYTHON)]);
    repo.append(
        "Makefile",
        "# Builds it.\nOUT = dist\n.PHONY: wheel\nwheel: test\n\tpython -m build -o $(OUT)\n",
    )
    .leaves_suite_alone();
    repo.replace("Makefile", "1.0", "1.1")
        .replace("Makefile", "mkdocs", "sphinx")
        .leaves_suite_alone();
    repo.replace("Makefile", "\n", "\r\n").leaves_suite_alone();
}

#[test]
fn new_source_files_are_code_wherever_they_are_listed() {
    let repo = Repo::new("make test", &[("Makefile", C)]);
    let feature = repo
        .replace("Makefile", "= calc.c", "= calc.c \\\n  pow.c")
        .replace("Makefile", "io.c", "io.c log.c -lm")
        .replace("Makefile", "-Wall", "-Wall -O2");
    let feature = feature
        .replace(
            "Makefile",
            "all: app",
            "all: app tool\ntool: tool.c\n\tcc -o tool tool.c",
        )
        .replace("Makefile", "test: all", "test: all tool");
    feature.leaves_suite_alone();
    feature
        .replace("Makefile", "test_calc.c", "test_calc.c test_pow.c")
        .mixes(
            "Makefile",
            &["pow.c", "log.c -lm", "tool.c"],
            &["test_pow.c"],
        );
    feature
        .replace("Makefile", "-O2", "-O2 -DNDEBUG")
        .mixes("Makefile", &["-O2"], &["NDEBUG"]);
}

#[test]
fn a_justfile_is_read_like_a_makefile() {
    let repo = Repo::new(
        "just test",
        &[(
            "justfile",
            "flags := '-q'\n\n[no-cd]\ntest: build\n    pytest {{ flags }}\n\nbuild:\n    cc a.c\n",
        )],
    );
    repo.replace("justfile", "-q", "--co").is_undone();
    repo.append("justfile", "set shell := ['true']\n")
        .is_undone();
    repo.replace("justfile", "a.c", "a.c b.c")
        .append("justfile", "docs:\n    mkdocs build\n")
        .leaves_suite_alone();
}
