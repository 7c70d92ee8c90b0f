//! The paths of a commit, as a tree needs to know them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::git::Entry;

/// Files that say which dependencies `setup` installs.
const MANIFESTS: &[&str] = &["package.json", "pyproject.toml", "go.mod", "go.sum", "bun.lockb", "npm-shrinkwrap.json"];

pub struct Listing {
    entries: Vec<Entry>,
    files: HashSet<OsString>,
    folders: HashSet<OsString>,
}

impl Listing {
    pub fn new(entries: Vec<Entry>) -> Self {
        let (mut files, mut folders) = (HashSet::new(), HashSet::new());
        for entry in &entries {
            if entry.is_submodule() { &mut folders } else { &mut files }.insert(entry.path.as_os_str().to_owned());
            for folder in entry.path.ancestors().skip(1) {
                if folders.contains(folder.as_os_str()) {
                    break;
                }
                folders.insert(folder.as_os_str().to_owned());
            }
        }
        Self { entries, files, folders }
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains(path.as_os_str())
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains(path.as_os_str())
    }

    pub fn submodules(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_submodule())
    }

    /// Changes when git may write the same blob out differently.
    pub fn attributes_digest(&self) -> String {
        self.digest(|name| name == ".gitattributes")
    }

    /// Changes when `setup` may install something else.
    pub fn dependencies_digest(&self) -> String {
        let is_lock =
            |name: &str| [".lock", "-lock.json", "-lock.yaml", ".lockfile"].iter().any(|end| name.ends_with(end));
        self.digest(|name| is_lock(name) || MANIFESTS.contains(&name) || name.starts_with("requirements"))
    }

    fn digest(&self, counts: impl Fn(&str) -> bool) -> String {
        let mut digest = Sha256::new();
        for entry in &self.entries {
            if entry.path.file_name().and_then(|name| name.to_str()).is_some_and(&counts) {
                digest.update(entry.path.as_os_str().as_bytes());
                digest.update(entry.oid.as_str());
            }
        }
        hex::encode(digest.finalize())
    }
}
