//! What it costs to take tasks from ready to landed.

use std::path::Path;

use crate::Row;
use crate::scene::Scene;
use crate::timing::{Cost, medians};

/// The loop that people script. `work` runs in the worktree.
fn by_hand(scene: &Scene, round: usize, work: &str) -> Cost {
    let script = format!(
        "git worktree add -q -b t{round} ../t{round}; cd ../t{round}; git fetch -q; git rebase -q origin/main
         {work}; git add -A; git commit -qm t{round}; cd ../git; git merge -q t{round}
         git worktree remove --force ../t{round}; git branch -qd t{round}"
    );
    scene.sh("work/git", &script)
}

fn by_worktrunk(scene: &Scene, round: usize) -> Cost {
    let script = format!(
        "wt switch --create t{round} --yes; cd ../wt.t{round}; git fetch -q; echo {round} >t{round}.txt
         git add -A; git commit -qm t{round}; wt merge --yes --no-remove; cd ../wt; wt remove --yes --foreground t{round}"
    );
    scene.sh("work/wt", &script)
}

fn by_orc(scene: &Scene, tasks: usize, workers: usize) -> Cost {
    for _ in 0..tasks {
        scene.orc("work/orc", "task add Task");
    }
    scene.orc("work/orc", &format!("run --workers {workers}"))
}

fn one_file(orc: &Path, files: usize, rounds: usize) -> (String, f64) {
    let scene = &Scene::new(orc);
    let has_worktrunk = scene
        .command("work", "wt")
        .arg("--version")
        .output()
        .is_ok();
    ["work/git", "work/orc", "work/wt"][..2 + usize::from(has_worktrunk)]
        .iter()
        .for_each(|dir| scene.repo(dir, files));
    scene.configure("work/orc", "echo $ORC_TASK >$ORC_TASK.txt", "true");
    let rivals: [&dyn Fn(usize) -> Cost; 3] = [
        &|_| by_orc(scene, 1, 1),
        &|round| by_hand(scene, round, &format!("echo {round} >t{round}.txt")),
        &|round| by_worktrunk(scene, round),
    ];
    let costs = medians(2, rounds, &rivals[..2 + usize::from(has_worktrunk)]);
    let (speed, worktrunk) = (
        costs[1].seconds / costs[0].seconds,
        costs.get(2).map(|cost| format!(", Worktrunk {cost}")),
    );
    (
        format!(
            "orc {}, git {}{}: {speed:.1} times as fast",
            costs[0],
            costs[1],
            worktrunk.unwrap_or_default()
        ),
        speed,
    )
}

pub fn large(orc: &Path) -> Vec<Row> {
    let (measured, speed) = one_file(orc, 30_000, 5);
    vec![Row {
        work: "A one-file task, 30,000 files".into(),
        measured,
        target: "6 times",
        holds: speed >= 6.0,
    }]
}

pub fn small(orc: &Path) -> Vec<Row> {
    let (measured, speed) = one_file(orc, 200, 21);
    vec![Row {
        work: "The same, 200 files".into(),
        measured,
        target: "no slower",
        holds: speed >= 1.0,
    }]
}

/// orc starts with an empty pool, so its time has one cold build in it.
pub fn real_build(orc: &Path) -> Vec<Row> {
    const TASKS: usize = 10;
    const CHECK: &str = "cargo build --offline --quiet";
    let scene = &Scene::new(orc);
    scene.write("holder/src/lib.rs", "");
    scene.write(
        "holder/Cargo.toml",
        "[workspace]\n[package]\nname = 'holder'\nedition = '2024'\n[dependencies]\nglobset = '=0.4.16'\n",
    );
    scene.sh("holder", "cargo vendor --quiet --respect-source-config");
    for dir in ["work/git", "work/orc"] {
        scene.sh("", &format!("cp -R holder/vendor/globset {dir}"));
        scene.sh(
            dir,
            "printf '\n[workspace]\n' >>Cargo.toml; echo /target >.gitignore; cargo fetch --quiet",
        );
        scene.commit_all(dir);
    }
    let edit =
        |name: &str| format!("printf '/// A task.\\npub fn task_%s() {{}}\\n' {name} >>src/lib.rs");
    scene.configure("work/orc", &edit("${ORC_TASK#t-}"), CHECK);
    // One after another, as each edits the end of the same file.
    scene.orc("work/orc", "task add Task");
    (1..TASKS).for_each(|before| {
        _ = scene.orc(
            "work/orc",
            &format!("task add Task --depends-on t-{before}"),
        )
    });
    let ours = by_orc(scene, 0, 1);
    let each = (0..TASKS).map(|round| {
        by_hand(
            scene,
            round,
            &format!("{}; {CHECK}", edit(&round.to_string())),
        )
        .seconds
    });
    let theirs = Cost {
        seconds: each.sum(),
        ..ours
    };
    let speed = theirs.seconds / ours.seconds;
    let measured = format!("orc {ours}, a fresh worktree each {theirs}: {speed:.1} times as fast");
    vec![Row {
        work: "Ten tasks in `globset`, checked by `cargo build`".into(),
        measured,
        target: "5 times",
        holds: speed >= 5.0,
    }]
}

pub fn parallel(orc: &Path) -> Vec<Row> {
    let scene = &Scene::new(orc);
    scene.repo("work/orc", 200);
    scene.configure("work/orc", "sleep 2; echo $ORC_TASK >$ORC_TASK.txt", "true");
    let costs = medians(
        1,
        3,
        &[&|_| by_orc(scene, 16, 16), &|_| by_orc(scene, 1, 1)],
    );
    let ratio = costs[0].seconds / costs[1].seconds;
    let measured = format!("{}, one worker {}: {ratio:.2} times", costs[0], costs[1]);
    vec![Row {
        work: "16 workers of 2 s, all landed".into(),
        measured,
        target: "at most 2 times",
        holds: ratio <= 2.0,
    }]
}
