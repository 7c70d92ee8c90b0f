//! Finds symlinks and absolute paths that work only in the worker's tree.

use memchr::memmem;

use super::file::{File, folder_of};
use super::finding::Fault;
use super::leftovers::LeftoverRules;

/// Where the repo and its pooled trees lie, and what its tools leave behind.
pub struct Surroundings<'a> {
    /// The folder of this machine's pool.
    pub pool: &'a str,
    /// The name of the repo's folder in a pool, which is the same on every machine.
    pub repo_folder: &'a str,
    /// The repos that lie beside it, in a tree and in the user's workspace.
    pub needs: &'a [String],
    pub leftovers: &'a LeftoverRules,
}

/// Returns what may be wrong with a symlink, judged by its target alone.
pub(super) fn fault_of_symlink(link: &File, surroundings: &Surroundings) -> Option<Fault> {
    let target = String::from_utf8_lossy(link.content);
    // This is how systemd and others switch a file off.
    if target == "/dev/null" {
        return None;
    }
    if target.starts_with('/') {
        return Some(Fault::LinkOutOfRepo);
    }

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

/// Returns the offset of each path into a pool.
///
/// On another machine, only the shape `/<repo>/work-<number>/` gives one away.
pub(super) fn pool_paths(content: &[u8], surroundings: &Surroundings) -> Vec<usize> {
    let local: Vec<_> = memmem::find_iter(content, surroundings.pool).collect();
    if !local.is_empty() {
        return local;
    }
    let slot = format!("/{}/work-", surroundings.repo_folder);
    let is_slot = |start: &usize| {
        let rest = &content[start + slot.len()..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let below = rest[digits..].strip_prefix(b"/").unwrap_or_default();
        digits > 0
            && (below.starts_with(surroundings.repo_folder.as_bytes())
                || below.starts_with(b".orc/"))
    };
    memmem::find_iter(content, &slot).filter(is_slot).collect()
}
