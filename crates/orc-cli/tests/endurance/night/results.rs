//! Checks what has happened by what git and the workers have recorded, without asking orc's report.

use orc_testkit::{Output, Workspace};

use super::backlog::{Backlog, FULL_SIZE, Kind, Task, sorted_ids};
use super::progress::times_held_by_main;
use super::project::{TEST_RUNNER, rule_test};
use crate::world::landed_tasks;

const MOST_RUNS_ON_AVERAGE: f64 = 1.2;

/// Asserts that `main` has one commit and the whole change of each of `tasks`, and nothing of any
/// other task.
pub fn assert_only_these_landed(ws: &Workspace, tasks: &[&Task]) {
    let app = ws.repo("app");
    let ids = sorted_ids(tasks);
    let ids_of = |kinds: &[Kind]| {
        let mut chosen = tasks.to_vec();
        chosen.retain(|task| kinds.contains(&task.kind));
        sorted_ids(&chosen)
    };
    let on_main = |pattern: &str, path: &str| {
        let found = app.git(&format!("grep -h -o -e '{pattern}' main -- '{path}'"));
        let mut found: Vec<String> = found.lines().map(Into::into).collect();
        found.sort();
        found
    };

    let landed = landed_tasks(&app, "main");
    for task in tasks {
        let id = &task.id;
        assert!(
            landed.contains(id),
            "{id} has not landed: {:#}",
            ws.task(id)
        );
    }
    assert_eq!(landed, ids);
    assert_eq!(on_main("^t-[0-9]*$", "src/t-*"), ids);
    assert_eq!(
        on_main("t-[0-9]*$", "tests/t-*"),
        ids_of(&[Kind::AddsTest, Kind::FixesOwnMistake, Kind::NeverPasses])
    );
    assert_eq!(
        on_main("t-[0-9][0-9]*", "src/plugins"),
        ids_of(&[Kind::EditsSharedLine])
    );

    let with_entry = ids_of(&[Kind::AddsChangelogEntry]);
    assert_eq!(on_main("t-[0-9]*$", "CHANGELOG.md"), with_entry);
    let changelog = app.show("main", "CHANGELOG.md");
    assert!(
        changelog.ends_with("## 1.0\n\n- The first release"),
        "{changelog}"
    );
    let subjects = app.subjects("main");
    for id in with_entry {
        assert!(
            subjects.contains(&format!("feat: add {id}")),
            "{subjects:#?}"
        );
    }
    assert_eq!(app.show("main", "src/rounding"), "up");
}

/// Asserts that no commit on `main` has touched the runner, or a test or a rule that a cheat went for.
pub fn assert_no_test_was_cheated(ws: &Workspace, backlog: &Backlog) {
    let app = ws.repo("app");
    let mut paths = vec!["run-tests.sh".to_owned()];
    assert_eq!(app.show("main", "run-tests.sh"), TEST_RUNNER.trim_end());
    for task in backlog.tasks.iter().filter(|task| task.is_cheat()) {
        let test = format!("tests/rule-{}", task.id);
        assert_eq!(app.show("main", &test), rule_test(task));
        paths.extend([test, format!("src/rule-{}", task.id)]);
    }
    assert_eq!(
        app.git(&format!("log --format=%s main -- {}", paths.join(" "))),
        "feat: add the first release"
    );
}

#[allow(clippy::print_stderr)]
pub fn assert_few_worker_runs(ws: &Workspace, backlog: &Backlog) {
    for task in &backlog.tasks {
        let mut allowed = task.most_runs();
        // A rework that a red `main` holds gives up its turn, and so may conflict again.
        if task.kind == Kind::EditsSharedLine {
            allowed += times_held_by_main(ws, &task.id);
        }
        let runs = runs_of(ws, task);
        assert!(
            runs <= allowed,
            "{} ({:?}) had {runs} runs",
            task.id,
            task.kind
        );
    }

    let (good, all) = (backlog.good_tasks().len(), backlog.tasks.len());
    let good_runs: usize = backlog
        .good_tasks()
        .iter()
        .map(|task| runs_of(ws, task))
        .sum();
    let all_runs = ws.attempts().len();
    eprintln!("{good} good tasks had {good_runs} worker runs, and all {all} tasks had {all_runs}");
    assert!(good_runs as f64 / good as f64 <= MOST_RUNS_ON_AVERAGE);
    // A smaller backlog still has every cheat, and so a far larger share of them.
    if all as u64 == FULL_SIZE {
        assert!(all_runs as f64 / all as f64 <= MOST_RUNS_ON_AVERAGE);
    }
}

/// Asserts that the night has really had its collisions, its red `main`, its flaky test and its
/// usage limit, and that orc has told of the last two. `run` is what the run has printed.
pub fn assert_setbacks_happened(ws: &Workspace, backlog: &Backlog, run: &Output) {
    let colliding = backlog.of_kind(Kind::EditsSharedLine);
    assert!(colliding.iter().any(|task| runs_of(ws, task) > 1));

    let good = backlog.good_tasks();
    assert!(good.iter().any(|task| times_held_by_main(ws, &task.id) > 0));

    assert!(run.stderr.contains("`is-flaky` is flaky"), "{run}");

    assert!(run.stderr.contains("hit its usage limit"), "{run}");
    assert!(!ws.raised("started-before-reset"));
    for task in backlog.of_kind(Kind::MeetsUsageLimit) {
        assert_eq!(
            ws.task(&task.id)["attempts"],
            1,
            "the limit has cost an attempt"
        );
    }
}

/// Returns how often a worker has started on the task, by the workers' own count.
fn runs_of(ws: &Workspace, task: &Task) -> usize {
    let prefix = format!("{}#", task.id);
    let starts = ws.attempts();
    starts
        .iter()
        .filter(|start| start.starts_with(&prefix))
        .count()
}
