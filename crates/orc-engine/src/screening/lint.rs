//! Applies the rules of `patch_lint` to what a patch set adds.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use orc_git::{Entry, Repo};
use orc_model::error::Result;
use orc_model::names::{Oid, sanitize};
use orc_model::patch_lint;
use orc_model::patch_lint::{Base, Fault, File, FileKind, Finding, MAX_FILE_SIZE, Surroundings};

use crate::workspace::Workspace;

/// The most content that is held in memory at once.
const BATCH_SIZE: u64 = 32 << 20;
const SYMLINK_MODE: u32 = 0o120_000;

/// Returns what no person would commit in the change from `base` to `head`. The base is read only if there is a finding.
pub fn findings(ws: &Workspace, repo: &Repo, base: &Oid, head: &Oid) -> Result<Vec<Finding>> {
    let pool = ws.pool()?;
    let repo_folder = sanitize(repo.name.as_str());
    let needs: Vec<_> = ws
        .needed_by(repo)
        .iter()
        .map(|needed| needed.name.to_string())
        .collect();
    let surroundings = &Surroundings {
        pool: &pool.dir().to_string_lossy(),
        repo_folder: &repo_folder,
        needs: &needs,
        leftovers: orc_ecosystem::leftover_rules(),
    };

    let mut added = new_findings(repo, base, head, surroundings)?;
    if added.is_empty() {
        return Ok(added);
    }
    let facts = facts_for(repo, base, head, &added)?;
    let mut judged_folders = HashSet::new();
    // Each of the thousands of files in a `node_modules` is the same finding.
    added.retain(|finding| {
        !matches!(finding.fault, Fault::Leftover(_)) || judged_folders.insert(finding.path.clone())
    });
    added.retain(|finding| !facts.excuses(finding));
    Ok(patch_lint::condense(added))
}

/// Returns the findings in the changed files that their versions in `base` did not have.
fn new_findings(
    repo: &Repo,
    base: &Oid,
    head: &Oid,
    surroundings: &Surroundings,
) -> Result<Vec<Finding>> {
    let changes = repo.git.changes(base, head)?;
    let suspects = scan(
        repo,
        &changes
            .iter()
            .flat_map(|change| &change.new)
            .collect::<Vec<_>>(),
        surroundings,
    )?;
    if suspects.is_empty() {
        return Ok(Vec::new());
    }

    let renames = repo.renames(base, head)?;
    let old_versions: HashMap<&Path, &Entry> = changes
        .iter()
        .flat_map(|change| &change.old)
        .map(|old| (old.path.as_path(), old))
        .collect();
    let old_path = |entry: &Entry| renames.get(&entry.path).unwrap_or(&entry.path).clone();
    let earlier: Vec<_> = suspects
        .iter()
        .filter_map(|(entry, _)| old_versions.get(&*old_path(entry)).copied())
        .collect();
    let mut found_earlier: HashMap<_, _> = scan(repo, &earlier, surroundings)?
        .into_iter()
        .map(|(entry, found)| (entry.path.clone(), found))
        .collect();

    let mut added = Vec::new();
    for (entry, found) in suspects {
        added.extend(patch_lint::without_earlier(
            found,
            found_earlier.remove(&old_path(entry)).unwrap_or_default(),
        ));
    }
    Ok(added)
}

/// Returns the files that have findings, each with its own.
fn scan<'a>(
    repo: &Repo,
    files: &[&'a Entry],
    surroundings: &Surroundings,
) -> Result<Vec<(&'a Entry, Vec<Finding>)>> {
    let mut suspects = Vec::new();
    let mut inspect = |entry: &'a Entry, size: u64, content: &[u8]| {
        let kind = match entry.mode {
            _ if entry.is_submodule() => FileKind::Gitlink,
            SYMLINK_MODE => FileKind::Symlink,
            _ => FileKind::Regular,
        };
        let found = patch_lint::find(
            &File {
                path: &entry.path.to_string_lossy(),
                kind,
                size,
                content,
            },
            surroundings,
        );
        if !found.is_empty() {
            suspects.push((entry, found));
        }
    };

    let (gitlinks, blobs): (Vec<&Entry>, Vec<&Entry>) =
        files.iter().partition(|entry| entry.is_submodule());
    for gitlink in gitlinks {
        inspect(gitlink, 0, &[]);
    }
    let sizes = repo.blob_sizes(&object_ids(&blobs))?;
    let mut batches: Vec<Vec<&Entry>> = Vec::new();
    let mut room = 0;
    for (entry, size) in blobs.into_iter().zip(sizes) {
        if size == 0 || size > MAX_FILE_SIZE {
            inspect(entry, size, &[]);
            continue;
        }
        match batches.last_mut() {
            Some(batch) if size <= room => batch.push(entry),
            _ => {
                batches.push(vec![entry]);
                room = BATCH_SIZE;
            }
        }
        room -= size;
    }
    for batch in batches {
        for (entry, content) in batch.iter().zip(repo.blob_contents(&object_ids(&batch))?) {
            inspect(entry, content.len() as u64, &content);
        }
    }
    Ok(suspects)
}

fn object_ids<'a>(entries: &[&'a Entry]) -> Vec<&'a Oid> {
    entries.iter().map(|entry| &entry.oid).collect()
}

/// Reads as much about the repo as it takes to excuse `findings`.
fn facts_for(repo: &Repo, base: &Oid, head: &Oid, findings: &[Finding]) -> Result<Base> {
    let mut facts = Base::new(repo.tracked_files(base)?, orc_ecosystem::leftover_rules());

    let mut secrets = Vec::new();
    for finding in findings {
        if let Fault::Secret(secret) = &finding.fault {
            secrets.push(secret.value.as_str());
        }
    }
    if !secrets.is_empty() {
        facts.secrets = repo.secrets_in(base, &secrets)?;
        facts.files_with_private_keys =
            repo.files_with_secret(base, &format!("{}-----", patch_lint::PRIVATE_KEY_LABEL))?;
    }

    if findings
        .iter()
        .any(|finding| matches!(finding.fault, Fault::LinkTo(_) | Fault::Gitlink))
    {
        let entries = repo.git.entries(head)?;
        if let Some(gitmodules) = entries
            .iter()
            .find(|entry| entry.path == Path::new(".gitmodules"))
        {
            facts.gitmodules = repo.text_of(&gitmodules.oid)?;
        }
        facts.paths_after = entries
            .iter()
            .map(|entry| entry.path.to_string_lossy().into_owned())
            .collect();
    }
    Ok(facts)
}
