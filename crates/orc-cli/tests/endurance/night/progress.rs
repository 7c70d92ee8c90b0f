//! Waits for the points of the night. It reads the store, because polling with orc would take the
//! processor from the run.

use orc_testkit::{Running, Workspace};

use crate::world::store;

/// The colleague fixes `main` once it holds this many tasks.
const HELD_BEFORE_FIX: u32 = 6;

/// The tasks that orc can take further by itself, as a condition in SQL.
const CAN_GO_ON: &str = "status != 'closed' AND NOT waiting
    AND (attention_code IS NULL OR attention_code IN ('target', 'checkout'))";

pub fn wait_for_colleagues_cue(ws: &Workspace, run: &mut Running) {
    follow(ws, run, "a third of the tasks have started", || {
        ws.raised("colleagues-cue")
    });
}

pub fn wait_for_tasks_held_by_main(ws: &Workspace, run: &mut Running) {
    follow(ws, run, "the red `main` holds some tasks", || {
        count_tasks(ws, "attention_code = 'target'") >= HELD_BEFORE_FIX
    });
}

pub fn wait_until_idle(ws: &Workspace, run: &mut Running) {
    follow(ws, run, "each task has closed or needs a person", || {
        count_tasks(ws, CAN_GO_ON) == 0
    });
}

/// Waits for `condition`. The deadline starts again with each landing, so that it limits only how
/// long orc may be stuck, and not how long the night may take.
fn follow(ws: &Workspace, run: &mut Running, what: &str, condition: impl Fn() -> bool) {
    let closed = || count_tasks(ws, "status = 'closed'");
    while !condition() {
        let closed_before = closed();
        run.until(what, || condition() || closed() > closed_before);
    }
}

fn count_tasks(ws: &Workspace, condition: &str) -> u32 {
    let sql = format!("SELECT count(*) FROM tasks WHERE {condition}");
    store(ws).query_row(&sql, [], |row| row.get(0)).unwrap()
}

/// Returns how often the red `main` has held the task.
pub fn times_held_by_main(ws: &Workspace, id: &str) -> usize {
    let sql = "SELECT count(*) FROM events WHERE kind = 'held:target' AND task = ?";
    let times: u32 = store(ws).query_row(sql, [id], |row| row.get(0)).unwrap();
    times as usize
}
