//! Measures what it costs to take tasks from ready to landed.

use std::path::Path;

use crate::row::Row;
use crate::scratch::{ONE_FILE_WORKER, Scratch};
use crate::timing::{Contender, Cost, Rounds, compare, medians};

const BUILD_TASKS: usize = 10;
const BUILD_CHECK: &str = "cargo build --offline --quiet";

/// Lands one task with the git commands that people script. `work` runs in the worktree.
fn land_with_git(scratch: &Scratch, round: usize, work: &str) -> Cost {
    let script = format!(
        "git worktree add -q -b t{round} ../t{round}; cd ../t{round}; git fetch -q; git rebase -q origin/main
         {work}; git add -A; git commit -qm t{round}; cd ../git; git merge -q t{round}
         git worktree remove --force ../t{round}; git branch -qd t{round}"
    );
    scratch.sh("work/git", &script)
}

fn land_with_worktrunk(scratch: &Scratch, round: usize) -> Cost {
    let script = format!(
        "wt switch --create t{round} --yes; cd ../wt.t{round}; git fetch -q; echo {round} >t{round}.txt
         git add -A; git commit -qm t{round}; wt merge --yes --no-remove; cd ../wt; wt remove --yes --foreground t{round}"
    );
    scratch.sh("work/wt", &script)
}

fn land_with_orc(scratch: &Scratch, tasks: usize, workers: usize) -> Cost {
    scratch.add_tasks("work/orc", tasks);
    scratch.orc("work/orc", &format!("run --workers {workers}"))
}

/// Times a one-file task in a repo of `files` files, with orc, git and, if installed, Worktrunk.
/// Returns the description of the result, and how many times as fast as git orc is.
fn one_file(orc: &Path, files: usize, rounds: usize) -> (String, f64) {
    let scratch = &Scratch::new(orc);
    let has_worktrunk = scratch
        .command("work", "wt")
        .arg("--version")
        .output()
        .is_ok();
    scratch.repo("work/git", files);
    scratch.repo("work/orc", files);
    scratch.configure("work/orc", ONE_FILE_WORKER, "true");

    let with_orc = |_| land_with_orc(scratch, 1, 1);
    let with_git = |round| land_with_git(scratch, round, &format!("echo {round} >t{round}.txt"));
    let with_worktrunk = |round| land_with_worktrunk(scratch, round);
    let mut contenders: Vec<Contender> = vec![&with_orc, &with_git];
    if has_worktrunk {
        scratch.repo("work/wt", files);
        contenders.push(&with_worktrunk);
    }
    let costs = medians(
        Rounds {
            warm_up: 2,
            measured: rounds,
        },
        &contenders,
    );

    let speed = costs[1].seconds / costs[0].seconds;
    let mut measured = format!("orc {}, git {}", costs[0], costs[1]);
    if let Some(worktrunk) = costs.get(2) {
        measured += &format!(", Worktrunk {worktrunk}");
    }
    (format!("{measured}: {speed:.1} times as fast"), speed)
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

/// Creates the repos `work/git` and `work/orc`, each with the source of the `globset` crate.
fn create_globset_repos(scratch: &Scratch) {
    scratch.write("holder/src/lib.rs", "");
    scratch.write(
        "holder/Cargo.toml",
        "[workspace]\n[package]\nname = 'holder'\nedition = '2024'\n[dependencies]\nglobset = '=0.4.16'\n",
    );
    scratch.sh("holder", "cargo vendor --quiet --respect-source-config");
    for dir in ["work/git", "work/orc"] {
        scratch.sh("", &format!("cp -R holder/vendor/globset {dir}"));
        scratch.sh(
            dir,
            "printf '\n[workspace]\n' >>Cargo.toml; echo /target >.gitignore",
        );
        // A job does not see the user's cache of crates, and a download would spoil the timing.
        scratch.sh(
            dir,
            "cargo vendor --quiet --respect-source-config ../../crates",
        );
        scratch.write(
            &format!("{dir}/.cargo/config.toml"),
            format!(
                "source.crates-io.replace-with = 'local'\nsource.local.directory = '{}'\n",
                scratch.path("crates").display()
            ),
        );
        scratch.commit_all(dir);
    }
}

/// Returns a shell command that appends a function to the crate.
fn append_function(name: &str) -> String {
    format!("printf '/// A task.\\npub fn task_%s() {{}}\\n' {name} >>src/lib.rs")
}

/// Times tasks whose check is a real build. orc starts with an empty pool, so its time includes
/// one cold build.
pub fn real_build(orc: &Path) -> Vec<Row> {
    let scratch = &Scratch::new(orc);
    create_globset_repos(scratch);
    scratch.configure("work/orc", &append_function("${ORC_TASK#t-}"), BUILD_CHECK);
    scratch.sh(
        "work/orc",
        "echo \"sandbox.readable = ['../../crates']\" >>orc.toml",
    );
    // The tasks run one after another, because each edits the end of the same file.
    scratch.add_tasks("work/orc", 1);
    for previous in 1..BUILD_TASKS {
        scratch.orc(
            "work/orc",
            &format!("task add Task --depends-on t-{previous}"),
        );
    }
    let with_orc = scratch.orc("work/orc", "run --workers 1");

    let mut with_git = Cost {
        seconds: 0.0,
        megabytes: 0.0,
    };
    for round in 0..BUILD_TASKS {
        let work = format!("{}; {BUILD_CHECK}", append_function(&round.to_string()));
        with_git.seconds += land_with_git(scratch, round, &work).seconds;
    }
    let speed = with_git.seconds / with_orc.seconds;
    vec![Row {
        work: "Ten tasks in `globset`, checked by `cargo build`".into(),
        measured: format!(
            "orc {with_orc}, a fresh worktree each {with_git}: {speed:.1} times as fast"
        ),
        target: "5 times",
        holds: speed >= 5.0,
    }]
}

/// Compares 16 tasks on 16 workers with one task on one worker.
pub fn parallel(orc: &Path) -> Vec<Row> {
    let scratch = &Scratch::new(orc);
    scratch.repo("work/orc", 200);
    scratch.configure("work/orc", &format!("sleep 2; {ONE_FILE_WORKER}"), "true");
    let (many, one) = compare(
        Rounds {
            warm_up: 1,
            measured: 3,
        },
        &|_| land_with_orc(scratch, 16, 16),
        &|_| land_with_orc(scratch, 1, 1),
    );
    let ratio = many.seconds / one.seconds;
    vec![Row {
        work: "16 workers of 2 s, all landed".into(),
        measured: format!("{many}, one worker {one}: {ratio:.2} times"),
        target: "at most 2 times",
        holds: ratio <= 2.0,
    }]
}
