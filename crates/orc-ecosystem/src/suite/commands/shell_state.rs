//! The folder and the variables of the shell that runs a command.

use std::collections::BTreeMap;

use crate::suite::scripts::Start;
use crate::suite::{paths, shell};

/// The state of one shell.
#[derive(Clone)]
pub(super) struct Shell {
    pub folder: String,
    /// The folder of the running script, which it often finds through `$0`.
    pub script_folder: String,
    pub variables: BTreeMap<String, String>,
    pub start: Start,
}

impl Shell {
    pub(super) fn new(folder: &str, start: Start) -> Self {
        Self {
            folder: folder.to_owned(),
            script_folder: folder.to_owned(),
            variables: BTreeMap::new(),
            start,
        }
    }

    pub(super) fn expand(&self, word: &str) -> Vec<String> {
        let expanded = shell::expand(word, |name| self.variables.get(name).map(String::as_str));
        if word.starts_with('$') {
            expanded.split_whitespace().map(str::to_owned).collect()
        } else {
            vec![expanded]
        }
    }

    /// Returns the paths that a word may stand for, the likeliest first.
    pub(super) fn candidates(&self, word: &str) -> Vec<String> {
        let (folders, relative) = match word.rsplit_once("$_") {
            Some((_, rest)) if rest.starts_with('/') => {
                ([&self.script_folder, &self.folder, ""], &rest[1..])
            }
            Some(_) => return Vec::new(),
            None => ([&self.folder, &self.script_folder, ""], word),
        };
        folders
            .iter()
            .filter_map(|folder: &&str| paths::join(folder, relative))
            .collect()
    }
}
