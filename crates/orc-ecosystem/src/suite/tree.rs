//! The files of a commit, with the contents that the caller has loaded so far.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use orc_model::names::Oid;

/// A file, a symlink or a submodule, as git records it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub mode: u32,
    pub id: Oid,
}

impl File {
    pub(super) fn is_regular(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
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
    /// Returns the content of a regular file.
    pub(super) fn bytes(&self, path: &str) -> Option<&'a [u8]> {
        let file = self.files.get(path).filter(|file| file.is_regular())?;
        self.blobs.get(&file.id)
    }
}
