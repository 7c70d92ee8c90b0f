//! Reads a branch from git's files where that is plain, which is a hundred times quicker than asking git.

use std::io::ErrorKind;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Repo;
use crate::known::is_object_id;

/// Git searches a larger file faster than it can be read here.
const MAX_PACKED: u64 = 256 << 10;

impl Repo {
    /// The commit of a local or a remote-tracking branch, by its full name.
    pub(super) fn branch_at(&self, name: &str) -> Result<Option<Oid>> {
        self.read_ref(name)
            .map_or_else(|| self.git.resolve(name), Ok)
    }

    /// `None` where only git can say. Like git, it reads the loose ref first, since packing removes that last.
    fn read_ref(&self, name: &str) -> Option<Option<Oid>> {
        let is_plain = name
            .split('/')
            .all(|part| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock"));
        if !is_plain || self.git_dir().join("reftable").exists() {
            return None;
        }
        match std::fs::read_to_string(self.git_dir().join(name)) {
            Ok(text) => {
                return is_object_id(text.trim_end()).then(|| Some(Oid::new(text.trim_end())));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(_) => return None,
        }
        let packed = self.git_dir().join("packed-refs");
        match packed.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(None),
            Ok(file) if file.len() <= MAX_PACKED => {
                let text = std::fs::read_to_string(packed).ok()?;
                let mut refs = text.lines().filter_map(|line| line.split_once(' '));
                Some(
                    refs.find(|(id, own)| *own == name && is_object_id(id))
                        .map(|(id, _)| Oid::new(id)),
                )
            }
            _ => None,
        }
    }
}
