//! Finds the projects in a repo, and proposes ways to install and to check each.
//!
//! | File | Job |
//! |---|---|
//! | `project` | What one ecosystem finds in one folder |
//! | `candidate` | One way to install and to check a project |
//! | `repo_files` | Reads the files of the repo |
//! | `folder` | Reads the files of a project |
//! | `ci` | Reads the commands of the repo's CI workflows |
//! | `commands` | Builds shell commands, and judges those that a project defines |

mod candidate;
mod ci;
pub(crate) mod commands;
mod folder;
mod project;
mod repo_files;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::candidate::{Candidate, joint_setup};
pub(crate) use self::folder::{ProjectFolder, keys, matches_globs, strings};
pub use self::project::Project;
pub use self::repo_files::RepoFiles;
use crate::ecosystem::Ecosystem;
use crate::languages;
use crate::test_kinds::is_test_code;

/// Folders whose manifests do not describe a part of the product.
const SKIPPED_FOLDERS: &str = "3rdparty __fixtures__ __tests__ bench benches benchmark benchmarks \
    contrib demo demos deps doc docs documentation e2e example examples extern external fixture \
    fixtures fuzz node_modules playground sample samples site-packages spec template templates \
    test test-data test_data testdata tests third-party third_party thirdparty vendor vendored \
    website";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    /// The projects at the top come first.
    pub projects: Vec<Project>,
}

/// Proposes candidates for each project of a repo that has tests.
pub fn propose(repo: &RepoFiles) -> Proposal {
    let ci_commands = ci::read(repo);
    let mut projects = Vec::new();
    for path in project_folders(repo) {
        let folder = ProjectFolder::new(repo, &ci_commands, is_test_code, path);
        let found = projects_in(&folder, &projects);
        projects.extend(found);
    }
    Proposal { projects }
}

/// Returns the top and each folder that holds a manifest. A folder comes before those inside it.
fn project_folders<'a>(repo: &RepoFiles<'a>) -> BTreeSet<&'a str> {
    let mut folders = BTreeSet::from([""]);
    for path in repo.paths {
        let Some((folder, name)) = path.rsplit_once('/') else {
            continue;
        };
        let is_manifest = languages::ALL
            .iter()
            .any(|ecosystem| ecosystem.manifests.contains(&name));
        if is_manifest && !folder.split('/').any(is_skipped) {
            folders.insert(folder);
        }
    }
    folders
}

fn is_skipped(name: &str) -> bool {
    name.starts_with(['.', '_'])
        || name.contains("{{")
        || commands::is_one_of(&name.to_lowercase(), SKIPPED_FOLDERS)
}

/// Returns the projects in `folder` that none of the `outer` ones tests already.
fn projects_in(folder: &ProjectFolder, outer: &[Project]) -> Vec<Project> {
    let mut projects = Vec::new();
    for ecosystem in languages::ALL {
        let may_be_project = folder.is_top() || folder.has_any(ecosystem.manifests);
        if !may_be_project || is_covered(folder, ecosystem, outer) {
            continue;
        }
        let candidates = (ecosystem.detect)(folder);
        if !candidates.is_empty() {
            projects.push(Project {
                folder: folder.path.to_owned(),
                ecosystem: ecosystem.name,
                candidates,
            });
        }
    }
    let is_inside_project = outer
        .iter()
        .any(|project| folder.path_from(&project.folder).is_some());
    if !is_inside_project || !projects.is_empty() {
        languages::add_task_runner(folder, &mut projects);
    }
    for project in &mut projects {
        project.candidates = finish(folder, std::mem::take(&mut project.candidates));
    }
    projects.retain(|project| !project.candidates.is_empty());
    projects
}

fn is_covered(folder: &ProjectFolder, ecosystem: &Ecosystem, outer: &[Project]) -> bool {
    outer.iter().any(|project| {
        project.ecosystem == ecosystem.name
            && folder
                .path_from(&project.folder)
                .is_some_and(|path| (ecosystem.covers)(&folder.at(&project.folder), path))
    })
}

/// Drops repeated candidates and those without tests, and makes the rest run from the repo's top.
fn finish(folder: &ProjectFolder, candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let candidate = candidate.run_from_top(folder);
        let is_repeated = kept
            .iter()
            .any(|other| other.setup == candidate.setup && other.tests == candidate.tests);
        if !candidate.tests.is_empty() && !is_repeated {
            kept.push(candidate);
        }
    }
    kept.sort_by_key(|candidate| !candidate.missing_programs.is_empty());
    kept
}
