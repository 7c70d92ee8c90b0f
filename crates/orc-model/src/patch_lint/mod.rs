//! Finds what no person would commit in the files of a patch set.
//!
//! [`find`] looks at one file, and needs nothing else. Most patch sets end there. Only for a finding does the caller
//! have to look at the base, with [`without_earlier`] and [`Base::excuses`].

mod base;
mod conflict_markers;
mod leftovers;
mod links;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use bytesize::ByteSize;

pub use self::base::{Base, TrackedFile};
pub use self::leftovers::Leftover;
pub use self::secrets::{PRIVATE_KEY_LABEL, Secret, redact};
use crate::text::visible;

/// A larger file is not read, and is a finding by its size alone.
pub const MAX_FILE_SIZE: u64 = 25 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Regular,
    Symlink,
    Gitlink,
}

/// One version of a file.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub path: &'a str,
    pub kind: FileKind,
    pub size: u64,
    /// For a symlink, its target. It is empty for a gitlink, and for a file over [`MAX_FILE_SIZE`].
    pub content: &'a [u8],
}

/// Where the repo and its pooled trees lie.
pub struct Surroundings<'a> {
    /// The folder of this machine's pool.
    pub pool: &'a str,
    /// The name of the repo's folder in a pool, which is the same on every machine.
    pub repo_folder: &'a str,
    /// The repos that lie beside it, in a tree and in the user's workspace.
    pub needs: &'a [String],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    ConflictMarker,
    Secret(Secret),
    EnvFile {
        sets_secrets: bool,
    },
    Huge,
    Leftover(Leftover),
    PoolPath,
    LinkOutOfRepo,
    /// A symlink to this path of the repo. It is a fault only if the patch set has nothing there.
    LinkTo(String),
    /// It is a fault only if `.gitmodules` does not list it.
    Gitlink,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The file, or for a tool's folder, that folder.
    pub path: String,
    pub line: Option<usize>,
    pub fault: Fault,
}

impl Finding {
    /// The path and the reason. It never quotes the file, and does not change when lines move.
    pub fn describe(&self) -> String {
        let reason = match &self.fault {
            Fault::ConflictMarker => "has conflict markers".into(),
            Fault::Secret(secret) => format!("holds {}", secret.kind),
            Fault::EnvFile { .. } => "is a file of local settings and secrets".into(),
            Fault::Huge => format!("is larger than {}", ByteSize(MAX_FILE_SIZE)),
            Fault::Leftover(leftover) => format!("is {}", leftover.description),
            Fault::PoolPath => "holds an absolute path into the worker's tree".into(),
            Fault::LinkOutOfRepo => "is a symlink that is absolute or leads out of the repo".into(),
            Fault::LinkTo(_) => "is a symlink to something that is not committed".into(),
            Fault::Gitlink => "is a submodule that `.gitmodules` does not list".into(),
        };
        format!("`{}` {reason}", visible(&redact(&self.path)))
    }
}

/// Everything in `file` that may be a fault.
pub fn find(file: &File, surroundings: &Surroundings) -> Vec<Finding> {
    let whole_file = |fault| Finding {
        path: file.path.into(),
        line: None,
        fault,
    };
    let mut findings = Vec::new();
    if let Some((path, leftover)) = leftovers::find(file) {
        findings.push(Finding {
            path,
            line: None,
            fault: Fault::Leftover(leftover),
        });
    }
    match file.kind {
        FileKind::Gitlink => findings.push(whole_file(Fault::Gitlink)),
        FileKind::Symlink => {
            findings.extend(links::fault_of_symlink(file, surroundings).map(whole_file))
        }
        FileKind::Regular if file.size > MAX_FILE_SIZE => findings.push(whole_file(Fault::Huge)),
        FileKind::Regular if is_binary(file.content) => {}
        FileKind::Regular => {
            findings.extend(secrets::fault_of_env_file(file).map(whole_file));
            let mut faults: Vec<(usize, Fault)> = Vec::new();
            faults.extend(
                conflict_markers::find(file.content)
                    .into_iter()
                    .map(|at| (at, Fault::ConflictMarker)),
            );
            faults.extend(
                secrets::find(file.content)
                    .into_iter()
                    .map(|(at, secret)| (at, Fault::Secret(secret))),
            );
            faults.extend(
                links::pool_paths(file.content, surroundings)
                    .into_iter()
                    .map(|at| (at, Fault::PoolPath)),
            );
            faults.sort_by_key(|(offset, _)| *offset);

            let (mut line, mut counted_to) = (1, 0);
            for (offset, fault) in faults {
                line += memchr::memchr_iter(b'\n', &file.content[counted_to..offset]).count();
                counted_to = offset;
                findings.push(Finding {
                    path: file.path.into(),
                    line: Some(line),
                    fault,
                });
            }
        }
    }
    findings
}

/// Those of a file's `findings` that its `earlier` version did not have.
pub fn without_earlier(findings: Vec<Finding>, mut earlier: Vec<Finding>) -> Vec<Finding> {
    let is_same = |old: &Fault, new: &Fault| match (old, new) {
        (Fault::EnvFile { .. }, Fault::EnvFile { .. }) => true,
        _ => old == new,
    };
    let mut added = Vec::new();
    for finding in findings {
        match earlier
            .iter()
            .position(|old| is_same(&old.fault, &finding.fault))
        {
            Some(index) => {
                earlier.swap_remove(index);
            }
            None => added.push(finding),
        }
    }
    added
}

/// Leaves one finding for each path and reason, and none inside a folder that is a finding itself.
pub fn condense(mut findings: Vec<Finding>) -> Vec<Finding> {
    let is_folder = |finding: &&Finding| matches!(&finding.fault, Fault::Leftover(leftover) if leftover.is_folder);
    let folders: HashSet<String> = findings
        .iter()
        .filter(is_folder)
        .map(|finding| finding.path.clone())
        .collect();
    let mut described = HashSet::new();
    findings.retain(|finding| {
        let is_inside = finding
            .path
            .match_indices('/')
            .any(|(slash, _)| folders.contains(&finding.path[..slash]));
        !is_inside && described.insert(finding.describe())
    });
    findings
}

/// Git's own test: a NUL near the start.
fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].contains(&0)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The outermost folder of test data that holds `path`. Odd files are kept there on purpose.
fn test_data_folder(path: &str) -> Option<&str> {
    const NAMES: &[&str] = &[
        "test",
        "tests",
        "spec",
        "__tests__",
        "testdata",
        "test-data",
        "test_data",
        "fixtures",
        "__fixtures__",
    ];
    let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
    folders.find(|folder| NAMES.contains(&file_name(folder)))
}
