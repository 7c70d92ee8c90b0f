//! Finds a repo's forge from its remotes and its settings, and connects to it.

use std::sync::Arc;

use orc_model::config::{ForgeKind, RepoSettings};
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use crate::forge::{Forge, Slug};
use crate::gitea::Gitea;
use crate::github::{self, Github};
use crate::http::Http;
use crate::remote_url::{Location, RemoteUrls, guess_kind};
use crate::token;

/// Where a repo's pull requests are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub kind: ForgeKind,
    /// The URL at which the forge's web pages start, with no trailing slash and no credentials.
    pub root: String,
    pub slug: Slug,
    /// The owner of the repo that branches are pushed to, which may be a fork.
    pub head_owner: String,
}

impl Site {
    /// Finds the forge of repo `name`, from the remotes that it fetches from and pushes to.
    pub fn of(
        name: &RepoName,
        settings: &RepoSettings,
        fetch: Option<RemoteUrls>,
        push: Option<RemoteUrls>,
    ) -> Result<Self> {
        let upstream = require_location(name, fetch)?;
        let root = match (&settings.forge_url, upstream.root) {
            (Some(configured), _) => configured.trim_end_matches('/').to_owned(),
            (None, Some(root)) => root,
            (None, None) => {
                return Err(needs_setting(
                    name,
                    "has a remote that names no host",
                    "`forge_url`",
                ));
            }
        };
        if root.contains('@') {
            let problem = "has a `forge_url` with credentials in it";
            return Err(needs_setting(name, problem, "`forge_url` without them"));
        }
        let Some(kind) = settings.forge.or_else(|| guess_kind(&root)) else {
            let problem = format!("is on {root}, and orc cannot tell which forge that is");
            return Err(needs_setting(
                name,
                &problem,
                "`forge` to \"github\" or \"gitea\"",
            ));
        };
        Ok(Self {
            kind,
            root,
            slug: upstream.slug,
            head_owner: require_location(name, push)?.slug.owner,
        })
    }

    /// Finds the token and returns a client. This sends no request.
    pub fn connect(&self, host: &Host, cancel: &Cancel) -> Result<Arc<dyn Forge>> {
        let token = token::find(host, self.kind, &self.root)?;
        match self.kind {
            ForgeKind::Github => {
                let http = Http::new(github::api_root(&self.root), token, cancel)?;
                Ok(Arc::new(Github::new(http, self.slug.clone())))
            }
            ForgeKind::Gitea => {
                let http = Http::new(format!("{}/api/v1", self.root), token, cancel)?;
                Ok(Arc::new(Gitea::new(http, self.slug.clone())))
            }
        }
    }
}

fn require_location(repo: &RepoName, remote: Option<RemoteUrls>) -> Result<Location> {
    remote.and_then(|urls| urls.location()).ok_or_else(|| {
        Error::usage(
            Code::NoForge,
            format!("repo `{repo}` has no remote on a forge"),
        )
        .hint("add one with `git remote add`, or use `orc land`")
    })
}

fn needs_setting(repo: &RepoName, problem: &str, setting: &str) -> Error {
    Error::usage(Code::NoForge, format!("repo `{repo}` {problem}"))
        .hint(format!("set {setting} under [repos.{repo}] in orc.toml"))
}
