//! What a confined process may reach.

#[cfg(target_os = "linux")]
use std::cell::LazyCell;
#[cfg(target_os = "linux")]
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use orc_model::sandbox::Network;
use serde::{Deserialize, Serialize};

/// Everything except `hidden` is readable, and nothing else is allowed unless it is listed. A rule
/// on a folder covers its content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub(super) hidden: Vec<PathBuf>,
    /// The exceptions to `hidden`. A hidden path below one of these stays hidden.
    pub(super) readable: Vec<PathBuf>,
    pub(super) writable: Vec<PathBuf>,
    pub(super) devices: Vec<PathBuf>,
    pub(super) sockets: Vec<PathBuf>,
    /// What the job may reach over the network. With `None` it has no network, not even a loopback,
    /// and starts faster. That is for orc's own git commands where they run no filter.
    pub network: Option<Network>,
    /// The services of the job's flow, if they run as jobs too.
    pub services: Option<Services>,
    /// A short symlink to the job's writable folder for temporary files. With namespaces, the job
    /// finds the folder itself there.
    pub temp_alias: Option<PathBuf>,
}

/// How a job with a network of its own reaches services that have theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Services {
    /// The folder in which the supervisor of each service has a socket.
    pub socket_folder: PathBuf,
    /// The ports that are reserved for the services on the machine's loopback.
    pub leased_ports: Vec<u16>,
    /// Whether the job is one of the services.
    pub is_service: bool,
}

fn add(list: &mut Vec<PathBuf>, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
    list.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
}

impl Rules {
    /// Forbids reading `paths`.
    pub fn hide(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.hidden, paths);
        self
    }

    /// Allows reading `paths`, even inside a hidden folder.
    pub fn read(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.readable, paths);
        self
    }

    /// Allows reading and writing `paths`.
    pub fn write(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.writable, paths);
        self
    }

    /// Allows using the devices at `paths`.
    pub fn device(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.devices, paths);
        self
    }

    /// Allows connecting to the unix sockets at `paths`.
    pub fn connect(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.sockets, paths);
        self
    }

    /// Returns those of `paths` that do not pass through a symlink in a writable folder.
    ///
    /// A job could have created such a symlink, to make a later job's rule apply to some other
    /// path.
    #[cfg(target_os = "linux")]
    pub(super) fn without_job_symlinks<'a>(&self, paths: &'a [PathBuf]) -> Vec<&'a PathBuf> {
        let writable = LazyCell::new(|| canonical_paths(&self.writable));
        let is_job_symlink = |path: &Path| match folder_of_symlink(path) {
            Some(folder) => writable.iter().any(|top| folder.starts_with(top)),
            None => false,
        };
        // The paths share most of their ancestors, and each of those is examined only once.
        let mut examined = HashMap::new();
        let mut safe = Vec::new();
        for path in paths {
            let is_redirected = path.ancestors().any(|ancestor| {
                let entry = examined.entry(ancestor.as_os_str());
                *entry.or_insert_with(|| is_job_symlink(ancestor))
            });
            if !is_redirected {
                safe.push(path);
            }
        }
        safe
    }

    /// Returns paths that together cover everything readable.
    ///
    /// The kernel can only allow, so a folder with something hidden in it is replaced by its other
    /// entries.
    #[cfg(target_os = "linux")]
    pub(super) fn all_readable(&self) -> Vec<PathBuf> {
        let mut hidden = canonical_paths(&self.hidden);
        hidden.retain(|path| !self.readable.contains(path));
        let mut allowed = Vec::new();
        let mut pending = self.readable.clone();
        pending.push("/".into());
        while let Some(path) = pending.pop() {
            let holds_hidden = hidden.iter().any(|secret| secret.starts_with(&path));
            if !holds_hidden {
                allowed.push(path);
            } else if !hidden.contains(&path) {
                // A rule on a symlink would apply to its target, which has a rule of its own if it
                // should be readable.
                pending.extend(entries_except_symlinks(&path));
            }
        }
        allowed
    }
}

/// Returns the canonical form of those of `paths` that exist.
#[cfg(target_os = "linux")]
fn canonical_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    // Most of them are missing, and `exists` finds that out with a single system call.
    let existing = paths.iter().filter(|path| path.exists());
    existing
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// Returns the canonical folder that holds `path`, if that is a symlink.
#[cfg(target_os = "linux")]
fn folder_of_symlink(path: &Path) -> Option<PathBuf> {
    if !path.is_symlink() {
        return None;
    }
    path.parent()?.canonicalize().ok()
}

/// Returns the entries of `folder` that are not symlinks. A folder that cannot be read has none.
#[cfg(target_os = "linux")]
fn entries_except_symlinks(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
        .collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn a_hidden_path_takes_only_itself_away_and_no_symlink_leads_back_to_it() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for file in ["a/secret/key", "a/secret2", "b/c"] {
            files::write(&root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(root.join("a/secret"), root.join("link")).unwrap();
        let mut allowed = Rules::default().hide([root.join("link")]).all_readable();
        allowed.retain(|path| path.starts_with(&root) || root.starts_with(path));
        allowed.sort();
        assert_eq!(allowed, [root.join("a/secret2"), root.join("b")]);
    }
}
