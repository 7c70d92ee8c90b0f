//! Which hosts a job reaches, through orc's proxy and without it.

use std::io::Write;
use std::net::{TcpListener, UdpSocket};

use orc_testkit::{HttpServer, Invocation, Workspace, has_namespaces};

use crate::fixtures::one_task;
use crate::network_client;

/// Returns a workspace with this value of `sandbox.network`, whose jobs can run the client.
fn allowing(network: &str) -> Workspace {
    let ws = one_task();
    let client = std::env::current_exe().unwrap();
    ws.config(&format!(
        "sandbox.network = {network}\nsandbox.readable = [{client:?}]"
    ));
    ws
}

/// Has the worker of `run` make each attempt, and asserts that its result ends with the given text.
#[track_caller]
fn assert_results(ws: &Workspace, run: Invocation, expected: &[(String, &str)]) {
    let attempts: Vec<_> = expected
        .iter()
        .map(|(attempt, _)| attempt.clone())
        .collect();
    let client = network_client::command(&attempts);
    ws.worker(&format!(
        r#"({client}) > "$SCRATCH/results"; env > "$SCRATCH/env"; touch done; ok"#
    ));
    run.run().succeeds();
    let results = ws.evidence("results");
    assert_eq!(results.lines().count(), expected.len(), "{results}");
    for (result, (attempt, expected)) in results.lines().zip(expected) {
        assert!(result.ends_with(expected), "{attempt}: {result}");
    }
}

#[test]
fn a_job_reaches_the_allowed_hosts_and_ports_and_no_others() {
    let (host, port) = (HttpServer::remote("host"), HttpServer::local("port"));
    let other_port = HttpServer::local("other");
    let same_host = HttpServer::remote("other");
    let other_host = HttpServer::at("127.0.0.3", "other");
    let ws = allowing(&format!("['{}', {}]", host.address, port.port()));

    let allow_port = format!("`orc allow localhost:{}`", other_port.port());
    let allow_host = format!("`orc allow {}`", other_host.address);
    let allow_same = format!("`orc allow {}`", same_host.address);
    let expected = [
        (format!("get {}", host.address), "host"),
        (format!("tunnel {}", host.address), "host"),
        (format!("direct {}", host.address), "host"),
        (format!("direct {}", port.address), "port"),
        (format!("tunnel localhost:{}", port.port()), "port"),
        (format!("get {}", other_host.address), &allow_host),
        (format!("tunnel {}", same_host.address), &allow_same),
        (format!("get {}", other_port.address), &allow_port),
        (format!("direct {}", other_host.address), "failed"),
        (format!("direct {}", same_host.address), "failed"),
        (format!("direct {}", other_port.address), "failed"),
        (
            "tunnel refused.invalid:443".into(),
            "`orc allow refused.invalid`",
        ),
    ];
    assert_results(&ws, ws.command("run"), &expected);
    for server in [other_port, same_host, other_host] {
        assert!(server.requests().is_empty());
    }
}

#[test]
fn an_open_network_is_the_machines() {
    let (host, port) = (HttpServer::remote("host"), HttpServer::local("port"));
    let ws = allowing("'open'");
    let expected = [
        (format!("direct {}", host.address), "host"),
        (format!("direct {}", port.address), "port"),
    ];
    assert_results(&ws, ws.command("run"), &expected);
    assert!(!ws.evidence("env").contains("HTTP_PROXY"));
}

/// The C library reads these names as `127.0.0.1`, and so asks no DNS server.
#[test]
fn an_allowed_name_leads_to_this_machine_only_on_an_allowed_port() {
    let (named, other) = (HttpServer::local("named"), HttpServer::local("other"));
    let ws = allowing(&format!("['127.1', '0x7f000001', {}]", named.port()));
    let refusal = format!(
        "resolves to 127.0.0.1; to allow it, run `orc allow localhost:{}`",
        other.port()
    );
    let expected = [
        (format!("get 127.1:{}", named.port()), "named"),
        (format!("get 127.1:{}", other.port()), &refusal),
        (format!("tunnel 0x7f000001:{}", other.port()), &refusal),
    ];
    assert_results(&ws, ws.command("run"), &expected);
    assert!(other.requests().is_empty());
}

/// Opens 100 connections to the address in its argument, and keeps each after its greeting.
const HOLD_CONNECTIONS: &str = r#"
use IO::Socket::INET;
my @held;
for (1 .. 100) {
    my $socket = IO::Socket::INET->new($ARGV[0]) or die "connect: $!";
    readline($socket) or die "no greeting";
    push @held, $socket;
}
"#;

#[test]
fn a_jobs_connections_do_not_use_up_orcs_files_and_it_keeps_the_users_limit() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        let mut clients = Vec::new();
        for mut client in server.incoming().flatten().take(100) {
            client.write_all(b"hello\n").unwrap();
            clients.push(client);
        }
    });
    let ws = allowing(&format!("[{}]", address.port()));
    std::fs::write(ws.scratch().join("hold.pl"), HOLD_CONNECTIONS).unwrap();
    ws.worker(&format!(
        r#"perl "$SCRATCH/hold.pl" {address} && ulimit -n > "$SCRATCH/limit"; touch done; ok"#
    ));
    let tests = std::env::current_exe().unwrap();
    let orc = tests.ancestors().nth(2).unwrap().join("orc");
    let script = format!("ulimit -Sn 128; exec '{}' run", orc.display());
    ws.program("sh", "-c").arg(script).run().succeeds();
    assert_eq!(ws.evidence("limit").trim(), "128");
}

#[test]
fn no_datagram_leaves_a_job() {
    let server = UdpSocket::bind("127.0.0.2:0").unwrap();
    let address = server.local_addr().unwrap();
    let ws = allowing("['127.0.0.2']");
    // Whether sending seems to work depends on the kind of sandbox.
    assert_results(&ws, ws.command("run"), &[(format!("udp {address}"), "")]);

    server.send_to(b"first", address).unwrap();
    let mut received = [0; 5];
    server.recv(&mut received).unwrap();
    assert_eq!(&received, b"first");
}

#[test]
fn the_users_proxy_serves_allowed_hosts_and_its_password_stays_outside() {
    let upstream = HttpServer::local("upstream");
    let (host, exempt) = (
        HttpServer::remote("host"),
        HttpServer::at("127.0.0.3", "exempt"),
    );
    let refused = HttpServer::at("127.0.0.4", "refused");
    let ws = allowing("['127.0.0.2', '127.0.0.3']");
    let url = format!("http://me:dummy@{}", upstream.address);
    ws.env("HTTPS_PROXY", &url)
        .env("http_proxy", &url)
        .env("NO_PROXY", "127.0.0.3");

    let refusal = format!("`orc allow {}`", refused.address);
    let expected = [
        (format!("get {}", host.address), "upstream"),
        (format!("tunnel {}", host.address), "upstream"),
        (format!("tunnel {}", exempt.address), "exempt"),
        (format!("get {}", refused.address), &refusal),
        (format!("direct {}", upstream.address), "failed"),
    ];
    assert_results(&ws, ws.command("run"), &expected);
    let requests = upstream.requests().concat();
    assert_eq!(
        requests
            .matches("Proxy-Authorization: Basic bWU6ZHVtbXk=")
            .count(),
        2
    );
    assert!(!requests.contains("127.0.0.4") && !ws.evidence("env").contains("dummy"));
}

/// orc runs with a `/etc/hosts` of the test's, which takes a namespace too.
#[test]
fn a_job_with_its_own_network_looks_up_only_allowed_names() {
    if !has_namespaces() {
        return;
    }
    let (host, other) = (HttpServer::remote("host"), HttpServer::local("other"));
    let ws = allowing(&format!("['*.corp.test', '{}']", host.address));
    let hosts = ws.scratch().join("hosts");
    let lines = "127.0.0.1 localhost app.test inward.corp.test\n127.0.0.2 db.corp.test\n";
    std::fs::write(&hosts, lines).unwrap();
    let orc = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join("orc");
    let script = r#"mount --bind "$0" /etc/hosts && exec "$1" run"#;
    let run = ws
        .program("unshare", "--map-root-user --mount sh -c")
        .arg(script)
        .arg(hosts)
        .arg(orc);

    let expected = [
        (format!("direct db.corp.test:{}", host.port()), "host"),
        (format!("get db.corp.test:{}", host.port()), "host"),
        (
            format!("direct inward.corp.test:{}", other.port()),
            "failed",
        ),
        ("lookup refused.invalid:443".into(), "failed"),
        ("serve 127.0.0.1:3000".into(), "serving"),
        ("direct app.test:3000".into(), "own"),
        ("direct api.localhost:3000".into(), "own"),
        ("get app.test:3000".into(), "own"),
        ("tunnel localhost:3000".into(), "own"),
    ];
    assert_results(&ws, run, &expected);
    assert!(other.requests().is_empty());
}
