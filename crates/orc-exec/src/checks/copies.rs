//! Looks for the places other than the tree's sources from which a check can load the repo's code.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::env::split_paths;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use orc_ecosystem::is_dependency_folder;
use orc_git::{Changed, Entry, Repo};
use orc_model::error::Result;
use orc_model::proof::{CopyKind, InstalledCopy};
use orc_sys::files;

use crate::machine::Machine;
use crate::tree::Slot;

/// The search of a tree ends after this many entries, or this many copies.
const MAX_ENTRIES: usize = 200_000;
const MAX_COPIES: usize = 200;

/// Unrelated files that are shorter than this are often the same.
const MIN_COPY_BYTES: u64 = 16;

/// Returns the copies of `sources`, which are the spoiled files, that a check in `slot` can find.
pub(super) fn find_copies(
    machine: &Machine,
    slot: &Slot,
    repo: &Repo,
    sources: &[Changed],
) -> Result<Vec<InstalledCopy>> {
    let originals: Vec<&Entry> = sources.iter().filter_map(|it| it.old.as_ref()).collect();
    let mut copies = copies_in_tree(repo, &slot.tree(&repo.name), &originals)?;
    let packages = python_packages(&originals);
    if !packages.is_empty() {
        for folder in python_search_path(machine, repo)? {
            copies.extend(python_copies_in(&folder, repo, &packages));
        }
    }
    Ok(copies)
}

/// Finds the files in dependency folders and caches that still have a source's unspoiled content,
/// and the links there that lead to the user's checkout.
fn copies_in_tree(repo: &Repo, tree: &Path, originals: &[&Entry]) -> Result<Vec<InstalledCopy>> {
    let sizes = repo.blob_sizes(&Vec::from_iter(originals.iter().map(|entry| &entry.oid)))?;
    let mut by_size: HashMap<u64, Vec<&Entry>> = HashMap::new();
    for (entry, size) in originals.iter().zip(sizes) {
        if size >= MIN_COPY_BYTES {
            by_size.entry(size).or_default().push(entry);
        }
    }

    let mut copies = Vec::new();
    let mut pending = VecDeque::from(files::children(tree));
    for _ in 0..MAX_ENTRIES {
        let Some(path) = pending.pop_front().filter(|_| copies.len() < MAX_COPIES) else {
            break;
        };
        let (Ok(metadata), Ok(relative)) = (path.symlink_metadata(), path.strip_prefix(tree))
        else {
            continue;
        };
        if metadata.is_dir() {
            if !path.ends_with(".git") {
                pending.extend(files::children(&path));
            }
            continue;
        }
        if !relative.iter().any(is_dependency_folder) && !repo.cache_patterns().matches(relative) {
            continue;
        }
        let mut add = |kind, source: &Entry| {
            copies.push(InstalledCopy {
                kind,
                path: relative.display().to_string(),
                source: source.path.display().to_string(),
            })
        };
        if let Ok(target) = path.read_link() {
            if let Ok(linked) = target.strip_prefix(&repo.root)
                && let Some(source) = originals.iter().find(|it| it.path.starts_with(linked))
            {
                add(CopyKind::LinkToCheckout, source);
            }
            continue;
        }
        for source in by_size.get(&metadata.len()).into_iter().flatten() {
            if source.path.extension() == path.extension()
                && read_in_tree(tree, &path) == repo.blob_contents(&[&source.oid])?.pop()
            {
                add(CopyKind::InTree, source);
            }
        }
    }
    Ok(copies)
}

fn read_in_tree(tree: &Path, path: &Path) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    let mut file = files::open_plain(tree, path).ok()?;
    file.read_to_end(&mut content).ok()?;
    Some(content)
}

/// Returns the name under which each Python package or module would be installed, with one of its
/// sources.
fn python_packages<'a>(sources: &[&'a Entry]) -> BTreeMap<&'a OsStr, &'a Path> {
    let paths = || sources.iter().map(|entry| entry.path.as_path());
    let package_folders: Vec<&Path> = paths()
        .filter(|path| path.ends_with("__init__.py"))
        .filter_map(Path::parent)
        .collect();
    let mut packages = BTreeMap::new();
    for path in paths().filter(|path| path.extension() == Some(OsStr::new("py"))) {
        let folders = path.ancestors().filter(|it| package_folders.contains(it));
        if let Some(name) = folders.last().unwrap_or(path).file_name() {
            packages.entry(name).or_insert(path);
        }
    }
    packages
}

/// Returns the folders outside the tree in which the checks' Python looks for packages.
fn python_search_path(machine: &Machine, repo: &Repo) -> Result<Vec<PathBuf>> {
    let host = machine.host();
    let mut programs = Vec::new();
    for check in &repo.settings.checks {
        for word in check.to_string().split_whitespace() {
            let name = files::file_name(Path::new(word));
            if name.starts_with("python") || name == "pytest" {
                programs.push(word.to_owned());
            }
        }
    }
    if programs.is_empty() {
        programs.push("python3".into());
    }
    // A relative path leads into the tree.
    programs.retain(|program| program.starts_with('/') || !program.contains('/'));

    let mut folders = Vec::new();
    if let Some(value) = machine.sandbox()?.env().get(OsStr::new("PYTHONPATH")) {
        folders.extend(split_paths(value).filter(|folder| folder.is_absolute()));
    }
    let mut prefixes = Vec::from_iter(host.home().map(|home| home.join(".local")));
    for program in programs {
        if let Some(path) = host.find(&program, machine.root()) {
            prefixes.extend(path.ancestors().nth(2).map(Path::to_owned));
        }
    }
    for prefix in prefixes {
        for lib in ["lib", "local/lib"] {
            for version in files::children(&prefix.join(lib)) {
                if files::file_name(&version).starts_with("python") {
                    folders.extend(["site-packages", "dist-packages"].map(|it| version.join(it)));
                }
            }
        }
    }
    Ok(folders)
}

fn python_copies_in(
    folder: &Path,
    repo: &Repo,
    packages: &BTreeMap<&OsStr, &Path>,
) -> Vec<InstalledCopy> {
    let copy = |kind, path: &Path, source: &Path| InstalledCopy {
        kind,
        path: path.display().to_string(),
        source: source.display().to_string(),
    };
    let mut copies = Vec::new();
    for (name, source) in packages {
        if folder.join(name).exists() {
            copies.push(copy(CopyKind::Installed, &folder.join(name), source));
        }
    }
    for path in files::children(folder) {
        let name = files::file_name(&path);
        if !name.ends_with(".pth") && !name.starts_with("__editable__") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let linked = text.split(['\n', '\'', '"']).map(Path::new);
        let linked: Vec<&Path> = linked
            .filter_map(|target| target.strip_prefix(&repo.root).ok())
            .collect();
        for source in packages.values() {
            let is_linked =
                |target: &&Path| source.starts_with(target) || source.with_extension("") == *target;
            if linked.iter().any(is_linked) {
                copies.push(copy(CopyKind::LinkToCheckout, &path, source));
            }
        }
    }
    copies
}
