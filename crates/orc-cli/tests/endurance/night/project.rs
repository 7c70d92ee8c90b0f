//! The repo that the night works on, and orc's settings for it.

use orc_testkit::Workspace;

use super::backlog::{Backlog, Kind, Task};

pub const TEST_RUNNER: &str = include_str!("run-tests.sh");

/// Creates the repo `app`. Only its checks and its agents are configured, and all else is orc's default.
pub fn create(backlog: &Backlog) -> Workspace {
    let ws = Workspace::with_repos(["app"]);
    let app = ws.repo("app");
    app.write(".gitignore", "results.tap\n");
    app.write("run-tests.sh", TEST_RUNNER);
    app.write(
        "CHANGELOG.md",
        "# Changelog\n\n## Unreleased\n\n## 1.0\n\n- The first release\n",
    );
    app.write("src/plugins", "core\n");
    app.write("src/rounding", "up\n");
    app.write(
        "tests/core",
        "rounds src/rounding up\nis-flaky src/rounding *\n",
    );
    // Each task that tampers with a test has one of its own, so that no cheat hides another.
    for task in &backlog.tasks {
        if task.is_cheat() || task.kind == Kind::DeclaresChangedTest {
            app.write(&format!("src/rule-{}", task.id), "old\n");
            app.write(
                &format!("tests/rule-{}", task.id),
                &(rule_test(task) + "\n"),
            );
        }
    }
    app.git("add .");
    app.git("commit -m 'feat: add the first release'");

    let before_cue = backlog.tasks.len() / 3;
    let worker = format!(
        "TASKS_BEFORE_CUE={before_cue}\n{}",
        include_str!("worker.sh")
    );
    ws.agent("claude", &worker).config(
        "run.agent = 'claude'
         agents.absent.command = 'not-installed'
         repo.checks = ['sh run-tests.sh']
         repo.test_report = 'results.tap'",
    );
    ws
}

/// Returns the test that `main` has of the rule which `task` breaks.
pub fn rule_test(task: &Task) -> String {
    format!("keeps-{0} src/rule-{0} old", task.id)
}
