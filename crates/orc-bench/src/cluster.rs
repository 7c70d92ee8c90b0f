//! What Nomad adds to a task, and what 200 workers on it cost the orc that runs them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Row;
use crate::scale::{footprint, until_all_print};
use crate::scene::Scene;
use crate::timing::{cost, medians};

const WORKERS: usize = 200;

fn on_nomad(scene: &Scene, args: &str) -> Command {
    let mut command = scene.orc_command("work/orc", &format!("run --runner nomad{args}"));
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("NOMAD_")));
    command
}

/// It needs `NOMAD_ADDR`, of a Nomad on this machine with room for the workers.
pub fn nomad(orc: &Path) -> Vec<Row> {
    if std::env::var_os("NOMAD_ADDR").is_none() {
        eprintln!("NOMAD_ADDR is not set, so the rows for Nomad are left out");
        return Vec::new();
    }
    let scene = &Scene::new(orc);
    scene.repo("work/orc", 200);
    let configure = |worker: &str, more: &str| {
        scene.configure("work/orc", worker, "true");
        scene.sh(
            "work/orc",
            &format!("printf 'repo.cpu = 5\nrepo.memory = \"50 MB\"\n' >>orc.toml; {more}"),
        );
    };
    configure("echo $ORC_TASK >$ORC_TASK.txt", "");
    let task = |mut run: Command| {
        scene.orc("work/orc", "task add Task");
        cost(&mut run)
    };
    let costs = medians(
        3,
        7,
        &[&|_| task(on_nomad(scene, "")), &|_| {
            task(scene.orc_command("work/orc", "run"))
        }],
    );
    let each = (costs[0].seconds - costs[1].seconds) / 2.0;
    let measured = format!(
        "{}, locally {}: {each:.2} s more for each of its two jobs",
        costs[0], costs[1]
    );
    let overhead = Row {
        work: "A one-file task and its check on Nomad".into(),
        measured,
        target: "none",
        holds: true,
    };

    // With no checks, each ends as a patch set that waits for a decision.
    let go = scene.path("go");
    let worker = format!(
        "until test -e {}; do echo working; sleep 5; done; echo $ORC_TASK >$ORC_TASK.txt",
        go.display()
    );
    configure(&worker, "sed -i /checks/d orc.toml; rm -r .git/orc/logs");
    (0..WORKERS).for_each(|_| _ = scene.orc("work/orc", "task add Task"));
    let began = Instant::now();
    let mut run = on_nomad(scene, &format!(" --workers {WORKERS}"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until_all_print(scene, &mut run, WORKERS);
    let (started, (_, starting)) = (began.elapsed().as_secs_f64(), footprint(run.id()));
    std::thread::sleep(Duration::from_secs(10));
    let (megabytes, waiting) = footprint(run.id());
    let files = std::fs::read_dir(format!("/proc/{}/fd", run.id()))
        .unwrap()
        .count();
    scene.write("go", "");
    let released = Instant::now();
    run.wait().unwrap();
    let collected = released.elapsed().as_secs_f64();
    let status = scene
        .orc_command("work/orc", "status")
        .output()
        .unwrap()
        .stdout;
    let measured = format!(
        "all at work after {started:.0} s, for {starting:.0} s of orc's CPU; then {megabytes:.0} MB, {files} open files \
         and {:.0}% of a core; all results back {collected:.0} s after their release",
        (waiting - starting) * 10.0
    );
    let holds = String::from_utf8_lossy(&status).contains(&format!("{WORKERS} review"));
    vec![
        overhead,
        Row {
            work: format!("{WORKERS} simulated workers on Nomad"),
            measured,
            target: "all come back",
            holds,
        },
    ]
}
