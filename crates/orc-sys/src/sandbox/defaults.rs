//! What every sandbox hides and allows, unless the configuration says more.

use std::path::PathBuf;

use orc_ecosystem::CacheEntry;

use crate::files;
use crate::host::Host;

/// The variables that no job gets, whether or not the sandbox is on.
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

/// The variables that point to a socket. A job gets one only if it may connect to that socket.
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

/// The sockets through which the C library looks up users. Those of nscd and systemd-resolved are
/// left out, because they would send a job's queries to DNS.
pub const SYSTEM_SOCKETS: &[&str] = &["/run/systemd/userdb", "/var/lib/sss/pipes"];

/// A folder that holds credentials, among other things.
struct CredentialFolder {
    /// The variable that names the folder.
    variable: &'static str,
    /// Where the folder is otherwise, relative to the home folder.
    default: &'static str,
    /// The entries of the folder that are credentials.
    entries: &'static [&'static str],
}

const CREDENTIAL_FOLDERS: &[CredentialFolder] = &[
    CredentialFolder {
        variable: "HOME",
        default: "",
        entries: &[
            ".ssh",
            ".gnupg",
            ".netrc",
            ".git-credentials",
            ".aws",
            ".azure",
            ".kube",
            ".pypirc",
            ".password-store",
        ],
    },
    CredentialFolder {
        variable: "XDG_CONFIG_HOME",
        default: ".config",
        entries: &["gh", "hub", "glab-cli", "tea", "gcloud", "git/credentials"],
    },
    CredentialFolder {
        variable: "XDG_DATA_HOME",
        default: ".local/share",
        entries: &["keyrings", "forgejo-cli"],
    },
    CredentialFolder {
        variable: "CARGO_HOME",
        default: ".cargo",
        entries: &["credentials", "credentials.toml"],
    },
    CredentialFolder {
        variable: "DOCKER_CONFIG",
        default: ".docker",
        entries: &["config.json"],
    },
];

/// The variables that name a folder which is hidden as a whole.
const CREDENTIAL_VARIABLES: &[&str] = &["GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GNUPGHOME"];

/// Returns the paths at which the user may have credentials.
pub fn credentials(host: &Host) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for known in CREDENTIAL_FOLDERS {
        if let Some(folder) = host.folder(known.variable, known.default) {
            paths.extend(known.entries.iter().map(|entry| folder.join(entry)));
        }
    }
    for variable in CREDENTIAL_VARIABLES {
        if let Some(folder) = host.var(variable) {
            paths.push(folder.into());
        }
    }
    paths
}

/// Returns the caches of all known package managers.
///
/// A cache that is missing is created if its program is installed, as a job could not create it.
pub fn caches(host: &Host) -> Vec<PathBuf> {
    let mut paths = Vec::new();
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
