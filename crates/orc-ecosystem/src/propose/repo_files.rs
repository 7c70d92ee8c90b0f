//! Reads the tracked files of a repo, in the encodings in which people save them.

use std::collections::BTreeSet;

use orc_model::text;

/// A repo and the machine, as the caller sees them.
pub struct RepoFiles<'a> {
    /// The paths of all tracked files.
    pub paths: &'a BTreeSet<String>,
    /// Returns the content of a tracked file.
    pub read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    /// Tells whether a program is on the `PATH`.
    pub is_installed: &'a dyn Fn(&str) -> bool,
}

impl RepoFiles<'_> {
    /// Returns a tracked file's text with Unix line ends, or nothing if there is no such file.
    pub(super) fn text(&self, path: &str) -> String {
        if !self.paths.contains(path) {
            return String::new();
        }
        let bytes = (self.read)(path).unwrap_or_default();
        // The keywords that matter are ASCII, so any 8-bit encoding will do.
        text::decode(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned())
            .replace("\r\n", "\n")
    }
}
