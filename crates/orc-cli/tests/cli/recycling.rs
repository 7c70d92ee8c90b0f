//! Recycling a tree, and the size of the pool.

use orc_testkit::Workspace;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

/// Prints every entry with its kind, its rights and its content, but for `.git` and the cache.
const DESCRIBE: &str = r"find . \( -path ./.git -o -path ./target \) -prune -o -printf '%p %y %m %l\n' | sort
    find . \( -path ./.git -o -path ./target \) -prune -o -type f -exec cksum {} + | sort; git status --porcelain
    tail -c 20 .git/index | od -An -tx1 | grep -q '[1-9a-f]' && echo the index has its checksum";

const PATHS: [&str; 8] = ["a", "b", "d", "d/a", "d/e", "d/e/a", "n/new", "x.log"];

/// What a commit can do to the path `$p`.
const EDITS: [&str; 5] = [
    "echo more >>$p",
    "rm -rf $p",
    "rm -rf $p; mkdir -p $p; echo inner >$p/a",
    "rm -rf $p; ln -s ../b $p",
    "test -f $p && chmod +x $p",
];

/// What else the user of a tree can do to it.
const MISCHIEF: [&str; 14] = [
    "cp -p $p $TMPDIR/was; tr a-y b-z <$TMPDIR/was >$p; touch -r $TMPDIR/was $p",
    "test -f $p && chmod 600 $p",
    "mv $p $TMPDIR/was; cp -a $TMPDIR/was $p; echo twin >>$p/a",
    "rm -rf $p; mkfifo $p",
    "rm -rf $p; mkdir -p $p",
    "git init -q $p",
    "test -d $p && chmod 777 $p",
    "git update-index --assume-unchanged $p; echo hidden >>$p",
    "git update-index --skip-worktree $p; rm $p",
    "echo $p >>.gitignore",
    "printf 'one\\r\\n' >$p",
    "mkdir -p target; echo built >target/out",
    "echo junk >.git/config; mkdir -p .git/hooks",
    "git add -Af; git commit -qm own",
];

fn script(verbs: Vec<&'static str>, most: usize) -> impl Strategy<Value = String> {
    let step = (
        prop::sample::select(verbs),
        prop::sample::select(&PATHS[..]),
    );
    let step = step.prop_map(|(verb, path)| {
        format!("(p={path}; mkdir -p $(dirname $p); {verb}) 2>/dev/null || true\n")
    });
    prop::collection::vec(step, 0..=most).prop_map(|mut steps| {
        // A later step would wait for ever on a FIFO.
        steps.sort_by_key(|step| step.contains("mkfifo"));
        steps.concat()
    })
}

#[test]
fn a_recycled_tree_equals_a_fresh_checkout_whatever_its_last_user_did() {
    let rounds: usize = std::env::var("ORC_ROUNDS").map_or(25, |rounds| rounds.parse().unwrap());
    let (ws, mut runner) = (Workspace::lone(), TestRunner::deterministic());
    let (repo, fresh) = (ws.repo("app"), ws.scratch().join("fresh"));
    let sh = |script: &str| ws.program("sh", "-c").arg(script);
    let start = "mkdir -p d/e; for p in a b d/a d/e/a; do echo $p >$p; done; printf '*.log\\ntarget\\n' >.gitignore";
    sh(&format!("{start}; echo '* text=auto' >.gitattributes"))
        .run()
        .succeeds();
    let mut last = String::new();
    for round in 1..=rounds {
        if round == rounds / 2 + 1 {
            // As Git LFS leaves it on many machines.
            repo.git("config --global filter.unused.smudge false");
        }
        let edits = script(EDITS.to_vec(), 2)
            .new_tree(&mut runner)
            .unwrap()
            .current();
        sh(&format!(
            "{edits} git add -A; git commit -q --allow-empty -m round"
        ))
        .run()
        .succeeds();
        let mischief = script([&EDITS[..], &MISCHIEF].concat(), 3)
            .new_tree(&mut runner)
            .unwrap()
            .current();
        ws.worker(&format!(
            "({DESCRIBE}) >$SCRATCH/seen 2>&1\n{mischief} error"
        ));
        ws.orc("task add Task").succeeds();
        ws.orc(&format!("run t-{round}")).exits(3);

        let clone = format!(
            "rm -rf {0}; git clone -q {1} {0}; cd {0}; {DESCRIBE}",
            fresh.display(),
            repo.path().display()
        );
        let wanted = sh(&clone).run().succeeds().stdout;
        assert_eq!(
            ws.evidence("seen"),
            wanted.trim_end(),
            "after a worker's\n{last}and the commit\n{edits}"
        );
        last = mischief;
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU stat")]
fn files_that_do_not_change_keep_their_times() {
    let ws = crate::fixtures::tasks(3);
    ws.checks([r#"stat -c '%i %y' README.md >>"$SCRATCH/times""#])
        .orc("run --workers 1")
        .succeeds();
    let times = ws.evidence("times");
    let times: Vec<_> = times.lines().collect();
    assert!(
        times.len() >= 3 && times.iter().filter(|time| **time == times[0]).count() >= 2,
        "{times:?}"
    );
}

#[test]
fn the_pool_is_trimmed_to_its_limit_but_for_work_that_is_nowhere_else() {
    let ws = crate::fixtures::one_task();
    ws.orc("run").succeeds();
    let pool = || ws.orc("status --json").json()["pool"].clone();
    assert!(pool()["slots"] == 2 && pool()["bytes"].as_u64() > Some(0));
    ws.orc("status").says("Pool: 2 trees");
    ws.orc("cleanup").succeeds().omits("pooled tree");

    ws.worker("echo draft >draft; raise began; await never")
        .orc("task add Slow")
        .succeeds();
    let mut run = ws.spawn("run");
    run.until("the worker has begun", || ws.raised("began"));
    run.interrupt().exits(3);
    ws.config("pool.max_size = '1 kB'")
        .orc("cleanup")
        .succeeds()
        .says("1 pooled tree");
    assert_eq!(pool()["slots"], 1);
    ws.worker("test -e draft; ok").orc("run").succeeds();
    assert_eq!(pool()["slots"], 0);
    ws.config("pool.max_size = 20")
        .orc("status")
        .exits(2)
        .says("20 GB");
}

#[test]
fn rules_outside_the_commit_reach_a_recycled_tree() {
    let ws = crate::fixtures::tasks(3);
    let repo = ws.repo("app");
    repo.write(".git/info/exclude", "/orc.toml\ntarget\n");
    ws.worker("mkdir -p target; touch target/old $ORC_TASK; ok")
        .orc("run t-1 t-2 --workers 1")
        .succeeds();
    repo.write(".git/info/exclude", "/orc.toml\n");
    repo.write(".git/info/attributes", "*.md text eol=crlf\n");
    ws.worker("test ! -e target; test $(wc -c <README.md) = 7; mkdir target; touch target/new; ok")
        .orc("run")
        .succeeds();
    assert!(repo.has("main", "target/new"));
}

#[test]
fn a_recycled_tree_filters_the_first_file_that_has_a_filter() {
    let ws = crate::fixtures::tasks(4);
    let repo = ws.repo("app");
    repo.git("config --global filter.shout.smudge 'tr a-z A-Z'");
    repo.git("config --global filter.shout.clean 'tr A-Z a-z'");
    repo.commit(".gitattributes", "*.loud filter=shout\n");
    ws.checks(["test ! -e one.loud || grep -q ONE one.loud"])
        .orc("run t-1")
        .succeeds();
    ws.worker("echo ONE >one.loud; ok")
        .orc("run t-2")
        .succeeds();
    assert_eq!(repo.show("main", "one.loud"), "one");
    ws.worker("grep -q ONE one.loud; touch $ORC_TASK; ok")
        .orc("run t-3")
        .succeeds();

    repo.git("rm -q one.loud");
    repo.git("commit -qm quiet");
    repo.git("config --global filter.shout.clean false");
    ws.worker("echo TWO >two.loud; ok")
        .orc("run t-4")
        .exits(3)
        .says("filter");
    assert!(!repo.has("main", "two.loud"));
}

#[test]
fn a_diff_shows_text_that_git_takes_for_binary() {
    let ws = crate::fixtures::one_task();
    ws.worker(r"printf '#\0\nhidden\n' >script; printf '\0\377secret' >image; ok")
        .orc("run")
        .succeeds();
    ws.orc("diff t-1")
        .says("+hidden")
        .says("Binary files /dev/null and b/image")
        .omits("secret");
}

#[test]
fn settings_for_the_file_system_of_the_users_checkout_hide_no_work() {
    let ws = crate::fixtures::one_task();
    let repo = ws.repo("app");
    repo.commit("run.sh", "true\n");
    repo.git("config --global core.filemode false");
    repo.git("config core.ignorecase true");
    ws.worker("chmod +x run.sh; echo other > readme.md; ok")
        .orc("run")
        .succeeds();
    assert!(repo.git("ls-tree main run.sh").starts_with("100755"));
    assert_eq!(
        [
            repo.show("main", "README.md"),
            repo.show("main", "readme.md")
        ],
        ["# app", "other"]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU stat")]
fn a_repo_with_a_filtered_file_gets_its_rights_back_too() {
    let ws = crate::fixtures::tasks(2);
    ws.repo("app").git("config filter.same.clean cat");
    ws.repo("app")
        .commit(".gitattributes", "README.md filter=same\n");
    ws.worker("stat -c %a README.md > $SCRATCH/$ORC_TASK; chmod 400 README.md; error")
        .orc("run --workers 1")
        .exits(3);
    assert_eq!(ws.evidence("t-2"), ws.evidence("t-1"));
}
