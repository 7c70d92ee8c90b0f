//! A client for jobs to run, made of the test binary itself, so that the tests need no `curl`.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::thread;

const VARIABLE: &str = "ORC_TEST_ATTEMPTS";

/// Returns a shell command that makes each of `attempts`, and prints a line with its result.
///
/// An attempt is `WAY HOST:PORT`. The ways are `get` and `tunnel`, which use the proxy, and `direct`,
/// `udp`, `lookup` and `serve`. That last one answers with `own` for the rest of the command.
pub fn command(attempts: &[String]) -> String {
    let exe = std::env::current_exe().unwrap();
    // The test harness has stdout to itself, so the results go by way of stderr.
    format!(
        "{VARIABLE}='{}' '{}' --exact network_client::helper --nocapture 2>&1 >/dev/null",
        attempts.join(","),
        exe.display()
    )
}

/// Acts as the client if [`command`] started this process, and otherwise does nothing.
#[test]
#[allow(clippy::disallowed_methods)]
fn helper() {
    let Ok(attempts) = std::env::var(VARIABLE) else {
        return;
    };
    let proxy = std::env::var("HTTP_PROXY").unwrap_or_default();
    for attempt in attempts.split(',') {
        let (way, target) = attempt.split_once(' ').unwrap();
        let result = match try_way(way, target, proxy.trim_start_matches("http://")) {
            Ok(response) => response
                .trim()
                .lines()
                .last()
                .unwrap_or("failed")
                .to_owned(),
            Err(_) => "failed".into(),
        };
        writeln!(io::stderr(), "{result}").unwrap();
    }
}

fn try_way(way: &str, target: &str, proxy: &str) -> io::Result<String> {
    let get = "GET / HTTP/1.1\r\n\r\n";
    match way {
        "get" => exchange(proxy, &format!("GET http://{target}/ HTTP/1.1\r\n\r\n")),
        "tunnel" => exchange(proxy, &format!("CONNECT {target} HTTP/1.1\r\n\r\n{get}")),
        "direct" => exchange(target, get),
        "udp" => {
            UdpSocket::bind("127.0.0.1:0")?.send_to(b"dummy", target)?;
            Ok("sent".into())
        }
        "lookup" => target.to_socket_addrs().map(|_| "found".into()),
        "serve" => {
            let listener = TcpListener::bind(target)?;
            thread::spawn(move || answer_all(&listener));
            Ok("serving".into())
        }
        _ => panic!("unknown way `{way}`"),
    }
}

fn exchange(address: &str, request: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(request.as_bytes())?;
    io::read_to_string(stream)
}

fn answer_all(listener: &TcpListener) {
    for mut client in listener.incoming().flatten() {
        let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\nown");
        let _ = client.shutdown(std::net::Shutdown::Write);
        let _ = io::copy(&mut client, &mut io::sink());
    }
}
