//! Measures what commands cost as repos, tasks and workers grow in number.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use crate::row::Row;
use crate::scratch::{ONE_FILE_WORKER, Scratch};
use crate::timing::{Cost, Rounds, compare, cost, medians};
use crate::usage::{Usage, start_workers};

/// Creates a workspace of the repos `r0`, `r1` and so on, each with `files` files.
fn workspace(orc: &Path, repos: usize, files: usize) -> Scratch {
    let scratch = Scratch::new(orc);
    for number in 0..repos {
        scratch.repo(&format!("work/r{number}"), files);
    }
    scratch.configure("work", ONE_FILE_WORKER, "true");
    scratch
}

/// Compares `orc status` with a `git status` in every checkout.
pub fn status(orc: &Path) -> Vec<Row> {
    let scratch = workspace(orc, 20, 200);
    let half: Vec<String> = (0..10).map(|number| format!("r{number}")).collect();
    scratch.orc("work", "start a --all-repos");
    scratch.orc("work", "start b --all-repos");
    scratch.orc("work", &format!("start c --repos {}", half.join(",")));
    let git_loop = "for tree in r* .orc/.worktrees/*/*; do git -C $tree status --porcelain; done";
    let (with_orc, with_git) = compare(
        Rounds {
            warm_up: 2,
            measured: 11,
        },
        &|_| scratch.orc("work", "status"),
        &|_| scratch.sh("work", git_loop),
    );
    vec![Row {
        work: "`status`, 20 repos and 50 worktrees".into(),
        measured: format!("{with_orc}, `git status` in each {with_git}"),
        target: "faster",
        holds: with_orc.seconds < with_git.seconds,
    }]
}

/// Two workspaces, of which one is ten times the size of the other.
struct Sizes {
    small: Scratch,
    large: Scratch,
}

impl Sizes {
    /// Returns a row that says how the cost of `measure` grows. `measure` gets the round's number.
    fn growth(&self, work: &str, rounds: Rounds, measure: impl Fn(&Scratch, usize) -> Cost) -> Row {
        let on_small = |round| measure(&self.small, round);
        let on_large = |round| measure(&self.large, round);
        let (small, large) = compare(rounds, &on_small, &on_large);
        let time = large.seconds / small.seconds;
        let memory = large.megabytes / small.megabytes;
        let measured = format!(
            "{small} to {large}: {time:.1} times; {:.0} to {:.0} MB: {memory:.1} times",
            small.megabytes, large.megabytes
        );
        Row {
            work: work.into(),
            measured,
            target: "at most 12 times",
            holds: time.max(memory) <= 12.0,
        }
    }
}

/// Returns a task as a line of a beads export. Tasks form chains of ten, so one in ten is ready.
fn beads_line(number: usize) -> String {
    let priority = number / 10 % 5;
    let dependency = if number.is_multiple_of(10) {
        String::new()
    } else {
        let previous = number - 1;
        format!(r#"{{"issue_id":"b-{number}","depends_on_id":"b-{previous}","type":"blocks"}}"#)
    };
    format!(
        r#"{{"id":"b-{number}","title":"Task {number}","status":"open","priority":{priority},"issue_type":"task","dependencies":[{dependency}]}}"#
    )
}

/// Creates a workspace with a file `backlog.jsonl` of that many tasks.
fn workspace_with_backlog(orc: &Path, tasks: usize) -> Scratch {
    let scratch = workspace(orc, 2, 20);
    // The file is written line by line, because a child's peak memory starts at that of its parent.
    let mut file = BufWriter::new(fs::File::create(scratch.path("work/backlog.jsonl")).unwrap());
    for number in 0..tasks {
        writeln!(file, "{}", beads_line(number)).unwrap();
    }
    file.flush().unwrap();
    scratch
}

/// Measures commands on a backlog of 10,000 tasks and on one of 100,000.
pub fn backlog(orc: &Path) -> Vec<Row> {
    let sizes = Sizes {
        small: workspace_with_backlog(orc, 10_000),
        large: workspace_with_backlog(orc, 100_000),
    };
    let import = sizes.growth(
        "Import, 10,000 to 100,000 tasks",
        Rounds {
            warm_up: 0,
            measured: 3,
        },
        |scratch, _| import_backlog(scratch),
    );
    let list = sizes.growth(
        "Listing all that are ready, the same",
        Rounds {
            warm_up: 1,
            measured: 5,
        },
        |scratch, _| scratch.orc("work", "task ready --json"),
    );
    let land = sizes.growth(
        "Landing ten tasks among them, the same",
        Rounds {
            warm_up: 1,
            measured: 3,
        },
        |scratch, _| land_ten_tasks(scratch),
    );
    let mut rows = quick_commands(&sizes.large);
    rows.extend([import, list, land]);
    rows
}

fn import_backlog(scratch: &Scratch) -> Cost {
    scratch.sh("work", "rm -rf .orc");
    scratch.orc("work", "task import backlog.jsonl --repo r0")
}

fn land_ten_tasks(scratch: &Scratch) -> Cost {
    // These come last among the ready tasks, so the scheduler has to look past all the others.
    for _ in 0..10 {
        scratch.orc("work", "task add Task --repo r1 --priority 4");
    }
    scratch.orc("work", "run --repo r1")
}

/// Compares the commands that should answer at once with `git rev-parse`.
fn quick_commands(scratch: &Scratch) -> Vec<Row> {
    let rev_parse = |_| {
        cost(
            scratch
                .command("work/r0", "git")
                .args(["rev-parse", "HEAD"]),
        )
    };
    let context = |_| scratch.orc("work", "context");
    let ready = |_| scratch.orc("work", "task ready --limit 10");
    let costs = medians(
        Rounds {
            warm_up: 3,
            measured: 51,
        },
        &[&rev_parse, &context, &ready],
    );
    let git = costs[0];
    let row = |work: &str, orc: Cost, target, max_ratio| {
        let ratio = orc.seconds / git.seconds;
        Row {
            work: work.into(),
            measured: format!("{orc}, `git rev-parse` {git}: {ratio:.1} times"),
            target,
            holds: ratio <= max_ratio,
        }
    };
    vec![
        row("`context`", costs[1], "at most 3 times", 3.0),
        row(
            "`task ready --limit 10` among 100,000",
            costs[2],
            "at most 10 times",
            10.0,
        ),
    ]
}

/// Measures `orc start` in 10 repos and in 100.
pub fn start(orc: &Path) -> Vec<Row> {
    let sizes = Sizes {
        small: workspace(orc, 10, 20),
        large: workspace(orc, 100, 20),
    };
    let rounds = Rounds {
        warm_up: 1,
        measured: 3,
    };
    let row = sizes.growth("`start`, 10 to 100 repos", rounds, |scratch, round| {
        scratch.orc("work", &format!("start f{round} --all-repos"))
    });
    vec![row]
}

/// Measures the memory and CPU that orc uses while it only waits for its workers.
pub fn memory(orc: &Path) -> Vec<Row> {
    const WORKERS: usize = 32;
    const IDLE_TIME: Duration = Duration::from_secs(10);
    let scratch = Scratch::new(orc);
    scratch.repo("work/orc", 200);
    let worker = format!("echo waiting; sleep 15; {ONE_FILE_WORKER}");
    scratch.configure("work/orc", &worker, "true");
    scratch.add_tasks("work/orc", WORKERS);

    let command = scratch.orc_command("work/orc", &format!("run --workers {WORKERS}"));
    let mut run = start_workers(&scratch, command, WORKERS);
    let before = Usage::of_process_and_children(run.id());
    std::thread::sleep(IDLE_TIME);
    let after = Usage::of_process_and_children(run.id());
    assert!(run.wait().unwrap().success());

    let megabytes = after.megabytes;
    let cpu_percent = after.cpu_percent_since(&before, IDLE_TIME);
    vec![Row {
        work: "Waiting for 32 workers".into(),
        measured: format!("{megabytes:.0} MB with its supervisors; {cpu_percent:.1}% of a core"),
        target: "under 60 MB; under 1%",
        holds: megabytes < 60.0 && cpu_percent < 1.0,
    }]
}
