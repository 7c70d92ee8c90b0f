//! Stands in for the Dolt server that `bd` needs: MariaDB, behind a proxy that takes out Dolt's own calls.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tempfile::TempDir;

use crate::files::temp_folder;
use crate::process::{Env, Invocation, Running};

/// The command byte of a MySQL packet that holds a query, and of one that prepares a statement.
const STATEMENT_COMMANDS: [u8; 2] = [0x03, 0x16];

/// A running server, which stops on drop.
pub struct Dolt {
    pub port: u16,
    stopped: Arc<AtomicBool>,
    _server: Running,
    _folder: TempDir,
}

impl Dolt {
    /// Starts the server. `mariadb` is the folder into which its packages were unpacked. Each of
    /// `databases` serves the tracker with that prefix.
    pub fn start(mariadb: &Path, databases: &[&str]) -> Self {
        let folder = temp_folder("orc-dolt-");
        let socket = folder.path().join("socket");
        std::fs::write(folder.path().join("init.sql"), init_sql(databases)).unwrap();
        let server = start_mariadb(mariadb, folder.path(), &socket);

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let stopped = Arc::new(AtomicBool::new(false));
        start_proxy(listener, socket, Arc::clone(&stopped));
        Self {
            port,
            stopped,
            _server: server,
            _folder: folder,
        }
    }
}

impl Drop for Dolt {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for clients.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

/// Returns the SQL that creates each database, with the system tables of Dolt that `bd` reads.
fn init_sql(databases: &[&str]) -> String {
    let mut sql = String::new();
    for name in databases {
        sql += &format!(
            "CREATE DATABASE {name};
             CREATE TABLE {name}.dolt_ignore (pattern VARCHAR(255) PRIMARY KEY, ignored BOOL);
             CREATE TABLE {name}.dolt_status (table_name VARCHAR(255), staged BOOL, status VARCHAR(32));
             CREATE TABLE {name}.dolt_remotes (name TEXT, url TEXT);\n"
        );
    }
    sql
}

/// Starts MariaDB with its files in `dir`, and waits until it answers on `socket`.
fn start_mariadb(mariadb: &Path, dir: &Path, socket: &Path) -> Running {
    std::fs::create_dir(dir.join("data")).unwrap();
    // The libraries that the machine lacked were unpacked with the server.
    let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
    let libraries = ["lib", "usr/lib"].map(|lib| mariadb.join(lib).join(&triple));
    let env = Env::from([
        ("HOME".into(), dir.into()),
        (
            "LD_LIBRARY_PATH".into(),
            std::env::join_paths(libraries).unwrap(),
        ),
    ]);
    let options = "--no-defaults --user=root --skip-networking --skip-grant-tables \
                   --innodb-log-file-size=8M --character-set-server=utf8mb4 \
                   --collation-server=utf8mb4_bin";
    let mut server = Invocation::new(mariadb.join("usr/sbin/mariadbd"), options, dir, &env)
        .arg(format!("--basedir={}", mariadb.join("usr").display()))
        .arg(format!("--datadir={}", dir.join("data").display()))
        .arg(format!("--tmpdir={}", dir.display()))
        .arg(format!("--socket={}", socket.display()))
        .arg(format!("--init-file={}", dir.join("init.sql").display()))
        .spawn();
    let read_greeting = || UnixStream::connect(socket)?.read_exact(&mut [0]);
    server.until("MariaDB answers", || read_greeting().is_ok());
    server
}

/// Starts a thread that relays each client of `listener` to `socket`, until `stopped` is set.
fn start_proxy(listener: TcpListener, socket: PathBuf, stopped: Arc<AtomicBool>) {
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            if stopped.load(Ordering::SeqCst) {
                break;
            }
            let socket = socket.clone();
            thread::spawn(move || relay(&client, &UnixStream::connect(socket)?));
        }
    });
}

/// Forwards traffic in both directions until either side hangs up.
fn relay(client: &TcpStream, server: &UnixStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut { server }, &mut { client });
            client.shutdown(Shutdown::Both)
        });
        while forward_packet(client, server).is_ok() {}
        server.shutdown(Shutdown::Both)
    })
}

/// Forwards one packet, and rewrites the statement in it if there is one. A packet is three bytes
/// of length, a sequence number and a payload. A command starts a new sequence.
fn forward_packet(mut client: &TcpStream, mut server: &UnixStream) -> io::Result<()> {
    let mut header = [0; 4];
    client.read_exact(&mut header)?;
    let mut payload = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
    client.read_exact(&mut payload)?;
    let is_command = header[3] == 0;
    if is_command
        && let Some(command) = payload.first()
        && STATEMENT_COMMANDS.contains(command)
        && let Ok(statement) = str::from_utf8(&payload)
    {
        payload = without_dolt_calls(statement).into_bytes();
        header[..3].copy_from_slice(&payload.len().to_le_bytes()[..3]);
    }
    server.write_all(&[&header[..], &payload].concat())
}

/// Replaces Dolt's own calls with SQL that MariaDB accepts. A stored procedure becomes an
/// expression that takes the same placeholders and does nothing.
fn without_dolt_calls(statement: &str) -> String {
    if let Some((before, call)) = statement.split_once("CALL DOLT_")
        && let Some((_, arguments)) = call.split_once('(')
    {
        return format!("{before}DO CONCAT({arguments}");
    }
    statement
        .replace("DOLT_HASHOF(", "MD5(")
        .replace("active_branch()", "'main'")
}
