//! Chooses which of the ignored files that a worker left are saved, and stores them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_model::ignored::IgnoredFiles;
use orc_model::names::Oid;
use orc_sys::files;

use super::Slot;
use super::ignored_scan::IgnoredFile;
use super::record::CheckoutRecord;

/// How much more of one kind of file may be saved from a tree.
struct Allowance {
    files: usize,
    bytes: u64,
}

const FOR_WORK: Allowance = Allowance {
    files: 5_000,
    bytes: 100 << 20,
};

/// This is enough for a script that a worker wrote into `build/`, and keeps the repo from growing
/// with each build.
const FOR_OUTPUT: Allowance = Allowance {
    files: 100,
    bytes: 256 << 10,
};

impl Allowance {
    fn has_room_for(&self, file: &IgnoredFile) -> bool {
        self.files > 0 && self.bytes >= file.size
    }

    fn deduct(&mut self, file: &IgnoredFile) {
        self.files -= 1;
        self.bytes -= file.size;
    }
}

/// The ignored files of a tree, sorted into what is saved and what is only named.
#[derive(Default)]
pub(super) struct Ignored {
    to_save: Vec<IgnoredFile>,
    pub names: IgnoredFiles,
}

impl Slot {
    /// Finds the ignored files of a tree whose changes are staged, and chooses those to save.
    ///
    /// A caller that knows all ignored files to lie at or below some paths passes those as `among`.
    pub(super) fn find_ignored(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        among: Option<&[PathBuf]>,
    ) -> Result<Ignored> {
        let found = self.list_ignored(repo, control, record, among)?;
        if found.is_empty() {
            return Ok(Ignored::default());
        }
        Ok(Ignored::choose(found, repo.include_matcher()?))
    }
}

impl Ignored {
    /// Chooses as many files to save as the allowances permit, the smallest first.
    fn choose(mut found: Vec<IgnoredFile>, may_be_secret: impl Fn(&Path) -> bool) -> Self {
        found.sort_by(|one, other| (one.size, &one.path).cmp(&(other.size, &other.path)));
        let mut for_work = FOR_WORK;
        let mut for_output = FOR_OUTPUT;
        let mut work = BTreeSet::new();
        let mut unsaved = BTreeSet::new();
        let mut output = BTreeSet::new();
        let mut to_save = Vec::new();
        for file in found {
            let allowance = if file.output_root.is_some() {
                &mut for_output
            } else {
                &mut for_work
            };
            let is_saved =
                file.can_be_saved && !may_be_secret(&file.path) && allowance.has_room_for(&file);
            if let Some(root) = &file.output_root {
                output.insert(root.to_string_lossy().into_owned());
            } else if is_saved {
                work.insert(name_in_report(&file));
            } else {
                unsaved.insert(file.path.to_string_lossy().into_owned());
            }
            if is_saved {
                allowance.deduct(&file);
                to_save.push(file);
            }
        }
        let names = IgnoredFiles {
            work: Vec::from_iter(work),
            unsaved: Vec::from_iter(unsaved),
            output: Vec::from_iter(output),
        };
        Self { to_save, names }
    }

    pub fn has_files_to_save(&self) -> bool {
        !self.to_save.is_empty()
    }

    /// Writes a tree object of what is staged together with the files to save.
    pub fn write_tree(&self, control: &Git) -> Result<Oid> {
        let tree = control.folder();
        // A file in a submodule is saved under another path, so git needs a copy with that path.
        let copies = control.dir().join("ignored-in-submodules");
        files::remove(&copies)?;
        let mut in_tree = Vec::new();
        let mut in_copies = Vec::new();
        for file in &self.to_save {
            let path = saved_path(file);
            if file.submodule.is_some() {
                files::copy(&tree.join(&file.path), &copies.join(&path))?;
                in_copies.push(path);
            } else {
                in_tree.push(path);
            }
        }
        control.write_tree_with(&[(tree, &in_tree), (&copies, &in_copies)])
    }

    /// Notes that git has refused to store the files.
    pub fn mark_unsaved(&mut self) {
        self.to_save.clear();
        self.names.unsaved.append(&mut self.names.work);
    }
}

/// Returns the path that `file` has in the saved commit.
///
/// A commit can hold no file below a submodule, so `lib/notes` is saved as `lib.ignored/notes`.
fn saved_path(file: &IgnoredFile) -> PathBuf {
    let Some(submodule) = &file.submodule else {
        return file.path.clone();
    };
    let mut folder = submodule.clone().into_os_string();
    folder.push(".ignored");
    let in_submodule = file.path.strip_prefix(submodule).unwrap_or(&file.path);
    Path::new(&folder).join(in_submodule)
}

fn name_in_report(file: &IgnoredFile) -> String {
    let path = file.path.display();
    if file.submodule.is_none() {
        return path.to_string();
    }
    format!("{path} (saved as {})", saved_path(file).display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, size: u64) -> IgnoredFile {
        IgnoredFile {
            path: path.into(),
            size,
            output_root: None,
            can_be_saved: true,
            submodule: None,
        }
    }

    #[test]
    fn files_that_are_secret_or_beyond_their_allowance_are_only_named() {
        let output = |path, size| IgnoredFile {
            output_root: Some("build".into()),
            ..file(path, size)
        };
        let found = vec![
            file("huge", FOR_WORK.bytes),
            file(".env", 1),
            IgnoredFile {
                submodule: Some("lib".into()),
                ..file("lib/notes", 2)
            },
            output("build/app", FOR_OUTPUT.bytes),
            output("build/run.sh", 3),
        ];
        let ignored = Ignored::choose(found, |path| path.ends_with(".env"));
        let saved: Vec<_> = ignored.to_save.iter().map(saved_path).collect();
        assert_eq!(
            saved,
            ["lib.ignored/notes", "build/run.sh"].map(PathBuf::from)
        );
        assert_eq!(
            ignored.names.work,
            ["lib/notes (saved as lib.ignored/notes)"]
        );
        assert_eq!(ignored.names.unsaved, [".env", "huge"]);
        assert_eq!(ignored.names.output, ["build"]);
    }
}
