//! Many workers and several orc processes on one repo.

use std::time::Duration;

use orc_testkit::Workspace;

use crate::setting;
use crate::world::{assert_sound, landed_tasks};

const PROCESSES: usize = 4;
const WORKERS: usize = 32;

/// None of the first workers goes on until all are there, so the crowd is real however fast the machine is.
const WORKER: &str = r#"
    if test "$(wc -l < "$SCRATCH/attempts")" -ge "$WORKERS"; then raise crowded; fi
    await crowded
    echo "$ORC_TASK" > "$ORC_TASK.txt"; ok"#;

#[test]
#[ignore = "takes minutes"]
fn thirty_two_workers_of_four_processes_land_every_task_once() {
    let (ws, count) = (Workspace::with_repos(["app"]), setting("ORC_TASKS", 500));
    ws.worker(&format!("WORKERS={WORKERS}{WORKER}"));
    for number in 1..=count {
        ws.orc(&format!("task add 'Task {number}' --repo app"))
            .succeeds();
    }

    let run = || {
        ws.command(&format!(
            "run --all-repos --workers {}",
            WORKERS / PROCESSES
        ))
    };
    for running in [(); PROCESSES].map(|()| run().deadline(Duration::from_secs(1800)).spawn()) {
        running.wait().succeeds().omits(".lock").omits("locked");
    }

    let mut tasks: Vec<_> = (1..=count).map(|number| format!("t-{number}")).collect();
    tasks.sort();
    let app = ws.repo("app");
    assert_eq!(landed_tasks(&app, "main"), tasks);
    assert_eq!(ws.attempts().len(), tasks.len(), "a task was tried twice");
    assert_eq!(app.files("main").len(), tasks.len() + 1);
    assert_eq!(
        (app.status(), app.branches()),
        (String::new(), vec!["main".to_owned()])
    );
    app.git("fsck --strict");
    assert_sound(&ws);
}
