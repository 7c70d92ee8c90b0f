//! Reads files from git in batches, and applies the rules of `patch_lint` to each.

use orc_git::{Entry, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::patch_lint;
use orc_model::patch_lint::{File, FileKind, Finding, MAX_FILE_SIZE, Surroundings};

/// The most bytes of content that are held in memory at once.
const BATCH_SIZE: u64 = 32 << 20;
const SYMLINK_MODE: u32 = 0o120_000;

/// A file that has at least one finding.
pub struct FaultyFile<'a> {
    pub entry: &'a Entry,
    pub findings: Vec<Finding>,
}

/// Returns those of `files` that have findings.
///
/// A submodule, an empty file and a file that is too large are judged without their content.
pub fn scan_files<'a>(
    repo: &Repo,
    files: &[&'a Entry],
    surroundings: &Surroundings,
) -> Result<Vec<FaultyFile<'a>>> {
    let mut faulty = Vec::new();
    let (submodules, blobs): (Vec<&Entry>, Vec<&Entry>) =
        files.iter().partition(|entry| entry.is_submodule());
    for submodule in submodules {
        if let Some(file) = scan_file(submodule, 0, &[], surroundings) {
            faulty.push(file);
        }
    }

    let sizes = repo.blob_sizes(&object_ids(&blobs))?;
    let mut to_read = Vec::new();
    for (entry, size) in blobs.into_iter().zip(sizes) {
        if size > 0 && size <= MAX_FILE_SIZE {
            to_read.push((entry, size));
        } else if let Some(file) = scan_file(entry, size, &[], surroundings) {
            faulty.push(file);
        }
    }

    for batch in into_batches(to_read) {
        let contents = repo.blob_contents(&object_ids(&batch))?;
        for (entry, content) in batch.into_iter().zip(contents) {
            if let Some(file) = scan_file(entry, content.len() as u64, &content, surroundings) {
                faulty.push(file);
            }
        }
    }
    Ok(faulty)
}

/// Applies the rules to one file. Returns `None` if they find nothing.
fn scan_file<'a>(
    entry: &'a Entry,
    size: u64,
    content: &[u8],
    surroundings: &Surroundings,
) -> Option<FaultyFile<'a>> {
    let kind = if entry.is_submodule() {
        FileKind::Gitlink
    } else if entry.mode == SYMLINK_MODE {
        FileKind::Symlink
    } else {
        FileKind::Regular
    };
    let file = File {
        path: &entry.path.to_string_lossy(),
        kind,
        size,
        content,
    };
    let findings = patch_lint::find(&file, surroundings);
    if findings.is_empty() {
        return None;
    }
    Some(FaultyFile { entry, findings })
}

/// Divides files, each given with its size, into batches of at most [`BATCH_SIZE`] bytes.
fn into_batches<T>(files: Vec<(T, u64)>) -> Vec<Vec<T>> {
    let mut batches: Vec<Vec<T>> = Vec::new();
    let mut bytes_in_batch = 0;
    for (file, size) in files {
        if let Some(batch) = batches.last_mut()
            && bytes_in_batch + size <= BATCH_SIZE
        {
            batch.push(file);
            bytes_in_batch += size;
        } else {
            batches.push(vec![file]);
            bytes_in_batch = size;
        }
    }
    batches
}

fn object_ids<'a>(entries: &[&'a Entry]) -> Vec<&'a Oid> {
    entries.iter().map(|entry| &entry.oid).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_a_new_batch_when_a_file_does_not_fit() {
        let half = BATCH_SIZE / 2;
        let files = vec![("a", half), ("b", half), ("c", 1), ("d", half), ("e", half)];
        assert_eq!(
            into_batches(files),
            [vec!["a", "b"], vec!["c", "d"], vec!["e"]]
        );
    }
}
