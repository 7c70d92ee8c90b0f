//! Applies every rule to one file.

use super::file::{File, FileKind, MAX_FILE_SIZE, is_binary};
use super::finding::{Fault, Finding};
use super::links::Surroundings;
use super::{conflict_markers, env_files, links, secrets};
use crate::text;

/// Returns everything in `file` that may be a fault.
pub fn find(file: &File, surroundings: &Surroundings) -> Vec<Finding> {
    // Git treats UTF-16 as binary, but a script that was saved that way can hold a secret too.
    if is_binary(file.content)
        && let Ok(decoded) = text::decode(file.content)
        && !is_binary(decoded.as_bytes())
    {
        let content = decoded.as_bytes();
        return find(&File { content, ..*file }, surroundings);
    }
    let mut findings = Vec::new();
    if let Some((path, leftover)) = surroundings.leftovers.find(file) {
        findings.push(Finding {
            path,
            line: None,
            fault: Fault::Leftover(leftover),
        });
    }
    let is_huge = file.size > MAX_FILE_SIZE;
    let is_text = file.kind == FileKind::Regular && !is_huge && !is_binary(file.content);
    let whole_file_fault = match file.kind {
        FileKind::Gitlink => Some(Fault::Gitlink),
        FileKind::Symlink => links::fault_of_symlink(file, surroundings),
        FileKind::Regular if is_huge => Some(Fault::Huge),
        FileKind::Regular if is_text => env_files::fault_of(file),
        FileKind::Regular => None,
    };
    if let Some(fault) = whole_file_fault {
        findings.push(Finding {
            path: file.path.into(),
            line: None,
            fault,
        });
    }
    if is_text {
        findings.extend(find_in_text(file, surroundings));
    }
    findings
}

/// Returns the faults that lie on a line of a text file, in the order of their lines.
fn find_in_text(file: &File, surroundings: &Surroundings) -> Vec<Finding> {
    let mut faults = Vec::new();
    for offset in conflict_markers::find(file.content) {
        faults.push((offset, Fault::ConflictMarker));
    }
    for (offset, secret) in secrets::find(file.content) {
        faults.push((offset, Fault::Secret(secret)));
    }
    for offset in links::pool_paths(file.content, surroundings) {
        faults.push((offset, Fault::PoolPath));
    }
    faults.sort_by_key(|(offset, _)| *offset);

    let mut findings = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    for (offset, fault) in faults {
        line += memchr::memchr_iter(b'\n', &file.content[counted_to..offset]).count();
        counted_to = offset;
        findings.push(Finding {
            path: file.path.into(),
            line: Some(line),
            fault,
        });
    }
    findings
}
