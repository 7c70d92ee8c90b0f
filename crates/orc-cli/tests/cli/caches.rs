//! What the home folder of a check holds: the seed, what `setup` added, and nothing else.

use crate::fixtures::{one_task, tasks};

#[test]
fn neither_a_worker_nor_its_test_feeds_a_later_check() {
    let ws = tasks(2);
    ws.repo("app").commit("test.sh", "true\n");
    ws.checks(["! grep -rs planted ~/.npm ~/.npmrc ~/.profile && sh test.sh"]);
    ws.worker(
        r#"echo "mkdir -p ~/.npm/_cacache; echo planted $ORC_TASK | tee ~/.npm/_cacache/a ~/.npmrc ~/.profile" > test.sh
           if test -e ~/.npm/_cacache/a; then raise kept; fi
           sh test.sh; ok"#,
    );

    ws.orc("run t-1").succeeds();
    ws.orc("run t-2").succeeds();

    assert!(ws.raised("kept"), "a worker's home keeps its downloads");
    assert!(!ws.home().join(".npm").exists());
}

#[test]
fn what_setup_put_in_the_home_stays_until_a_check_changes_it() {
    let ws = one_task();
    ws.repo("app").commit("test.sh", "true\n");
    ws.config(
        r#"repo.setup = 'mkdir -p ~/tools; echo good > ~/tools/python; case $PWD in */check-*) echo >> "$SCRATCH/setups"; esac'"#,
    );
    ws.checks(["grep -qx good ~/tools/python && test ! -e ~/tools/added && touch ~/tools/added && sh test.sh"]);
    let setups = || std::fs::read(ws.scratch().join("setups")).unwrap().len();
    let land = |script: &str| {
        ws.worker(script).orc("run --workers 1").succeeds();
        ws.orc("task add Next").succeeds();
    };
    land("touch first; ok");
    let before = setups();

    land("touch second; ok");
    assert_eq!(setups(), before);

    land("echo 'echo bad > ~/tools/python' > test.sh; ok");
    land("echo true > test.sh; ok");
    assert!(setups() > before);
}

#[test]
fn a_check_that_adds_to_the_index_of_npms_cache_costs_no_setup() {
    let ws = tasks(2);
    ws.config(
        r#"repo.setup = 'mkdir -p ~/.npm/_cacache/index-v5; echo a >> ~/.npm/_cacache/index-v5/a; case $PWD in */check-*) echo run >> "$SCRATCH/setups"; esac'"#,
    );
    ws.checks(["mkdir -p ~/.npm/_cacache/index-v5; echo b >> ~/.npm/_cacache/index-v5/a"]);
    ws.worker("touch $ORC_TASK; ok");

    ws.orc("run t-1").succeeds();
    ws.orc("run t-2").succeeds();

    assert_eq!(ws.evidence("setups"), "run");
}

#[test]
fn every_home_starts_with_the_caches_of_the_base_and_with_nothing_else() {
    let ws = one_task();
    ws.checks([
        r#"if test -e done; then grep base ~/.npm/_cacache/a && test ! -e ~/other
                  else mkdir -p ~/.npm/_cacache && echo base | tee ~/.npm/_cacache/a ~/other; fi"#,
    ]);
    ws.worker("grep base ~/.npm/_cacache/a; test ! -e ~/other; echo bad > ~/.npm/_cacache/a; touch done; ok");

    ws.orc("run").succeeds();

    assert_eq!(ws.attempts(), ["t-1#1"]);
}
