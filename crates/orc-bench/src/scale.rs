//! What commands cost as repos, tasks and workers grow in number.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::Row;
use crate::scene::Scene;
use crate::timing::{Cost, cost, medians};

fn workspace(orc: &Path, repos: usize, files: usize) -> Scene {
    let scene = Scene::new(orc);
    (0..repos).for_each(|number| scene.repo(&format!("work/r{number}"), files));
    scene.configure("work", "echo $ORC_TASK >$ORC_TASK.txt", "true");
    scene
}

pub fn status(orc: &Path) -> Vec<Row> {
    let scene = &workspace(orc, 20, 200);
    let half = (0..10)
        .map(|number| format!("r{number}"))
        .collect::<Vec<_>>()
        .join(",");
    for args in [
        "a --all-repos",
        "b --all-repos",
        &format!("c --repos {half}"),
    ] {
        scene.orc("work", &format!("start {args}"));
    }
    let each = "for tree in r* .orc/.worktrees/*/*; do git -C $tree status --porcelain; done";
    let costs = medians(
        2,
        11,
        &[&|_| scene.orc("work", "status"), &|_| {
            scene.sh("work", each)
        }],
    );
    let measured = format!("{}, `git status` in each {}", costs[0], costs[1]);
    let holds = costs[0].seconds < costs[1].seconds;
    vec![Row {
        work: "`status`, 20 repos and 50 worktrees".into(),
        measured,
        target: "faster",
        holds,
    }]
}

fn growth(work: &str, [small, large]: [Cost; 2]) -> Row {
    let (time, memory) = (
        large.seconds / small.seconds,
        large.megabytes / small.megabytes,
    );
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

/// Chains of ten, so that one task in ten is ready.
/// Written line by line, as a child's peak of memory starts at that of its parent.
fn write_beads(file: &Path, count: usize) {
    let line = |number: usize| {
        let edge = format!(
            r#"{{"issue_id":"b-{number}","depends_on_id":"b-{}","type":"blocks"}}"#,
            number.max(1) - 1
        );
        let (edges, priority) = (
            if number.is_multiple_of(10) { "" } else { &edge },
            number / 10 % 5,
        );
        format!(
            r#"{{"id":"b-{number}","title":"Task {number}","status":"open","priority":{priority},"issue_type":"task","dependencies":[{edges}]}}"#
        ) + "\n"
    };
    let mut file = BufWriter::new(fs::File::create(file).unwrap());
    (0..count).for_each(|number| file.write_all(line(number).as_bytes()).unwrap());
}

pub fn backlog(orc: &Path) -> Vec<Row> {
    let scenes = [10_000, 100_000].map(|count| {
        let scene = workspace(orc, 2, 20);
        write_beads(&scene.path("work/backlog.jsonl"), count);
        scene
    });
    let both = |warm_ups, rounds, measure: &dyn Fn(&Scene) -> Cost| {
        let costs = medians(
            warm_ups,
            rounds,
            &[&|_| measure(&scenes[0]), &|_| measure(&scenes[1])],
        );
        [costs[0], costs[1]]
    };
    let import = both(0, 3, &|scene| {
        scene.sh("work", "rm -rf .orc");
        scene.orc("work", "task import backlog.jsonl --repo r0")
    });
    let list = both(1, 5, &|scene| scene.orc("work", "task ready --json"));
    // The last in the order of readiness, so that the scheduler has to look past all the others.
    let run = both(1, 3, &|scene| {
        (0..10).for_each(|_| _ = scene.orc("work", "task add Task --repo r1 --priority 4"));
        scene.orc("work", "run --repo r1")
    });
    let scene = &scenes[1];
    let rev_parse = |_| cost(scene.command("work/r0", "git").args(["rev-parse", "HEAD"]));
    let quick = medians(
        3,
        51,
        &[&rev_parse, &|_| scene.orc("work", "context"), &|_| {
            scene.orc("work", "task ready --limit 10")
        }],
    );
    let beside_git = |work: &str, own: Cost, target, limit| {
        let ratio = own.seconds / quick[0].seconds;
        let measured = format!("{own}, `git rev-parse` {}: {ratio:.1} times", quick[0]);
        Row {
            work: work.into(),
            measured,
            target,
            holds: ratio <= limit,
        }
    };
    vec![
        beside_git("`context`", quick[1], "at most 3 times", 3.0),
        beside_git(
            "`task ready --limit 10` among 100,000",
            quick[2],
            "at most 10 times",
            10.0,
        ),
        growth("Import, 10,000 to 100,000 tasks", import),
        growth("Listing all that are ready, the same", list),
        growth("Landing ten tasks among them, the same", run),
    ]
}

pub fn start(orc: &Path) -> Vec<Row> {
    let scenes = [10, 100].map(|repos| workspace(orc, repos, 20));
    let start = |scene: &Scene, round| scene.orc("work", &format!("start f{round} --all-repos"));
    let costs = medians(
        1,
        3,
        &[&|round| start(&scenes[0], round), &|round| {
            start(&scenes[1], round)
        }],
    );
    vec![growth("`start`, 10 to 100 repos", [costs[0], costs[1]])]
}

/// The proportional memory in MB, and the CPU time in seconds, of `root` and those of its children that are orc.
pub fn footprint(root: u32) -> (f64, f64) {
    let of = |folder: &Path| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let (own, rest) = stat.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let is_ours = own.split(' ').next()? == root.to_string() || fields[1] == root.to_string();
        let memory = fs::read_to_string(folder.join("smaps_rollup"))
            .ok()
            .filter(|_| is_ours)?;
        let kilobytes = memory.lines().find_map(|line| {
            line.strip_prefix("Pss:")?
                .trim_end_matches("kB")
                .trim()
                .parse::<f64>()
                .ok()
        })?;
        Some((
            kilobytes * 1024.0 / 1e6,
            (fields[11].parse::<f64>().ok()? + fields[12].parse::<f64>().ok()?) / 100.0,
        ))
    };
    let processes = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| of(&entry.path()));
    processes.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
}

pub fn until_all_print(scene: &Scene, run: &mut Child, workers: usize) {
    let logs = || {
        fs::read_dir(scene.path("work/orc/.git/orc/logs"))
            .into_iter()
            .flatten()
            .flatten()
    };
    while logs()
        .filter(|log| log.metadata().is_ok_and(|file| file.len() > 0))
        .count()
        < workers
    {
        assert!(
            run.try_wait().unwrap().is_none(),
            "the workers did not start"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn memory(orc: &Path) -> Vec<Row> {
    const WORKERS: usize = 32;
    const WAIT: Duration = Duration::from_secs(10);
    let scene = &Scene::new(orc);
    scene.repo("work/orc", 200);
    scene.configure(
        "work/orc",
        "echo waiting; sleep 15; echo $ORC_TASK >$ORC_TASK.txt",
        "true",
    );
    (0..WORKERS).for_each(|_| _ = scene.orc("work/orc", "task add Task"));
    let mut run = scene.orc_command("work/orc", &format!("run --workers {WORKERS}"));
    let mut run = run
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until_all_print(scene, &mut run, WORKERS);
    let (_, before) = footprint(run.id());
    std::thread::sleep(WAIT);
    let (megabytes, after) = footprint(run.id());
    assert!(run.wait().unwrap().success());
    let share = 100.0 * (after - before) / WAIT.as_secs_f64();
    let measured = format!("{megabytes:.0} MB with its supervisors; {share:.1}% of a core");
    let holds = megabytes < 60.0 && share < 1.0;
    vec![Row {
        work: "Waiting for 32 workers".into(),
        measured,
        target: "under 60 MB; under 1%",
        holds,
    }]
}
