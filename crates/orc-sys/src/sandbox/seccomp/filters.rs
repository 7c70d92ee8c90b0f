//! Lists the system calls that a job is refused, and those that its supervisor answers.

use libc::{
    AF_NETLINK, AF_UNIX, AT_FDCWD, EAFNOSUPPORT, EBUSY, ENOPROTOOPT, ENOSYS, EOPNOTSUPP, EPERM,
    MSG_FASTOPEN, O_ACCMODE, O_CLOEXEC, O_EXCL, O_NOCTTY, O_NOFOLLOW, O_NONBLOCK, O_RDWR,
    SOL_SOCKET, c_int, c_long,
};

use super::bpf::Action::{Allow, Fail, Notify, Skip};
use super::bpf::Rule;

/// The kernel's `O_LARGEFILE`, which musl adds to each `open`. glibc defines it as 0.
const LARGE_FILE: c_int = if cfg!(target_arch = "x86_64") {
    0o100_000
} else {
    0o400_000
};

/// Returns the rules for a job that shares the machine's network, where no notifier is free.
pub fn open_network() -> Vec<Rule> {
    vec![
        // io_uring opens and connects sockets without a system call that a filter could see.
        Rule::new(libc::SYS_io_uring_setup, Fail(ENOSYS)),
        // These two type into a terminal.
        Rule::new(libc::SYS_ioctl, Fail(EPERM)).if_equal(1, libc::TIOCSTI as c_int),
        Rule::new(libc::SYS_ioctl, Fail(EPERM)).if_equal(1, libc::TIOCLINUX as c_int),
        // The user's keyrings hold secrets, such as Kerberos tickets.
        Rule::new(libc::SYS_keyctl, Fail(ENOSYS)),
        Rule::new(libc::SYS_add_key, Fail(ENOSYS)),
        Rule::new(libc::SYS_request_key, Fail(ENOSYS)),
        // A process may change only its own limits. With a limit on CPU time, a job could kill any
        // process of the user's, including the supervisor that is to end it.
        Rule::new(libc::SYS_prlimit64, Allow).if_equal(0, 0),
        Rule::new(libc::SYS_prlimit64, Allow).if_null(2),
        Rule::new(libc::SYS_prlimit64, Fail(EPERM)),
    ]
}

/// Returns the rules for a job in namespaces. No namespace separates the user's keyrings, or the
/// sockets that lead from a virtual machine to its host.
pub fn in_namespaces() -> Vec<Rule> {
    let mut rules = open_network();
    rules.push(Rule::new(libc::SYS_socket, Fail(EAFNOSUPPORT)).if_equal(0, libc::AF_VSOCK));
    rules
}

/// Returns the rules for a program that gets no network at all.
pub fn no_network() -> Vec<Rule> {
    let mut rules = open_network();
    rules.extend([
        Rule::new(libc::SYS_socket, Allow).if_equal(0, AF_UNIX),
        Rule::new(libc::SYS_socket, Fail(EAFNOSUPPORT)),
        Rule::new(libc::SYS_socketpair, Allow).if_equal(0, AF_UNIX),
        Rule::new(libc::SYS_socketpair, Fail(EAFNOSUPPORT)),
    ]);
    rules
}

/// Returns the rules for a job whose supervisor answers notifications.
pub fn supervised() -> Vec<Rule> {
    let mut rules = open_network();
    rules.extend(socket_rules());
    rules.extend(file_rules());
    rules.extend([
        // The supervisor cannot read a call's arguments from a process that is not dumpable, as
        // Codex and `ssh-agent` ask to be.
        Rule::new(libc::SYS_prctl, Skip)
            .if_equal(0, libc::PR_SET_DUMPABLE)
            .if_equal(1, 0),
        // A job that has killed its supervisor could otherwise answer its own calls.
        Rule::new(libc::SYS_seccomp, Fail(EBUSY))
            .if_equal(0, libc::SECCOMP_SET_MODE_FILTER as c_int)
            .if_set(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int),
    ]);
    rules
}

fn socket_rules() -> Vec<Rule> {
    let refuse_option = |level, option, error| {
        Rule::new(libc::SYS_setsockopt, Fail(error))
            .if_equal(1, level)
            .if_equal(2, option)
    };
    vec![
        // The C library lists the machine's addresses through netlink, which stays in the kernel.
        Rule::new(libc::SYS_socket, Allow).if_equal(0, AF_NETLINK),
        Rule::new(libc::SYS_socket, Notify),
        Rule::new(libc::SYS_socketpair, Allow).if_equal(0, AF_UNIX),
        Rule::new(libc::SYS_socketpair, Fail(EAFNOSUPPORT)),
        Rule::new(libc::SYS_connect, Notify),
        Rule::new(libc::SYS_bind, Notify),
        Rule::new(libc::SYS_listen, Notify),
        Rule::new(libc::SYS_getsockname, Notify),
        // TCP Fast Open connects as it sends.
        Rule::new(libc::SYS_sendto, Fail(EOPNOTSUPP)).if_set(3, MSG_FASTOPEN),
        Rule::new(libc::SYS_sendmsg, Fail(EOPNOTSUPP)).if_set(2, MSG_FASTOPEN),
        Rule::new(libc::SYS_sendmmsg, Fail(EOPNOTSUPP)).if_set(3, MSG_FASTOPEN),
        refuse_option(libc::IPPROTO_TCP, libc::TCP_FASTOPEN_CONNECT, ENOPROTOOPT),
        // Root could otherwise take a socket off the loopback device.
        refuse_option(SOL_SOCKET, libc::SO_BINDTODEVICE, EPERM),
        refuse_option(SOL_SOCKET, libc::SO_BINDTOIFINDEX, EPERM),
    ]
}

/// Returns the rules for the calls with which C libraries reach `/dev/shm` and `/dev/pts`.
fn file_rules() -> Vec<Rule> {
    let mut rules = vec![
        Rule::new(libc::SYS_ioctl, Notify).if_equal(1, libc::TIOCGPTPEER as c_int),
        Rule::new(libc::SYS_linkat, Notify)
            .if_equal(0, AT_FDCWD)
            .if_equal(2, AT_FDCWD)
            .if_equal(4, 0),
        Rule::new(libc::SYS_unlinkat, Notify)
            .if_equal(0, AT_FDCWD)
            .if_equal(2, 0),
    ];
    rules.extend(open_rules(libc::SYS_openat, 2));
    #[cfg(target_arch = "x86_64")]
    {
        rules.push(Rule::new(libc::SYS_link, Notify));
        rules.push(Rule::new(libc::SYS_unlink, Notify));
        rules.extend(open_rules(libc::SYS_open, 1));
    }
    rules
}

/// Returns rules that match the flags of `shm_open`, `sem_open` and `openpty`. A filter cannot see
/// the path, and a notification for every `open` would slow builds down.
fn open_rules(call: c_long, flags_argument: usize) -> [Rule; 4] {
    let notify = |mask, value| Rule::new(call, Notify).if_masked(flags_argument, mask, value);
    [
        notify(O_ACCMODE | O_NOFOLLOW, O_RDWR | O_NOFOLLOW),
        notify(O_ACCMODE | O_EXCL, O_RDWR | O_EXCL),
        notify(O_ACCMODE | O_NOCTTY, O_RDWR | O_NOCTTY),
        notify(!(O_NONBLOCK | LARGE_FILE), O_NOFOLLOW | O_CLOEXEC),
    ]
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};
    use std::os::unix::net::UnixDatagram;

    use super::super::bpf;
    use super::*;

    #[test]
    fn a_thread_without_network_gets_only_unix_sockets() {
        let confined = std::thread::spawn(|| {
            bpf::install(&no_network()).unwrap();
            let tcp = TcpListener::bind("127.0.0.1:0").unwrap_err();
            let udp = UdpSocket::bind("[::1]:0").unwrap_err();
            assert_eq!(tcp.raw_os_error(), Some(EAFNOSUPPORT));
            assert_eq!(udp.raw_os_error(), Some(EAFNOSUPPORT));
            UnixDatagram::unbound().unwrap();
        });
        confined.join().unwrap();
        TcpListener::bind("127.0.0.1:0").unwrap();
    }
}
