//! The files of a commit, with the contents that the caller has loaded so far.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use orc_model::config::Patterns;
use orc_model::names::Oid;

use super::paths;

/// A longer chain of symlinks is taken for a loop.
const MAX_LINKS: usize = 8;

/// A file, a symlink or a submodule, as git records it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub mode: u32,
    pub id: Oid,
}

impl File {
    pub(crate) fn is_regular(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    fn is_symlink(&self) -> bool {
        self.mode == 0o120_000
    }
}

/// Every file of a commit, by its path.
pub type Files = BTreeMap<String, File>;

/// The contents of files, by their ids.
///
/// This crate does no I/O, so a content that is not here reads as absent and is noted. The caller
/// loads all that [`Blobs::take_missing`] returns in one batch, and asks its question again. Only an
/// answer for which nothing was missing is valid.
#[derive(Default)]
pub struct Blobs {
    loaded: HashMap<Oid, Vec<u8>>,
    missing: RefCell<BTreeSet<Oid>>,
}

impl Blobs {
    pub fn insert(&mut self, id: Oid, content: Vec<u8>) {
        self.loaded.insert(id, content);
    }

    pub fn take_missing(&mut self) -> Vec<Oid> {
        self.missing.take().into_iter().collect()
    }

    pub(super) fn has_missing(&self) -> bool {
        !self.missing.borrow().is_empty()
    }

    fn get(&self, id: &Oid) -> Option<&[u8]> {
        let content = self.loaded.get(id);
        if content.is_none() {
            self.missing.borrow_mut().insert(id.clone());
        }
        content.map(Vec::as_slice)
    }
}

/// One commit's files with their contents.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub files: &'a Files,
    pub blobs: &'a Blobs,
}

impl<'a> Tree<'a> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub(crate) fn has_folder(&self, folder: &str) -> bool {
        self.below(folder).next().is_some()
    }

    /// Returns the paths of the files at any depth in `folder`. The top is the empty string.
    pub(crate) fn below(&self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let from_prefix = self
            .files
            .range(prefix.clone()..)
            .map(|(path, _)| path.as_str());
        from_prefix.take_while(move |path| path.starts_with(&prefix))
    }

    /// Returns the files and folders that a shell would put in place of `pattern`.
    pub(super) fn glob(&self, pattern: &str) -> BTreeSet<&'a str> {
        let Ok(patterns) = Patterns::try_from(vec![format!("/{pattern}")]) else {
            return BTreeSet::new();
        };
        let fixed_start = pattern
            .split(['*', '?', '[', '{'])
            .next()
            .unwrap_or_default();
        let mut found = BTreeSet::new();
        for path in self.below(paths::folder(fixed_start)) {
            // A pattern also matches all that is inside a matching folder.
            let outwards = std::iter::once(path).chain(paths::ancestors(path));
            found.extend(outwards.take_while(|path| patterns.matches(path)).last());
        }
        found
    }

    /// Returns the regular file that `path` is, or that it leads to through symlinks.
    pub(super) fn real_path(&self, path: &str) -> Option<&'a str> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let (found, file) = self.files.get_key_value(&path)?;
            if !file.is_symlink() {
                return file.is_regular().then_some(found);
            }
            let target = String::from_utf8_lossy(self.blobs.get(&file.id)?);
            path = paths::join(paths::folder(&path), &target)?;
        }
        None
    }

    /// Returns the text of a file, without its byte order mark.
    pub(crate) fn text(&self, path: &str) -> Option<Cow<'a, str>> {
        let bytes = self.blobs.get(&self.files[self.real_path(path)?].id)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        Some(String::from_utf8_lossy(bytes))
    }
}

/// The two commits of a mixed tree.
#[derive(Clone, Copy)]
pub(crate) struct Sides<'a> {
    /// The commit that gives the suite.
    pub suite: Tree<'a>,
    /// The commit that gives the code.
    pub code: Tree<'a>,
    /// The paths that differ between them.
    pub changed: &'a [String],
}

impl<'a> Sides<'a> {
    /// Returns the suite's and the code's text of a file. An absent file is empty.
    pub(super) fn texts(&self, path: &str) -> (Cow<'a, str>, Cow<'a, str>) {
        (
            self.suite.text(path).unwrap_or_default(),
            self.code.text(path).unwrap_or_default(),
        )
    }

    /// Tells whether only the side of the code has the file.
    pub(super) fn is_added(&self, path: &str) -> bool {
        !self.suite.has(path) && self.code.has(path)
    }
}
