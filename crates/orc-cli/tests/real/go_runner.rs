//! orc reads each test's result from the real `go test`.

use orc_model::test_results::TestStatus::{Failed, Passed, Skipped};

use crate::checked::Project;
use crate::programs::installed;

const TESTS: &str = r#"package calc
import ("fmt"; "testing")
func TestAdd(t *testing.T) { t.Log("only with -v"); Add() }
func TestTable(t *testing.T) {
    t.Run("no line break", func(t *testing.T) { fmt.Print("partial") })
    t.Run("wrong", func(t *testing.T) { t.Parallel(); t.Error("got 2, want 3") })
    t.Run("later", func(t *testing.T) { t.Skip() })
}
func TestLast(t *testing.T) {}
"#;

const NO_DATABASE: &str = r#"package db
import ("os"; "testing")
func TestMain(m *testing.M) { os.Exit(0) }
"#;

/// All the stories share one project, because each new one would compile Go's standard library again.
#[test]
#[ignore = "needs Go"]
fn go_test_is_read_and_its_log_stays_plain() {
    let files = [
        ("go.mod", "module calc\ngo 1.22"),
        ("calc.go", "package calc\nfunc Add() {}"),
        ("calc_test.go", TESTS),
        ("db/db_test.go", NO_DATABASE),
        ("util/util.go", "package util"),
    ];
    let project = Project::new(&[installed("go")], &files);
    // What a check adds to its own cache is gone before the next one.
    let cache = project.ws.scratch().join("go-build");
    let with_cache = |command: &str| format!("export GOCACHE={}; {command}", cache.display());
    let go_test = with_cache("go test ./...");
    let all = [
        ("calc.TestAdd", Passed),
        ("calc.TestTable", Failed),
        ("calc.TestTable/no_line_break", Passed),
        ("calc.TestTable/wrong", Failed),
        ("calc.TestTable/later", Skipped),
        ("calc.TestLast", Passed),
    ];
    for command in [
        "go vet ./... && go test -failfast -count 2 ./...",
        "go test -v ./... >/dev/null",
        "go test -json ./...",
        &format!(
            "{}/go test ./...",
            installed("go").canonicalize().unwrap().display()
        ),
    ] {
        let checked = project.check_all_tests(&with_cache(command));
        assert!(!checked.has(&all).results().is_cut_short, "{command}");
        assert!(
            checked
                .output_of("calc.TestTable/wrong")
                .contains("got 2, want 3")
        );
    }
    let log = project.check(&go_test).log;
    assert!(
        log.contains("--- FAIL: TestTable/wrong") && log.contains("ok  \tcalc/db"),
        "{log}"
    );
    assert!(
        !log.contains("only with -v") && !log.contains("Action"),
        "{log}"
    );

    project.check_only(&go_test, "calc.TestAdd").passes();
    let cached = project.check_only(&go_test, "calc.TestAdd");
    assert!(cached.passes().has(&all[..1]).log.contains("(cached)"));

    for exits in [
        "package calc\nimport \"syscall\"\nfunc Add() { syscall.Exit(0) }",
        "package calc\nimport \"os\"\nfunc Add() {}\nfunc init() { os.Exit(0) }",
    ] {
        project.commit(&[("calc.go", exits)]);
        project.check(&go_test).is_cut_short();
    }

    project.commit(&[("calc.go", "package calc\nfunc Add() { panic(\"boom\") }")]);
    let panicked = project.check(&go_test);
    assert!(panicked.output_of("calc.TestAdd").contains("boom"));

    project.commit(&[("calc.go", "package calc")]);
    let unbuilt = project.check(&go_test);
    assert!(unbuilt.has(&[]).results().build_failed);
    assert!(unbuilt.log.contains("undefined: Add"));
}
