//! Reads the issues that have to close before Gitea merges a pull request.

use orc_model::error::Result;
use serde::Deserialize;

use super::client::Client;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Issue {
    state: String,
    /// This is empty if the token may not see the issue.
    html_url: String,
}

/// Returns the URLs of the open issues and pull requests that the pull request depends on.
pub fn open(client: &Client, number: u32) -> Result<Vec<String>> {
    let path = format!("issues/{number}/dependencies");
    // A repo can turn dependencies off, and a token may lack the scope for issues.
    let probe = client.get(&path)?;
    if matches!(probe.status, 403 | 404) || probe.decode::<Vec<Issue>>()?.is_empty() {
        return Ok(Vec::new());
    }
    let mut urls = Vec::new();
    for issue in client.list::<Issue>(&path)? {
        if issue.state == "closed" {
            continue;
        }
        if issue.html_url.is_empty() {
            urls.push("an issue that the token cannot see".to_owned());
        } else {
            urls.push(issue.html_url);
        }
    }
    Ok(urls)
}
