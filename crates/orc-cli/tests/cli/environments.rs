//! A flow's services as processes on this machine.

use orc_testkit::{Workspace, wait_until, web};
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, two_repos};

const FILES: &str = ".orc/feat-sso/files";

/// Leaves the ids of the service's shell and of a child that has escaped it in the evidence `pids`.
const FORK: &str = r#"(sleep 600 & echo $! >> "$SCRATCH/pids"); echo $$ >> "$SCRATCH/pids";"#;

fn service(ws: &Workspace, name: &str, command: &str, more: &str) {
    ws.config(&format!(
        "[services.{name}]\ncommand = {}\n{more}",
        json!(command)
    ));
}

/// The flow `feat/sso`, with a server of the files of `api`.
fn served() -> Workspace {
    let ws = two_repos();
    service(
        &ws,
        "api",
        &format!("{FORK} {}", web::serve()),
        "repo = 'api'\nready = '/README.md'",
    );
    ws.orc("start feat/sso --all-repos").succeeds();
    ws
}

fn env(ws: &Workspace, args: &str) -> Value {
    ws.orc(&format!("env {args} --json")).succeeds().json()
}

fn api_port(report: &Value) -> u64 {
    report["ports"]["ORC_PORT_API"].as_u64().unwrap()
}

fn survivors(ws: &Workspace) -> usize {
    ws.evidence("pids")
        .lines()
        .filter(|pid| {
            ws.program("sh", "-c")
                .arg(format!("kill -0 {pid}"))
                .run()
                .code()
                == Some(0)
        })
        .count()
}

fn summary(ws: &Workspace) -> Value {
    serde_json::from_str(&ws.read(&format!("{FILES}/docker-env-state.json"))).unwrap()
}

#[test]
fn services_start_in_order_outlive_orc_and_leave_nothing_when_taken_down() {
    let ws = served();
    let front = format!("{} && {}", web::fetch("$API/README.md"), web::serve());
    service(
        &ws,
        "a-front",
        &front,
        "repo = 'ui'\nafter = ['api']\nenv.API = 'http://127.0.0.1:${ORC_PORT_API}'",
    );
    let job = r#"echo "${PORT:-none} $ORC_PORT_A_FRONT" > seen; cp seen "$SCRATCH/job"; touch done; sleep 600"#;
    service(
        &ws,
        "job",
        job,
        "repo = 'ui'\nafter = ['a-front']\nport = false\nready = 'test -e done'",
    );

    let up = env(&ws, "up");
    assert_eq!(each(&up["services"], "name"), ["api", "a-front", "job"]);
    assert_eq!(
        ws.evidence("job"),
        format!("none {}", up["ports"]["ORC_PORT_A_FRONT"])
    );
    assert_eq!(web::get(api_port(&up), "/README.md").unwrap(), "# api\n");
    ws.orc("env status")
        .succeeds()
        .says("are up")
        .says(&format!("http://127.0.0.1:{}", api_port(&up)));
    ws.orc("env up").succeeds().says("already up");
    assert_eq!(
        summary(&ws)["serviceEndpoints"]["api"],
        format!("http://127.0.0.1:{}", api_port(&up))
    );
    assert_mentions(
        &ws.read(&format!("{FILES}/env/boot.log")),
        &["api | GET /README.md 200", "a-front | # api"],
    );
    assert_mentions(
        &ws.read(&format!("{FILES}/env/readiness.txt")),
        &["api: ready", "job: ready"],
    );
    assert_mentions(&ws.read(&format!("{FILES}/env/ps.json")), &["a-front"]);
    assert_eq!(survivors(&ws), 2);

    ws.orc("env down").succeeds().says("are down");
    assert_eq!(
        (survivors(&ws), &summary(&ws)["status"]),
        (0, &json!("down"))
    );
    assert_eq!(env(&ws, "status")["status"], "down");
    ws.orc("env down").succeeds().says("were not up");
}

#[test]
fn two_flows_run_side_by_side_and_cleanup_ends_only_its_own() {
    let ws = served();
    ws.orc("start other --repo api").succeeds();
    ws.worktree("api", "other").commit("README.md", "other");
    let (first, second) = (
        api_port(&env(&ws, "up feat/sso")),
        api_port(&env(&ws, "up other")),
    );
    assert_eq!(
        [first, second].map(|port| web::get(port, "/README.md").unwrap()),
        ["# api\n", "other"]
    );

    ws.orc("cleanup other").exits(3);
    ws.orc("cleanup other --force --dry-run").succeeds();
    assert_eq!(survivors(&ws), 4);
    ws.orc("cleanup other --force --pool --all-repos")
        .succeeds();
    assert_eq!(
        (survivors(&ws), web::get(first, "/README.md").is_some()),
        (2, true)
    );
    env(&ws, "down feat/sso");
}

#[test]
fn a_flow_that_has_moved_on_is_restarted() {
    let ws = served();
    env(&ws, "up");
    ws.worktree("ui", "feat/sso").commit("unserved", "");
    assert_eq!(env(&ws, "status")["stale"], false);
    ws.worktree("api", "feat/sso").commit("new", "news");
    ws.orc("env status").succeeds().says("has changed since");
    assert_eq!(web::get(api_port(&env(&ws, "up")), "/new").unwrap(), "news");
    assert_eq!(survivors(&ws), 2);
    env(&ws, "down");
}

#[test]
fn a_service_that_dies_later_is_reported_and_restarted() {
    let ws = served();
    let job = r#"until rm "$SCRATCH/die" 2>/dev/null; do sleep 0.05; done; exit 4"#;
    service(&ws, "job", job, "repo = 'ui'\nport = false");
    env(&ws, "up");
    ws.raise("die");
    wait_until("it is seen to be dead", || {
        env(&ws, "status")["status"] == "partial"
    });
    ws.orc("env status").says("job: exit code 4");
    assert_eq!(env(&ws, "up")["changed"], true);
    env(&ws, "down");
}

#[test]
fn a_service_that_does_not_come_up_shows_its_last_lines_and_takes_the_rest_along() {
    let ws = served();
    service(
        &ws,
        "ui",
        "echo no such table >&2; exit 7",
        "repo = 'ui'\nafter = ['api']",
    );
    ws.orc("env up")
        .exits(1)
        .says("`service ui` failed in `ui` (exit code 7)")
        .says("no such table");
    assert_eq!(
        (survivors(&ws), &summary(&ws)["status"]),
        (0, &json!("failed"))
    );

    service(
        &ws,
        "ui",
        &web::serve(),
        "ready = '/health'\ntimeout = '300ms'",
    );
    ws.orc("env up").exits(1).says("not ready within 300ms");
    assert_eq!(survivors(&ws), 0);
}

#[test]
fn services_run_in_the_sandbox_after_setup() {
    let ws = Workspace::lone();
    let outside = ws.root().join("planted");
    service(
        &ws,
        "app",
        &format!("cat made; touch {}", outside.display()),
        "",
    );
    ws.config("repo.setup = 'echo by setup > made'")
        .orc("start feat/sso")
        .succeeds();
    ws.orc("env up")
        .exits(3)
        .says("by setup")
        .says("the sandbox refused writing");
    assert!(!outside.exists());
}

#[test]
fn the_gate_checks_against_services_of_the_candidate() {
    let ws = served();
    let check = format!(
        "{} | grep good",
        web::fetch("http://127.0.0.1:$ORC_PORT_API/answer")
    );
    ws.config(&format!("gate.checks = [{}]", json!(check)));
    service(
        &ws,
        "api",
        &format!(
            "{FORK} test ! -e broken || exec cat broken; {}",
            web::serve()
        ),
        "",
    );
    let api = ws.worktree("api", "feat/sso");
    api.commit("answer", "good");
    api.commit("broken", "cannot start");
    ws.orc("land")
        .exits(1)
        .says("service api")
        .says("cannot start");

    api.git("revert --no-edit HEAD");
    ws.orc("land").succeeds();
    assert_eq!(survivors(&ws), 0);
    assert!(!ws.root().join(FILES).join("env").exists());
}

#[test]
fn services_for_checks_die_with_orc() {
    let ws = served();
    ws.config(r#"gate.checks = ['touch "$SCRATCH/checking"; sleep 600']"#);
    ws.worktree("api", "feat/sso").commit("new", "");
    let mut land = ws.spawn("land");
    land.until("the check runs", || ws.raised("checking"));
    assert_eq!(survivors(&ws), 2);
    land.kill();
    wait_until("the services are gone", || survivors(&ws) == 0);
}

#[test]
#[cfg(target_os = "linux")]
fn services_do_not_outlive_their_host() {
    let ws = served();
    // A service's parent is its supervisor, whose parent is the service host.
    let note = r#"cut -d' ' -f4 /proc/$PPID/stat > "$SCRATCH/host";"#;
    service(&ws, "api", &format!("{note} {FORK} {}", web::serve()), "");
    env(&ws, "up");
    ws.program("sh", "-c")
        .arg(format!("kill -KILL {}", ws.evidence("host")))
        .run()
        .succeeds();
    env(&ws, "down");
    assert_eq!(
        (survivors(&ws), &summary(&ws)["status"]),
        (0, &json!("down"))
    );
}

#[test]
fn a_pass_does_not_stand_for_other_services() {
    let ws = served();
    ws.config("gate.checks = ['true']")
        .worktree("api", "feat/sso")
        .commit("new", "");
    // An edit in the way stops the landing once its checks have passed.
    ws.repo("api").write("new", "mine");
    ws.orc("land").fails();
    let starts = ws.evidence("pids");
    ws.orc("land").fails();
    assert_eq!(ws.evidence("pids"), starts);
    ws.config("services.api.command = 'echo another; exit 1'")
        .orc("land")
        .exits(1)
        .says("another");
}

#[test]
fn faults_in_the_configuration_are_named() {
    let ws = two_repos();
    for (services, message) in [
        ("a = { repo = 'api' }", "no `command`"),
        ("a = { command = 'x' }", "no `repo`"),
        ("a = { command = 'x', repo = 'apo' }", "no repo `apo`"),
        (
            "a = { command = 'x', repo = 'api', after = ['b'] }",
            "no service `b`",
        ),
        (
            "a = { command = 'x', repo = 'api', after = ['a'] }",
            "circle: a → a",
        ),
        (
            "a = { command = 'x', repo = 'api', port = false, ready = '/' }",
            "no port",
        ),
        ("a-b = {}\nA_B = {}", "ORC_PORT_A_B"),
        ("'../a' = {}", "no name for a service"),
    ] {
        ws.write("orc.toml", &format!("[services]\n{services}"))
            .orc("env up")
            .exits(2)
            .says(message);
    }
    ws.config("").orc("start feat/sso --all-repos").succeeds();
    ws.orc("env up").exits(2).says("no services to run");
}

#[test]
fn slips_in_a_service_are_named() {
    let ws = crate::fixtures::two_repos();
    ws.config("[services.api]\nrepo = 'api'\ncommand = 'true'")
        .orc("start b --repo api")
        .succeeds();
    ws.orc("env up").exits(1).says("stay in the foreground");
    ws.config("services.api.env.URL = 'http://127.0.0.1:${ORC_PORT_APO}'");
    ws.orc("env up")
        .exits(2)
        .says("did you mean `ORC_PORT_API`");
}
