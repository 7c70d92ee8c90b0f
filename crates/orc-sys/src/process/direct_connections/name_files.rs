//! Gives a job its own `/etc/resolv.conf` and `/etc/hosts`.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::PermissionsExt;

use orc_model::sandbox::Network;
use tempfile::NamedTempFile;

const HOSTS: &str = "/etc/hosts";

/// Covers the machine's files in this process's mounts, so that the job asks `resolver` for every
/// name but its own.
pub fn replace(network: &Network, resolver: Ipv4Addr) -> io::Result<()> {
    let mut hosts = String::new();
    for (address, name) in own_names(network) {
        hosts.push_str(&format!("{address} {name}\n"));
    }
    // The machine's search domains apply when the proxy looks a name up.
    cover(
        "/etc/resolv.conf",
        &format!("nameserver {resolver}\nsearch .\n"),
    )?;
    cover(HOSTS, &hosts)
}

/// Returns the names that stand for the job's own loopback, each with its address.
pub fn own_names(network: &Network) -> Vec<(IpAddr, String)> {
    let hosts = fs::read_to_string(HOSTS).unwrap_or_default();
    let host_name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    loopback_names(&hosts, host_name.trim(), network)
}

/// Returns the machine's own name and those that `hosts` puts on the loopback, unless a rule names
/// them. Such a name means the machine, and not the job.
fn loopback_names(hosts: &str, host_name: &str, network: &Network) -> Vec<(IpAddr, String)> {
    let mut names = Vec::new();
    for line in hosts.lines() {
        let mut words = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        if let Some(Ok(address)) = words.next().map(str::parse::<IpAddr>)
            && address.is_loopback()
        {
            names.extend(words.map(|name| (address, name.to_ascii_lowercase())));
        }
    }
    for wanted in ["localhost".to_owned(), host_name.to_ascii_lowercase()] {
        if !wanted.is_empty() && !names.iter().any(|(_, name)| *name == wanted) {
            names.push((Ipv4Addr::LOCALHOST.into(), wanted));
        }
    }
    names.retain(|(_, name)| name == "localhost" || !network.names_host(name));
    names
}

/// Mounts a file with `content` over `path`.
fn cover(path: &str, content: &str) -> io::Result<()> {
    // The mount outlives the file's name, which is removed on return.
    let mut file = NamedTempFile::new_in("/dev/shm")?;
    file.write_all(content.as_bytes())?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o444))?;
    Ok(rustix::mount::mount_bind(file.path(), path)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_the_loopback_names_that_no_rule_has() {
        let hosts = "127.0.0.1 localhost App.test mirror.test # old.test\n10.0.0.5 box db.test\n";
        let network = Network {
            allowed: vec!["mirror.test:81".parse().unwrap(), "81".parse().unwrap()],
            ..Network::default()
        };
        let names = loopback_names(hosts, "box", &network);
        let names: Vec<_> = names.iter().map(|(_, name)| name.as_str()).collect();
        assert_eq!(names, ["localhost", "app.test", "box"]);
    }
}
