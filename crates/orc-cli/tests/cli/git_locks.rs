//! The locks that git leaves when it is killed: orc clears its own, and no others.

use orc_testkit::Workspace;

use crate::fixtures::{one_task, text};
use crate::git_wrapper::before_git;

/// The first time that orc runs a git command that matches `pattern`, leaves `locks` and kills orc and that git.
fn kill_holding(ws: &Workspace, pattern: &str, locks: &[&str]) {
    let git_dir = ws.root().join(".git");
    let script = format!(
        r#"case " $* " in {pattern}) mkdir "$SCRATCH/killed" 2>/dev/null || exit 0
            cd '{}'; for lock in {}; do mkdir -p "$(dirname $lock)"; : > $lock; done
            orc=$PPID
            if [ -d /proc/self ]; then
                if grep -q __supervise /proc/$orc/cmdline; then orc=$(cut -d' ' -f4 /proc/$orc/stat); fi
            elif ps -o command= -p $orc | grep -q __supervise; then orc=$(ps -o ppid= -p $orc); fi
            kill -9 $orc $$;;
        esac"#,
        git_dir.display(),
        locks.join(" ")
    );
    before_git(ws, &script);
}

fn exists(ws: &Workspace, lock: &str) -> bool {
    ws.root().join(".git").join(lock).exists()
}

/// What `orc doctor` says about the locks of the repo.
fn doctors_word(ws: &Workspace) -> String {
    let report = ws.orc("doctor --json").json();
    let finding = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["name"] == "repo/app/locks");
    text(&finding.unwrap()["message"]).into()
}

#[test]
fn a_rerun_clears_the_locks_of_a_killed_run() {
    let cases: [(&str, &[&str]); 2] = [
        (r#"*" fetch "*"#, &["refs/remotes/origin/main.lock"]),
        (r#"*" update-ref "*"#, &["refs/orc/pins/some-slot.lock"]),
    ];
    for (pattern, locks) in cases {
        let ws = one_task();
        ws.repo("app")
            .add_origin()
            .commit_on("main", "theirs.txt", "theirs");
        kill_holding(&ws, pattern, locks);
        assert_eq!(ws.orc("run").code(), None);
        assert!(doctors_word(&ws).contains(locks[0]));

        ws.orc("run").succeeds();
        assert_eq!(
            (ws.state("t-1"), doctors_word(&ws)),
            ("closed/landed".into(), "none".into())
        );
    }
}

#[test]
fn the_locks_of_a_landing_are_cleared() {
    let ws = one_task();
    kill_holding(
        &ws,
        r#"*" update-ref "*refs/heads/main*"#,
        &["refs/heads/main.lock", "HEAD.lock"],
    );
    assert_eq!(ws.orc("run").code(), None);
    ws.orc("run").succeeds();
    assert_eq!(
        (ws.state("t-1"), doctors_word(&ws)),
        ("closed/landed".into(), "none".into())
    );
    assert_eq!(ws.repo("app").status(), "");
}

#[test]
fn a_killed_cleanup_leaves_the_packed_refs_unlocked_and_the_users_locks_alone() {
    let ws = Workspace::lone();
    ws.orc("start feat").succeeds();
    let own = [
        "packed-refs.lock",
        "packed-refs.new",
        "refs/heads/feat.lock",
    ];
    let users = ["refs/heads/other.lock", "config.lock"];
    kill_holding(
        &ws,
        r#"*" -d refs/heads/feat "*"#,
        &[&own[..], &users[..]].concat(),
    );
    assert_eq!(ws.orc("cleanup feat").code(), None);

    ws.orc("cleanup feat").succeeds();
    assert_eq!(ws.repo("app").branches(), ["main"]);
    assert!(own.iter().all(|lock| !exists(&ws, lock)));
    let said = doctors_word(&ws);
    assert!(
        users
            .iter()
            .all(|lock| exists(&ws, lock) && said.contains(lock)),
        "{said}"
    );
}

#[test]
fn a_lock_that_was_there_before_orcs_command_is_not_orcs() {
    let ws = Workspace::lone();
    ws.orc("start feat").succeeds();
    ws.write(".git/packed-refs.lock", "");
    ws.program("touch", "-d '1 hour ago' .git/packed-refs.lock")
        .run()
        .succeeds();
    kill_holding(&ws, r#"*" -d refs/heads/feat "*"#, &[]);
    assert_eq!(ws.orc("cleanup feat").code(), None);

    ws.orc("status").succeeds();
    assert!(doctors_word(&ws).contains("packed-refs.lock"));
}

#[test]
fn a_lock_stays_for_as_long_as_a_git_command_may_hold_it() {
    let ws = one_task();
    let transaction = "printf 'start\\nupdate refs/orc/pins/held HEAD\\nprepare\\n'
        until test -e \"$SCRATCH/go\" || ! test -d \"$SCRATCH\"; do sleep 0.02; done; echo commit";
    let mut holder = ws
        .program("sh", "-c")
        .arg(format!("({transaction}) | git update-ref --stdin"))
        .spawn();
    holder.until("git holds the lock", || {
        exists(&ws, "refs/orc/pins/held.lock")
    });

    ws.orc("status").succeeds();
    assert!(exists(&ws, "refs/orc/pins/held.lock"));
    ws.raise("go");
    holder.wait().succeeds();
}

#[test]
fn a_worker_that_carries_on_finds_its_own_tree_unlocked() {
    let ws = one_task();
    ws.worker(
        r#"if ! raised locked; then
            echo draft > draft.txt; touch .git/HEAD.lock ".git/$(git symbolic-ref HEAD).lock" .git/resumed
            raise locked; await never
        fi
        test -e .git/resumed; git add --all; git commit -qm Work; ok"#,
    );
    let mut run = ws.spawn("run");
    run.until("the worker's git holds its locks", || ws.raised("locked"));
    run.kill();
    ws.orc("run").succeeds();
    assert!(ws.repo("app").has("main", "draft.txt"));
}

#[test]
fn the_hint_names_a_stale_lock_that_holds_the_base_branch() {
    for lock in [".git/refs/heads/main.lock", ".git/index.lock"] {
        let ws = one_task();
        ws.write(lock, "");

        let lock = ws.root().join(lock);
        ws.orc("run")
            .exits(3)
            .says(&format!("remove the lock file {}", lock.display()))
            .omits("commit or stash");

        std::fs::remove_file(lock).unwrap();
        ws.orc("run t-1").succeeds();
    }
}
