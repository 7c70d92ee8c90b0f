//! Reports what the sandbox enforces on this machine.

use orc_model::config::{Config, NetworkSetting};
use orc_sys::host::Host;
use orc_sys::probe;
use orc_sys::sandbox::{self, Isolation, Support};

use super::finding::{Verdict, good, warn};

const ALLOW_NAMESPACES: &str = "allow unprivileged user namespaces; on Ubuntu, run \
     `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`";

const UPGRADE_KERNEL: &str = "upgrade to Linux 6.12 or later";

const LIMIT_NETWORK: &str =
    "list the hosts that jobs need in `sandbox.network`, in place of \"open\"";

/// Something that a sandbox may or may not confine.
struct Access {
    name: &'static str,
    is_confined: bool,
    /// What would confine it.
    hint: &'static str,
}

pub(super) fn check(host: &Host, config: Option<&Config>) -> Verdict {
    if config.is_some_and(|config| !config.sandbox.enabled) {
        return warn(
            "it is off: workers and checks have all your rights",
            "remove `enabled = false` under [sandbox]",
        );
    }
    let is_network_open = config.is_some_and(|it| it.sandbox.network == NetworkSetting::Open);
    // Only the error matters here: this machine may be unable to limit the network.
    sandbox::isolation(is_network_open)?;
    let support = sandbox::support().map_err(sandbox::unavailable)?;
    probe::prove(host, is_network_open)?;
    let (message, hint) = describe(support, is_network_open);
    let message = format!("{message}. A trial job confirmed it");
    match hint {
        None => good(message),
        Some(hint) => warn(message, hint),
    }
}

/// Returns what is confined and what is not, and the hint for the first thing that is not.
fn describe(support: Support, is_network_open: bool) -> (String, Option<&'static str>) {
    let helped_by = match support.isolation {
        Isolation::Namespaces => "with namespaces",
        Isolation::Seccomp => "with seccomp and without namespaces",
        Isolation::FilesOnly => "without namespaces or seccomp",
        Isolation::Seatbelt => return describe_seatbelt(is_network_open),
    };
    let (confined, open): (Vec<Access>, Vec<Access>) = accesses(support, is_network_open)
        .into_iter()
        .partition(|access| access.is_confined);
    let list = |accesses: &[Access]| {
        let names: Vec<&str> = accesses.iter().map(|access| access.name).collect();
        names.join("; ")
    };
    let version = support.version;
    let mut message = format!(
        "Landlock ABI {version}, {helped_by}, confines {}",
        list(&confined)
    );
    if !open.is_empty() {
        message.push_str(&format!(". It leaves open {}", list(&open)));
    }
    (message, open.first().map(|access| access.hint))
}

/// Like [`describe`], on macOS. Only an open network has a hint, since no setting closes the rest.
fn describe_seatbelt(is_network_open: bool) -> (String, Option<&'static str>) {
    let confined = "reading and writing files; truncating files; changing permissions and \
                    timestamps; unix sockets; terminals; signals; system services";
    if is_network_open {
        let open = "the network, loopback included; shared memory";
        let message = format!("Seatbelt confines {confined}. It leaves open {open}");
        return (message, Some(LIMIT_NETWORK));
    }
    let open = "ports of this machine that begin to listen after a job has started; a job's own \
                ports; requests that macOS makes to verify a certificate; shared memory";
    let message = format!("Seatbelt confines {confined}; the network. It leaves open {open}");
    (message, None)
}

fn accesses(support: Support, is_network_open: bool) -> Vec<Access> {
    let has_namespaces = support.isolation == Isolation::Namespaces;
    let is_isolated = support.isolation != Isolation::FilesOnly;
    let access = |name, is_confined, hint| Access {
        name,
        is_confined,
        hint,
    };
    vec![
        access("reading and writing files", true, ""),
        access(
            "the network, loopback included",
            !is_network_open,
            LIMIT_NETWORK,
        ),
        access(
            "unix sockets",
            is_isolated || support.sockets,
            ALLOW_NAMESPACES,
        ),
        access("terminals and shared memory", is_isolated, ALLOW_NAMESPACES),
        access(
            "truncating files",
            has_namespaces || support.truncation,
            ALLOW_NAMESPACES,
        ),
        access(
            "changing permissions and timestamps",
            has_namespaces,
            ALLOW_NAMESPACES,
        ),
        access(
            "the names of hidden files",
            has_namespaces,
            ALLOW_NAMESPACES,
        ),
        access(
            "hidden paths below writable ones",
            has_namespaces,
            ALLOW_NAMESPACES,
        ),
        access("signals", support.scopes, UPGRADE_KERNEL),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what is left open on Linux 6.8, with the hint.
    fn left_open(isolation: Isolation, is_network_open: bool) -> (String, &'static str) {
        let support = Support {
            isolation,
            version: 4,
            truncation: true,
            scopes: false,
            sockets: false,
        };
        let (message, hint) = describe(support, is_network_open);
        let (_, open) = message.split_once("It leaves open ").unwrap();
        (open.to_owned(), hint.unwrap())
    }

    #[test]
    fn the_report_names_what_is_left_open_and_how_to_close_it() {
        assert_eq!(
            left_open(Isolation::Namespaces, false),
            ("signals".into(), UPGRADE_KERNEL)
        );
        assert_eq!(
            left_open(Isolation::Namespaces, true),
            (
                "the network, loopback included; signals".into(),
                LIMIT_NETWORK
            )
        );
        let (open, hint) = left_open(Isolation::Seccomp, false);
        assert!(open.starts_with("changing permissions"), "{open}");
        assert_eq!(hint, ALLOW_NAMESPACES);
    }
}
