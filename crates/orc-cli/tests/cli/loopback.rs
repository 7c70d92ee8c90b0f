//! Each job has a loopback of its own, on which it finds its flow's services and the ports that
//! the user has named.

use std::net::TcpListener;

use orc_testkit::{HttpServer, Workspace, has_namespaces, web};
use serde_json::json;

use crate::fixtures::{one_task, tasks, two_repos};
use crate::sandbox::assert_reach;

/// Returns a shell command that succeeds if something accepts a connection on `port`.
fn connect(port: impl std::fmt::Display) -> String {
    format!("perl -MIO::Socket::INET -e 'IO::Socket::INET->new(shift) or exit 1' 127.0.0.1:{port}")
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

fn service(ws: &Workspace, name: &str, command: &str, more: &str) {
    let command = json!(command);
    ws.config(&format!("[services.{name}]\ncommand = {command}\n{more}"));
}

/// Listens on port 3000 until four such checks do, and then talks to itself.
const HOLD_PORT_3000: &str = r#"
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:3000", Listen => 1) or die "bind: $!";
exit unless glob "t-*.txt";
my $holders = "$ENV{SCRATCH}/holder-";
open my $flag, ">", "$holders$$" or die;
select undef, undef, undef, 0.02 until (() = glob "$holders*") >= 4;
my $client = IO::Socket::INET->new("127.0.0.1:3000") or die "connect: $!";
print $client "$$\n";
readline($server->accept) == $$ or die "another check has connected";
"#;

#[test]
fn four_checks_listen_on_port_3000_at_once() {
    // Without namespaces the port would be the machine's. `no_namespaces` tests that way.
    if !has_namespaces() {
        return;
    }
    let ws = tasks(4);
    std::fs::write(ws.scratch().join("hold.pl"), HOLD_PORT_3000).unwrap();
    ws.checks([r#"perl "$SCRATCH/hold.pl""#]);
    ws.orc("run --workers 4").succeeds();
    assert_eq!(ws.attempts().len(), 4);
}

#[test]
fn the_users_database_and_the_dashboard_are_out_of_reach_unless_named() {
    let ws = one_task();
    let (database, named) = (HttpServer::local("rows"), HttpServer::local("rows"));
    let mut dashboard = ws.spawn("ui --json");
    let address: serde_json::Value = serde_json::from_str(&dashboard.first_line()).unwrap();
    let url = address["url"].as_str().unwrap();
    let dashboard_port = url
        .split(['/', ':'])
        .nth(4)
        .unwrap()
        .parse::<u16>()
        .unwrap();

    ws.config(&format!("sandbox.network = [{}]", named.port()));
    assert_reach(
        &ws,
        &[&web::fetch(&named.url("/"))],
        &[&connect(database.port()), &connect(dashboard_port)],
    );
    assert!(database.requests().is_empty());
    dashboard.kill();
}

#[test]
fn an_open_network_is_the_machines_and_opens_no_file() {
    let ws = one_task();
    let database = HttpServer::local("rows");
    ws.config("sandbox.network = 'open'")
        .env("ROOT", ws.root())
        .env("https_proxy", database.url("/"))
        .config("sandbox.env = ['SCRATCH', 'ROOT']");
    assert_reach(
        &ws,
        &[
            &web::fetch(&database.url("/")),
            &format!("test $https_proxy = {}", database.url("/")),
        ],
        &["cat $ROOT/orc.toml"],
    );
}

#[test]
fn a_flows_jobs_reach_its_services_and_nothing_else() {
    let ws = two_repos();
    let database = HttpServer::local("rows");
    let fixed = free_port();
    let serve = web::serve();
    service(&ws, "api", &serve, "repo = 'api'");
    service(
        &ws,
        "fixed",
        &format!("PORT={fixed}; {serve}"),
        &format!(
            "repo = 'ui'\nport = false\nready = {}",
            json!(connect(fixed))
        ),
    );
    let reach = [
        web::fetch("http://127.0.0.1:$ORC_PORT_API/README.md"),
        web::fetch(&format!("http://127.0.0.1:{fixed}/README.md")),
        format!("! {}", connect(database.port())),
    ]
    .join(" && ");
    let last = "repo = 'ui'\nafter = ['api', 'fixed']";
    service(&ws, "last", &format!("{reach} && {serve}"), last);
    ws.config(&format!("gate.checks = [{}]", json!(reach)));
    ws.orc("start feat/sso --all-repos").succeeds();

    ws.orc("env up").succeeds();
    assert_eq!(web::get(fixed.into(), "/README.md").unwrap(), "# ui\n");
    // QA starts services of its own. Without namespaces, their fixed port would be taken.
    if !orc_testkit::has_namespaces() {
        ws.orc("env down").succeeds();
    }
    ws.orc("qa").succeeds();
    ws.orc("env down").succeeds();
    assert_eq!(web::get(fixed.into(), "/README.md"), None);
    assert!(database.requests().is_empty());
}

#[test]
fn a_service_that_does_not_listen_accepts_no_probe() {
    for ready in [
        String::new(),
        format!("ready = {}", json!(connect("$PORT"))),
    ] {
        let ws = two_repos();
        let settings = format!("repo = 'api'\ntimeout = '1s'\n{ready}");
        service(&ws, "api", "sleep 600", &settings);
        ws.orc("start feat/sso --all-repos").succeeds();
        ws.orc("env up").exits(1).says("not ready within 1s");
    }
}
