//! The names and formats of what cargo writes into a `target` folder.
//!
//! A `target` folder holds profiles, such as `debug` and `<platform>/release`. A profile holds
//! units: one compilation, or one run of a build script. Each unit has a fingerprint, and its files
//! have the same hash in their names as the fingerprint.

use std::path::{Path, PathBuf};

pub const MANIFEST: &str = "Cargo.toml";
pub const TARGET_FOLDER: &str = "target";

/// The folder of a profile that holds one fingerprint folder for each unit.
pub const FINGERPRINTS: &str = ".fingerprint";

/// The file that cargo writes into the folder of a build script's run when the run starts.
pub const BUILD_SCRIPT_START: &str = "invoked.timestamp";

/// The file that `cargo vendor` puts beside the manifest of each package.
pub const VENDOR_CHECKSUMS: &str = ".cargo-checksum.json";

/// What a folder directly inside a profile holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProfileFolder {
    Fingerprints,
    /// Each entry belongs to one unit.
    UnitOutputs,
    /// Each entry is the compiler's incremental cache for one crate.
    IncrementalCaches,
}

impl ProfileFolder {
    /// Returns `None` if cargo makes no folder of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            FINGERPRINTS => Some(Self::Fingerprints),
            "build" | "deps" | "examples" => Some(Self::UnitOutputs),
            "incremental" => Some(Self::IncrementalCaches),
            _ => None,
        }
    }
}

/// The two parts of a name such as `serde-0123456789abcdef`.
#[derive(Debug, PartialEq, Eq)]
pub struct UnitName {
    /// In the name of a fingerprint, this is the name of the package.
    pub stem: String,
    pub hash: String,
}

impl UnitName {
    /// Splits the name of a fingerprint or of an output, and ignores its extensions.
    pub fn parse(file_name: &str) -> Option<Self> {
        let without_extensions = file_name.split('.').next()?;
        let (stem, hash) = without_extensions.rsplit_once('-')?;
        if hash.len() != 16 || !hash.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        Some(Self {
            stem: stem.to_owned(),
            hash: hash.to_owned(),
        })
    }
}

/// Returns whether cargo itself writes a file of this name beside the profiles.
pub fn is_bookkeeping_file(file_name: &str) -> bool {
    [crate::ignored::CACHE_TAG, ".rustc_info.json"].contains(&file_name)
}

/// Returns whether the compiler writes an entry of this name into a crate's incremental cache.
pub fn is_incremental_session(file_name: &str) -> bool {
    file_name.starts_with("s-")
}

pub fn is_source_file(path: &Path) -> bool {
    has_extension(path, "rs")
}

/// Returns whether a unit's output is a shared library, as that of a procedural macro is.
pub fn may_be_proc_macro(output: &Path) -> bool {
    has_extension(output, "so") || has_extension(output, "dylib")
}

/// Returns whether a unit's output belongs to the compilation or the run of a build script.
pub fn belongs_to_build_script(output: &Path) -> bool {
    output
        .parent()
        .is_some_and(|folder| folder.ends_with("build"))
}

/// Returns whether `path` names a dep-info file, in which the compiler lists a unit's sources.
pub fn is_dep_info(path: &Path) -> bool {
    has_extension(path, "d")
}

/// Returns the first source in a dep-info file, which is the root of the crate.
///
/// Each source has a line of its own there that ends in a colon. A relative path starts from the
/// top of the cargo workspace.
pub fn crate_root(dep_info: &str) -> Option<PathBuf> {
    let escaped = dep_info.lines().find_map(|line| line.strip_suffix(':'))?;
    Some(escaped.replace("\\ ", " ").into())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_units_name_ends_in_a_hash_of_sixteen_digits() {
        let name = UnitName::parse("orc-git-0123456789abcdef.cgu.0.o").unwrap();
        assert_eq!(name.stem, "orc-git");
        assert_eq!(name.hash, "0123456789abcdef");
        for other in ["app", "app-0123.d", "app-0123456789abcdeg"] {
            assert_eq!(UnitName::parse(other), None, "{other}");
        }
    }

    #[test]
    fn the_crate_root_is_the_first_source_in_the_dep_info() {
        let dep_info = "a.rlib: my\\ app/lib.rs b.rs\n\nmy\\ app/lib.rs:\nb.rs:\n";
        assert_eq!(crate_root(dep_info), Some("my app/lib.rs".into()));
        assert_eq!(crate_root("a.rlib: b.rs\n"), None);
    }
}
