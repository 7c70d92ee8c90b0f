//! What the lint reports, and how a list of findings is reduced to those worth showing.

use std::collections::HashSet;

use bytesize::ByteSize;

use super::file::{MAX_FILE_SIZE, parent_folders};
use super::leftovers::Leftover;
use super::secrets::{Secret, redact};
use crate::text::visible;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    ConflictMarker,
    Secret(Secret),
    EnvFile {
        sets_secrets: bool,
    },
    /// The file is larger than [`MAX_FILE_SIZE`].
    Huge,
    Leftover(Leftover),
    /// The file holds an absolute path into the worker's tree.
    PoolPath,
    LinkOutOfRepo,
    /// A symlink to this path of the repo. It is a fault only if the patch set has nothing there.
    LinkTo(String),
    /// A submodule. It is a fault only if `.gitmodules` does not list it.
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
    /// Returns the path and the reason.
    ///
    /// The text never quotes the file, which may hold a secret. It has no line number, so it stays
    /// the same when lines move.
    pub fn describe(&self) -> String {
        let reason = match &self.fault {
            Fault::ConflictMarker => "has conflict markers".into(),
            Fault::Secret(secret) => format!("holds {}", secret.kind),
            Fault::EnvFile { .. } => "is a file of local settings and secrets".into(),
            Fault::Huge => format!("is larger than {}", ByteSize(MAX_FILE_SIZE)),
            Fault::Leftover(leftover) => format!("is {}", leftover.kind.description()),
            Fault::PoolPath => "holds an absolute path into the worker's tree".into(),
            Fault::LinkOutOfRepo => "is a symlink that is absolute or leads out of the repo".into(),
            Fault::LinkTo(_) => "is a symlink to something that is not committed".into(),
            Fault::Gitlink => "is a submodule that `.gitmodules` does not list".into(),
        };
        format!("`{}` {reason}", visible(&redact(&self.path)))
    }

    fn is_folder(&self) -> bool {
        matches!(&self.fault, Fault::Leftover(leftover) if leftover.is_folder)
    }
}

/// Returns those of a file's `findings` that its earlier version did not have.
///
/// Each of the `earlier` findings cancels only one, so a second fault of the same kind is new.
pub fn without_earlier(findings: Vec<Finding>, mut earlier: Vec<Finding>) -> Vec<Finding> {
    let mut added = Vec::new();
    for finding in findings {
        let is_same = |old: &Finding| is_same_fault(&old.fault, &finding.fault);
        if let Some(index) = earlier.iter().position(is_same) {
            earlier.swap_remove(index);
        } else {
            added.push(finding);
        }
    }
    added
}

fn is_same_fault(old: &Fault, new: &Fault) -> bool {
    match (old, new) {
        (Fault::EnvFile { .. }, Fault::EnvFile { .. }) => true,
        _ => old == new,
    }
}

/// Leaves one finding for each path and reason, and none inside a folder that is a finding itself.
pub fn condense(findings: Vec<Finding>) -> Vec<Finding> {
    let folders: HashSet<String> = findings
        .iter()
        .filter(|finding| finding.is_folder())
        .map(|finding| finding.path.clone())
        .collect();
    let mut described = HashSet::new();
    let mut kept = Vec::new();
    for finding in findings {
        if parent_folders(&finding.path).any(|folder| folders.contains(folder)) {
            continue;
        }
        let is_first_of_its_kind = described.insert(finding.describe());
        if is_first_of_its_kind {
            kept.push(finding);
        }
    }
    kept
}
