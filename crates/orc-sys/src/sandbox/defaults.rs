//! What every sandbox hides and allows, unless the configuration says more.

use std::path::PathBuf;

use orc_ecosystem::CacheEntry;

use crate::files;
use crate::host::Host;

/// Taken out of every job's environment, whether or not the sandbox is on.
pub const SECRETS: &[&str] = &[
    "BITBUCKET_TOKEN",
    "CI_JOB_TOKEN",
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_PAT",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
    "GIT_ASKPASS",
    "GLAB_TOKEN",
    "NOMAD_CLIENT_KEY",
    "NOMAD_TOKEN",
    "SSH_ASKPASS",
];

pub const SOCKET_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "SSH_AUTH_SOCK",
    "TMUX",
];

pub const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

/// Where the C library looks up hosts and users.
pub const SYSTEM_SOCKETS: &[&str] = &[
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/var/lib/sss/pipes",
];

pub fn credentials(host: &Host) -> Vec<PathBuf> {
    let under = |variable, default, names: &[&str]| {
        let folder = host.folder(variable, default);
        names
            .iter()
            .filter_map(|name| Some(folder.as_ref()?.join(name)))
            .collect::<Vec<_>>()
    };
    let in_home = [
        ".ssh",
        ".gnupg",
        ".netrc",
        ".git-credentials",
        ".aws",
        ".azure",
        ".kube",
        ".pypirc",
        ".password-store",
    ];
    [
        under("HOME", "", &in_home),
        under(
            "XDG_CONFIG_HOME",
            ".config",
            &["gh", "hub", "glab-cli", "tea", "gcloud", "git/credentials"],
        ),
        under(
            "XDG_DATA_HOME",
            ".local/share",
            &["keyrings", "forgejo-cli"],
        ),
        under("CARGO_HOME", ".cargo", &["credentials", "credentials.toml"]),
        under("DOCKER_CONFIG", ".docker", &["config.json"]),
        ["GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GNUPGHOME"]
            .iter()
            .filter_map(|name| host.var(name))
            .map(PathBuf::from)
            .collect(),
    ]
    .concat()
}

/// Returns the caches of all known package managers.
///
/// A cache that is missing is created if its program is installed, as a job could not create it.
pub fn caches(host: &Host) -> Vec<PathBuf> {
    // POSIX semaphores and shared memory live here.
    let mut paths = vec![PathBuf::from("/dev/shm")];
    for cache in orc_ecosystem::package_caches() {
        let Some(folder) = host.folder(cache.variable, cache.default_folder) else {
            continue;
        };
        let is_installed = |program: &&str| host.find(program, &folder).is_some();
        for entry in cache.entries {
            let path = folder.join(entry.path());
            if !path.exists() && cache.programs.iter().any(is_installed) {
                let _ = match entry {
                    CacheEntry::File(_) => files::write(&path, ""),
                    CacheEntry::Folder(_) => files::create_dir(&path),
                };
            }
            paths.push(path);
        }
    }
    paths
}
