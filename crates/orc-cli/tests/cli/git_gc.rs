//! `git gc --prune=now` beside orc costs no work and breaks no ref.

use std::sync::atomic::{AtomicBool, Ordering};

use orc_testkit::Workspace;

use crate::fixtures::{one_task, tasks};
use crate::git_wrapper::before_git;

fn pack_files(ws: &Workspace, extension: &str) -> usize {
    let files = ws.root().join(".git/objects/pack").read_dir().unwrap();
    files
        .filter(|file| {
            file.as_ref()
                .unwrap()
                .path()
                .extension()
                .is_some_and(|it| it == extension)
        })
        .count()
}

#[track_caller]
fn assert_all_landed(ws: &Workspace, count: usize) {
    let app = ws.repo("app");
    for number in 1..=count {
        assert_eq!(ws.state(&format!("t-{number}")), "closed/landed");
        assert!(app.has("main", &format!("t-{number}.txt")));
    }
    app.git("fsck --full --strict");
    assert_eq!((app.status(), pack_files(ws, "keep")), (String::new(), 0));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs flock")]
fn whatever_is_unreachable_may_be_deleted_before_any_git_command() {
    let ws = tasks(2);
    let origin = ws.repo("app").add_origin();
    origin.commit_on("main", "theirs.txt", "theirs");
    ws.repo("app").commit("mine.txt", "mine");
    // One at a time, as `git gc` itself would have it.
    before_git(
        &ws,
        r#"case " $* " in *" update-ref "*|*" merge"*|*" commit-tree "*|*" pack-objects "*|*" read-tree "*)
            unset GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_INDEX_FILE
            flock "$SCRATCH/gc" sh -c '"$0" repack -adq && "$0" prune --expire=now' "$GIT" >/dev/null 2>&1
            echo >> "$SCRATCH/collections";;
        esac"#,
    );
    ws.orc("run").succeeds();
    assert!(ws.raised("collections"));
    assert_all_landed(&ws, 2);
    assert!(ws.repo("app").has("main", "theirs.txt"));
}

#[test]
fn a_run_carries_on_beside_a_loop_of_collections() {
    let (ws, is_over) = (tasks(8), AtomicBool::new(false));
    let app = ws.repo("app");
    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                app.try_git("gc --prune=now --quiet");
            }
        });
        let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| ws.orc("run")));
        is_over.store(true, Ordering::SeqCst);
        run.unwrap()
    });
    run.succeeds();
    assert_all_landed(&ws, 8);
}

#[test]
fn work_that_repeats_an_unreachable_object_survives_its_collection() {
    let ws = one_task();
    let app = ws.repo("app");
    app.write("draft", "Task 1\n");
    app.git("hash-object -w draft");
    app.git("clean -f");
    before_git(
        &ws,
        r#"case " $* " in *" update-ref "*refs/orc/saved/*) "$GIT" prune --expire=now;; esac"#,
    );
    ws.orc("run").succeeds();
    assert_all_landed(&ws, 1);
}

#[test]
fn packs_do_not_pile_up_and_a_killed_run_keeps_none_for_good() {
    let ws = tasks(16);
    ws.checks([r#"test ! -e t-16.txt || test -e "$SCRATCH/go" || { touch "$SCRATCH/checking"; tail -f /dev/null; }"#]);
    let mut run = ws.spawn("run");
    run.until("the last task is being checked", || ws.raised("checking"));
    run.kill();
    assert_ne!(pack_files(&ws, "keep"), 0);

    ws.raise("go");
    ws.orc("run").succeeds();
    assert_all_landed(&ws, 16);
    assert!(
        pack_files(&ws, "pack") < 30,
        "{} packs",
        pack_files(&ws, "pack")
    );
}
