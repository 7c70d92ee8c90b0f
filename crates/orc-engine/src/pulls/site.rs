//! Finds the forge that a repo's remotes are on.

use orc_forge::{RemoteUrls, Site};
use orc_git::{Repo, Urls};
use orc_model::error::Result;

/// Returns the repo's place on a forge, from its settings and from the URLs of its remotes.
pub fn site_of(repo: &Repo) -> Result<Site> {
    let base_urls = urls_of(repo, repo.remote()?);
    let push_urls = urls_of(repo, repo.push_remote()?);
    Site::of(&repo.name, &repo.settings, base_urls, push_urls)
}

/// Returns the URLs of `remote`, if there is such a remote and git can tell them.
fn urls_of(repo: &Repo, remote: Option<&str>) -> Option<RemoteUrls> {
    let Urls { written, resolved } = repo.urls(remote?).ok()?;
    Some(RemoteUrls { written, resolved })
}
