//! Attempts and checks on a real Nomad.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use orc_testkit::nomad::Cluster;
use orc_testkit::{Running, Workspace, wait_until};
use serde_json::Value;

use crate::programs::installed;

const PLAN: &str = "# Both\n\n### Slice 1: One\n- repo: api\n\n### Slice 2: Two\n- repo: ui\n";

/// Each waits for the other, and a node has room for one, so they can only pass on two nodes.
const CHECK: &str = r#"echo "$NODE" >>"$SCRATCH/checked"; touch "$SCRATCH/check-$ORC_REPO"
    until test -e "$SCRATCH/check-api" -a -e "$SCRATCH/check-ui"; do sleep 0.05; done"#;

/// A started flow over two repos, whose workers run `before` and then write their node's name.
fn planned(cluster: &Cluster, before: &str) -> Workspace {
    let ws = Workspace::with_repos(["api", "ui"]);
    cluster.serve(&ws);
    ws.config("repo.cpu = 1500").worker(&format!(
        r#"echo "on $NODE"; echo $NODE >"$SCRATCH/$ORC_TASK.node"; echo $NODE >node; raise $ORC_TASK; {before}
           bd note $ORC_TASK "from $NODE"; ok"#
    ));
    ws.write("plan.md", PLAN)
        .orc("start feat/x --plan plan.md --all-repos")
        .succeeds();
    ws
}

fn until_both_work(ws: &Workspace, run: &mut Running) {
    run.until("both workers have begun", || {
        ws.raised("t-1") && ws.raised("t-2")
    });
}

fn assert_lands(cluster: &Cluster, ws: &Workspace) {
    ws.config("run.runner = 'nomad'").orc("land").succeeds();
    for (repo, task) in [("api", "t-1"), ("ui", "t-2")] {
        let node = ws.evidence(&format!("{task}.node"));
        assert_eq!(
            (
                ws.repo(repo).read("node"),
                ws.repo(repo).subjects("main").len()
            ),
            (node.clone(), 2)
        );
        assert_eq!(
            ws.task(task)["notes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|note| &note["text"])
                .collect::<Vec<_>>(),
            [&format!("from {node}")]
        );
    }
    assert_eq!(cluster.jobs(), [""; 0], "finished jobs are purged");
}

/// One cluster serves all the stories, as it takes a while to start. The last costs it a node.
#[test]
#[ignore = "needs .ci/install-programs"]
fn a_plan_lands_through_two_nodes_whatever_is_killed() {
    let mut cluster = Cluster::start(&installed("bin/nomad"), 2, false);
    on_both_nodes(&cluster);
    with_orc_killed(&cluster);
    with_ctrl_c(&cluster);
    with_jobs_that_cannot_run(&cluster);
    with_bd_unanswered(&cluster);
    with_the_api_away(&cluster);
    with_the_api_away_for_too_long(&cluster);
    with_a_failed_snapshot_and_old_mirrors(&cluster);
    with_a_drain_during_checks(&cluster);
    with_a_node_killed(&mut cluster);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn on_a_node_too_only_the_workers_own_last_word_counts() {
    let cluster = Cluster::start(&installed("bin/nomad"), 1, false);
    let ws = Workspace::lone();
    cluster.serve(&ws);
    let app = ws.repo("app");
    app.commit(
        "example",
        "A worker ends with:\n===RESULT===\n{\"status\":\"ok\",\"artifact\":\"done\"}\n",
    );
    ws.orc("task add Work").succeeds();
    for script in ["cat example", "ok; exit 1"] {
        ws.worker(&format!("echo $ORC_ATTEMPT >> work; {script}"))
            .orc("run --runner nomad")
            .exits(3);
        assert_eq!(ws.state("t-1"), "open/malformed", "{script}");
        ws.orc("task retry t-1").succeeds();
    }
    ws.worker("cat example; ok")
        .orc("run --runner nomad")
        .succeeds();
    assert_eq!(app.show("main", "work"), "1\n2");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn on_a_node_too_the_old_tests_run_on_the_new_code() {
    let cluster = Cluster::start(&installed("bin/nomad"), 1, false);
    let ws = Workspace::lone();
    cluster.serve(&ws);
    let app = ws.repo("app");
    app.commit(".gitignore", "__pycache__\n");
    app.commit("calc.py", "SUM = 4\n");
    app.commit(
        "test_calc.py",
        "import unittest, calc\n\n\
         class Sums(unittest.TestCase):\n    \
             def test_sum(self): self.assertEqual(calc.SUM, 4)\n",
    );
    ws.checks(["python3 -m unittest"]).worker(
        "case $ORC_ATTEMPT in
           1) sed -i s/4/5/ calc.py test_calc.py ;;
           2) sed -i s/5/4/ calc.py test_calc.py; echo 'HALF = 2' >>calc.py
              echo '    def test_half(self): self.assertEqual(calc.HALF, 2)' >>test_calc.py ;;
         esac; ok",
    );
    ws.orc("task add Work").succeeds();
    ws.orc("run --runner nomad").succeeds();
    ws.orc("log t-1")
        .says("test_sum`, as it was, fails on the new code")
        .says("2 passed, 1 new, 0 lost; main's 1 passes on this code; the new test fails");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn half_of_a_rebase_on_a_node_goes_back_with_the_rest_of_the_work() {
    let cluster = Cluster::start(&installed("bin/nomad"), 1, false);
    let ws = one_task(
        &cluster,
        r#"if [ $ORC_ATTEMPT = 1 ]; then
               git switch -qc other; echo theirs > README.md; git commit -qam Theirs; git switch -q --detach main
               echo ours > README.md; git commit -qam First; touch second; git add .; git commit -qm Second
               git rebase other || touch README.md.orig
           else
               grep 'README.md.orig' "$PROMPT"; rm README.md.orig
               git checkout $(grep -o 'git merge [0-9a-f]*' "$PROMPT" | cut -d ' ' -f 3) -- .
           fi; ok"#,
    );
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "second"]);
}

fn on_both_nodes(cluster: &Cluster) {
    let ws = planned(cluster, "await go");
    ws.checks([format!("SCRATCH='{}'; {CHECK}", ws.scratch().display()).as_str()]);
    ws.config("agents.scripted.env.MODEL_KEY = 'sk-private'");
    let mut run = ws.spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    let mut follower = ws.spawn("log t-1 --follow");
    wait_until("the log shows remote output", || {
        follower.so_far().stdout.contains("│ on n")
    });

    let job = cluster.jobs().remove(0);
    assert!(
        !cluster
            .nomad(&format!("job inspect {job}"))
            .contains("sk-private")
    );
    let allocations: Value =
        serde_json::from_str(&cluster.nomad(&format!("job allocs -json {job}"))).unwrap();
    let allocation = cluster.nomad(&format!(
        "alloc status -json {}",
        allocations[0]["ID"].as_str().unwrap()
    ));
    let port = serde_json::from_str::<Value>(&allocation).unwrap()["AllocatedResources"]["Shared"]
        ["Ports"][0]["Value"]
        .clone();
    let (mut stranger, mut answer) = (
        TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(),
        Vec::new(),
    );
    stranger
        .write_all(b"\0\0\0\0\0\0\0\x05guess")
        .and_then(|()| stranger.read_to_end(&mut answer))
        .unwrap();
    assert_eq!(answer, b"", "a job says nothing without its secret");

    ws.raise("go");
    run.wait().succeeds();
    follower.wait().succeeds();
    let nodes = |text: String| BTreeSet::from_iter(text.lines().map(str::to_owned));
    assert_eq!(
        nodes(format!(
            "{}\n{}",
            ws.evidence("t-1.node"),
            ws.evidence("t-2.node")
        )),
        nodes("n1\nn2".into())
    );
    assert_eq!(nodes(ws.evidence("checked")), nodes("n1\nn2".into()));
    assert!(
        !ws.home()
            .join(".local/state/orc/pools")
            .read_dir()
            .unwrap()
            .any(|_| true),
        "no tree was checked out on this machine"
    );
    assert_lands(cluster, &ws);
}

fn with_orc_killed(cluster: &Cluster) {
    let ws = planned(cluster, "await go");
    let mut run = ws.spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    run.kill();
    ws.raise("go");
    let nowhere = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    ws.command("run")
        .env("NOMAD_ADDR", format!("http://{nowhere}"))
        .run()
        .exits(1)
        .says("its job goes on");
    ws.orc("run --runner nomad").succeeds();
    assert_eq!(
        BTreeSet::from_iter(ws.attempts()).len(),
        ws.attempts().len(),
        "no worker has started twice"
    );
    ws.orc("log t-1").says("│ on n").omits("interrupted");
    assert_lands(cluster, &ws);
}

fn with_ctrl_c(cluster: &Cluster) {
    let ws = planned(cluster, "await never");
    let mut run = ws.spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    run.interrupt().exits(3);
    assert_eq!(cluster.jobs(), [""; 0]);
    // What they had written has come home.
    let mut run = ws
        .worker("cp node again; raise $ORC_TASK.again; await never")
        .spawn("run --runner nomad");
    run.until("both have their work back", || {
        ws.raised("t-1.again") && ws.raised("t-2.again")
    });

    // So does the work of tasks that close while no orc is there.
    run.kill();
    ws.orc("task close t-1 t-2").succeeds();
    ws.orc("run --flow feat/x").succeeds();
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert!(
        ws.repo("api")
            .has(restored["commit"].as_str().unwrap(), "again")
            && cluster.jobs().is_empty()
    );
}

fn with_jobs_that_cannot_run(cluster: &Cluster) {
    let ws = planned(cluster, "");
    ws.config("repos.api.constraints = ['${attr.kernel.name} = plan9']\nrepos.ui.memory = '900 GB'\nnomad.wait = '1s'");
    ws.orc("run --runner nomad")
        .exits(3)
        .says("no node meets `${attr.kernel.name} = plan9`")
        .says("no node has enough memory");
    let other = format!("ORC_NODE_VERSION=9.9.9 {}", env!("CARGO_BIN_EXE_orc"));
    ws.config(&format!(
        "repos.ui.memory = '1 GB'\nnomad.wait = '1m'\nnomad.command = '{other}'"
    ))
    .orc("task retry t-2")
    .succeeds();
    ws.orc("run t-2 --runner nomad")
        .exits(3)
        .says("and the run has orc 9.9.9");
    assert_eq!((cluster.jobs().len(), ws.attempts().len()), (0, 0));
}

fn with_a_node_killed(cluster: &mut Cluster) {
    let ws = planned(
        cluster,
        r#"await go; if raised thawed; then echo late >node; raise late; fi"#,
    );
    let mut run = ws
        .config("nomad.lost_after = '3s'")
        .spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    let lost = ws.evidence("t-1.node");
    cluster.cut_off(&lost);
    ws.raise("go");
    run.wait()
        .succeeds()
        .says(&format!("the node `{lost}` was lost"));
    assert_ne!(ws.evidence("t-1.node"), lost);

    ws.raise("thawed");
    cluster.thaw();
    wait_until("the lost worker has its result", || ws.raised("late"));
    ws.orc("run --runner nomad --flow feat/x").succeeds();
    assert_eq!(ws.task("t-1")["attempts"], 1, "a lost node costs no try");
    assert_lands(cluster, &ws);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_cluster_with_tls_a_token_and_a_namespace_gives_a_worker_its_key() {
    let (cluster, ws) = (
        Cluster::start(&installed("bin/nomad"), 1, true),
        Workspace::lone(),
    );
    cluster.serve(&ws);
    cluster.nomad("var put nomad/jobs 'MODEL_KEY=sk \"1\"'");
    let [certificate, key] =
        ["", "-key"].map(|end| cluster.file(&format!("global-client-nomad{end}.pem")));
    ws.config(&format!(
        "run.runner = 'nomad'\n[nomad]\nvariables = 'nomad/jobs'\ntls_cert = '{certificate}'\ntls_key = '{key}'"
    ));
    ws.config("sandbox.env = ['SCRATCH', 'MODEL_KEY']");
    ws.worker(r#"test -z "$NOMAD_TOKEN"; if touch "$HOME/../escaped"; then exit 1; fi; echo "$MODEL_KEY" >key; ok"#);
    ws.orc("task add Task").succeeds();
    ws.command("run")
        .env("NOMAD_TOKEN", "")
        .run()
        .exits(1)
        .says("Nomad refuses");
    ws.command("doctor")
        .env("NOMAD_TOKEN", "")
        .run()
        .exits(1)
        .says("Nomad refuses");
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").read("key"), "sk \"1\"");

    ws.config("nomad.tls_name = 'other.example'\nnomad.lost_after = '1s'")
        .orc("task add Task")
        .succeeds();
    ws.orc("run").exits(3).says("certificate");
    assert_eq!((cluster.jobs().len(), ws.attempts().len()), (0, 1));
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_job_waits_for_its_node_and_for_its_start_and_sees_none_of_the_nodes_secrets() {
    let cluster = Cluster::start(&installed("bin/nomad"), 1, true);
    let folder = cluster.file("");
    let ws = one_task(
        &cluster,
        &format!(
            r#"for file in nomad-agent-ca.pem global-client-nomad-key.pem n1/agent.json \
                   n1/data/client/secret-id "n1/data/alloc/$(cat "$SCRATCH/allocation")/orc/secrets/orc.env"
               do if cat "{folder}$file" >/dev/null; then echo "$file" >>seen; fi; done; ok"#
        ),
    );
    // The cluster's folder stands for /etc and /opt, which jobs can read.
    ws.config(&format!("sandbox.readable = ['{folder}']"))
        .config("repo.constraints = ['${meta.gpu} = yes']")
        .config("nomad.variables = 'nomad/jobs'\nnomad.lost_after = '1s'");
    let mut run = ws.spawn("run");
    wait_until("the job waits for a node", || {
        run.so_far().stderr.contains("no node meets")
    });
    let node = cluster.node_id("n1");
    cluster.nomad(&format!("node meta apply -node-id {node} gpu=yes"));

    // The allocation stays pending until its variable exists.
    wait_until("the job waits for its start", || {
        run.so_far().stderr.contains("to start it")
    });
    let job = cluster.jobs().remove(0);
    let allocations: Value =
        serde_json::from_str(&cluster.nomad(&format!("job allocs -json {job}"))).unwrap();
    let allocation = allocations[0]["ID"].as_str().unwrap();
    std::fs::write(ws.scratch().join("allocation"), allocation).unwrap();
    cluster.nomad("var put nomad/jobs MODEL_KEY=sk");
    run.wait().succeeds().omits("was lost");
    assert_eq!(ws.repo("app").read("seen"), "nomad-agent-ca.pem");
}

/// A lone repo with one task, whose worker runs `script` on a node.
fn one_task(cluster: &Cluster, script: &str) -> Workspace {
    let ws = Workspace::lone();
    cluster.serve(&ws);
    ws.config("run.runner = 'nomad'")
        .worker(script)
        .orc("task add Task")
        .succeeds();
    ws
}

fn with_bd_unanswered(cluster: &Cluster) {
    let ws = one_task(
        cluster,
        r#"raise begun; until raised go; do echo .; sleep 0.05; done
           bd note t-1 Unheard 2>said || cat said; raise went-on; ok"#,
    );
    let mut run = ws.config("run.silence = '4s'").spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    run.kill();
    ws.raise("go");
    wait_until("the worker goes on", || ws.raised("went-on"));
    ws.orc("run").succeeds();
    assert!(ws.repo("app").read("said").contains("orc has not answered"));
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

fn with_the_api_away(cluster: &Cluster) {
    let ws = one_task(cluster, "raise begun; await go; touch made; ok");
    let relay = cluster.relay(&ws);
    let mut run = ws.spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    relay.set_open(false);
    ws.raise("go");
    wait_until("orc misses Nomad", || {
        run.so_far().stderr.contains("cannot reach Nomad")
    });
    relay.set_open(true);
    run.wait().succeeds().says("trying again");
    assert!(ws.repo("app").has("main", "made"));
    assert_eq!(cluster.jobs(), [""; 0]);
}

fn with_the_api_away_for_too_long(cluster: &Cluster) {
    let ws = one_task(cluster, "raise begun; await go; touch made; ok");
    let relay = cluster.relay(&ws);
    let mut run = ws.config("nomad.wait = '1s'").spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    relay.set_open(false);
    ws.raise("go");
    run.wait().exits(1).says("cannot reach Nomad");
    relay.set_open(true);
    ws.config("nomad.wait = '1m'")
        .orc("run")
        .succeeds()
        .omits("could not be fetched");
    ws.orc("log t-1").omits("interrupted");
    assert!(ws.repo("app").has("main", "made"));
    assert_eq!((cluster.jobs().len(), ws.attempts().len()), (0, 1));
}

fn with_a_drain_during_checks(cluster: &Cluster) {
    let ws = one_task(cluster, "touch made; ok");
    let check = r#"echo $NODE >>checked; if mkdir first; then while test -d first; do sleep 0.05; done; fi"#;
    let mut run = ws
        .checks([format!("cd '{}'; {check}", ws.scratch().display()).as_str()])
        .spawn("run");
    run.until("the check has begun", || ws.raised("first"));
    let node = ws.evidence("checked");
    cluster.drain(&node, "-enable -force");
    run.wait().succeeds().says("checking again");
    cluster.drain(&node, "-disable");
    assert_eq!(
        BTreeSet::from_iter(ws.evidence("checked").lines()),
        ["n1", "n2"].into()
    );
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("closed/landed".into(), 1)
    );
}

/// The worker runs on `n1`, and writes down where its mirror and its pool are.
fn with_mirror_named(cluster: &Cluster, then: &str) -> Workspace {
    let names = r#"sed 's,/app/.git/objects,,' .git/objects/info/alternates >"$SCRATCH/mirror"
        (cd ../../..; pwd) >"$SCRATCH/pool""#;
    let ws = one_task(
        cluster,
        &format!("{names}; echo mine >made; raise begun; {then}; ok"),
    );
    ws.config("repo.constraints = ['${node.unique.name} = n1']");
    ws
}

fn with_a_failed_snapshot_and_old_mirrors(cluster: &Cluster) {
    let place = |ws: &Workspace, name| PathBuf::from(ws.evidence(name));
    let failed = with_mirror_named(cluster, "await go");
    let mut run = failed.spawn("run");
    run.until("the worker has begun", || failed.raised("begun"));
    // Where the folder of the snapshot's ref belongs.
    let obstacle = place(&failed, "mirror").join("app/.git/refs/orc/saved");
    std::fs::write(&obstacle, "").unwrap();
    failed.raise("go");
    run.wait().exits(3).says("cannot save the worker's tree");
    std::fs::remove_file(obstacle).unwrap();
    let said = failed.task("t-1")["attention"]["message"].take();
    let aside = said
        .as_str()
        .unwrap()
        .split_once("it is kept there in ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();

    let (idle, busy) = (
        with_mirror_named(cluster, ":"),
        with_mirror_named(cluster, "await go"),
    );
    idle.orc("run").succeeds();
    let mut run = busy.spawn("run");
    run.until("the worker has begun", || busy.raised("begun"));
    let used = |ws| File::open(place(ws, "mirror").with_extension("used")).unwrap();
    wait_until("the earlier jobs have ended", || {
        [&failed, &idle]
            .iter()
            .all(|ws| used(ws).try_lock().is_ok())
    });
    [&failed, &idle, &busy]
        .iter()
        .for_each(|ws| used(ws).set_modified(UNIX_EPOCH).unwrap());
    let (mirror, pool) = (place(&idle, "mirror"), place(&idle, "pool"));
    with_mirror_named(cluster, ":").orc("run").succeeds();

    for gone in [mirror, pool, place(&failed, "pool")] {
        assert!(!gone.exists(), "{} is still there", gone.display());
    }
    assert_eq!(failed.repo_at(aside).status(), "?? made");
    busy.raise("go");
    run.wait().succeeds();

    // One that is in use is made anew when it is old.
    let made = place(&busy, "mirror").join(".made");
    wait_until("its jobs have ended", || used(&busy).try_lock().is_ok());
    File::open(&made).unwrap().set_modified(UNIX_EPOCH).unwrap();
    busy.worker("touch again; ok")
        .orc("task add Again")
        .succeeds();
    busy.orc("run").succeeds();
    assert!(made.metadata().unwrap().modified().unwrap() > UNIX_EPOCH);
}
