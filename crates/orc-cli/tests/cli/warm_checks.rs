//! With the default `cache`, a check in a recycled tree gives the verdict of a fresh clone, and what is sound stays warm.

use std::env::{join_paths, split_paths, var_os};
use std::path::Path;

use orc_testkit::Workspace;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

fn project() -> Workspace {
    let ws = Workspace::lone();
    ws.repo("app").commit(
        ".gitignore",
        "target/\nnode_modules/\n.venv/\n__pycache__/\nCargo.lock\n",
    );
    // The workers here rewrite the check's script, to have it do all kinds of things to the tree.
    ws.config("run.attempts = 1\ngate.tests = 'off'");
    ws
}

/// Runs a task whose worker runs `edit`, and tells whether it landed. One that did not has to have failed its checks.
#[track_caller]
fn lands(ws: &Workspace, edit: &str) -> bool {
    let id = format!("t-{}", ws.attempts().len() + 1);
    ws.worker(&format!("{edit}\necho {id} > task.txt; ok"))
        .orc("task add Task")
        .succeeds();
    let output = ws.orc(&format!("run {id}"));
    let state = ws.state(&id);
    assert!(
        ["closed/landed", "blocked/checks"].contains(&state.as_str()),
        "{state}\n{}",
        output.stdout
    );
    state == "closed/landed"
}

/// Commits the files, and counts the runs of `setup` in the trees of checks.
fn with_setup(files: &[(&str, &str)], setup: &str) -> Workspace {
    let ws = project();
    for (path, content) in files {
        ws.repo("app").commit(path, content);
    }
    ws.config(&format!(
        "repo.setup = '''case $PWD in */check-*) echo run >> $SCRATCH/setups; esac; {setup}'''"
    ));
    ws
}

fn setups(ws: &Workspace) -> usize {
    ws.evidence("setups").lines().count()
}

#[test]
fn a_renamed_header_fails_although_make_has_built_before() {
    let ws = project();
    ws.repo("app").commit("main.c", "old.h\n");
    ws.repo("app").commit("old.h", "");
    // Like a Makefile that does not list the headers.
    ws.checks([
        "mkdir -p target; test target/main.o -nt main.c || cat $(cat main.c) > target/main.o",
    ]);
    assert!(lands(&ws, ""));
    assert!(!lands(&ws, "mv old.h new.h"));
}

#[test]
fn what_the_user_names_in_cache_is_kept_as_it_is() {
    let ws = project();
    ws.config("repo.cache = ['target']")
        .checks(["mkdir -p target; echo run >> target/runs; cp target/runs $SCRATCH"]);
    assert!(lands(&ws, "") && lands(&ws, ""));
    assert_eq!(ws.evidence("runs"), "run\nrun");
}

#[test]
fn an_install_stays_while_checks_only_add_to_it() {
    let ws = with_setup(
        &[("package.json", "{}")],
        "mkdir -p node_modules/dep && cp package.json node_modules/dep/",
    );
    ws.checks(["test -e node_modules/dep/package.json && mkdir node_modules/.cache node_modules/dep/__pycache__"]);
    for edit in [
        "",
        "mkdir src; echo new > src/new.js",
        "echo more >> README.md",
    ] {
        assert!(lands(&ws, edit));
    }
    assert_eq!(setups(&ws), 1);

    assert!(lands(&ws, "echo '{ }' > package.json"));
    assert_eq!(setups(&ws), 2);
}

#[test]
fn an_install_that_only_ignores_itself_stays_too() {
    let ws = with_setup(
        &[(".gitignore", "*.log\n")],
        "mkdir -p .venv && echo '*' > .venv/.gitignore && touch .venv/python",
    );
    ws.checks(["test -e .venv/python"]);
    assert!(lands(&ws, "") && lands(&ws, ""));
    assert_eq!(setups(&ws), 1);
}

#[test]
fn setup_runs_again_when_anything_that_it_looked_at_has_changed() {
    let files = [
        ("lib/a.js", "good"),
        (
            "install.sh",
            "mkdir node_modules\ntest ! -f extra || touch node_modules/bad\n",
        ),
    ];
    let ws = with_setup(&files, "sh install.sh; cp -R lib node_modules/lib");
    ws.checks(["test ! -e node_modules/bad && ! grep -r bad node_modules"]);
    assert!(lands(&ws, ""));
    for edit in [
        "echo bad > lib/a.js",
        "echo bad > lib/b.js",
        "touch extra",
        "echo touch node_modules/bad >> install.sh",
    ] {
        assert!(!lands(&ws, edit), "{edit}");
        assert!(lands(&ws, ""), "after {edit}");
    }
}

#[test]
fn a_setup_that_reads_the_sources_through_git_or_links_them_is_never_out_of_date() {
    for setup in [
        "git show HEAD:a.js > node_modules/a.js",
        "ln a.js node_modules/ || cp a.js node_modules/",
    ] {
        let ws = with_setup(
            &[("a.js", "good")],
            &format!("mkdir -p node_modules; test -e node_modules/a.js || {setup}"),
        );
        ws.checks(["grep good node_modules/a.js"]);
        assert!(lands(&ws, "") && !lands(&ws, "echo bad > a.js"), "{setup}");
    }
}

#[test]
fn a_tracked_file_that_setup_rewrites_is_rewritten_for_every_job() {
    let ws = with_setup(&[("version", "unset")], "echo 1.0 > version");
    ws.checks(["grep 1.0 version"]);
    assert!(lands(&ws, "grep 1.0 version") && lands(&ws, "grep 1.0 version"));
}

/// What a check may do with the folder `$d`.
const CHECK_STEPS: [&str; 9] = [
    "mkdir -p $d; echo made > $d/made",
    "mkdir -p $d/debug/.fingerprint $d/debug/deps; touch $d/CACHEDIR.TAG $d/debug/deps/made",
    "test -e $d/made",
    "test ! -e $d/made",
    "! grep -rq bad $d",
    "test ! -e $d/a || echo bad > $d/a",
    "test ! -e $d/a || chmod +x $d/a",
    "rm -f $d/a",
    "rm -rf $d; ln -s lib $d",
];
const FOLDERS: [&str; 5] = [
    "target",
    "node_modules",
    "node_modules",
    ".venv",
    "lib/__pycache__",
];
const SOURCE_EDITS: [&str; 6] = [
    "",
    "",
    "echo bad > lib/a",
    "echo good >> lib/a",
    "echo new > lib/b",
    "rm -f lib/b",
];

/// Writes all that a check can see of the tree to a file that is named after the round.
const DESCRIBE: &str = "(find . -path ./.git -prune -o ! -name task.txt ! -path ./target ! -path './target/debug' \
    ! -name .fingerprint ! -name deps ! -name CACHEDIR.TAG -printf '%p %y %m\\n' -type f -exec cksum {} + | sort) \
    > $SCRATCH/seen-$(cat round)";

fn candidate() -> impl Strategy<Value = String> {
    let step = (
        prop::sample::select(&CHECK_STEPS[..]),
        prop::sample::select(&FOLDERS[..]),
    );
    let steps = prop::collection::vec(
        step.prop_map(|(step, folder)| format!("d={folder}; {step} || exit 1\n")),
        1..4,
    );
    (steps, prop::sample::select(&SOURCE_EDITS[..])).prop_map(|(steps, edit)| {
        format!("{edit}\ncat > check.sh <<'END'\n{}END\n", steps.concat())
    })
}

#[test]
fn warm_and_cold_verdicts_agree_whatever_earlier_checks_did() {
    let rounds: usize = std::env::var("ORC_ROUNDS").map_or(14, |rounds| rounds.parse().unwrap());
    let mut runner = TestRunner::deterministic();
    for setup in [
        None,
        Some("mkdir -p node_modules && cp lib/* node_modules/"),
    ] {
        let (ws, check) = (project(), format!("{DESCRIBE}; sh check.sh"));
        for (path, content) in [
            ("lib/a", "good\n"),
            ("check.sh", ""),
            ("round", "0"),
            ("Cargo.toml", ""),
        ] {
            ws.repo("app").commit(path, content);
        }
        ws.checks([check.as_str()]);
        if let Some(setup) = setup {
            ws.config(&format!("repo.setup = '{setup}'"));
        }
        let mut verdicts = Vec::new();
        for round in 1..=rounds {
            let edit = format!(
                "echo {round} > round\n{}",
                candidate().new_tree(&mut runner).unwrap().current()
            );
            let clone = "rm -rf $SCRATCH/fresh; git clone -q . $SCRATCH/fresh; cd $SCRATCH/fresh";
            let cold = format!("{clone}\n{edit}{}\n{check}", setup.unwrap_or_default());
            let passes_cold = ws.program("sh", "-c").arg(cold).run().code() == Some(0);
            let seen_cold = ws.evidence(&format!("seen-{round}"));

            assert_eq!(lands(&ws, &edit), passes_cold, "{edit}");
            assert_eq!(ws.evidence(&format!("seen-{round}")), seen_cold, "{edit}");
            verdicts.push(passes_cold);
        }
        assert!(
            verdicts.contains(&true) && verdicts.contains(&false),
            "{verdicts:?}"
        );
    }
}

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{rest}")
}

/// A package whose check builds it and runs `check.sh`. It has a dependency in the repo, and one outside.
fn cargo_project(outside_build_script: &str) -> Workspace {
    let ws = project();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    let inherited = var_os("PATH").unwrap_or_default();
    ws.env(
        "PATH",
        join_paths([toolchain].into_iter().chain(split_paths(&inherited))).unwrap(),
    );

    let outside = ws.repo_at(ws.scratch().join("outside"));
    outside.write("Cargo.toml", &manifest("outside", ""));
    outside.write("src/lib.rs", "");
    outside.write(
        "build.rs",
        &format!("fn main() {{ {outside_build_script} }}"),
    );
    let dependencies = format!(
        "[dependencies]\ninside.path = 'inside'\noutside.path = {:?}\n",
        outside.path()
    );
    for (path, content) in [
        ("Cargo.toml", manifest("app", &dependencies).as_str()),
        ("src/lib.rs", ""),
        ("inside/Cargo.toml", &manifest("inside", "")),
        ("inside/src/lib.rs", ""),
        ("check.sh", ""),
    ] {
        ws.repo("app").commit(path, content);
    }
    ws.checks([
        "cargo build --offline --bins --examples --lib 2> $SCRATCH/built && sh -e check.sh",
    ]);
    ws
}

#[test]
fn cargo_rebuilds_no_dependency_and_finds_nothing_that_is_not_its_own() {
    let ws = cargo_project("");
    // The first build is that of the proof on the base.
    ws.checks([
        "cargo build --offline --bins --examples --lib 2> $SCRATCH/built && cat $SCRATCH/built >> $SCRATCH/all-built && sh -e check.sh",
    ]);
    let litter =
        "target/made target/debug/made target/debug/deps/made target/debug/incremental/made";
    let programs = "mkdir examples; echo 'fn main() {}' | tee src/main.rs > examples/demo.rs";
    assert!(lands(
        &ws,
        &format!("{programs}; echo 'target/debug/app; touch {litter}' > check.sh")
    ));
    assert!(ws.evidence("all-built").contains("Compiling outside"));

    let stale = format!("{litter} target/debug/app target/debug/examples/demo*");
    let is_clean = format!("echo 'for file in {stale}; do test ! -e $file; done' > check.sh");
    assert!(lands(
        &ws,
        &format!("rm -r src/main.rs examples; echo 'pub fn new() {{}}' > src/lib.rs; {is_clean}")
    ));
    let built = ws.evidence("built");
    assert!(
        built.contains("Compiling app") && !built.contains("outside") && !built.contains("inside"),
        "{built}"
    );

    assert!(!lands(&ws, "echo broken > inside/src/lib.rs"));
}

#[test]
fn a_build_script_of_the_repo_starts_from_an_empty_out_dir_and_sees_every_input() {
    let ws = cargo_project("");
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        let _ = std::fs::copy("../generated.rs", std::env::var("OUT_DIR").unwrap() + "/generated.rs");
    }"#;
    ws.repo("app").commit("inside/build.rs", script);
    ws.repo("app").commit(
        "inside/src/lib.rs",
        r#"include!(concat!(env!("OUT_DIR"), "/generated.rs"));"#,
    );
    ws.repo("app").commit("generated.rs", "");
    assert!(lands(&ws, ""));
    assert!(!lands(&ws, "rm generated.rs"));
}

#[test]
fn a_dependency_is_built_again_when_its_output_is_no_longer_as_it_left_it() {
    let ws = cargo_project(
        r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/data", "good").unwrap();"#,
    );
    let data = "target/debug/build/outside-*/out/data";
    ws.repo("app").commit(
        "check.sh",
        &format!("grep good {data}; echo bad | tee {data}"),
    );
    assert!(lands(&ws, "") && lands(&ws, ""));

    let ws = cargo_project(
        r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/../../../libx", "").unwrap();"#,
    );
    ws.repo("app")
        .commit("check.sh", "test -e target/debug/libx");
    assert!(lands(&ws, "") && lands(&ws, ""));
}
