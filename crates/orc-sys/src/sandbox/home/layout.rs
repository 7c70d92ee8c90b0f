//! Finds where the user has each thing that is usually in the home folder.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::{self, matches_name};

use crate::files;
use crate::host::Host;

/// A folder that holds one of these is the system's, and is never hidden as a part of the home.
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/etc",
    "/opt",
    "/usr/bin",
    "/usr/lib",
    "/usr/local/bin",
    "/usr/local/share",
    "/usr/share",
    "/var/lib",
];

#[derive(Clone, Debug, Default)]
pub struct UserHome {
    folder: Option<PathBuf>,
    /// The paths in the home that a variable has moved, each with where it is now.
    moved: Vec<(&'static Path, PathBuf)>,
}

impl UserHome {
    pub fn of(host: &Host) -> Self {
        let mut moved = Vec::new();
        let locations = toolchains::all(|toolchain| toolchain.moved_by)
            .chain(toolchains::all(|toolchain| toolchain.redirected));
        for (variable, usual) in locations {
            // `GOPATH` is a list, of which Go writes only to the first entry.
            let first = host
                .var(variable)
                .and_then(|value| split_paths(value).next());
            if let Some(path) = first.filter(|path| path.is_absolute() && !path.starts_with("/dev"))
            {
                moved.push((Path::new(*usual), path));
            }
        }
        let folder = host.home().filter(|home| home.is_absolute());
        Self {
            folder: folder.map(Into::into),
            moved,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Returns where the user has what is usually at `path` in the home folder.
    pub fn locate(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        let moves = self
            .moved
            .iter()
            .filter(|(usual, _)| path.starts_with(usual));
        match moves.max_by_key(|(usual, _)| usual.as_os_str().len()) {
            Some((usual, now)) => Some(
                now.join(path.strip_prefix(usual).ok()?)
                    .components()
                    .collect(),
            ),
            None if path.is_absolute() => Some(path.into()),
            None => Some(self.folder()?.join(path)),
        }
    }

    /// Returns the usual paths of all that exists and matches `pattern`. A `*` matches no name that
    /// begins with a dot.
    pub fn matching(&self, pattern: &str) -> Vec<PathBuf> {
        let (fixed, wildcards) = split_pattern(pattern);
        let mut found = vec![PathBuf::from(fixed)];
        for wildcard in wildcards {
            let mut below = Vec::new();
            for usual in found {
                for child in self
                    .locate(&usual)
                    .map(|folder| files::children(&folder))
                    .unwrap_or_default()
                {
                    let name = files::file_name(&child);
                    if !name.starts_with('.') && matches_name(wildcard, &name) {
                        below.push(usual.join(name));
                    }
                }
            }
            found = below;
        }
        found.retain(|usual| self.locate(usual).is_some_and(|path| path.exists()));
        found
    }

    /// Returns the home folder, and the parts of it that the user has moved elsewhere.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.folder.clone());
        paths.extend(self.moved.iter().map(|(_, now)| now.clone()));
        paths.retain(|path| {
            !SYSTEM_FOLDERS
                .iter()
                .any(|system| Path::new(system).starts_with(path))
        });
        paths
    }

    /// Returns the folders in which all kinds of programs keep their files.
    pub fn general_folders(&self) -> Vec<PathBuf> {
        let usual = [
            "",
            ".local",
            ".cache",
            ".config",
            ".local/share",
            ".local/state",
            "Library/Application Support",
            "Library/Caches",
        ];
        let mut folders: Vec<_> = usual.iter().filter_map(|path| self.locate(path)).collect();
        folders.extend(
            usual
                .iter()
                .filter_map(|path| Some(self.folder()?.join(path))),
        );
        folders
    }
}

/// Splits a pattern into the path before its first part with a `*`, and the remaining parts.
pub(super) fn split_pattern(pattern: &str) -> (&str, Vec<&str>) {
    let Some(star) = pattern.find('*') else {
        return (pattern, Vec::new());
    };
    match pattern[..star].rfind('/') {
        Some(slash) => (&pattern[..slash], pattern[slash + 1..].split('/').collect()),
        None => ("", pattern.split('/').collect()),
    }
}
