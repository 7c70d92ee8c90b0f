//! Stands in for the Dolt server that `bd` needs: MariaDB, behind a proxy that takes out Dolt's own calls.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tempfile::TempDir;

use crate::process::Env;
use crate::{Invocation, Running};

/// The command byte of a MySQL packet that holds a query, and of one that prepares a statement.
const STATEMENTS: [u8; 2] = [0x03, 0x16];

/// Stops on drop.
pub struct Dolt {
    pub port: u16,
    stopped: Arc<AtomicBool>,
    _server: Running,
    _folder: TempDir,
}

impl Dolt {
    /// `mariadb` is where its packages were unpacked. Each of `databases` serves the tracker with that prefix.
    pub fn start(mariadb: &Path, databases: &[&str]) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("orc-dolt-")
            .tempdir()
            .unwrap();
        let (dir, socket) = (folder.path(), folder.path().join("socket"));
        let tables = |name| {
            format!(
                "CREATE DATABASE {name};
                 CREATE TABLE {name}.dolt_ignore (pattern VARCHAR(255) PRIMARY KEY, ignored BOOL);
                 CREATE TABLE {name}.dolt_status (table_name VARCHAR(255), staged BOOL, status VARCHAR(32));
                 CREATE TABLE {name}.dolt_remotes (name TEXT, url TEXT);\n"
            )
        };
        std::fs::write(
            dir.join("init.sql"),
            databases.iter().map(tables).collect::<String>(),
        )
        .unwrap();
        std::fs::create_dir(dir.join("data")).unwrap();

        // The libraries that the machine lacked were unpacked with the server.
        let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
        let libraries =
            std::env::join_paths(["lib", "usr/lib"].map(|lib| mariadb.join(lib).join(&triple)))
                .unwrap();
        let env = Env::from([
            ("HOME".into(), dir.into()),
            ("LD_LIBRARY_PATH".into(), libraries),
        ]);
        let options = "--no-defaults --user=root --skip-networking --skip-grant-tables --innodb-log-file-size=8M \
                       --character-set-server=utf8mb4 --collation-server=utf8mb4_bin";
        let mut server = Invocation::new(mariadb.join("usr/sbin/mariadbd"), options, dir, &env);
        for (option, path) in [
            ("basedir", &*mariadb.join("usr")),
            ("datadir", &dir.join("data")),
            ("tmpdir", dir),
            ("socket", &socket),
            ("init-file", &dir.join("init.sql")),
        ] {
            server = server.arg(format!("--{option}={}", path.display()));
        }
        let mut server = server.spawn();
        let greets = || UnixStream::connect(&socket)?.read_exact(&mut [0]);
        server.until("MariaDB answers", || greets().is_ok());

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, stopped) = (
            listener.local_addr().unwrap().port(),
            Arc::new(AtomicBool::new(false)),
        );
        let stop = Arc::clone(&stopped);
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !stop.load(Ordering::SeqCst))
            {
                let socket = socket.clone();
                thread::spawn(move || relay(&client, &UnixStream::connect(socket)?));
            }
        });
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

fn relay(client: &TcpStream, server: &UnixStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut { server }, &mut { client });
            client.shutdown(Shutdown::Both)
        });
        while pass_packet(client, server).is_ok() {}
        server.shutdown(Shutdown::Both)
    })
}

/// A packet is three bytes of length, a sequence number and a payload. A command starts a new sequence.
fn pass_packet(mut client: &TcpStream, mut server: &UnixStream) -> io::Result<()> {
    let mut header = [0; 4];
    client.read_exact(&mut header)?;
    let mut payload = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
    client.read_exact(&mut payload)?;
    if header[3] == 0
        && payload
            .first()
            .is_some_and(|command| STATEMENTS.contains(command))
        && let Ok(statement) = str::from_utf8(&payload)
    {
        payload = plain_sql(statement).into_bytes();
        header[..3].copy_from_slice(&payload.len().to_le_bytes()[..3]);
    }
    server.write_all(&[&header[..], &payload].concat())
}

/// A stored procedure becomes an expression that takes the same placeholders and does nothing.
fn plain_sql(statement: &str) -> String {
    let call = statement
        .split_once("CALL DOLT_")
        .and_then(|(before, rest)| Some((before, rest.split_once('(')?.1)));
    match call {
        Some((before, arguments)) => format!("{before}DO CONCAT({arguments}"),
        None => statement
            .replace("DOLT_HASHOF(", "MD5(")
            .replace("active_branch()", "'main'"),
    }
}
