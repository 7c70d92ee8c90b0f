//! The paths of a commit, as a tree needs to know them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::{HashSet, HashSetExt};
use orc_git::Entry;
use sha2::{Digest, Sha256};

/// Files that say which dependencies `setup` installs.
const MANIFESTS: &[&str] = &[
    "package.json",
    "pyproject.toml",
    "go.mod",
    "go.sum",
    "bun.lockb",
    "npm-shrinkwrap.json",
];
const LOCK_FILES: &[&str] = &[".lock", "-lock.json", "-lock.yaml", ".lockfile"];

pub fn names_dependencies(file_name: &str) -> bool {
    LOCK_FILES.iter().any(|end| file_name.ends_with(end))
        || MANIFESTS.contains(&file_name)
        || file_name.starts_with("requirements")
}

pub struct Listing {
    files: HashSet<OsString>,
    folders: HashSet<OsString>,
    submodules: Vec<Entry>,
    attributes: String,
    dependencies: String,
}

impl Listing {
    pub fn new(entries: Vec<Entry>) -> Self {
        let (mut files, mut folders, mut submodules) = (
            HashSet::with_capacity(entries.len()),
            HashSet::new(),
            Vec::new(),
        );
        let (mut attributes, mut dependencies) = (Sha256::new(), Sha256::new());
        for entry in entries {
            let path = entry.path.as_os_str().as_bytes();
            let slash = path.iter().rposition(|byte| *byte == b'/');
            let name =
                str::from_utf8(&path[slash.map_or(0, |slash| slash + 1)..]).unwrap_or_default();
            for (digest, counts) in [
                (&mut attributes, name == ".gitattributes"),
                (&mut dependencies, names_dependencies(name)),
            ] {
                if counts {
                    digest.update([path, entry.oid.as_str().as_bytes()].concat());
                }
            }
            let folder = OsStr::from_bytes(&path[..slash.unwrap_or(0)]);
            if !folders.contains(folder) {
                folders.extend(
                    Path::new(folder)
                        .ancestors()
                        .map(|above| above.as_os_str().to_owned()),
                );
            }
            if entry.is_submodule() {
                folders.insert(entry.path.clone().into());
                submodules.push(entry);
            } else {
                files.insert(entry.path.into());
            }
        }
        let [attributes, dependencies] =
            [attributes, dependencies].map(|digest| hex::encode(digest.finalize()));
        Self {
            files,
            folders,
            submodules,
            attributes,
            dependencies,
        }
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains(path.as_os_str())
    }

    pub fn files(&self) -> impl Iterator<Item = &OsString> {
        self.files.iter()
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains(path.as_os_str())
    }

    pub fn submodules(&self) -> impl Iterator<Item = &Entry> {
        self.submodules.iter()
    }

    /// Changes when git may write the same blob out differently.
    pub fn attributes_digest(&self) -> String {
        self.attributes.clone()
    }

    /// Changes when `setup` may install something else.
    pub fn dependencies_digest(&self) -> String {
        self.dependencies.clone()
    }
}
