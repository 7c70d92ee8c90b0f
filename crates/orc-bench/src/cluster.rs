//! Measures what Nomad adds to a task, and what 200 workers on it cost the orc that runs them.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::row::Row;
use crate::scratch::{ONE_FILE_WORKER, Scratch};
use crate::timing::{Rounds, compare, cost};
use crate::usage::{Usage, start_workers};

const WORKERS: usize = 200;
const IDLE_TIME: Duration = Duration::from_secs(10);

/// Measures both rows. `NOMAD_ADDR` must name a Nomad on this machine with room for the workers.
pub fn nomad(orc: &Path) -> Vec<Row> {
    if std::env::var_os("NOMAD_ADDR").is_none() {
        eprintln!("NOMAD_ADDR is not set, so the rows for Nomad are left out");
        return Vec::new();
    }
    let scratch = Scratch::new(orc);
    scratch.repo("work/orc", 200);
    vec![overhead(&scratch), many_workers(&scratch)]
}

fn run_on_nomad(scratch: &Scratch) -> Command {
    let mut command = scratch.orc_command("work/orc", "run --runner nomad");
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("NOMAD_")));
    command
}

/// Configures jobs so small that all the workers fit on one machine.
fn configure_small_jobs(scratch: &Scratch, worker: &str) {
    scratch.configure("work/orc", worker, "true");
    scratch.sh(
        "work/orc",
        "printf 'repo.cpu = 5\nrepo.memory = \"50 MB\"\n' >>orc.toml",
    );
}

fn overhead(scratch: &Scratch) -> Row {
    configure_small_jobs(scratch, ONE_FILE_WORKER);
    let one_task = |mut run: Command| {
        scratch.add_tasks("work/orc", 1);
        cost(&mut run)
    };
    let (remote, local) = compare(
        Rounds {
            warm_up: 3,
            measured: 7,
        },
        &|_| one_task(run_on_nomad(scratch)),
        &|_| one_task(scratch.orc_command("work/orc", "run")),
    );
    let per_job = (remote.seconds - local.seconds) / 2.0;
    Row {
        work: "A one-file task and its check on Nomad".into(),
        measured: format!(
            "{remote}, locally {local}: {per_job:.2} s more for each of its two jobs"
        ),
        target: "none",
        holds: true,
    }
}

/// Adds a task for each worker. The workers wait until the file `go` exists.
fn add_waiting_tasks(scratch: &Scratch) {
    let worker = format!(
        "until test -e {}; do echo working; sleep 5; done; {ONE_FILE_WORKER}",
        scratch.path("go").display()
    );
    configure_small_jobs(scratch, &worker);
    // With no checks, each task ends as a patch set that waits for a decision.
    scratch.sh("work/orc", "sed -i /checks/d orc.toml; rm -r .git/orc/logs");
    scratch.add_tasks("work/orc", WORKERS);
}

fn many_workers(scratch: &Scratch) -> Row {
    add_waiting_tasks(scratch);
    let mut command = run_on_nomad(scratch);
    command.args(["--workers", &WORKERS.to_string()]);

    let started_at = Instant::now();
    let mut run = start_workers(scratch, command, WORKERS);
    let start_seconds = started_at.elapsed().as_secs_f64();
    let after_start = Usage::of_process_and_children(run.id());

    std::thread::sleep(IDLE_TIME);
    let after_idling = Usage::of_process_and_children(run.id());
    let open_files = std::fs::read_dir(format!("/proc/{}/fd", run.id()))
        .unwrap()
        .count();

    scratch.write("go", "");
    let released_at = Instant::now();
    run.wait().unwrap();
    let collect_seconds = released_at.elapsed().as_secs_f64();

    let status = scratch.orc_command("work/orc", "status").output().unwrap();
    let measured = format!(
        "all at work after {start_seconds:.0} s, for {:.0} s of orc's CPU; then {:.0} MB, \
         {open_files} open files and {:.0}% of a core; all results back {collect_seconds:.0} s \
         after their release",
        after_start.cpu_seconds,
        after_idling.megabytes,
        after_idling.cpu_percent_since(&after_start, IDLE_TIME)
    );
    Row {
        work: format!("{WORKERS} simulated workers on Nomad"),
        measured,
        target: "all come back",
        holds: String::from_utf8_lossy(&status.stdout).contains(&format!("{WORKERS} review")),
    }
}
