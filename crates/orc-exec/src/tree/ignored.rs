//! Finds the ignored files that a worker left in its tree, and saves those that may be work.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored;
use orc_ecosystem::ignored::Kind;
use orc_git::{Git, Repo};
use orc_model::error::Result;
use orc_model::ignored::IgnoredFiles;
use orc_model::names::Oid;
use orc_sys::files;

use super::record::CheckoutRecord;
use super::{Slot, cache_folders};

/// How much of one kind is saved from a tree. The smallest files come first.
struct Allowance {
    files: usize,
    bytes: u64,
}

const FOR_WORK: Allowance = Allowance {
    files: 5_000,
    bytes: 100 << 20,
};
/// This is enough for a script that a worker wrote into `build/`, and keeps the repo from growing with each build.
const FOR_OUTPUT: Allowance = Allowance {
    files: 100,
    bytes: 256 << 10,
};

struct IgnoredFile {
    /// From the top of the outermost tree.
    path: PathBuf,
    size: u64,
    /// The file or the folder whose name or content shows it to be build output.
    output: Option<PathBuf>,
    can_be_saved: bool,
    /// The submodule of the outermost tree that it lies in.
    submodule: Option<PathBuf>,
}

/// The ignored files of a tree, sorted into what is saved and what is only named.
#[derive(Default)]
pub(super) struct Ignored {
    to_save: Vec<IgnoredFile>,
    pub names: IgnoredFiles,
}

impl Slot {
    /// Looks through a tree whose changes are staged. With `among`, no ignored file lies outside those paths.
    pub(super) fn find_ignored(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        among: Option<&[PathBuf]>,
    ) -> Result<Ignored> {
        let mut found = self.list_ignored(repo, control, record, among)?;
        if found.is_empty() {
            return Ok(Ignored::default());
        }
        found.sort_by(|one, other| (one.size, &one.path).cmp(&(other.size, &other.path)));

        let may_be_secret = repo.include_matcher()?;
        let mut for_work = FOR_WORK;
        let mut for_output = FOR_OUTPUT;
        let mut work = BTreeSet::new();
        let mut unsaved = BTreeSet::new();
        let mut output = BTreeSet::new();
        let mut to_save = Vec::new();
        for file in found {
            let allowance = if file.output.is_some() {
                &mut for_output
            } else {
                &mut for_work
            };
            let is_saved = file.can_be_saved
                && !may_be_secret(&file.path)
                && allowance.files > 0
                && allowance.bytes >= file.size;
            match &file.output {
                Some(top) => output.insert(top.to_string_lossy().into_owned()),
                None if is_saved => work.insert(file.name()),
                None => unsaved.insert(file.path.to_string_lossy().into_owned()),
            };
            if is_saved {
                allowance.files -= 1;
                allowance.bytes -= file.size;
                to_save.push(file);
            }
        }
        let [work, unsaved, output] = [work, unsaved, output].map(Vec::from_iter);
        Ok(Ignored {
            to_save,
            names: IgnoredFiles {
                work,
                unsaved,
                output,
            },
        })
    }

    /// Lists the ignored files of a tree and of its submodules.
    fn list_ignored(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        among: Option<&[PathBuf]>,
    ) -> Result<Vec<IgnoredFile>> {
        let mut found = list_outside_submodules(repo, control, record, among)?;
        for submodule in &record.submodules {
            let inner = self.submodule_control(control, submodule);
            let Some(inner_record) = CheckoutRecord::read(&inner)? else {
                continue;
            };
            if !self.contains_folder(inner.folder()) {
                continue;
            }
            for mut file in self.list_ignored(repo, &inner, &inner_record, None)? {
                file.path = submodule.join(&file.path);
                file.output = file.output.map(|top| submodule.join(top));
                file.can_be_saved =
                    file.can_be_saved && files::is_real_file(&control.folder().join(&file.path));
                file.submodule = Some(submodule.clone());
                found.push(file);
            }
        }
        Ok(found)
    }
}

/// Lists a tree's own ignored files, apart from caches, included files and what `setup` made.
fn list_outside_submodules(
    repo: &Repo,
    control: &Git,
    record: &CheckoutRecord,
    among: Option<&[PathBuf]>,
) -> Result<Vec<IgnoredFile>> {
    let tree = control.folder();
    let mut found = Vec::new();
    // The record is last written when `setup` ends.
    let record_file = CheckoutRecord::file(control).metadata().ok();
    let setup_ended = record_file.map(|file| (file.mtime(), file.mtime_nsec()));
    let unstaged = control.unstaged_paths(among)?;
    let mut pending: Vec<_> = unstaged.into_iter().map(|path| (path, None)).collect();
    while let Some((path, mut output)) = pending.pop() {
        let full = tree.join(&path);
        let Ok(entry) = full.symlink_metadata() else {
            continue;
        };
        let kind = ignored::kind_of(&cache_folders::file_name(&path), || {
            cache_folders::is_at_top_of_project(tree, &path)
        });
        let is_cache = kind == Kind::Cache || cache_folders::is_cache(&repo.settings, tree, &path);
        if is_cache || path.ends_with(".git") || record.included.contains(&path) {
            continue;
        }
        if kind == Kind::Output && output.is_none() {
            output = Some(path.clone());
        }
        if entry.is_dir() && !cache_folders::is_marked_as_cache(&full) {
            for child in files::children(&full) {
                let name = child.file_name().unwrap_or_default();
                pending.push((path.join(name), output.clone()));
            }
        } else if entry.is_file() || entry.is_symlink() {
            let is_of_setup = record
                .made_by_setup
                .iter()
                .any(|made| path.starts_with(made))
                && Some((entry.ctime(), entry.ctime_nsec())) < setup_ended;
            if !is_of_setup {
                found.push(IgnoredFile::examine(tree, path, &entry, output, record));
            }
        }
    }
    Ok(found)
}

impl IgnoredFile {
    fn examine(
        tree: &Path,
        path: PathBuf,
        entry: &Metadata,
        mut output: Option<PathBuf>,
        record: &CheckoutRecord,
    ) -> Self {
        let full = tree.join(&path);
        let mut start = Vec::new();
        let can_be_saved = entry.is_symlink()
            || File::open(&full)
                .and_then(|file| file.take(4).read_to_end(&mut start))
                .is_ok()
                && !record
                    .included
                    .iter()
                    .any(|included| is_copy_of(&full, entry, &tree.join(included)));
        if ignored::is_compiled(&start) {
            output.get_or_insert_with(|| path.clone());
        }
        Self {
            path,
            size: entry.len(),
            output,
            can_be_saved,
            submodule: None,
        }
    }

    /// A commit can hold no file below a submodule, so such a file is saved in a folder beside it.
    fn saved_path(&self) -> PathBuf {
        let Some(submodule) = &self.submodule else {
            return self.path.clone();
        };
        let mut beside = submodule.clone().into_os_string();
        beside.push(".ignored");
        Path::new(&beside).join(self.path.strip_prefix(submodule).unwrap_or(&self.path))
    }

    fn name(&self) -> String {
        match self.submodule {
            Some(_) => format!(
                "{} (saved as {})",
                self.path.display(),
                self.saved_path().display()
            ),
            None => self.path.to_string_lossy().into_owned(),
        }
    }
}

fn is_copy_of(file: &Path, entry: &Metadata, original: &Path) -> bool {
    let is_same_size = original
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == entry.len());
    is_same_size && entry.len() > 0 && std::fs::read(file).ok() == std::fs::read(original).ok()
}

impl Ignored {
    pub fn has_files_to_save(&self) -> bool {
        !self.to_save.is_empty()
    }

    /// Writes a tree object of what is staged together with the files to save.
    pub fn write_tree(&self, control: &Git) -> Result<Oid> {
        let copies = control.dir().join("ignored-in-submodules");
        files::remove(&copies)?;
        let mut in_place = Vec::new();
        let mut copied = Vec::new();
        for file in &self.to_save {
            if file.submodule.is_some() {
                files::copy(
                    &control.folder().join(&file.path),
                    &copies.join(file.saved_path()),
                )?;
                copied.push(file.saved_path());
            } else {
                in_place.push(file.path.clone());
            }
        }
        control.write_tree_with(&[(control.folder(), &in_place), (&copies, &copied)])
    }

    /// Notes that git has refused to store the files.
    pub fn mark_unsaved(&mut self) {
        self.to_save.clear();
        self.names.unsaved.append(&mut self.names.work);
    }
}
