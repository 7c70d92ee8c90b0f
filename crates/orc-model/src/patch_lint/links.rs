//! Finds symlinks and absolute paths that work only in the worker's tree.

use memchr::memmem;

use super::file::{File, folder_of};
use super::finding::Fault;
use super::leftovers::LeftoverRules;

/// What the rules need to know about the repo that a file is in.
pub struct Surroundings<'a> {
    /// The folder of this machine's pool.
    pub pool: &'a str,
    /// The name of the repo's folder in a pool, which is the same on every machine.
    pub repo_folder: &'a str,
    /// The repos that it needs. They are checked out next to it, so a symlink may point into them.
    pub needs: &'a [String],
    pub leftovers: &'a LeftoverRules,
}

/// Returns what may be wrong with a symlink, judged by its target alone.
pub(super) fn fault_of_symlink(link: &File, surroundings: &Surroundings) -> Option<Fault> {
    let target = String::from_utf8_lossy(link.content);
    // systemd and other tools disable a file by replacing it with a link to `/dev/null`.
    if target == "/dev/null" {
        return None;
    }
    if target.starts_with('/') {
        return Some(Fault::LinkOutOfRepo);
    }

    // Resolve the target from the link's folder, and count how far it climbs out of the repo.
    let mut parts = Vec::new();
    let mut levels_above_repo = 0;
    for part in folder_of(link.path).split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.is_empty() => levels_above_repo += 1,
            ".." => {
                parts.pop();
            }
            name => parts.push(name),
        }
    }
    let is_in_needed_repo = parts
        .first()
        .is_some_and(|first| surroundings.needs.iter().any(|repo| repo == first));
    match levels_above_repo {
        0 if parts.is_empty() => None,
        0 => Some(Fault::LinkTo(parts.join("/"))),
        1 if is_in_needed_repo => None,
        _ => Some(Fault::LinkOutOfRepo),
    }
}

/// Returns the offset of each absolute path into a pooled tree.
///
/// A worker on another machine has its pool in an unknown folder. Paths into that pool are
/// recognised by their form, `/<repo>/work-<number>/` followed by the repo's folder or `.orc/`.
pub(super) fn pool_paths(content: &[u8], surroundings: &Surroundings) -> Vec<usize> {
    let local: Vec<_> = memmem::find_iter(content, surroundings.pool).collect();
    if !local.is_empty() {
        return local;
    }
    let repo_folder = surroundings.repo_folder;
    let prefix = format!("/{repo_folder}/work-");
    memmem::find_iter(content, &prefix)
        .filter(|start| continues_as_pool_path(&content[start + prefix.len()..], repo_folder))
        .collect()
}

/// Returns whether `text` begins with `<number>/<repo_folder>` or `<number>/.orc/`.
fn continues_as_pool_path(text: &[u8], repo_folder: &str) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let below = text[digits..].strip_prefix(b"/").unwrap_or_default();
    digits > 0 && (below.starts_with(repo_folder.as_bytes()) || below.starts_with(b".orc/"))
}
