//! Reads from a git remote's URL which site and repo it names.

use orc_model::config::ForgeKind;
use url::Url;

use crate::forge::Slug;

/// The URL of a remote as git's configuration has it, and as `insteadOf` rewrites it.
pub struct RemoteUrls {
    pub written: String,
    pub resolved: String,
}

/// Where a remote's repo is.
pub(crate) struct Location {
    /// The URL at which the site's web pages probably start, or `None` for a local path.
    pub root: Option<String>,
    pub slug: Slug,
}

impl Location {
    /// Returns whether the host looks like a domain, as opposed to a shorthand such as `gh:`.
    fn has_real_host(&self) -> bool {
        self.root.as_ref().is_some_and(|root| root.contains('.'))
    }
}

impl RemoteUrls {
    /// Returns the remote's location, from the written URL if that names a real host.
    ///
    /// A written URL may be an `insteadOf` shorthand, which names no host. A resolved URL may be a
    /// mirror, which names the wrong one.
    pub(crate) fn location(&self) -> Option<Location> {
        let written = locate(&self.written);
        if written.as_ref().is_some_and(Location::has_real_host) {
            return written;
        }
        locate(&self.resolved).or(written)
    }
}

/// Reads a remote's URL or local path, whose last two components are the repo's owner and name.
fn locate(remote: &str) -> Option<Location> {
    let url = parse_git_url(remote);
    let path = url.as_ref().map_or(remote, Url::path).trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let (rest, name) = path.rsplit_once('/')?;
    let (prefix, owner) = rest.rsplit_once('/')?;
    Some(Location {
        root: url.as_ref().and_then(|url| web_root(url, prefix)),
        slug: Slug {
            owner: owner.into(),
            name: name.into(),
        },
    })
}

/// Parses a URL, including git's short form `user@host:path`.
fn parse_git_url(remote: &str) -> Option<Url> {
    if let Some((host, path)) = remote.split_once(':')
        && !host.contains('/')
        && !path.starts_with("//")
    {
        return Url::parse(&format!("ssh://{host}/{path}")).ok();
    }
    Url::parse(remote).ok()
}

/// Returns the web root for `url`, whose path has `prefix` before the repo's owner.
fn web_root(url: &Url, prefix: &str) -> Option<String> {
    let root = match (url.scheme(), url.host_str()?) {
        ("http" | "https", _) => format!("{}{prefix}", url.origin().ascii_serialization()),
        (_, "ssh.github.com") => "https://github.com".to_owned(),
        (_, host) => format!("https://{host}"),
    };
    Some(root)
}

/// Returns the kind of forge at `root`, if its host name proves it.
///
/// Only GitHub's own domains count, because a token is sent there. Anyone can run a Gitea.
pub(crate) fn guess_kind(root: &str) -> Option<ForgeKind> {
    let url = Url::parse(root).ok()?;
    let host = url.host_str()?;
    let is_github = host == "github.com" || host.ends_with(".ghe.com");
    is_github.then_some(ForgeKind::Github)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_url_gives_the_site_and_no_credentials() {
        for (url, root) in [
            ("git@github.com:acme/api.git", "https://github.com"),
            (
                "ssh://git@ssh.github.com:443/acme/api",
                "https://github.com",
            ),
            (
                "https://me:secret@github.com/acme/api.git/",
                "https://github.com",
            ),
            (
                "http://127.0.0.1:3000/git/acme/api.git",
                "http://127.0.0.1:3000/git",
            ),
        ] {
            let Location { root: found, slug } = locate(url).unwrap();
            assert_eq!(
                (found.as_deref(), slug.to_string().as_str()),
                (Some(root), "acme/api"),
                "{url}"
            );
        }
        assert_eq!(locate("/srv/acme/api.git").unwrap().root, None);
        assert_eq!(guess_kind("https://github.com.example.invalid"), None);
        assert_eq!(guess_kind("https://gitea.example.invalid"), None);
    }
}
