//! Measures what the sandbox costs: for each job, and for a download through its proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use crate::row::Row;
use crate::scratch::{ONE_FILE_WORKER, Scratch};
use crate::timing::{Cost, Rounds, compare, medians};

/// So many checks make the difference stand out from the rest of a task.
const CHECKS: usize = 50;

const DOWNLOAD_MEGABYTES: usize = 256;

const ROUNDS: Rounds = Rounds {
    warm_up: 2,
    measured: 11,
};

pub fn sandbox(orc: &Path) -> Vec<Row> {
    vec![cost_of_a_job(orc), download(orc)]
}

/// Compares a task with many checks with and without the sandbox.
fn cost_of_a_job(orc: &Path) -> Row {
    let scratch = &Scratch::new(orc);
    let checks: Vec<String> = (0..CHECKS).map(|number| format!("true {number}")).collect();
    for (dir, is_enabled) in [("work/on", true), ("work/off", false)] {
        scratch.repo(dir, 200);
        let settings = format!("repo.checks = {checks:?}\nsandbox.enabled = {is_enabled}");
        scratch.configure_with(dir, ONE_FILE_WORKER, &settings);
    }
    let (on, off) = compare(ROUNDS, &|_| land_task(scratch, "work/on"), &|_| {
        land_task(scratch, "work/off")
    });
    // The worker is a job too.
    let jobs = CHECKS + 1;
    let milliseconds = (on.seconds - off.seconds) * 1e3 / jobs as f64;
    Row {
        work: format!("What the sandbox adds to each of {jobs} jobs"),
        measured: format!("{on} with it, {off} without: {milliseconds:.1} ms a job"),
        target: "at most 15 ms",
        holds: milliseconds <= 15.0,
    }
}

/// Compares a worker's download through the proxy with one on an open network. HTTPS uses a tunnel.
fn download(orc: &Path) -> Row {
    let scratch = &Scratch::new(orc);
    let server = start_server();
    let results = scratch.path("results");
    let allowed = format!("['{server}']");
    for (dir, network, flags) in [
        ("work/direct", "'open'", "--noproxy '*'"),
        ("work/tunnel", allowed.as_str(), "--proxytunnel"),
        ("work/plain", allowed.as_str(), ""),
    ] {
        scratch.repo(dir, 1);
        let worker = format!(
            "curl -sSf {flags} -o $TMPDIR/file -w '%{{time_total}}' http://{server}/ \
             >{}/seconds || exit; rm $TMPDIR/file; {ONE_FILE_WORKER}",
            results.display()
        );
        let settings = format!(
            "repo.checks = ['true']\nsandbox.network = {network}\nsandbox.writable = [{results:?}]"
        );
        scratch.configure_with(dir, &worker, &settings);
    }
    let download_in = |dir| {
        let task = land_task(scratch, dir);
        let seconds = std::fs::read_to_string(results.join("seconds")).unwrap();
        Cost {
            seconds: seconds.parse().unwrap(),
            ..task
        }
    };
    let costs = medians(
        ROUNDS,
        &[
            &|_| download_in("work/direct"),
            &|_| download_in("work/tunnel"),
            &|_| download_in("work/plain"),
        ],
    );
    let (direct, tunnel, plain) = (costs[0], costs[1], costs[2]);
    let ratio = tunnel.seconds.max(plain.seconds) / direct.seconds;
    Row {
        work: format!("A download of {DOWNLOAD_MEGABYTES} MB through the proxy"),
        measured: format!(
            "in a tunnel {tunnel}, as plain HTTP {plain}, direct {direct}: {ratio:.2} times"
        ),
        target: "at most 1.2 times",
        holds: ratio <= 1.2,
    }
}

fn land_task(scratch: &Scratch, dir: &str) -> Cost {
    scratch.add_tasks(dir, 1);
    scratch.orc(dir, "run")
}

/// Starts a server that answers every request with the download. To orc, its address is another
/// host and not a port on this machine.
fn start_server() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.2:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        let megabyte = vec![b'x'; 1_000_000];
        let length = DOWNLOAD_MEGABYTES * megabyte.len();
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n");
        for mut client in listener.incoming().flatten() {
            for line in BufReader::new(&client).lines() {
                if line.unwrap().is_empty() {
                    break;
                }
            }
            client.write_all(head.as_bytes()).unwrap();
            for _ in 0..DOWNLOAD_MEGABYTES {
                client.write_all(&megabyte).unwrap();
            }
        }
    });
    address
}
