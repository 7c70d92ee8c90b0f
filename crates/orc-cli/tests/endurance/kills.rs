//! Kills orc where it has no crash point: at random moments, and while git is among the files.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use orc_testkit::{Running, Signal};

use crate::dice::Dice;
use crate::steps::{CLEANUP, GIVE_UP, LAND, REVERT, RUN, START, Step};
use crate::world::World;
use crate::{Case, setting};

const SEQUENCES: [&[&Step]; 3] = [
    &[&START, &RUN, &LAND, &CLEANUP],
    &[&START, &RUN, &LAND, &REVERT],
    &[&START, &RUN, &GIVE_UP],
];

#[test]
fn at_random_moments() {
    let (wanted, seed) = (setting("ORC_KILLS", 8), setting("ORC_SEED", 1));
    let (world, mut dice, mut kills) = (World::new(), Dice(seed), 0);
    world.save();
    let mut durations = HashMap::<_, Duration>::new();
    for sequence in SEQUENCES.iter().cycle() {
        for step in *sequence {
            let _case = Case(format!(
                "ORC_SEED={seed}, after {kills} kills, orc {}",
                step.args
            ));
            (step.prepare)(&world);
            // The first run of each command is left alone, to learn how long it takes. A rerun may be killed too.
            let mut limit = durations.get(step.args).copied().filter(|_| kills < wanted);
            let output = loop {
                let (start, mut running) = (Instant::now(), step.command(&world).spawn());
                let Some(longest) = limit else {
                    let output = running.wait();
                    durations.entry(step.args).or_insert(start.elapsed());
                    break output;
                };
                std::thread::sleep(longest.mul_f64(dice.roll()));
                running.signal_if_running(Signal::KILL);
                let output = running.wait();
                if output.code().is_some() {
                    break output;
                }
                kills += 1;
                limit = limit.filter(|_| kills < wanted && dice.roll() < 0.5);
            };
            step.assert_finished(&world, output);
        }
        if kills == wanted {
            return;
        }
        world.put_back();
    }
}

/// Has the first git that writes `file` of `api`, in a folder like `place`, run `script`. Its id is `$git`.
fn when_git_writes(world: &World, place: &str, file: &str, script: &str) {
    let (scratch, api) = (world.ws.scratch(), world.ws.repo("api"));
    let once = format!("if mkdir \"$SCRATCH/once\" 2>/dev/null; then {script}; fi");
    let filter = format!("SCRATCH=${{0%/*}} git=$1; case $PWD in {place}) {once}; esac; cat");
    std::fs::write(scratch.join("filter"), filter).unwrap();
    api.git(&format!(
        "config filter.trap.smudge 'sh {}/filter $PPID'",
        scratch.display()
    ));
    api.write(".git/info/attributes", &format!("{file} filter=trap\n"));
}

const STALL: &str = r#"echo "$PWD" > "$SCRATCH/stalled"
    while test -d "$SCRATCH" && ! test -e "$SCRATCH/go"; do sleep 0.02; done"#;

fn stalled(world: &World, step: &Step) -> Running {
    let mut running = step.command(world).spawn();
    running.until("git is among the files", || world.ws.raised("stalled"));
    running
}

/// The landing writes `a-first` before the file at which git is stopped, and `z-last` after it.
fn half_way_through_a_landing(script: &str) -> World {
    let world = LAND.world();
    for file in ["a-first", "z-last"] {
        world.ws.worktree("api", "feat/sso").commit(file, file);
    }
    when_git_writes(&world, "*/myapp/api", "t-1.txt", script);
    world
}

#[test]
fn git_is_killed_with_a_checkout_half_advanced() {
    let world = half_way_through_a_landing("kill -9 $git");
    LAND.command(&world).run().fails();
    world.assert_sound();
    LAND.assert_finished(&world, LAND.command(&world).run());
}

#[test]
fn orc_and_git_are_killed_with_a_checkout_half_advanced() {
    let world = half_way_through_a_landing(&format!("{STALL}; kill -9 $git"));
    stalled(&world, &LAND).kill();
    assert_eq!(world.ws.repo("api").read("a-first"), "a-first");
    world.ws.raise("go");
    LAND.assert_finished(&world, LAND.command(&world).run());
}

#[test]
fn git_is_killed_with_the_branch_locked() {
    // Nothing of the test's runs at that moment, so it makes the locks as git does. The new commit has been pushed.
    let lock = "git rev-parse origin/main > .git/refs/heads/main.lock; : > .git/HEAD.lock";
    let world = half_way_through_a_landing(lock);
    LAND.command(&world).run().fails();
    LAND.assert_finished(&world, LAND.command(&world).run());
}

#[test]
fn an_edit_to_a_half_advanced_checkout_is_kept() {
    let world = half_way_through_a_landing(&format!("{STALL}; kill -9 $git"));
    stalled(&world, &LAND).kill();
    world.ws.repo("api").write("a-first", "mine");
    world.ws.raise("go");
    LAND.command(&world).run().error("checkout").says("a-first");
    assert_eq!(world.ws.repo("api").read("a-first"), "mine");
}

#[test]
fn git_outlives_orc_with_a_checkout_half_advanced() {
    let world = half_way_through_a_landing(STALL);
    stalled(&world, &LAND).kill();
    let mut rerun = LAND.command(&world).spawn();
    rerun.until_blocked_or_ended();
    world.ws.raise("go");
    LAND.assert_finished(&world, rerun.wait());
}

#[test]
fn git_outlives_orc_with_a_worktree_half_filled() {
    let world = START.world();
    when_git_writes(
        &world,
        "*/.worktrees/*",
        "README.md",
        &format!("{STALL}; echo late"),
    );
    stalled(&world, &START).kill();
    let mut rerun = START.command(&world).spawn();
    rerun.until_blocked_or_ended();
    assert_eq!(rerun.so_far().code(), None, "it has not waited for git");
    world.ws.raise("go");
    START.assert_finished(&world, rerun.wait());
}

#[test]
fn git_ends_with_orc_in_a_pooled_tree_half_laid() {
    let world = RUN.world();
    when_git_writes(
        &world,
        "*/work-1/api",
        "README.md",
        &format!("echo $git $$ > \"$SCRATCH/ids\"; {STALL}"),
    );
    stalled(&world, &RUN).kill();
    let rerun = RUN.command(&world).run();
    for id in world.ws.evidence("ids").split_whitespace() {
        let command = std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
        assert_eq!(
            String::from_utf8_lossy(&command),
            "",
            "it could still write to a tree that was used again"
        );
    }
    RUN.assert_finished(&world, rerun);
}
