//! Reads the user's settings for package managers: the copies that jobs get, the hosts that they
//! name, and the credentials for `setup`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::{self, Audience, Format, NamedHost, SettingsFile};

use super::layout::UserHome;
use crate::host::Env;

/// The files at the top of a repo that may refer to a variable with a registry's token.
const REPO_SETTINGS: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"];

const NETRC: &str = ".netrc";

/// A file in a job's home.
#[derive(Clone, Debug)]
pub struct HomeFile {
    pub path: PathBuf,
    pub content: String,
}

/// What only `setup` gets.
#[derive(Default)]
pub struct RegistryCredentials {
    pub files: Vec<HomeFile>,
    pub variables: Env,
}

/// One of the user's files of settings.
struct UserFile {
    kind: &'static SettingsFile,
    /// Its path in a job's home.
    usual: PathBuf,
    original: PathBuf,
    text: String,
}

#[derive(Debug, Default)]
pub struct Registries {
    uses_own_proxy: bool,
    /// The copies without credentials.
    pub copies: Vec<HomeFile>,
    pub hosts: Vec<NamedHost>,
    /// The originals that jobs must not read.
    pub originals: Vec<PathBuf>,
    /// The files that the settings name, and the originals that a tool insists on reading.
    pub readable: Vec<PathBuf>,
}

impl Registries {
    /// Reads the settings. It moves the variables that the copies refer to from `withheld` to
    /// `passed`, unless they look like credentials.
    pub fn read(
        home: &UserHome,
        uses_own_proxy: bool,
        passed: &mut Env,
        withheld: &mut Env,
    ) -> Self {
        let mut registries = Self {
            uses_own_proxy,
            ..Self::default()
        };
        for file in user_files(home) {
            let copy = file.kind.copy_for(registries.audience(false), &file.text);
            let copy_text = copy.as_deref().unwrap_or_default();
            let mut expanded = copy_text.to_owned();
            for name in toolchains::referenced_variables(copy_text) {
                let value = passed
                    .get(OsStr::new(name))
                    .or(withheld.get(OsStr::new(name)));
                if let Some(value) = value.and_then(|value| value.to_str()).map(str::to_owned)
                    && !toolchains::is_credential(name, &value)
                {
                    expanded = expanded
                        .replace(&format!("${{{name}}}"), &value)
                        .replace(&format!("${{env.{name}}}"), &value);
                    withheld.remove(OsStr::new(name));
                    passed.insert(name.into(), value.into());
                }
            }
            registries
                .hosts
                .extend(file.kind.hosts(&expanded, &file.original.to_string_lossy()));
            for path in file.kind.named_paths(&expanded) {
                registries
                    .readable
                    .extend(home.locate(path.trim_start_matches("~/")));
            }
            if file.usual.is_absolute() {
                continue;
            }
            if file.kind.is_read_from_above && registries.is_harmless(&file, copy_text) {
                registries.readable.push(file.original);
            } else {
                registries.originals.push(file.original);
            }
            if let Some(content) = copy {
                registries.copies.push(HomeFile {
                    path: file.usual,
                    content,
                });
            }
        }
        for (name, value) in &*passed {
            registries.hosts.extend(toolchains::variable_hosts(
                &name.to_string_lossy(),
                &value.to_string_lossy(),
            ));
        }
        add_line(&mut registries.copies, toolchains::PNPM_STORE_SETTING);
        registries.originals.extend(home.locate(NETRC));
        registries
    }

    fn audience(&self, gets_credentials: bool) -> Audience {
        Audience {
            gets_credentials,
            uses_own_proxy: self.uses_own_proxy,
        }
    }

    /// Tells whether a job may read the original: it has no credential, not even in a comment, and
    /// names no folder of the user's.
    fn is_harmless(&self, file: &UserFile, copy: &str) -> bool {
        let lower_case = file.text.to_lowercase();
        if copy.is_empty() && file.kind.format == Format::Ini {
            return file.text.trim().is_empty();
        }
        file.kind
            .copy_for(self.audience(true), &file.text)
            .as_deref()
            == Some(copy)
            && !["auth", "key", "password", "secret", "token", "proxy"]
                .iter()
                .any(|word| lower_case.contains(word))
            && !toolchains::is_credential("", &file.text)
            && !file
                .kind
                .local_keys
                .iter()
                .any(|key| file.text.contains(key))
    }

    /// Returns what `setup` gets in the repo whose checkout is `repo_root`. It reads the files
    /// anew, because a token may have been renewed since orc started.
    pub fn credentials(
        &self,
        home: &UserHome,
        withheld: &Env,
        repo_root: &Path,
    ) -> RegistryCredentials {
        let mut credentials = RegistryCredentials::default();
        let mut referenced = Vec::new();
        for file in user_files(home) {
            let Some(content) = file.kind.copy_for(self.audience(true), &file.text) else {
                continue;
            };
            if file.kind.format != Format::Credentials {
                referenced.extend(
                    toolchains::referenced_variables(&content)
                        .into_iter()
                        .map(str::to_owned),
                );
            }
            if file.usual.is_relative() {
                credentials.files.push(HomeFile {
                    path: file.usual,
                    content,
                });
            }
        }
        add_line(&mut credentials.files, toolchains::PNPM_STORE_SETTING);
        referenced.extend(variables_of_repo(repo_root));
        for (name, value) in withheld {
            let name_text = name.to_string_lossy();
            if referenced.iter().any(|wanted| *wanted == name_text)
                || toolchains::value_for_setup(&name_text, &value.to_string_lossy()).is_some()
            {
                credentials.variables.insert(name.clone(), value.clone());
            }
        }
        let hosts: Vec<_> = self
            .hosts
            .iter()
            .map(|host| host.endpoint.host.as_str())
            .collect();
        if let Some(text) = home.locate(NETRC).and_then(|path| read_text(&path)) {
            let content = toolchains::netrc_for_hosts(&text, &hosts);
            credentials.files.push(HomeFile {
                path: NETRC.into(),
                content,
            });
        }
        credentials
    }

    /// Returns the withheld variables that the repo's settings for yarn refer to. Yarn refuses to
    /// run any script unless they are set.
    pub fn required_by_yarn(withheld: &Env, repo_root: &Path) -> Vec<String> {
        if !repo_root.join("yarn.lock").exists() {
            return Vec::new();
        }
        let mut names = variables_of_repo(repo_root);
        names.retain(|name| withheld.contains_key(OsStr::new(name)));
        names
    }
}

/// Appends `line` to the file at `path` among `files`, which gets one if it has none.
fn add_line(files: &mut Vec<HomeFile>, (path, line): (&str, &str)) {
    match files.iter_mut().find(|file| file.path == Path::new(path)) {
        Some(file) => file.content.push_str(&format!("\n{line}\n")),
        None => files.push(HomeFile {
            path: path.into(),
            content: format!("{line}\n"),
        }),
    }
}

/// Returns the variables that the settings in the user's own checkout refer to. A job's tree is not
/// asked, because a worker could name any variable there.
fn variables_of_repo(repo_root: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for file in REPO_SETTINGS {
        let text = read_text(&repo_root.join(file)).unwrap_or_default();
        names.extend(
            toolchains::referenced_variables(&text)
                .into_iter()
                .map(str::to_owned),
        );
    }
    names.retain(|name| !toolchains::is_unrelated_to_registries(name));
    names
}

fn user_files(home: &UserHome) -> Vec<UserFile> {
    let mut files = Vec::new();
    for kind in toolchains::all(|toolchain| toolchain.settings) {
        for usual in home.matching(kind.path) {
            if let Some(original) = home.locate(&usual)
                && let Some(text) = read_text(&original)
            {
                files.push(UserFile {
                    kind,
                    usual,
                    original,
                    text,
                });
            }
        }
    }
    files
}

fn read_text(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}
