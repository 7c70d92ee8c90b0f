//! The sandbox on a machine that refuses namespaces, as Ubuntu 24.04 and Docker do.
//!
//! The worker of a test here runs this very test again. There, `is_in_job` is true, and the test
//! makes its system calls from inside the sandbox.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::net::{self, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use orc_testkit::{Refusal, Workspace, wait_until};
use socket2::{Domain, Protocol, Socket, Type};

fn is_in_job() -> bool {
    std::env::var_os("IN_JOB").is_some()
}

/// Returns one of the values that `run_in_job` has passed to the job.
fn given(name: &str) -> String {
    std::env::var(name).unwrap()
}

fn scratch_file(name: &str) -> PathBuf {
    Path::new(&given("SCRATCH")).join(name)
}

/// Has the worker run the calling test with `values`, and succeed only if that passes.
fn prepare_job(ws: &Workspace, values: &[(&str, String)]) {
    let tests = std::env::current_exe().unwrap();
    let test = std::thread::current().name().unwrap().to_owned();
    let mut script = String::from("export IN_JOB=1 SCRATCH\n");
    for (name, value) in values {
        script += &format!("export {name}='{value}'\n");
    }
    script += &format!("{tests:?} --exact {test} > \"$SCRATCH/$ORC_TASK.out\" 2>&1\n");
    script += "touch $ORC_TASK.txt; ok";
    ws.config(&format!("sandbox.readable = [{tests:?}]"))
        .worker(&script);
}

/// Runs the calling test in the worker of `t-1`, and asserts that it passes there.
#[track_caller]
fn run_in_job(ws: &Workspace, refusal: Refusal, values: &[(&str, String)]) {
    prepare_job(ws, values);
    ws.orc("task add Try").succeeds();
    let run = ws.command("run").without_namespaces(refusal).run();
    let output = fs::read_to_string(ws.scratch().join("t-1.out")).unwrap_or_default();
    assert!(output.contains(" 1 passed"), "{output}\n{run}");
    run.succeeds();
}

/// Starts a server that greets each client, and returns its address.
fn greeter(address: &str) -> SocketAddr {
    greet_with(TcpListener::bind(address).unwrap(), "hello".into())
}

fn greet_with(listener: TcpListener, greeting: String) -> SocketAddr {
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.write_all(greeting.as_bytes());
        }
    });
    address
}

fn greeting(address: &str) -> io::Result<String> {
    io::read_to_string(TcpStream::connect(address)?)
}

#[test]
fn a_job_reaches_its_own_servers_and_the_allowed_ones_and_no_others() {
    if is_in_job() {
        assert_eq!(greeting(&given("ALLOWED_PORT")).unwrap(), "hello");
        assert_eq!(greeting(&given("ALLOWED_HOST")).unwrap(), "hello");
        for name in ["OTHER_PORT", "OTHER_HOST"] {
            let error = greeting(&given(name)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused, "{name}");
        }
        let own = greeter("127.0.0.1:0");
        assert_eq!(greeting(&own.to_string()).unwrap(), "hello");
        a_socket_keeps_its_options_and_may_connect_without_blocking(own);
        a_closed_socket_frees_its_port();
        no_other_protocol_leads_out();
        return;
    }
    for refusal in [Refusal::Docker, Refusal::Ubuntu] {
        let ws = Workspace::lone();
        let (port, host) = (greeter("127.0.0.1:0"), greeter("127.0.0.2:0"));
        let other_port = greeter("127.0.0.1:0");
        let resolver = UdpSocket::bind("127.0.0.1:0").unwrap();
        ws.config(&format!("sandbox.network = [{}, '{host}']", port.port()));
        let values = [
            ("ALLOWED_PORT", port),
            ("ALLOWED_HOST", host),
            ("OTHER_PORT", other_port),
            ("OTHER_HOST", greeter("127.0.0.3:0")),
            ("RESOLVER", resolver.local_addr().unwrap()),
        ];
        run_in_job(
            &ws,
            refusal,
            &values.map(|(name, at)| (name, at.to_string())),
        );
        let refusal = format!("refused the local port `localhost:{}`", other_port.port());
        ws.orc("log t-1").succeeds().says(&refusal);
        resolver.set_nonblocking(true).unwrap();
        assert!(resolver.recv(&mut [0; 8]).is_err());
    }
}

fn a_socket_keeps_its_options_and_may_connect_without_blocking(server: SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_tcp_nodelay(true).unwrap();
    socket.set_nonblocking(true).unwrap();
    wait_until("the socket is connected", || {
        let result = socket.connect(&server.into());
        result.is_err_and(|error| error.raw_os_error() == Some(libc::EISCONN))
    });
    assert!(socket.tcp_nodelay().unwrap());
    socket.set_nonblocking(false).unwrap();
    assert_eq!(io::read_to_string(socket).unwrap(), "hello");
}

fn a_closed_socket_frees_its_port() {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    socket.bind(&any_port.into()).unwrap();
    let address = socket.local_addr().unwrap();
    drop(socket);

    // A client that is refused may try again with the same socket.
    let client = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    client.connect(&address).unwrap_err();
    greeter(&address.as_socket().unwrap().to_string());
    client.connect(&address).unwrap();
    assert_eq!(io::read_to_string(client).unwrap(), "hello");
}

fn no_other_protocol_leads_out() {
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.send_to(b"secret", given("RESOLVER")).unwrap_err();
    udp.connect(given("RESOLVER")).unwrap_err();

    let other_port: SocketAddr = given("OTHER_PORT").parse().unwrap();
    let tcp = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    tcp.send_to_with_flags(b"secret", &other_port.into(), libc::MSG_FASTOPEN)
        .unwrap_err();
    tcp.bind_device(None).unwrap_err();
    assert_eq!(tcp.device().unwrap().unwrap(), b"lo");

    for (domain, kind, protocol) in [
        (Domain::IPV4, Type::STREAM, Some(Protocol::MPTCP)),
        (Domain::IPV4, Type::STREAM, Some(Protocol::SCTP)),
        (Domain::IPV4, Type::DGRAM, Some(Protocol::ICMPV4)),
        (Domain::IPV4, Type::RAW, Some(Protocol::UDP)),
        (Domain::PACKET, Type::RAW, None),
        (Domain::VSOCK, Type::STREAM, None),
    ] {
        Socket::new(domain, kind, protocol).unwrap_err();
    }
}

#[test]
fn jobs_that_run_at_once_each_get_the_port_that_they_ask_for() {
    if is_in_job() {
        let task = given("ORC_TASK");
        for address in [given("FREE"), given("IN_USE")] {
            let listener = TcpListener::bind(&address).unwrap();
            assert_eq!(greet_with(listener, task.clone()).to_string(), address);
        }
        fs::write(scratch_file(&task), "").unwrap();
        wait_until("both jobs listen", || {
            scratch_file("t-1").exists() && scratch_file("t-2").exists()
        });
        for address in [given("FREE"), given("IN_USE")] {
            assert_eq!(greeting(&address).unwrap(), task);
            let error = TcpListener::bind(&address).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AddrInUse);
        }
        return;
    }
    let ws = Workspace::lone();
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let values = [
        ("FREE", free.unwrap().to_string()),
        ("IN_USE", greeter("127.0.0.1:0").to_string()),
    ];
    prepare_job(ws.config("run.workers = 2"), &values);
    ws.orc("task add One").succeeds();
    ws.orc("task add Two").succeeds();
    let run = ws.command("run").without_namespaces(Refusal::Docker).run();
    for task in ["t-1", "t-2"] {
        let output = ws.evidence(&format!("{task}.out"));
        assert!(output.contains(" 1 passed"), "{output}");
    }
    run.succeeds();
    assert_eq!(ws.attempts().len(), 2);
}

#[test]
fn a_job_reaches_its_own_unix_sockets_and_not_the_users() {
    let abstract_address = |name: String| net::SocketAddr::from_abstract_name(name).unwrap();
    if is_in_job() {
        let _own = UnixListener::bind("own.sock").unwrap();
        UnixStream::connect("own.sock").unwrap();
        let own_name = abstract_address(format!("{}-own", given("DAEMON")));
        let _own = UnixListener::bind_addr(&own_name).unwrap();
        UnixStream::connect_addr(&own_name).unwrap();

        symlink(given("DAEMON"), "link.sock").unwrap();
        for path in [&given("DAEMON"), "link.sock"] {
            let error = UnixStream::connect(path).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{path}");
        }
        UnixStream::connect_addr(&abstract_address(given("DAEMON"))).unwrap_err();
        for path in ["own.sock", "link.sock"] {
            fs::remove_file(path).unwrap();
        }
        return;
    }
    let ws = Workspace::lone();
    let path = ws.home().join("daemon.sock").display().to_string();
    let _by_path = UnixListener::bind(&path).unwrap();
    let _by_name = UnixListener::bind_addr(&abstract_address(path.clone())).unwrap();
    run_in_job(&ws, Refusal::Docker, &[("DAEMON", path)]);
}

/// Opens a terminal as C programs do, and returns its master and its other end.
fn open_terminal() -> (File, File) {
    let (mut master, mut terminal) = (0, 0);
    // SAFETY: The two descriptors are new, and the other arguments are optional.
    unsafe {
        let result = libc::openpty(&mut master, &mut terminal, null_mut(), null(), null());
        assert_eq!(result, 0, "{}", io::Error::last_os_error());
        (File::from_raw_fd(master), File::from_raw_fd(terminal))
    }
}

fn path_of_terminal(terminal: &File) -> String {
    let link = format!(
        "/proc/self/fd/{}",
        std::os::fd::AsRawFd::as_raw_fd(terminal)
    );
    fs::read_link(link).unwrap().display().to_string()
}

fn open_terminal_at(path: &str) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    options.open(path)
}

fn open_shared_memory(name: &str, flags: libc::c_int) -> io::Result<File> {
    let name = CString::new(name).unwrap();
    // SAFETY: `name` is a C string, and a descriptor that the call returns is new.
    match unsafe { libc::shm_open(name.as_ptr(), flags, 0o600) } {
        -1 => Err(io::Error::last_os_error()),
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }.into()),
    }
}

fn a_named_semaphore_works() {
    let (name, created) = (c"/orc-test", libc::O_CREAT | libc::O_EXCL);
    // SAFETY: `name` is a C string, and the semaphores are used only if they have been opened.
    unsafe {
        let first = libc::sem_open(name.as_ptr(), created, 0o600, 0);
        assert_ne!(first, libc::SEM_FAILED, "{}", io::Error::last_os_error());
        let second = libc::sem_open(name.as_ptr(), 0);
        assert_ne!(second, libc::SEM_FAILED, "{}", io::Error::last_os_error());
        assert_eq!(libc::sem_post(first), 0);
        assert_eq!(libc::sem_trywait(second), 0);
        assert_eq!(libc::sem_unlink(name.as_ptr()), 0);
    }
}

#[test]
fn a_job_has_terminals_and_shared_memory_but_not_the_users() {
    if is_in_job() {
        let (mut master, terminal) = open_terminal();
        let mut reopened = open_terminal_at(&path_of_terminal(&terminal)).unwrap();
        reopened.write_all(b"hi").unwrap();
        let mut shown = [0; 2];
        master.read_exact(&mut shown).unwrap();
        assert_eq!(&shown, b"hi");
        open_terminal_at(&given("TERMINAL")).unwrap_err();
        fs::write(given("TERMINAL"), "hi").unwrap_err();

        for name in ["SHARED_FILE", "TEMPORARY_FILE"] {
            fs::read(given(name)).unwrap_err();
            fs::write(given(name), "changed").unwrap_err();
            fs::remove_file(given(name)).unwrap_err();
        }
        let name = given("SHARED_FILE").replace("/dev/shm", "");
        open_shared_memory(&name, libc::O_RDONLY).unwrap_err();
        let mut own = open_shared_memory(&name, libc::O_RDWR | libc::O_CREAT).unwrap();
        own.write_all(b"own").unwrap();
        let reopened = open_shared_memory(&name, libc::O_RDONLY).unwrap();
        assert_eq!(io::read_to_string(reopened).unwrap(), "own");
        a_named_semaphore_works();
        return;
    }
    let ws = Workspace::lone();
    let (_master, terminal) = open_terminal();
    let files = ["/dev/shm", "/tmp"].map(|at| tempfile::NamedTempFile::new_in(at).unwrap());
    let values = [
        ("TERMINAL", path_of_terminal(&terminal)),
        ("SHARED_FILE", files[0].path().display().to_string()),
        ("TEMPORARY_FILE", files[1].path().display().to_string()),
    ];
    run_in_job(&ws, Refusal::Ubuntu, &values);
    for file in files {
        assert_eq!(fs::read(file.path()).unwrap(), b"");
    }
}

#[test]
fn without_a_notifier_orc_runs_jobs_only_on_an_open_network() {
    if is_in_job() {
        assert_eq!(greeting(&given("SERVER")).unwrap(), "hello");
        open_terminal();
        return;
    }
    let ws = Workspace::lone();
    ws.orc("task add Try").succeeds();
    ws.command("run")
        .without_namespaces(Refusal::DockerWithoutNotifier)
        .run()
        .fails()
        .says("seccomp")
        .says("network = \"open\"");
    assert_eq!(ws.state("t-1"), "open");
    assert!(ws.attempts().is_empty());

    let values = [("SERVER", greeter("127.0.0.1:0").to_string())];
    for refusal in [Refusal::DockerWithoutNotifier, Refusal::Docker] {
        let ws = Workspace::lone();
        run_in_job(ws.config("sandbox.network = 'open'"), refusal, &values);
    }
}
