//! Gives a tree the repo's tags, from which many builds take their version.

use std::collections::BTreeMap;
use std::path::Path;

use orc_model::error::Result;
use orc_sys::files;

use crate::Repo;
use crate::parse::is_object_id;

/// The object id of each tag, by the tag's full name.
type Tags = BTreeMap<String, String>;

impl Repo {
    /// Returns the content of a `packed-refs` file that holds only this repo's tags, if it has any.
    ///
    /// This runs for every checkout, so it starts git only if the refs are not in plain files.
    pub(super) fn tags_as_packed_refs(&self) -> Result<Option<String>> {
        let mut tags = Tags::new();
        if self.git_dir().join("reftable").exists() {
            let format = "--format=%(objectname) %(refname)";
            let listing = self.git.command(["for-each-ref", format, "refs/tags"]);
            add_listed(&mut tags, &listing.text()?);
        } else {
            // As in git, loose refs are read first, because packing removes them last.
            add_loose(&mut tags, self.git_dir(), "refs/tags");
            let packed = files::read(&self.git_dir().join("packed-refs"))?.unwrap_or_default();
            add_listed(&mut tags, &String::from_utf8_lossy(&packed));
        }
        if tags.is_empty() {
            return Ok(None);
        }
        let mut text = String::from("# pack-refs with: sorted \n");
        for (name, id) in tags {
            text += &format!("{id} {name}\n");
        }
        Ok(Some(text))
    }
}

fn add_loose(tags: &mut Tags, git_dir: &Path, folder: &str) {
    for path in files::children(&git_dir.join(folder)) {
        let name = format!("{folder}/{}", files::file_name(&path));
        if files::is_real_dir(&path) {
            add_loose(tags, git_dir, &name);
        } else if !name.ends_with(".lock")
            && !files::file_name(&path).starts_with('.')
            && let Ok(text) = std::fs::read_to_string(&path)
            && is_object_id(text.trim_end())
        {
            tags.insert(name, text.trim_end().to_owned());
        }
    }
}

/// Adds the tags among the lines of `listing` that are not known yet.
fn add_listed(tags: &mut Tags, listing: &str) {
    for line in listing.lines() {
        if let Some((id, name)) = line.split_once(' ')
            && name.starts_with("refs/tags/")
            && is_object_id(id)
        {
            tags.entry(name.to_owned()).or_insert_with(|| id.to_owned());
        }
    }
}
