//! Finds the forge that a repo's remotes are on.

use orc_forge::{RemoteUrls, Site};
use orc_git::{Repo, Urls};
use orc_model::error::Result;

pub fn site_of(repo: &Repo) -> Result<Site> {
    let urls = |remote: Option<&str>| {
        let Urls { written, resolved } = repo.urls(remote?).ok()?;
        Some(RemoteUrls { written, resolved })
    };
    Site::of(
        &repo.name,
        &repo.settings,
        urls(repo.remote()?),
        urls(repo.push_remote()?),
    )
}
