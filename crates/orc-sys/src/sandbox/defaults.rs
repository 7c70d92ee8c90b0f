//! What every sandbox hides and allows, unless the configuration says more.

use std::path::PathBuf;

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

/// The programs that use a cache, the variable that moves it, where it is otherwise, and the parts of it that hold
/// only packages. A part that begins with a dot is a file.
type Cache = (
    &'static [&'static str],
    &'static str,
    &'static str,
    &'static [&'static str],
);

const CACHES: &[Cache] = &[
    (
        &["cargo"],
        "CARGO_HOME",
        ".cargo",
        &["registry", "git", ".package-cache", ".package-cache-mutate"],
    ),
    (&["npm"], "npm_config_cache", ".npm", &["_cacache", "_logs"]),
    (&["pnpm"], "PNPM_HOME", ".local/share/pnpm", &["store"]),
    (&["pnpm"], "XDG_CACHE_HOME", ".cache", &["pnpm/metadata"]),
    (&["yarn"], "XDG_CACHE_HOME", ".cache", &["yarn"]),
    (
        &["yarn"],
        "YARN_GLOBAL_FOLDER",
        ".yarn/berry",
        &["cache", "metadata"],
    ),
    (&["bun"], "BUN_INSTALL", ".bun", &["install/cache"]),
    (
        &["pip", "pip3", "python3"],
        "XDG_CACHE_HOME",
        ".cache",
        &["pip"],
    ),
    (&["uv"], "XDG_CACHE_HOME", ".cache", &["uv"]),
    (
        &["poetry"],
        "XDG_CACHE_HOME",
        ".cache",
        &["pypoetry/cache", "pypoetry/artifacts"],
    ),
    (&["go"], "XDG_CACHE_HOME", ".cache", &["go-build"]),
    (&["go"], "GOPATH", "go", &["pkg/mod", "pkg/sumdb"]),
    (&["mvn"], "MAVEN_USER_HOME", ".m2", &["repository"]),
    (&["composer"], "XDG_CACHE_HOME", ".cache", &["composer"]),
    (&["dotnet"], "HOME", "", &[".nuget/packages/"]),
    (&["ccache"], "XDG_CACHE_HOME", ".cache", &["ccache"]),
];

/// The caches of the package managers that are installed. Each is made if need be, as a job could not make it.
pub fn caches(host: &Host) -> Vec<PathBuf> {
    // POSIX semaphores and shared memory live here.
    let mut paths = vec![PathBuf::from("/dev/shm")];
    for (programs, variable, default, parts) in CACHES {
        let Some(folder) = host.folder(variable, default) else {
            continue;
        };
        for (part, path) in parts.iter().map(|part| (part, folder.join(part))) {
            if !path.exists()
                && programs
                    .iter()
                    .any(|program| host.find(program, &folder).is_some())
            {
                let is_file = part.starts_with('.') && !part.ends_with('/');
                let _ = if is_file {
                    files::write(&path, "")
                } else {
                    files::create_dir(&path)
                };
            }
            paths.push(path);
        }
    }
    paths
}
