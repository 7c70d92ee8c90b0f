//! Finds the members of a workspace.

use yaml_rust2::YamlLoader;

use super::package::{MANIFEST, Package};
use crate::propose::{ProjectFolder, matches_globs, strings};

/// Tells whether the package at `path` is a member of the workspace in `folder`.
pub(super) fn covers(folder: &ProjectFolder, path: &str) -> bool {
    matches_globs(&member_globs(folder), path)
}

fn member_globs(folder: &ProjectFolder) -> Vec<String> {
    let workspaces = &folder.json(MANIFEST)["workspaces"];
    let mut globs = strings(workspaces);
    globs.extend(strings(&workspaces["packages"]));
    for document in
        YamlLoader::load_from_str(&folder.text("pnpm-workspace.yaml")).unwrap_or_default()
    {
        let listed = document["packages"].as_vec().into_iter().flatten();
        globs.extend(listed.filter_map(|glob| glob.as_str().map(String::from)));
    }
    globs
}

/// Returns the members of the workspace in `folder`, each with its path.
pub(super) fn members<'a>(folder: &ProjectFolder<'a>) -> Vec<(&'a str, Package)> {
    let globs = member_globs(folder);
    let mut members = Vec::new();
    for manifest in folder.files_named(MANIFEST) {
        if let Some(path) = manifest.strip_suffix("/package.json")
            && matches_globs(&globs, path)
        {
            members.push((path, Package(folder.json(manifest))));
        }
    }
    members
}
