//! Runs each command on a disk with ever more room, so that it runs out at one write after another.

use orc_testkit::Workspace;

use crate::steps::{CLEANUP, GIVE_UP, LAND, REVERT, RUN, START, Step};
use crate::world::{World, store};
use crate::{Case, setting};

const INSIDE: &str = "ORC_TEST_HAS_OWN_MOUNTS";
const SIZE: u64 = 16 << 20;

/// A small file system under the workspace and the home folder, which has the pool.
struct Disk<'a>(&'a Workspace);

impl<'a> Disk<'a> {
    fn mount(world: &'a World) -> Self {
        let ws = &world.ws;
        let disk = ws.home().with_file_name("disk");
        std::fs::create_dir(&disk).unwrap();
        ws.program("mount", &format!("-t tmpfs -o size={SIZE} tmpfs"))
            .arg(&disk)
            .run()
            .succeeds();
        for (name, folder) in [("root", ws.root()), ("home", &ws.home())] {
            std::fs::create_dir(disk.join(name)).unwrap();
            ws.program("mount", "--bind")
                .arg(disk.join(name))
                .arg(folder)
                .run()
                .succeeds();
        }
        world.put_back();
        Self(ws)
    }

    /// The file that takes the space has no name, so closing it frees the space.
    fn fill_but(&self, room: u64) -> std::fs::File {
        let path = self.0.root().join("filler");
        let mut file = std::fs::File::create(&path).unwrap();
        let full = std::io::copy(
            &mut std::io::Read::take(std::io::repeat(0), SIZE + 1),
            &mut file,
        )
        .unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
        file.set_len(file.metadata().unwrap().len() - room).unwrap();
        std::fs::remove_file(path).unwrap();
        file
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let (root, home) = (self.0.root(), self.0.home());
        self.0
            .program("umount", "--lazy")
            .arg(root)
            .arg(&home)
            .arg(home.with_file_name("disk"))
            .dir("/")
            .run();
    }
}

fn run_out_everywhere(step: &Step) {
    if std::env::var_os(INSIDE).is_none() {
        return again_with_own_mounts();
    }
    let world = step.world();
    let disk = Disk::mount(&world);
    for kib in (0..).step_by(setting("ORC_DISK_STEP", 28) as usize) {
        let _case = Case(format!("{kib} KiB free for orc {}", step.args));
        let filler = disk.fill_but(kib << 10);
        let first = step.command(&world).run();
        drop(filler);
        if first.code() == Some(0) {
            assert!(kib > 0, "it needs no room at all\n{first}");
            return step.assert_finished(&world, first);
        }
        first.fails().error("disk_full");
        step.assert_finished(&world, step.command(&world).run());
        assert_none_blamed(&world.ws);
        world.put_back();
    }
}

/// Runs the calling test in a mount namespace of its own, so that no other process sees its disk.
fn again_with_own_mounts() {
    let mut test = std::process::Command::new("unshare");
    test.args(["--map-root-user", "--mount"])
        .arg(std::env::current_exe().unwrap());
    test.args([
        "--ignored",
        "--exact",
        std::thread::current().name().unwrap(),
    ])
    .env(INSIDE, "1");
    let output = test.output().expect("`unshare` is installed");
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

/// Has `configure` put a command that fills the disk, and fails, in the way of a run.
fn run_out_in(configure: fn(&Workspace, &str)) {
    if std::env::var_os(INSIDE).is_none() {
        return again_with_own_mounts();
    }
    let world = RUN.world();
    let _disk = Disk::mount(&world);
    let (ws, config) = (&world.ws, world.ws.read("orc.toml"));
    // Only the pool runs out, so the store has the room to write down the wrong thing.
    ws.program("umount", "")
        .arg(ws.root())
        .dir("/")
        .run()
        .succeeds();
    let filler = ws.home().join("filler");
    std::fs::create_dir(&filler).unwrap();
    ws.config(&format!(
        "run.workers = 1\nsandbox.writable = [{:?}, {filler:?}]",
        ws.scratch()
    ));
    configure(
        ws,
        &format!("cd {filler:?}; cat /dev/zero > zeros || truncate -s -60K zeros; exit 1"),
    );
    RUN.command(&world)
        .run()
        .error("disk_full")
        .says("ran out of space");
    std::fs::remove_dir_all(filler).unwrap();
    ws.write("orc.toml", &config);
    RUN.assert_finished(&world, RUN.command(&world).run());
    assert_none_blamed(ws);
}

fn assert_none_blamed(ws: &Workspace) {
    let blamed = "SELECT (SELECT count(*) FROM attempts WHERE outcome NOT IN ('ok', 'interrupted'))
                       + (SELECT count(*) FROM decisions WHERE verdict != 'ship')";
    assert_eq!(
        store(ws).query_row(blamed, [], |row| row.get(0)),
        Ok(0),
        "a task was blamed"
    );
}

#[test]
#[ignore = "mounts a file system"]
fn in_a_worker() {
    run_out_in(|ws, script| _ = ws.worker(script));
}

#[test]
#[ignore = "mounts a file system"]
fn in_a_check() {
    run_out_in(|ws, script| _ = ws.checks([script]));
}

#[test]
#[ignore = "mounts a file system"]
fn start() {
    run_out_everywhere(&START);
}

#[test]
#[ignore = "mounts a file system"]
fn run() {
    run_out_everywhere(&RUN);
}

#[test]
#[ignore = "mounts a file system"]
fn land_and_push() {
    run_out_everywhere(&LAND);
}

#[test]
#[ignore = "mounts a file system"]
fn revert() {
    run_out_everywhere(&REVERT);
}

#[test]
#[ignore = "mounts a file system"]
fn cleanup() {
    run_out_everywhere(&CLEANUP);
}

#[test]
#[ignore = "mounts a file system"]
fn cleanup_by_force() {
    run_out_everywhere(&GIVE_UP);
}
