//! Works out which workspace a folder is in. No other code does.

use std::path::{Path, PathBuf};

use orc_git::layout::RepoLocation;
use orc_model::error::{Code, Error, Result};
use orc_model::names::STATE;
use orc_sys::host::Host;

use super::place::store_dir_for;
use super::{CONFIG, Place, bare, link_file, lone_store};

/// Returns the place of the workspace around the host's folder.
///
/// A member that has work in progress in a store of its own stays on its own until that is done.
pub fn locate(host: &Host) -> Result<Place> {
    let place = detect(&host.cwd)?;
    if let Some((name, checkout)) = &place.here
        && let Some(member) = place.workspace_member(name)
        && lone_store::has_work_in_progress(member)?
    {
        return Ok(lone_place(member.main(), checkout));
    }
    Ok(place)
}

/// Returns the nearest workspace or repo at or above `cwd`.
///
/// If there is none, `cwd` itself counts as a workspace, provided that it holds two or more repos.
fn detect(cwd: &Path) -> Result<Place> {
    for folder in cwd.ancestors() {
        if let Some(workspace) = declared_workspace(folder) {
            return Ok(workspace);
        }
        // A `.orc` is a repo only to keep `git clean` out.
        if let Some(checkout) = RepoLocation::repo_at(folder)
            && !folder.ends_with(STATE)
        {
            return Ok(place_of_checkout(&checkout));
        }
        let has_orc_files = folder.join(CONFIG).exists() || folder.join(STATE).exists();
        if has_orc_files && let Some(repo) = bare::only_repo_in(folder) {
            return Ok(place_of_checkout(&repo));
        }
    }
    if let Some(repo) = bare::only_repo_in(cwd) {
        return Ok(place_of_checkout(&repo));
    }
    if let Some(place) = Place::of_children(cwd)
        && place.members.len() >= 2
    {
        return Ok(place);
    }
    let message = format!("{} is not in a git repo or a workspace", cwd.display());
    Err(Error::usage(Code::Loose, message).hint(
        "cd into a repo, or into a folder that holds two or more; `orc demo` makes an example",
    ))
}

/// Returns `folder` as a workspace, if orc's own files say that it is one.
fn declared_workspace(folder: &Path) -> Option<Place> {
    let outer = RepoLocation::repo_at(folder);
    let store_dir = store_dir_for(folder, outer.as_ref());
    let has_store = store_dir.join(orc_store::FILE).exists();
    let is_declared = has_store
        || folder.join(CONFIG).exists()
        || (outer.is_none() && folder.join(STATE).join("orc.json").exists());
    if !is_declared {
        return None;
    }
    let place = Place::of_children(folder)?;
    if place.members.len() == 1 && bare::only_repo_in(folder).is_some() {
        return None;
    }
    // A repo with its own `orc.toml` does not become a workspace because something was cloned into
    // it.
    if let Some(outer) = &outer
        && !has_store
        && (place.members.len() < 2 || lone_store::open(outer).is_some())
    {
        return None;
    }
    Some(place)
}

/// Returns the workspace that `checkout` belongs to, or else its repo on its own.
fn place_of_checkout(checkout: &RepoLocation) -> Place {
    let main = checkout.main();
    for root in possible_roots(checkout, &main) {
        let Some(mut place) = declared_workspace(&root) else {
            continue;
        };
        let mut members = place.members.iter();
        if let Some(member) = members.find(|member| member.common_dir == checkout.common_dir) {
            place.here = Some((member.name.clone(), checkout.root.clone()));
            return place;
        }
    }
    lone_place(main, &checkout.root)
}

/// Returns the folders that may be the root of the workspace of `checkout`, best guess first.
/// `main` is the main checkout of the same repo.
fn possible_roots(checkout: &RepoLocation, main: &RepoLocation) -> Vec<PathBuf> {
    // A flow's worktree is below its workspace's `.orc`.
    let state_dir = checkout.root.ancestors().find(|path| path.ends_with(STATE));
    // A member may be a symlink to a repo elsewhere, whose git directory then names the workspace.
    let noted = main.noted_workspace();
    let nearby = [
        state_dir.and_then(Path::parent),
        main.bare_top.as_deref().and_then(Path::parent),
        main.root.parent(),
        checkout.root.parent(),
        noted.as_deref(),
    ];
    let mut roots: Vec<PathBuf> = nearby.into_iter().flatten().map(PathBuf::from).collect();
    roots.extend(link_file::linked_roots(&main.root));
    roots
}

/// Returns the place of the repo `main` on its own, for a command that was run in `checkout`.
fn lone_place(main: RepoLocation, checkout: &Path) -> Place {
    let root = match &main.bare_top {
        Some(top) => bare::root_of(&main, top),
        None => main.root.clone(),
    };
    Place {
        root,
        lone: true,
        here: Some((main.name.clone(), checkout.into())),
        members: vec![main],
    }
}
