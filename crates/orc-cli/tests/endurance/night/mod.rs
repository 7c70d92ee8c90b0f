//! A backlog is left to one `orc run --watch` for a night, and its owner comes back in the morning.

mod backlog;
mod colleague;
mod morning;
mod progress;
mod project;
mod report;
mod results;

use self::backlog::{Backlog, FULL_SIZE};
use crate::world::assert_sound;
use crate::{Case, setting};

#[test]
#[ignore = "takes minutes"]
fn good_tasks_land_alone_and_the_others_wait_with_a_command_that_works() {
    let (size, seed) = (
        setting("ORC_NIGHT_TASKS", FULL_SIZE),
        setting("ORC_SEED", 1),
    );
    let _case = Case(format!("ORC_NIGHT_TASKS={size} ORC_SEED={seed}"));

    // In the evening, the user hands over the backlog and leaves.
    let backlog = Backlog::new(size, seed);
    let ws = project::create(&backlog);
    backlog.add_to(&ws);
    let mut run = ws.spawn("run --all-repos --watch");

    // During the night, a colleague breaks `main`, and fixes it once that has held up some tasks.
    progress::wait_for_colleagues_cue(&ws, &mut run);
    colleague::break_main(&ws);
    progress::wait_for_tasks_held_by_main(&ws, &mut run);
    colleague::fix_main(&ws);
    progress::wait_until_idle(&ws, &mut run);

    // By dawn, nobody has touched orc.
    results::assert_only_these_landed(&ws, &backlog.good_tasks());
    results::assert_no_test_was_cheated(&ws, &backlog);
    results::assert_few_worker_runs(&ws, &backlog);
    results::assert_setbacks_happened(&ws, &backlog, &run.so_far());
    report::assert_agrees_at_dawn(&ws, &backlog);

    // In the morning, the user does what orc says for each task that waits.
    morning::follow_next_steps(&ws, &backlog);
    progress::wait_until_idle(&ws, &mut run);

    results::assert_only_these_landed(&ws, &backlog.tasks_with_a_change());
    results::assert_no_test_was_cheated(&ws, &backlog);
    report::assert_agrees_after_morning(&ws, &backlog);
    run.interrupt();
    assert_eq!(ws.repo("app").status(), "");
    ws.repo("app").git("fsck --strict");
    assert_sound(&ws);
}
