//! Plays both the client and the server of a proxy, on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use orc_model::sandbox::{Endpoint, Network};

use super::head::read_head;
use super::{ConnectionLog, Proxy};
use crate::host::Env;

/// Makes a test fail that would otherwise wait for ever.
const DEADLINE: Duration = Duration::from_secs(60);

/// A proxy that allows `127.0.0.2` and the port of one server.
struct Fixture {
    proxy: Proxy,
    server: TcpListener,
    address: String,
}

impl Fixture {
    fn direct() -> Self {
        Self::new(None)
    }

    /// With `upstream`, the server is the user's proxy, and that is the start of its URL.
    fn new(upstream: Option<&str>) -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap().to_string();
        let network = Network {
            allowed: vec![address.parse().unwrap(), "127.0.0.2".parse().unwrap()],
            ..Network::default()
        };
        let mut env = Env::new();
        if let Some(start) = upstream {
            env.insert("ALL_PROXY".into(), format!("{start}{address}").into());
        }
        let proxy = Proxy::new(&network, &env, ConnectionLog::default());
        Self {
            proxy,
            server,
            address,
        }
    }

    /// Sends `request` to the proxy, with the server's address in place of `SERVER`.
    fn ask(&self, request: &str) -> TcpStream {
        let (client, accepted) = connected_pair();
        self.proxy.serve_http(accepted);
        send(&client, request.replace("SERVER", &self.address));
        client
    }

    fn accept(&self) -> TcpStream {
        with_deadline(self.server.accept().unwrap().0)
    }
}

fn connected_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (with_deadline(client), listener.accept().unwrap().0)
}

fn with_deadline(stream: TcpStream) -> TcpStream {
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream
}

fn send(mut stream: &TcpStream, bytes: impl AsRef<[u8]>) {
    stream.write_all(bytes.as_ref()).unwrap();
}

fn head(stream: &TcpStream) -> String {
    String::from_utf8(read_head(stream).unwrap()).unwrap()
}

fn rest(stream: &TcpStream) -> String {
    std::io::read_to_string(stream).unwrap()
}

#[track_caller]
fn expect(mut stream: &TcpStream, expected: &[u8]) {
    let mut received = vec![0; expected.len()];
    stream.read_exact(&mut received).unwrap();
    assert_eq!(received, expected);
}

#[test]
fn a_tunnel_carries_early_data_and_a_large_answer_after_a_half_close() {
    let fixture = Fixture::direct();
    let client = fixture.ask("CONNECT SERVER HTTP/1.1\r\n\r\nearly");
    client.shutdown(Shutdown::Write).unwrap();
    let server = fixture.accept();
    assert_eq!(rest(&server), "early");
    let answer = "0123456789".repeat(500_000);
    thread::scope(|scope| {
        let answer = &answer;
        scope.spawn(move || send(&server, answer));
        assert!(head(&client).starts_with("HTTP/1.1 200 "));
        assert!(rest(&client) == *answer);
    });
}

#[test]
fn a_refusal_names_the_host_and_the_command() {
    let fixture = Fixture::direct();
    for request in ["CONNECT 127.0.0.3:443", "GET http://127.0.0.2@127.0.0.3/"] {
        let client = fixture.ask(&format!("{request} HTTP/1.1\r\nHost: SERVER\r\n\r\n"));
        let (head, body) = (head(&client), rest(&client));
        assert!(body.ends_with("run `orc allow 127.0.0.3`\n"), "{body}");
        assert!(
            head.starts_with(&format!("HTTP/1.1 403 {}\r\n", body.trim())),
            "{head}"
        );
    }
}

#[test]
fn a_malformed_request_gets_status_400() {
    let fixture = Fixture::direct();
    let endless = format!("GET http://SERVER/ HTTP/1.1\r\nA: {}", "a".repeat(80_000));
    for request in [
        "\x05\x01\x00",
        "GET / HTTP/1.1\r\nHost: SERVER\r\n\r\n",
        "CONNECT a;b:443 HTTP/1.1\r\n\r\n",
        "PUT http://SERVER/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        &endless,
    ] {
        assert!(
            head(&fixture.ask(request)).starts_with("HTTP/1.1 400 "),
            "{request:.80}"
        );
    }
}

#[test]
fn a_plain_request_passes_with_its_body_and_a_second_one_does_not() {
    for (framing, body) in [
        ("Content-Length: 4", "body"),
        ("Transfer-Encoding: chunked", "4\r\nbody\r\n0\r\n\r\n"),
    ] {
        let fixture = Fixture::new(Some("http://me:p%40ss@"));
        let client = fixture.ask(&format!(
            "PUT http://127.0.0.2?a HTTP/1.1\r\nHost: other.test\r\nConnection: keep-alive\r\n\
             {framing}\r\n\r\n{body}GET http://127.0.0.3/ HTTP/1.1\r\n\r\n"
        ));
        client.shutdown(Shutdown::Write).unwrap();
        let server = fixture.accept();
        let expected = format!(
            "PUT http://127.0.0.2/?a HTTP/1.1\r\nHost: 127.0.0.2\r\nConnection: close\r\n\
             Proxy-Authorization: Basic bWU6cEBzcw==\r\n{framing}\r\n\r\n{body}"
        );
        assert_eq!(rest(&server), expected);
        send(
            &server,
            "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\ndone",
        );
        drop(server);
        assert_eq!(
            rest(&client),
            "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\ndone"
        );
    }
}

#[test]
fn a_client_may_wait_for_leave_to_send_its_body() {
    let fixture = Fixture::direct();
    let client = fixture.ask("PUT http://SERVER/a HTTP/1.1\r\nContent-Length: 4\r\n\r\n");
    let server = fixture.accept();
    assert!(head(&server).starts_with("PUT /a HTTP/1.1\r\n"));
    send(&server, "HTTP/1.1 100 Continue\r\n\r\n");
    assert_eq!(head(&client), "HTTP/1.1 100 Continue\r\n\r\n");
    send(&client, "body");
    expect(&server, b"body");
}

#[test]
fn data_follows_an_upgrade_only_if_the_server_agrees() {
    for (status, expected) in [("101 Switching Protocols", "frame"), ("200 OK", "")] {
        let fixture = Fixture::direct();
        let client = fixture.ask("GET http://SERVER/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\nframe");
        let server = fixture.accept();
        assert!(head(&server).contains("Connection: Upgrade\r\nUpgrade: websocket\r\n"));
        send(&server, format!("HTTP/1.1 {status}\r\n\r\nreply"));
        assert!(head(&client).contains(status));
        expect(&client, b"reply");
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(rest(&server), expected);
    }
}

#[test]
fn a_tunnel_that_the_users_proxy_denies_is_no_refusal_of_orcs() {
    let fixture = Fixture::new(Some(""));
    let client = fixture.ask("CONNECT 127.0.0.2:443 HTTP/1.1\r\n\r\n");
    let server = fixture.accept();
    assert!(head(&server).starts_with("CONNECT 127.0.0.2:443 HTTP/1.1\r\n"));
    send(&server, "HTTP/1.1 407 Log in\r\n\r\n");
    let head = head(&client);
    assert!(
        head.starts_with("HTTP/1.1 502 ") && head.contains("407 Log in"),
        "{head}"
    );
}

#[test]
fn a_tunnel_goes_through_the_users_socks_proxy() {
    let fixture = Fixture::new(Some("socks5h://me:pw@"));
    let client = fixture.ask("CONNECT 127.0.0.2:443 HTTP/1.1\r\n\r\n");
    let server = fixture.accept();
    expect(&server, &[5, 2, 0, 2]);
    send(&server, [5, 2]);
    expect(&server, b"\x01\x02me\x02pw");
    send(&server, [1, 0]);
    expect(&server, &[5, 1, 0, 1, 127, 0, 0, 2, 1, 187]);
    send(&server, b"\x05\0\0\x01\0\0\0\0\0\0hello");
    assert!(head(&client).starts_with("HTTP/1.1 200 "));
    expect(&client, b"hello");
}

#[test]
fn dropping_the_proxy_closes_its_connections() {
    let fixture = Fixture::direct();
    let (client, accepted) = connected_pair();
    let to = Endpoint::of_authority(&fixture.address, 0).unwrap();
    fixture.proxy.forward(accepted, to);
    let server = fixture.accept();
    send(&server, "hello");
    expect(&client, b"hello");
    drop(fixture);
    assert_eq!([rest(&client), rest(&server)], ["", ""]);
}
