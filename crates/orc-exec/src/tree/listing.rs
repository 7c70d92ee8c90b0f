//! Indexes the paths of a commit, for a checkout to look up.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::{HashSet, HashSetExt};
use orc_ecosystem::is_dependency_file;
use orc_git::Entry;
use sha2::{Digest, Sha256};

pub(super) struct Listing {
    files: HashSet<OsString>,
    /// These include the folders of submodules.
    folders: HashSet<OsString>,
    pub submodules: Vec<Entry>,
    /// It changes when git may write the same blob out differently.
    pub attributes_digest: String,
    /// It changes when `setup` may install something else.
    pub dependencies_digest: String,
}

impl Listing {
    /// Indexes the `entries` of a commit. It also digests the `.gitattributes` files and the
    /// dependency files, which decide whether the index and the result of `setup` can be reused.
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut files = HashSet::with_capacity(entries.len());
        let mut folders: HashSet<OsString> = HashSet::new();
        let mut submodules = Vec::new();
        let mut attributes = Sha256::new();
        let mut dependencies = Sha256::new();
        for entry in entries {
            let (folder, name) = split_path(&entry.path);
            if name.eq_ignore_ascii_case(".gitattributes") {
                add_to_digest(&mut attributes, &entry);
            }
            if is_dependency_file(name) {
                add_to_digest(&mut dependencies, &entry);
            }
            if !folders.contains(folder) {
                for ancestor in Path::new(folder).ancestors() {
                    folders.insert(ancestor.into());
                }
            }
            if entry.is_submodule() {
                folders.insert(entry.path.clone().into());
                submodules.push(entry);
            } else {
                files.insert(entry.path.into());
            }
        }
        Self {
            files,
            folders,
            submodules,
            attributes_digest: hex::encode(attributes.finalize()),
            dependencies_digest: hex::encode(dependencies.finalize()),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &OsString> {
        self.files.iter()
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains(path.as_os_str())
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains(path.as_os_str())
    }

    pub fn has_submodule(&self, path: &Path) -> bool {
        self.submodules.iter().any(|gitlink| gitlink.path == path)
    }
}

/// Splits a path from git into its folder and its name, more cheaply than `Path` does. A name that
/// is not UTF-8 comes back empty.
fn split_path(path: &Path) -> (&OsStr, &str) {
    let bytes = path.as_os_str().as_bytes();
    let (folder, name) = match bytes.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => (&bytes[..slash], &bytes[slash + 1..]),
        None => (&bytes[..0], bytes),
    };
    (
        OsStr::from_bytes(folder),
        str::from_utf8(name).unwrap_or_default(),
    )
}

fn add_to_digest(digest: &mut Sha256, entry: &Entry) {
    digest.update(entry.path.as_os_str().as_bytes());
    digest.update(entry.oid.as_str());
}
