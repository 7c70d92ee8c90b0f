//! Reads the files of one folder of a repo.

use std::collections::BTreeSet;

use globset::GlobBuilder;
use serde_json::Value;

use super::RepoFiles;
use super::ci::CiCommand;

/// A folder that may hold a project. The paths that its methods take and return start there.
#[derive(Clone, Copy)]
pub(crate) struct ProjectFolder<'a> {
    repo: &'a RepoFiles<'a>,
    ci_commands: &'a [CiCommand],
    /// The rule is handed in, because it is gathered from the ecosystems that read this folder.
    is_test_code: fn(&str) -> bool,
    pub path: &'a str,
}

impl<'a> ProjectFolder<'a> {
    pub(super) fn new(
        repo: &'a RepoFiles,
        ci_commands: &'a [CiCommand],
        is_test_code: fn(&str) -> bool,
        path: &'a str,
    ) -> Self {
        Self {
            repo,
            ci_commands,
            is_test_code,
            path,
        }
    }

    /// Returns another folder of the repo, by its path from the top.
    pub(super) fn at(&self, path: &'a str) -> Self {
        Self { path, ..*self }
    }

    pub fn is_top(&self) -> bool {
        self.path.is_empty()
    }

    /// Returns the path from the folder `outer` to this one, if this one lies inside it.
    pub(super) fn path_from(&self, outer: &str) -> Option<&'a str> {
        if outer.is_empty() {
            return Some(self.path);
        }
        self.path.strip_prefix(outer)?.strip_prefix('/')
    }

    pub(super) fn full_path(&self, path: &str) -> String {
        if self.is_top() {
            path.to_owned()
        } else {
            format!("{}/{path}", self.path)
        }
    }

    pub fn is_installed(&self, program: &str) -> bool {
        (self.repo.is_installed)(program)
    }

    /// Returns the tracked files in this folder and below it.
    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = self.full_path("");
        let paths = self.repo.paths.range(prefix.clone()..);
        paths.map_while(move |path| path.strip_prefix(prefix.as_str()))
    }

    /// Returns those of its files that may hold tests.
    pub fn test_files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_test_code = self.is_test_code;
        self.files().filter(move |path| is_test_code(path))
    }

    /// Returns the files called `name` in this folder and below it.
    pub fn files_named(&self, name: &str) -> Vec<&'a str> {
        self.files()
            .filter(|path| path.rsplit('/').next() == Some(name))
            .collect()
    }

    pub fn has(&self, path: &str) -> bool {
        self.repo.paths.contains(&self.full_path(path))
    }

    pub fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub fn has_folder(&self, path: &str) -> bool {
        let prefix = format!("{}/", self.full_path(path));
        let next = self.repo.paths.range(prefix.clone()..).next();
        next.is_some_and(|path| path.starts_with(&prefix))
    }

    /// Returns a file's text, which is empty if there is no such file.
    pub fn text(&self, path: &str) -> String {
        self.repo.text(&self.full_path(path))
    }

    /// Returns the text of `name` in this folder and in each above it, with the way up to there.
    pub fn texts_here_and_above(&self, name: &str) -> Vec<(String, String)> {
        let parts = normalize(self.path);
        let text_at = |levels_up: usize| {
            let folder = parts[..parts.len() - levels_up].join("/");
            let path = format!("{folder}/{name}");
            (
                "../".repeat(levels_up),
                self.repo.text(path.trim_start_matches('/')),
            )
        };
        (0..=parts.len()).map(text_at).collect()
    }

    pub fn mentions(&self, path: &str, keyword: &str) -> bool {
        self.text(path).contains(keyword)
    }

    /// Returns the content of a JSON file, or null if it is missing or malformed.
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap_or_default()
    }

    /// Returns the content of a TOML file, or null if it is malformed.
    pub fn toml(&self, path: &str) -> Value {
        toml::from_str(&self.text(path)).unwrap_or_default()
    }

    /// Tells whether a `.gitignore` here or further up plainly names `name`.
    ///
    /// It may overlook a rule with wildcards, which only costs a needless step in `setup`.
    pub fn ignores(&self, name: &str) -> bool {
        let path = self.full_path(name);
        let last_name = path.rsplit('/').next().unwrap_or(name);
        let starts = path.match_indices('/').map(|(index, _)| index + 1);
        std::iter::once(0).chain(starts).any(|start| {
            let (folder, rest) = path.split_at(start);
            let rules = self.repo.text(&format!("{folder}.gitignore"));
            rules.lines().any(|rule| {
                let rule = rule.trim_end().trim_end_matches(['/', '*']);
                rule.trim_start_matches('/') == rest || rule.trim_start_matches("**/") == last_name
            })
        })
    }

    /// Returns the names of the folders beside the repo into which any of `paths` leads.
    pub fn siblings(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let mut names = BTreeSet::new();
        for path in paths {
            if path.as_ref().starts_with('/') {
                continue;
            }
            let full_path = self.full_path(path.as_ref());
            if let ["..", name, ..] = normalize(&full_path)[..]
                && name != ".."
            {
                names.insert(name.to_owned());
            }
        }
        Vec::from_iter(names)
    }

    /// Returns the words of each command that CI runs in this folder.
    pub fn ci_commands(&self) -> impl Iterator<Item = &'a [String]> + use<'a> {
        let path = self.path;
        self.ci_commands
            .iter()
            .filter(move |command| normalize(&command.folder).join("/") == path)
            .map(|command| command.words.as_slice())
    }

    /// Tells whether CI runs a command here that has all these words.
    pub fn ci_runs(&self, wanted: &[&str]) -> bool {
        self.ci_commands().any(|words| {
            wanted
                .iter()
                .all(|one| words.iter().any(|word| word == one))
        })
    }
}

/// Returns the parts of a relative path, with `..` only at the start.
fn normalize(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else if !matches!(part, "" | ".") {
            parts.push(part);
        }
    }
    parts
}

/// Returns the strings in an array, and nothing for any other value.
pub(crate) fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
}

/// Returns the keys of a table, and nothing for any other value.
pub(crate) fn keys(value: &Value) -> Vec<String> {
    let entries = value.as_object().into_iter().flatten();
    entries.map(|(key, _)| key.clone()).collect()
}

/// Tells whether a workspace's list of members has `path`. A leading `!` excludes.
pub(crate) fn matches_globs(globs: &[String], path: &str) -> bool {
    let matches = |glob: &str| {
        GlobBuilder::new(&normalize(glob).join("/"))
            .literal_separator(true)
            .build()
            .is_ok_and(|glob| glob.compile_matcher().is_match(path))
    };
    let mut excluded = globs.iter().filter_map(|glob| glob.strip_prefix('!'));
    globs.iter().any(|glob| matches(glob)) && !excluded.any(matches)
}
