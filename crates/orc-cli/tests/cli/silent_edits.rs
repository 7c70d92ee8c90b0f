//! An edit that leaves a file's times as they were, as one through `mmap` does on tmpfs, is neither lost nor left behind.

use orc_testkit::Workspace;
use tempfile::TempDir;

use crate::fixtures::tasks;

/// Turns the first byte of a file into the first of its second argument. Reading the page first keeps the write silent.
const POKE: &str = "#include <fcntl.h>
#include <sys/mman.h>
int main(int count, char **words) {
    volatile char *page = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(words[1], O_RDWR), 0);
    if (page[0] != words[2][0]) page[0] = words[2][0];
    return 0;
}";

/// Three tasks in a workspace whose pool lies on tmpfs, where jobs can run `$SCRATCH/poke FILE LETTER`.
fn on_tmpfs() -> (Workspace, TempDir) {
    let (ws, state) = (tasks(3), tempfile::tempdir_in("/dev/shm").unwrap());
    std::fs::write(ws.scratch().join("poke.c"), POKE).unwrap();
    ws.program("cc", "-o poke poke.c")
        .dir(ws.scratch())
        .run()
        .succeeds();
    ws.env("XDG_STATE_HOME", state.path())
        .config("run.attempts = 1");
    (ws, state)
}

#[test]
fn a_workers_edit_lands_and_a_rejected_one_does_not_reach_the_next_worker() {
    for has_filter in [false, true] {
        let (ws, _state) = on_tmpfs();
        let app = ws.repo("app");
        if has_filter {
            // This makes git look at every file, by its own cache of their times.
            app.git("config filter.same.clean cat");
            app.commit(".gitattributes", "README.md filter=same\n");
        }
        ws.worker("case $PWD in /dev/shm/*) $SCRATCH/poke README.md 1; esac; ok")
            .orc("run t-1")
            .succeeds();
        assert_eq!(app.show("main", "README.md"), "1 app");

        ws.worker("$SCRATCH/poke README.md 2; error")
            .orc("run t-2")
            .exits(3);
        ws.orc("diff t-2").says("+2 app");
        ws.worker("cp README.md seen; ok").orc("run t-3").succeeds();
        assert_eq!(
            [app.show("main", "seen"), app.show("main", "README.md")],
            ["1 app", "1 app"]
        );
    }
}

#[test]
fn an_edit_to_a_file_that_setup_made_is_the_workers() {
    let (ws, _state) = on_tmpfs();
    ws.config("repo.setup = 'echo made > notes; touch -d yesterday notes'");
    ws.worker("$SCRATCH/poke notes f; ok")
        .orc("run t-1")
        .succeeds();
    assert_eq!(ws.repo("app").show("main", "notes"), "fade");
}

#[test]
fn a_check_cannot_edit_a_tracked_file_or_an_install_unnoticed() {
    let (ws, _state) = on_tmpfs();
    ws.repo("app").commit(".gitignore", "node_modules\n");
    ws.config("repo.setup = 'mkdir -p node_modules; echo good > node_modules/dep'");
    ws.checks(["grep good node_modules/dep && $SCRATCH/poke node_modules/dep w"]);
    ws.orc("run t-1 t-2 --workers 1").succeeds();

    ws.checks(["test ! -e t-3.txt || $SCRATCH/poke README.md 3"]);
    ws.orc("run t-3").exits(3).says("it changed `README.md`");
}
