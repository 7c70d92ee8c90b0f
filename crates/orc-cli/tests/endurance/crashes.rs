//! Stops orc at each of its crash points in turn, which only a debug build has.

#![cfg(debug_assertions)]

use crate::Case;
use crate::steps::{CLEANUP, GIVE_UP, LAND, REVERT, RUN, START, Step};

fn crash_everywhere(step: &Step) {
    let world = step.world();
    for point in 1.. {
        let _case = Case(format!("ORC_CRASH_AT={point} orc {}", step.args));
        let first = step
            .command(&world)
            .env("ORC_CRASH_AT", point.to_string())
            .run();
        if first.code().is_some() {
            assert!(point > 4, "the crash points are off\n{first}");
            return step.assert_finished(&world, first.succeeds());
        }
        step.assert_finished(&world, step.command(&world).run());
        world.put_back();
    }
}

#[test]
fn start() {
    crash_everywhere(&START);
}

#[test]
fn run() {
    crash_everywhere(&RUN);
}

#[test]
fn land_and_push() {
    crash_everywhere(&LAND);
}

#[test]
fn revert() {
    crash_everywhere(&REVERT);
}

#[test]
fn cleanup() {
    crash_everywhere(&CLEANUP);
}

#[test]
fn cleanup_by_force() {
    crash_everywhere(&GIVE_UP);
}
