//! What every sandbox hides and allows, unless the configuration says more.

use std::path::PathBuf;

use orc_ecosystem::toolchains::{self, Format};

use super::home::layout::UserHome;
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

/// The variables that may name a compiler or a shell by its path.
pub const PROGRAM_VARIABLES: &[&str] = &["AR", "CC", "CXX", "RUSTC", "SHELL"];

/// The folders for temporary files. With namespaces, each job has empty ones to write to.
pub const SCRATCH_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// The folders in which daemons have their sockets. WSL shares the last two between its
/// distributions, for Docker Desktop and the display. A job's supervisor cannot list those sockets,
/// because they were bound under other paths.
pub const SOCKET_FOLDERS: &[&str] = &["/run", "/var/run", "/mnt/wsl", "/mnt/wslg"];

/// Returns the machine's folders of which a job sees only what is granted.
pub fn shared_folders() -> Vec<PathBuf> {
    let folders = SCRATCH_FOLDERS.iter().chain(SOCKET_FOLDERS);
    folders.map(PathBuf::from).collect()
}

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
            ".gitconfig",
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
        entries: &[
            "gh",
            "hub",
            "glab-cli",
            "tea",
            "gcloud",
            "git/credentials",
            "git/config",
        ],
    },
    CredentialFolder {
        variable: "XDG_DATA_HOME",
        default: ".local/share",
        entries: &["keyrings", "forgejo-cli"],
    },
    CredentialFolder {
        variable: "DOCKER_CONFIG",
        default: ".docker",
        entries: &["config.json"],
    },
];

/// The variables that name a file or a folder which is hidden as a whole.
const CREDENTIAL_VARIABLES: &[&str] = &[
    "GH_CONFIG_DIR",
    "GIT_CONFIG_GLOBAL",
    "GLAB_CONFIG_DIR",
    "GNUPGHOME",
];

/// On WSL, this holds the user's other home folder, with its browser profiles.
const WINDOWS_HOMES: &str = "/mnt/c/Users";

/// Returns the paths at which the user may have credentials: those above, and each file of a
/// toolchain that holds nothing else.
pub fn credentials(host: &Host) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(WINDOWS_HOMES)];
    let home = UserHome::of(host);
    for file in toolchains::all(|toolchain| toolchain.settings) {
        if file.format == Format::Credentials {
            paths.extend(home.locate(file.path));
        }
    }
    for known in CREDENTIAL_FOLDERS {
        if let Some(folder) = host.folder(known.variable, known.default) {
            paths.extend(known.entries.iter().map(|entry| folder.join(entry)));
        }
    }
    for variable in CREDENTIAL_VARIABLES {
        // `/dev/null` is the usual way to have no such file.
        if let Some(folder) = host.var(variable).filter(|path| *path != "/dev/null") {
            paths.push(folder.into());
        }
    }
    paths
}
