//! Writes the Seatbelt profile of a job. It does no I/O.
//!
//! The profile denies by default, and the last rule that matches wins. Its text holds none of the
//! job's paths. They are parameters, so no character in one can change a rule.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::paths::{Access, DATA_VOLUME, Paths};
use super::ports::{PROXY_PORTS, Ports};

/// What every confined program may do, before the rules for its paths.
///
/// `(deny default)` does not cover `process-info*` and `file-link`. With the first, a job could read
/// the tokens in orc's environment. No sysctl that gives a process's arguments is readable either.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info* file-link nvram*)
(allow process-fork process-exec file-map-executable)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-read* file-clone)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "user.") (sysctl-name-prefix "security.mac.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.ipc.")
  (sysctl-name-prefix "kern.sysv.") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.bootargs") (sysctl-name "kern.boottime")
  (sysctl-name "kern.clockrate") (sysctl-name "kern.hostname") (sysctl-name "kern.hv_vmm_present")
  (sysctl-name "kern.iossupportversion") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version"))
(allow sysctl-write (sysctl-name "kern.tcsm_enable"))
(allow system-socket (socket-domain AF_UNIX))
"#;

/// The mach services of every confined program: looking up users and groups, finding the user's
/// temporary folder, and hearing of changes such as a new time zone.
///
/// No list here has the Keychain, the pasteboard, launchd, Launch Services or Apple events.
const BASIC_SERVICES: &[&str] = &[
    "com.apple.bsd.dirhelper",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
];

/// The further services of a program with a network: watching files, reading the network's settings,
/// and verifying a certificate, which Go and pip leave to the system.
const JOB_SERVICES: &[&str] = &[
    "com.apple.FSEvents",
    "com.apple.SystemConfiguration.configd",
    "com.apple.trustd.agent",
];

/// The services that resolve names, which only a job with an open network gets.
const DNS_SERVICES: &[&str] = &[
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.dnssd.service",
];

const DNS_SOCKET: &str = "/private/var/run/mDNSResponder";

/// Shared memory, semaphores and terminals. The kernel gives the extension only for a terminal that
/// this sandbox has opened, so the user's terminals stay closed.
const JOB_RULES: &str = r#"(allow ipc-posix-sem ipc-posix-shm ipc-sysv-sem ipc-sysv-shm)
(allow system-socket (socket-domain AF_ROUTE))
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

/// The devices that are of use only with a terminal of one's own. In a program that orc starts
/// without a supervisor, `/dev/tty` would be the user's.
const TERMINAL_DEVICES: &[&str] = &["/dev/ptmx", "/dev/tty"];

/// The names of a program's own open files, and the device that the loader opens at each start.
const OWN_FILES: &str = r#"(allow file-read* file-write* file-ioctl
  (subpath "/dev/fd") (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr")
  (literal "/dev/dtracehelper"))
"#;

/// Closes two ways round the rules for paths. A clone of a folder includes what is hidden in it, and
/// `F_MAKECOMPRESSED` and `F_TRANSFEREXTENTS` change a file that is open only for reading.
const LAST_RULES: &str = "\
(deny file-clone (vnode-type DIRECTORY))
(deny system-fcntl (fcntl-command 80 110))
";

const READ: &str = "file-read* file-clone";
const WRITE: &str = "file-write* file-link";

#[derive(Debug)]
pub struct Profile {
    text: String,
    /// The value of each parameter. The first is called `P0`.
    parameters: Vec<PathBuf>,
}

impl Profile {
    /// Writes the profile for `paths` and `ports`. With a `mark`, it allows a mach service of that
    /// name, which does not exist. The job's processes can be recognized by that.
    pub fn new(paths: &Paths, ports: &Ports, mark: Option<&str>) -> Self {
        let mut profile = Self {
            text: BASE.into(),
            parameters: Vec::new(),
        };
        profile.allow_services(BASIC_SERVICES);
        profile.allow_services(mark.as_slice());
        for (path, access) in &paths.files {
            profile.add_file_rules(path, *access);
        }
        for path in paths.on_the_way() {
            profile.add_path_rule("allow file-read*", "literal", path);
        }
        for path in &paths.sockets {
            profile.add_socket_rule("allow network-outbound", "remote", path);
        }
        for path in &paths.devices {
            if *ports != Ports::None || !TERMINAL_DEVICES.iter().any(|it| path == Path::new(it)) {
                profile.add_path_rule("allow file-read* file-write* file-ioctl", "subpath", path);
            }
        }
        profile.text.push_str(OWN_FILES);
        if *ports != Ports::None {
            profile.text.push_str(JOB_RULES);
            profile.allow_services(JOB_SERVICES);
        }
        profile.add_network_rules(ports);
        for path in paths.fixed() {
            profile.add_path_rule("deny file-write-unlink", "literal", path);
        }
        profile.text.push_str(LAST_RULES);
        profile
    }

    /// Returns the arguments of `sandbox-exec` that come before the program.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), (&self.text).into()];
        for (index, path) in self.parameters.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }

    fn add_file_rules(&mut self, path: &Path, access: Access) {
        let rule = match access {
            Access::Hidden => format!("deny {READ} {WRITE}"),
            Access::Readable => format!("allow {READ}"),
            Access::Writable => format!("allow {READ} {WRITE}"),
        };
        self.add_path_rule(&rule, "subpath", path);
        // A job may use the sockets in the folders that it can write.
        let verb = match access {
            Access::Hidden => "deny",
            Access::Readable => return,
            Access::Writable => "allow",
        };
        self.add_socket_rule(
            &format!("{verb} network-bind network-inbound"),
            "local",
            path,
        );
        self.add_socket_rule(&format!("{verb} network-outbound"), "remote", path);
    }

    fn add_network_rules(&mut self, ports: &Ports) {
        match ports {
            Ports::None => return,
            Ports::Open => {
                self.add_line(r#"(allow network-bind network-inbound (local ip "*:*"))"#);
                self.add_line(r#"(allow network-outbound (remote ip "*:*"))"#);
                self.add_line("(allow system-socket (socket-domain AF_SYSTEM))");
                self.add_socket_rule("allow network-outbound", "remote", Path::new(DNS_SOCKET));
                self.allow_services(DNS_SERVICES);
                self.add_port_rule("deny network-outbound", "remote", PROXY_PORTS);
            }
            Ports::LoopbackExcept(refused) => {
                self.add_line(r#"(allow network-bind (local ip "*:*"))"#);
                self.add_line(r#"(allow network-inbound (local ip "localhost:*"))"#);
                // UDP is left out, because a program on this machine may pass DNS queries on.
                self.add_line(r#"(allow network-outbound (remote tcp "localhost:*"))"#);
                self.add_port_rule("deny network-outbound", "remote", refused.iter().copied());
            }
        }
        self.add_port_rule("deny network-bind", "local", PROXY_PORTS);
    }

    /// Adds a rule for TCP `ports` of this machine. Seatbelt knows no ranges of them.
    fn add_port_rule(&mut self, rule: &str, end: &str, ports: impl Iterator<Item = u16>) {
        let filters = ports.map(|port| format!(r#"({end} tcp "localhost:{port}")"#));
        self.add_rule(rule, filters.collect());
    }

    fn allow_services(&mut self, names: &[&str]) {
        let filters = names.iter().map(|it| format!(r#"(global-name "{it}")"#));
        self.add_rule("allow mach-lookup", filters.collect());
    }

    fn add_path_rule(&mut self, rule: &str, filter: &str, path: &Path) {
        let names = self.names_of(path);
        let filters = names.iter().map(|name| format!("({filter} {name})"));
        self.add_rule(rule, filters.collect());
    }

    fn add_socket_rule(&mut self, rule: &str, end: &str, path: &Path) {
        let names = self.names_of(path);
        let filter = |name| format!("({end} unix-socket (subpath {name}))");
        self.add_rule(rule, names.iter().map(filter).collect());
    }

    /// Adds nothing if there are no `filters`, because such a rule would apply to everything.
    fn add_rule(&mut self, rule: &str, filters: Vec<String>) {
        if !filters.is_empty() {
            self.add_line(&format!("({rule} {})", filters.join(" ")));
        }
    }

    fn add_line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Returns the parameters for `path` and for its name on the data volume.
    fn names_of(&mut self, path: &Path) -> Vec<String> {
        let mut names = vec![self.parameter(path)];
        if let Ok(relative) = path.strip_prefix("/")
            && relative != Path::new("")
        {
            names.push(self.parameter(&Path::new(DATA_VOLUME).join(relative)));
        }
        names
    }

    fn parameter(&mut self, path: &Path) -> String {
        let index = match self.parameters.iter().position(|known| known == path) {
            Some(index) => index,
            None => {
                self.parameters.push(path.to_owned());
                self.parameters.len() - 1
            }
        };
        format!(r#"(param "P{index}")"#)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(tree: &str) -> Paths {
        let mut paths = Paths::default();
        paths.add(format!("{tree}/conf/key").into(), Access::Hidden);
        paths.add(tree.into(), Access::Writable);
        paths.add("/Users/me/.cargo/bin".into(), Access::Readable);
        paths.add("/Users/me".into(), Access::Hidden);
        paths.add("/dev".into(), Access::Hidden);
        paths.devices = vec!["/dev/null".into(), "/dev/tty".into()];
        paths
    }

    /// Returns whether the last rule for `operation` that matches `path` allows it.
    fn allows(profile: &Profile, operation: &str, path: &str) -> bool {
        let mut is_allowed = false;
        for line in profile.text.lines() {
            let (head, filters) = line.split_once(" (").unwrap_or((line, ""));
            let covers = |word: &str| match word.strip_suffix('*') {
                Some(start) => operation.starts_with(start),
                None => operation == word,
            };
            if !line.ends_with(')') || !head.trim_end_matches(')').split(' ').any(covers) {
                continue;
            }
            let mut parameters = profile.parameters.iter().enumerate();
            let matches = parameters.any(|(index, value)| {
                let has = |filter| filters.contains(&format!(r#"{filter} (param "P{index}")"#));
                (has("subpath") && Path::new(path).starts_with(value))
                    || (has("literal") && Path::new(path) == value)
            });
            if matches || filters.is_empty() {
                is_allowed = head.starts_with("(allow");
            }
        }
        is_allowed
    }

    #[test]
    fn the_nearest_rule_for_a_path_wins_under_both_of_its_names() {
        let profile = Profile::new(&paths("/Users/me/tree"), &Ports::None, None);
        for (operation, path, expected) in [
            ("file-read-data", "/usr/bin/git", true),
            ("file-write-data", "/usr/local/bin/git", false),
            ("file-read-data", "/Users/me/.npmrc", false),
            ("file-clone", "/Users/me/.npmrc", false),
            ("file-read-metadata", "/Users/me/.cargo", true),
            ("file-read-data", "/Users/me/.cargo/credentials", false),
            ("file-read-data", "/Users/me/.cargo/bin/cargo", true),
            ("file-link", "/Users/me/.cargo/bin/cargo", false),
            ("file-write-unlink", "/Users/me/tree/a", true),
            ("file-read-data", "/Users/me/tree/conf/key", false),
            ("file-write-unlink", "/Users/me/tree/conf/key", false),
            ("file-write-unlink", "/Users/me/tree/conf", false),
            ("file-write-unlink", "/Users/me/tree", false),
            ("network-outbound", "/Users/me/tree/a.sock", true),
            ("network-outbound", "/Users/me/.docker/docker.sock", false),
            ("network-outbound", DNS_SOCKET, false),
            ("file-write-data", "/dev/null", true),
            ("file-read-data", "/dev/tty", false),
            ("file-read-data", "/dev/ttys001", false),
        ] {
            for path in [path, &format!("{DATA_VOLUME}{path}")] {
                let is_allowed = allows(&profile, operation, path);
                assert_eq!(is_allowed, expected, "{operation} {path}");
            }
        }
    }

    #[test]
    fn a_path_cannot_change_the_text() {
        let profile = |tree| Profile::new(&paths(tree), &Ports::Open, None);
        let odd = profile("/Users/me/x\")) (allow default)\n");
        assert_eq!(odd.text, profile("/Users/me/x").text);
        assert!(odd.text.starts_with("(version 1)\n(deny default)\n"));
        assert_eq!(odd.text.matches('(').count(), odd.text.matches(')').count());
        let arguments = odd.arguments();
        assert_eq!(arguments[2], "-DP0=/Users/me");
        assert_eq!(arguments.len(), odd.parameters.len() + 3);
    }

    #[test]
    fn only_an_open_network_has_dns_udp_and_other_hosts() {
        let profile = |ports| Profile::new(&Paths::default(), &ports, Some("orc.job.1"));
        let limited = profile(Ports::LoopbackExcept([5432].into()));
        let mut outbound = Vec::from_iter(limited.text.lines());
        outbound.retain(|line| line.contains("network-outbound"));
        let expected = [
            r#"(allow network-outbound (remote tcp "localhost:*"))"#,
            r#"(deny network-outbound (remote tcp "localhost:5432"))"#,
        ];
        assert_eq!(outbound, expected);
        assert!(!limited.text.contains("dnssd"));
        assert!(limited.text.contains(r#"(global-name "orc.job.1")"#));
        assert!(!profile(Ports::None).text.contains("network-"));
        assert!(allows(
            &profile(Ports::Open),
            "network-outbound",
            DNS_SOCKET
        ));
    }

    #[test]
    fn a_program_without_a_mark_does_not_get_every_service() {
        let profile = Profile::new(&Paths::default(), &Ports::None, None);
        let mut lookups = Vec::from_iter(profile.text.lines());
        lookups.retain(|line| line.contains("mach-lookup"));
        assert_eq!(lookups.len(), 1);
        assert_eq!(lookups[0].matches("global-name").count(), 4);
    }
}
