//! Attempts and checks on a real Nomad.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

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
    ws.write("plan.md", PLAN).orc("start feat/x --plan plan.md --all-repos").succeeds();
    ws
}

fn until_both_work(ws: &Workspace, run: &mut Running) {
    run.until("both workers have begun", || ws.raised("t-1") && ws.raised("t-2"));
}

fn assert_lands(cluster: &Cluster, ws: &Workspace) {
    ws.config("run.runner = 'nomad'").orc("land").succeeds();
    for (repo, task) in [("api", "t-1"), ("ui", "t-2")] {
        let node = ws.evidence(&format!("{task}.node"));
        assert_eq!((ws.repo(repo).read("node"), ws.repo(repo).subjects("main").len()), (node.clone(), 2));
        assert_eq!(
            ws.task(task)["notes"].as_array().unwrap().iter().map(|note| &note["text"]).collect::<Vec<_>>(),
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
    with_a_node_killed(&mut cluster);
}

fn on_both_nodes(cluster: &Cluster) {
    let ws = planned(cluster, "await go");
    ws.checks([format!("SCRATCH='{}'; {CHECK}", ws.scratch().display()).as_str()]);
    ws.config("agents.scripted.env.MODEL_KEY = 'sk-private'");
    let mut run = ws.spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    let mut follower = ws.spawn("log t-1 --follow");
    wait_until("the log shows remote output", || follower.so_far().stdout.contains("│ on n"));

    let job = cluster.jobs().remove(0);
    assert!(!cluster.nomad(&format!("job inspect {job}")).contains("sk-private"));
    let allocations: Value = serde_json::from_str(&cluster.nomad(&format!("job allocs -json {job}"))).unwrap();
    let allocation = cluster.nomad(&format!("alloc status -json {}", allocations[0]["ID"].as_str().unwrap()));
    let port = serde_json::from_str::<Value>(&allocation).unwrap()["AllocatedResources"]["Shared"]["Ports"][0]["Value"]
        .clone();
    let (mut stranger, mut answer) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), Vec::new());
    stranger.write_all(b"\0\0\0\0\0\0\0\x05guess").and_then(|()| stranger.read_to_end(&mut answer)).unwrap();
    assert_eq!(answer, b"", "a job says nothing without its secret");

    ws.raise("go");
    run.wait().succeeds();
    follower.wait().succeeds();
    let nodes = |text: String| BTreeSet::from_iter(text.lines().map(str::to_owned));
    assert_eq!(nodes(format!("{}\n{}", ws.evidence("t-1.node"), ws.evidence("t-2.node"))), nodes("n1\nn2".into()));
    assert_eq!(nodes(ws.evidence("checked")), nodes("n1\nn2".into()));
    assert!(!ws.home().join(".local/state/orc/pools").read_dir().unwrap().any(|_| true), "no tree was laid here");
    assert_lands(cluster, &ws);
}

fn with_orc_killed(cluster: &Cluster) {
    let ws = planned(cluster, "await go");
    let mut run = ws.spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    run.kill();
    ws.raise("go");
    let nowhere = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    ws.command("run").env("NOMAD_ADDR", format!("http://{nowhere}")).run().exits(1).says("its job goes on");
    ws.orc("run --runner nomad").succeeds();
    assert_eq!(BTreeSet::from_iter(ws.attempts()).len(), ws.attempts().len(), "no worker has started twice");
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
    let mut run = ws.worker("cp node again; raise $ORC_TASK.again; await never").spawn("run --runner nomad");
    run.until("both have their work back", || ws.raised("t-1.again") && ws.raised("t-2.again"));

    // So does the work of tasks that close while no orc is there.
    run.kill();
    ws.orc("task close t-1 t-2").succeeds();
    ws.orc("run --flow feat/x").succeeds();
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert!(ws.repo("api").has(restored["commit"].as_str().unwrap(), "again") && cluster.jobs().is_empty());
}

fn with_jobs_that_cannot_run(cluster: &Cluster) {
    let ws = planned(cluster, "");
    ws.config("repos.api.constraints = ['${attr.kernel.name} = plan9']\nrepos.ui.memory = '900 GB'\nnomad.wait = '1s'");
    ws.orc("run --runner nomad")
        .exits(3)
        .says("no node meets `${attr.kernel.name} = plan9`")
        .says("no node has enough memory");
    let other = format!("ORC_NODE_VERSION=9.9.9 {}", env!("CARGO_BIN_EXE_orc"));
    ws.config(&format!("repos.ui.memory = '1 GB'\nnomad.wait = '1m'\nnomad.command = '{other}'"))
        .orc("task retry t-2")
        .succeeds();
    ws.orc("run t-2 --runner nomad").exits(3).says("and the run has orc 9.9.9");
    assert_eq!((cluster.jobs().len(), ws.attempts().len()), (0, 0));
}

fn with_a_node_killed(cluster: &mut Cluster) {
    let ws = planned(cluster, r#"await go; if raised thawed; then echo late >node; raise late; fi"#);
    let mut run = ws.config("nomad.lost_after = '3s'").spawn("run --runner nomad");
    until_both_work(&ws, &mut run);
    let lost = ws.evidence("t-1.node");
    cluster.cut_off(&lost);
    ws.raise("go");
    run.wait().succeeds().says(&format!("the node `{lost}` was lost"));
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
    let (cluster, ws) = (Cluster::start(&installed("bin/nomad"), 1, true), Workspace::lone());
    cluster.serve(&ws);
    cluster.nomad("var put nomad/jobs 'MODEL_KEY=sk \"1\"'");
    let [certificate, key] = ["", "-key"].map(|end| cluster.file(&format!("global-client-nomad{end}.pem")));
    ws.config(&format!(
        "run.runner = 'nomad'\n[nomad]\nvariables = 'nomad/jobs'\ntls_cert = '{certificate}'\ntls_key = '{key}'"
    ));
    ws.worker(r#"test -z "$NOMAD_TOKEN"; if touch "$HOME/escaped"; then exit 1; fi; echo "$MODEL_KEY" >key; ok"#);
    ws.orc("task add Task").succeeds();
    ws.command("run").env("NOMAD_TOKEN", "").run().exits(1).says("Nomad refuses");
    ws.command("doctor").env("NOMAD_TOKEN", "").run().exits(1).says("Nomad refuses");
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").read("key"), "sk \"1\"");

    ws.config("nomad.tls_name = 'other.example'\nnomad.lost_after = '1s'").orc("task add Task").succeeds();
    ws.orc("run").exits(3).says("certificate");
    assert_eq!((cluster.jobs().len(), ws.attempts().len()), (0, 1));
}
