//! Finds the repos that are directly inside a folder.

use std::path::Path;

use orc_git::layout::RepoLocation;
use orc_model::names::RepoName;
use orc_sys::files;

/// Returns the repos that would be the members of a workspace at `folder`, sorted by name.
pub(super) fn members_in(folder: &Path) -> Vec<RepoLocation> {
    let mut members = child_repos(folder);
    // A repo counts once, under its main checkout and its real name if those are here.
    members.sort_by_key(|member| {
        let is_alias = member.root != folder.join(member.name.as_str());
        (member.common_dir.clone(), member.is_linked(), is_alias)
    });
    members.dedup_by_key(|member| member.common_dir.clone());
    resolve_name_clashes(&mut members);
    members.sort_by_key(|member| member.name.clone());
    members
}

/// Returns the repos in `folder`, without hidden ones, remotes, submodules, and worktrees of the
/// repo that `folder` itself may be.
fn child_repos(folder: &Path) -> Vec<RepoLocation> {
    let outer = RepoLocation::repo_at(folder);
    let submodules = match &outer {
        Some(outer) => outer.submodule_paths(),
        None => Default::default(),
    };
    let mut repos = Vec::new();
    for child in files::children(folder) {
        if is_hidden(&child) || submodules.contains(&child) {
            continue;
        }
        let Some(repo) = RepoLocation::repo_at(&child) else {
            continue;
        };
        let is_outer = outer
            .as_ref()
            .is_some_and(|outer| outer.common_dir == repo.common_dir);
        if !repo.is_only_a_remote() && !repo.is_submodule() && !is_outer {
            repos.push(repo);
        }
    }
    repos
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Gives a bare `api.git` its whole name if there is another repo `api`.
fn resolve_name_clashes(members: &mut [RepoLocation]) {
    let names: Vec<RepoName> = members.iter().map(|member| member.name.clone()).collect();
    for member in members {
        let is_shared = names.iter().filter(|name| **name == member.name).count() > 1;
        if is_shared && member.bare_top.as_ref() == Some(&member.common_dir) {
            member.name = RepoName::new(format!("{}.git", member.name));
        }
    }
}
