//! Confines workers, `setup`, checks, and git in their trees.

mod defaults;
#[cfg(target_os = "linux")]
mod landlock;
mod rules;

use std::path::{Path, PathBuf};

use orc_model::config;
use orc_model::error::{Code, Error, Result};
use orc_model::names::STATE;

#[cfg(target_os = "linux")]
pub use self::landlock::confined;
#[cfg(target_os = "linux")]
pub use self::landlock::support;
pub use self::rules::Rules;
use crate::files;
use crate::host::{Env, Host};

/// What the kernel enforces, beyond reading and writing files.
#[derive(Clone, Copy, Debug)]
pub struct Support {
    /// Landlock's ABI version.
    pub version: i32,
    pub truncation: bool,
    /// Signals to other processes, and abstract unix sockets.
    pub scopes: bool,
    /// Unix sockets that have a path.
    pub sockets: bool,
}

#[cfg(not(target_os = "linux"))]
pub fn support() -> Result<Support, String> {
    Err("orc's sandbox needs Linux".into())
}

#[cfg(not(target_os = "linux"))]
pub fn confined<T: Send>(
    _: &Rules,
    _: impl FnOnce() -> std::io::Result<T> + Send,
) -> std::io::Result<T> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// What holds for every job of a workspace.
#[derive(Debug, Default)]
pub struct Sandbox {
    /// `None` when the sandbox is off.
    rules: Option<Rules>,
    env: Env,
    root: PathBuf,
}

impl Sandbox {
    /// Makes the sandbox for the workspace at `root`. `private` are the folders of its repos and of its store.
    pub fn new(
        host: &Host,
        settings: &config::Sandbox,
        root: &Path,
        private: Vec<PathBuf>,
    ) -> Result<Self> {
        let expanded = |paths: &[String]| {
            paths
                .iter()
                .filter_map(|path| expand(host, root, path))
                .collect::<Vec<_>>()
        };
        let mut env = host.env.clone();
        env.retain(|name, _| !defaults::SECRETS.iter().any(|secret| name == secret));
        if !settings.enabled {
            return Ok(Self {
                rules: None,
                env,
                root: root.into(),
            });
        }
        support().map_err(unavailable)?;

        let sockets = expanded(&settings.sockets);
        env.retain(|name, value| {
            let is_allowed = sockets
                .iter()
                .any(|socket| value.to_string_lossy().contains(&*socket.to_string_lossy()));
            is_allowed
                || !defaults::SOCKET_VARIABLES
                    .iter()
                    .any(|variable| name == variable)
        });
        let mut own = private;
        // A workspace that is the home folder also holds the user's toolchains.
        let holds_home = host
            .home()
            .and_then(|home| home.canonicalize().ok())
            .is_some_and(|home| home.starts_with(root));
        own.push(if holds_home {
            root.join(STATE)
        } else {
            root.into()
        });
        let on_path = std::env::split_paths(host.var("PATH").unwrap_or_default());
        // A commit may have made such a folder a symlink to what is hidden.
        let tools =
            on_path.filter(|folder| files::is_plain_folder(root, folder) && !own.contains(folder));

        let mut rules = Rules::default();
        rules
            .read(tools)
            .read(expanded(&settings.readable))
            .read([&host.exe]);
        rules
            .hide(own)
            .hide([host.state_home()?])
            .hide(defaults::credentials(host))
            .hide(expanded(&settings.hidden));
        let writable = expanded(&settings.writable);
        // A rule needs something to hold on to, and a tool's cache may not exist before its first use.
        writable
            .iter()
            .filter(|path| !path.exists())
            .for_each(|path| drop(files::create_dir(path)));
        rules
            .write(defaults::caches(host))
            .write(writable)
            .device(defaults::DEVICES);
        rules.connect(defaults::SYSTEM_SOCKETS).connect(sockets);
        Ok(Self {
            rules: Some(rules),
            env,
            root: root.into(),
        })
    }

    /// The user's environment, without what no job should have.
    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn is_on(&self) -> bool {
        self.rules.is_some()
    }

    /// The rules that a job starts from.
    pub fn rules(&self) -> Option<Rules> {
        self.rules.clone()
    }

    /// The scripts in the workspace that a configured command starts, as in `python3 /src/app/agent.py`.
    pub fn scripts(&self, argv: &[String]) -> Vec<PathBuf> {
        let is_shell = argv.len() > 2 && argv[..2] == ["sh", "-c"];
        let words = if is_shell {
            shlex::split(&argv[2]).unwrap_or_default()
        } else {
            argv.to_vec()
        };
        let paths = words
            .iter()
            .filter(|word| !word.starts_with('-'))
            .take(3)
            .map(Path::new)
            .filter(|path| path.is_absolute());
        paths
            .filter_map(|path| path.canonicalize().ok())
            .filter(|path| path.starts_with(&self.root) && path.is_file())
            .collect()
    }
}

pub fn unavailable(why: String) -> Error {
    Error::usage(
        Code::NoSandbox,
        format!("there is no sandbox on this machine: {why}"),
    )
    .hint(
        "to run agents with all your own rights, set `enabled = false` under [sandbox] in orc.toml",
    )
}

/// A configured path, which may begin with `~` or a variable. It is `None` where that has no value.
fn expand(host: &Host, root: &Path, path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first.strip_prefix('$') {
        _ if first == "~" => host.home()?,
        Some(variable) => Path::new(host.var(variable.trim_matches(['{', '}']))?),
        None => return Some(root.join(path)),
    };
    Some(if rest.is_empty() {
        start.into()
    } else {
        start.join(rest)
    })
}
