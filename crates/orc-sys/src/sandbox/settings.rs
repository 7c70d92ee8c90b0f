//! Builds a workspace's sandbox from the defaults and the configuration.

use std::env::split_paths;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::{self, NamedHost};
use orc_model::config::{self, NetworkSetting};
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::sandbox::Network;

use super::home::{
    self, Boundaries, HomeFile, HomeLink, Registries, RegistryCredentials, UserHome, VisiblePaths,
};
use super::{Rules, defaults, isolation};
use crate::files;
use crate::host::{Env, Host};

/// The rules and the environment that every job of a workspace starts from.
#[derive(Debug, Default)]
pub struct Sandbox {
    /// The rules, or `None` if the sandbox is off.
    rules: Option<Rules>,
    env: Env,
    withheld: Env,
    root: PathBuf,
    user_home: UserHome,
    boundaries: Boundaries,
    registries: Registries,
    links: Vec<HomeLink>,
}

impl Sandbox {
    /// Builds the sandbox for the workspace at `root`. `private` are the folders of its repos and
    /// of its store.
    ///
    /// It also creates the writable folders that are missing.
    pub fn new(
        host: &Host,
        settings: &config::Sandbox,
        root: &Path,
        private: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut env = host.env.clone();
        for secret in defaults::SECRETS {
            env.remove(OsStr::new(secret));
        }
        let mut sandbox = Self {
            env,
            root: root.into(),
            ..Self::default()
        };
        if settings.enabled {
            isolation(settings.network == NetworkSetting::Open)?;
            sandbox.turn_on(host, settings, private)?;
        }
        Ok(sandbox)
    }

    /// Combines the defaults with `[sandbox]`.
    fn turn_on(
        &mut self,
        host: &Host,
        settings: &config::Sandbox,
        mut private: Vec<PathBuf>,
    ) -> Result<()> {
        let configured = |paths: &[String]| expand_all(&host.env, &self.root, paths);
        let readable = configured(&settings.readable);
        let writable = configured(&settings.writable);
        let sockets = configured(&settings.sockets);
        let mut secrets = configured(&settings.hidden);
        for path in &writable {
            // A rule needs a path that exists, and a tool's cache may not before its first use.
            if !path.exists() {
                let _ = files::create_dir(path);
            }
        }

        (self.env, self.withheld) =
            home::split_environment(std::mem::take(&mut self.env), settings, &sockets);
        self.user_home = UserHome::of(host);
        let is_open = settings.network == NetworkSetting::Open;
        self.registries =
            Registries::read(&self.user_home, is_open, &mut self.env, &mut self.withheld);
        secrets.extend(defaults::credentials(host));
        secrets.extend(self.registries.originals.iter().cloned());
        private.extend([self.root.join(STATE), host.state_home()?]);
        // A workspace at the top of the file system cannot be hidden as a whole.
        if self.root.parent().is_some() {
            private.push(self.root.clone());
        }
        self.boundaries = self.boundaries(host, &private, &secrets, &writable);

        let visible = self.find_tools();
        self.add_links(
            &visible,
            &[readable.as_slice(), &writable, &sockets].concat(),
        );
        let mut hidden = [private, secrets].concat();
        hidden.extend(
            self.user_home
                .hidden()
                .into_iter()
                .filter(|path| !visible.contains(path)),
        );

        let mut rules = Rules {
            network: Some(self.network(&settings.network)),
            ..Rules::default()
        };
        rules
            .hide(hidden)
            .read(visible)
            .read(readable)
            .read([&host.exe]);
        rules.write(writable).device(defaults::DEVICES);
        rules.connect(defaults::SYSTEM_SOCKETS).connect(sockets);
        self.rules = Some(rules);
        Ok(())
    }

    fn network(&self, setting: &NetworkSetting) -> Network {
        let NetworkSetting::Allowed(allowed) = setting else {
            return Network {
                is_open: true,
                ..Network::default()
            };
        };
        Network {
            allowed: allowed.clone(),
            trusted: self
                .trusted_hosts()
                .iter()
                .map(|host| host.endpoint.clone())
                .collect(),
            ..Network::default()
        }
    }

    fn boundaries(
        &self,
        host: &Host,
        private: &[PathBuf],
        secrets: &[PathBuf],
        writable: &[PathBuf],
    ) -> Boundaries {
        let mut shared = defaults::shared_folders();
        shared.extend(host.var("TMPDIR").map(PathBuf::from));
        // The symlinks in the home are the user's own, even where that is a workspace.
        let home = host.home().and_then(|home| home.canonicalize().ok());
        let mut untrusted = [private, writable].concat();
        untrusted.retain(|folder| !home.as_ref().is_some_and(|home| home.starts_with(folder)));
        let boundaries = Boundaries {
            covered: [private, &shared, &self.user_home.hidden()].concat(),
            secrets: secrets.into(),
            too_wide: [private, &shared, &self.user_home.general_folders()].concat(),
            untrusted,
        };
        boundaries.with_canonical_paths()
    }

    /// Returns the hidden paths that the user's tools need, and notes the links to the toolchains.
    fn find_tools(&mut self) -> Vec<PathBuf> {
        let mut visible = VisiblePaths::new(&self.boundaries);
        self.links = home::installed_links(&self.user_home, &mut visible);
        for pattern in toolchains::all(|toolchain| toolchain.interpreters) {
            for usual in self.user_home.matching(pattern).iter().rev() {
                if let Some(folder) = self.user_home.locate(usual) {
                    visible.add(&folder);
                    home::add_to_path(&mut self.env, folder.join("bin"));
                }
            }
        }
        for (name, value) in &self.env {
            if toolchains::is_path_variable(&name.to_string_lossy()) {
                for path in split_paths(value) {
                    visible.add(&path);
                }
            }
        }
        for path in &self.registries.readable {
            visible.add(path);
        }
        for compiler in defaults::PROGRAM_VARIABLES {
            if let Some(program) = self.env.get(OsStr::new(compiler)) {
                visible.add_program(Path::new(program));
            }
        }
        if let Some(path) = self.env.get(OsStr::new("PATH")) {
            for folder in split_paths(path) {
                visible.add_programs_in(&folder);
            }
        }
        visible.finish()
    }

    /// Notes the links to `visible` and to what `[sandbox]` has `granted`. A file of settings that
    /// is granted by its name is linked in place of its copy.
    fn add_links(&mut self, visible: &[PathBuf], granted: &[PathBuf]) {
        self.links
            .extend(self.links_to(&[visible, granted].concat()));
        for file in toolchains::all(|toolchain| toolchain.settings) {
            if let Some(target) = self.user_home.locate(file.path)
                && granted.contains(&target)
                && Path::new(file.path).is_relative()
            {
                self.links.push(HomeLink {
                    path: file.path.into(),
                    target,
                });
            }
        }
        // A link covers those below it, which follow it in this order.
        self.links.sort();
        self.links
            .dedup_by(|later, earlier| later.path.starts_with(&earlier.path));
    }

    /// Returns the variables that every job gets. `HOME` is still the user's.
    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Returns the user's variables that jobs do not get, or get only without their credentials.
    /// The tokens of forges are not among them, because no setting passes those.
    pub fn withheld(&self) -> &Env {
        &self.withheld
    }

    /// Returns the hosts that the user's settings for package managers name. Every job may reach
    /// them.
    pub fn trusted_hosts(&self) -> &[NamedHost] {
        &self.registries.hosts
    }

    pub fn is_on(&self) -> bool {
        self.rules.is_some()
    }

    /// Returns the rules that a job starts from, or `None` if the sandbox is off.
    pub fn rules(&self) -> Option<Rules> {
        self.rules.clone()
    }

    /// Makes the tools that run with `env` keep their files in `home` and `temp`.
    pub fn point_at_home(&self, env: &mut Env, home: &Path, temp: &Path) {
        home::point_at_home(env, home, temp);
    }

    /// Returns the symlinks that every job's home has.
    pub fn home_links(&self) -> &[HomeLink] {
        &self.links
    }

    /// Returns the symlinks through which `~/x` leads to those of `paths` that are in the user's
    /// home.
    pub fn links_to(&self, paths: &[PathBuf]) -> Vec<HomeLink> {
        home::links_to(&self.user_home, paths)
    }

    /// Returns the copies of the user's settings that every job's home has.
    pub fn home_files(&self) -> &[HomeFile] {
        &self.registries.copies
    }

    /// Returns what only `setup` gets, in the repo whose checkout is `repo_root`.
    pub fn registry_credentials(&self, repo_root: &Path) -> RegistryCredentials {
        self.registries
            .credentials(&self.user_home, &self.withheld, repo_root)
    }

    /// Returns the withheld variables that have to be set, if only to nothing, for the tools of the
    /// repo at `repo_root` to start.
    pub fn required_variables(&self, repo_root: &Path) -> Vec<String> {
        Registries::required_by_yarn(&self.withheld, repo_root)
    }

    /// Returns the scripts that a configured command starts, as in `python3 ~/agent.py`, and what
    /// they need. It leaves out those that a job can read anyway.
    pub fn scripts(&self, argv: &[String]) -> Vec<PathBuf> {
        if !self.is_on() {
            return Vec::new();
        }
        let mut visible = VisiblePaths::new(&self.boundaries);
        for word in home::script_words(argv) {
            if let Some(path) = expand_in(&self.env, Path::new(""), &word) {
                visible.add_program(&path);
            }
        }
        // In the workspace, a script may also follow a program that orc does not know.
        let holds_home = self
            .user_home
            .folder()
            .is_some_and(|home| home.starts_with(&self.root));
        for word in home::first_operands(argv) {
            if !holds_home
                && Path::new(&word).is_absolute()
                && let Ok(path) = Path::new(&word).canonicalize()
                && path.starts_with(&self.root)
                && path.is_file()
            {
                visible.add(&path);
            }
        }
        visible.finish()
    }

    /// Returns what a job has to be granted to read `paths`, which the user's settings name. It
    /// leaves out credentials, and folders as wide as the home.
    pub fn readable_parts(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut visible = VisiblePaths::new(&self.boundaries);
        for path in paths {
            visible.add(path);
        }
        visible.finish()
    }
}

/// Resolves configured paths, and leaves out those that begin with a variable that is not set.
fn expand_all(env: &Env, root: &Path, paths: &[String]) -> Vec<PathBuf> {
    let expanded = paths.iter().filter_map(|path| expand_in(env, root, path));
    expanded.collect()
}

/// Resolves a configured path, which may begin with `~` or a variable. Returns `None` if that has
/// no value.
pub fn expand(host: &Host, root: &Path, path: &str) -> Option<PathBuf> {
    expand_in(&host.env, root, path)
}

fn expand_in(env: &Env, root: &Path, path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let variable = match first.strip_prefix('$') {
        Some(name) => name.trim_matches(['{', '}']),
        None if first == "~" => "HOME",
        None => return Some(root.join(path)),
    };
    let value = env.get(OsStr::new(variable));
    let start = Path::new(value.filter(|value| !value.is_empty())?);
    if rest.is_empty() {
        return Some(start.into());
    }
    Some(start.join(rest))
}
