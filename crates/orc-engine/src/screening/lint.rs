//! Finds the faults that a change adds to a repo, such as secrets and build output.
//!
//! The rules are in `patch_lint`. A fault that the base has already is not held against the change.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use orc_git::{Entry, Repo};
use orc_model::error::Result;
use orc_model::names::{Oid, sanitize};
use orc_model::patch_lint;
use orc_model::patch_lint::{Base, Fault, Finding, Surroundings};

use super::lint_scan::scan_files;
use crate::workspace::Workspace;

/// Returns what should not be committed in the change from `base` to `head`.
///
/// The base is read only if there is a finding, because most changes have none.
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

    let added = new_findings(repo, base, head, surroundings)?;
    if added.is_empty() {
        return Ok(added);
    }
    let facts = read_base_facts(repo, base, head, &added)?;
    let mut seen_leftovers = HashSet::new();
    let mut unexcused = Vec::new();
    for finding in added {
        // Each of the thousands of files in a `node_modules` gives the same finding.
        if matches!(finding.fault, Fault::Leftover(_)) {
            let is_first = seen_leftovers.insert(finding.path.clone());
            if !is_first {
                continue;
            }
        }
        if !facts.excuses(&finding) {
            unexcused.push(finding);
        }
    }
    Ok(patch_lint::condense(unexcused))
}

/// Returns the findings in the changed files that their versions in `base` did not have.
fn new_findings(
    repo: &Repo,
    base: &Oid,
    head: &Oid,
    surroundings: &Surroundings,
) -> Result<Vec<Finding>> {
    let changes = repo.git.changes(base, head)?;
    let new_files: Vec<&Entry> = changes
        .iter()
        .filter_map(|change| change.new.as_ref())
        .collect();
    let faulty_files = scan_files(repo, &new_files, surroundings)?;
    if faulty_files.is_empty() {
        return Ok(Vec::new());
    }

    let renames = repo.renames(base, head)?;
    let old_path_of = |entry: &Entry| renames.get(&entry.path).unwrap_or(&entry.path).clone();
    let old_files: HashMap<&Path, &Entry> = changes
        .iter()
        .filter_map(|change| change.old.as_ref())
        .map(|old| (old.path.as_path(), old))
        .collect();
    let old_versions: Vec<&Entry> = faulty_files
        .iter()
        .filter_map(|file| old_files.get(old_path_of(file.entry).as_path()).copied())
        .collect();
    let mut old_findings = HashMap::new();
    for file in scan_files(repo, &old_versions, surroundings)? {
        old_findings.insert(file.entry.path.clone(), file.findings);
    }

    let mut added = Vec::new();
    for file in faulty_files {
        let earlier = old_findings
            .remove(&old_path_of(file.entry))
            .unwrap_or_default();
        added.extend(patch_lint::without_earlier(file.findings, earlier));
    }
    Ok(added)
}

/// Reads the facts about the repo that could excuse one of `findings`, such as that the base holds
/// the same secret. It skips the facts that no finding depends on.
fn read_base_facts(repo: &Repo, base: &Oid, head: &Oid, findings: &[Finding]) -> Result<Base> {
    let mut facts = Base::new(repo.tracked_files(base)?, orc_ecosystem::leftover_rules());

    let mut secrets = Vec::new();
    for finding in findings {
        if let Fault::Secret(secret) = &finding.fault {
            secrets.push(secret.value.as_str());
        }
    }
    if !secrets.is_empty() {
        facts.secrets = repo.secrets_in(base, &secrets)?;
        let key_marker = format!("{}-----", patch_lint::PRIVATE_KEY_LABEL);
        facts.files_with_private_keys = repo.files_with_secret(base, &key_marker)?;
    }

    let has_link_or_submodule = findings
        .iter()
        .any(|finding| matches!(finding.fault, Fault::LinkTo(_) | Fault::Gitlink));
    if has_link_or_submodule {
        for entry in repo.git.entries(head)? {
            if entry.path == Path::new(".gitmodules") {
                facts.gitmodules = repo.text_of(&entry.oid)?;
            }
            facts
                .paths_after
                .push(entry.path.to_string_lossy().into_owned());
        }
    }
    Ok(facts)
}
