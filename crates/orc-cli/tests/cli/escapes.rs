//! Other people's text cannot control the terminal.

use orc_testkit::Workspace;

/// Sets the title, hides text, starts a sequence by its one-character form, and borrows one of orc's own colours.
const SEQUENCES: [&str; 4] = ["\x1b]0;title\x07", "\x1b[8m", "\u{9b}2J", "\x1b[31mred"];
/// Git allows no other control characters in a name.
const BRANCH: &str = "feat/\u{9b}2J";

#[test]
fn no_command_passes_an_escape_sequence_on() {
    let ws = Workspace::lone();
    let bad = SEQUENCES.concat();
    ws.job_env("BAD", &bad).config("run.attempts = 1").checks([r#"echo "check $BAD"; test ! -e broken"#]).worker(
        r#"echo "log $BAD"; echo "$BAD" >"$ORC_TASK $BAD"
           case $ORC_TASK in t-1) touch .envrc;; t-2) touch broken;; t-3) error '\u001b[8m'; exit;; esac
           ok '\u001b[8m\u001b[31mred'"#,
    );
    let shows = |args: &str, expected: &str| {
        let mut terminal = ws.terminal(
            &args
                .replace("BAD", &format!("'x{bad}'"))
                .replace("BRANCH", BRANCH),
        );
        terminal.wait().says(expected);
        let raw = terminal.raw();
        assert!(
            !SEQUENCES.iter().any(|sequence| raw.contains(sequence)),
            "orc {args:?}: {raw:?}"
        );
    };

    shows("start BRANCH", "feat/");
    for _ in 1..=4 {
        shows(
            "task add BAD --flow BRANCH --description BAD --acceptance BAD",
            "red",
        );
    }
    shows("task note t-1 BAD", "red");
    shows("task ready", "red");
    shows("run", "Added to the flow's branch (1)");
    for args in [
        "status",
        "task list --all",
        "task show t-1",
        "task show t-2",
        "task show t-3",
        "task export",
    ] {
        shows(args, "red");
    }
    for args in [
        "task show t-1 --json",
        "log t-1",
        "log t-2",
        "log t-3",
        "log BRANCH",
        "diff t-1",
        "task show BAD",
    ] {
        shows(args, "red");
    }
    shows("decide ship t-1 -m BAD", "t-1");
    shows("task close t-2 t-3 -m BAD", "red");
    shows("restore", "t-2");
    shows("qa", "check");
    shows("land --yes", "Landed");
    shows("log t-1", "Landed on");
    shows("cleanup", "Removed");
}
