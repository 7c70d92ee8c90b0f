//! Reads, opens and edits pull requests on GitHub.

use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::client::{Client, User, checked_body, required};
use crate::forge::{Edit, Head, NewPull, Pull};
use crate::http::escape;

const MAX_TITLE_CHARS: usize = 256;

/// A pull request as the REST API gives it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiPull {
    number: Option<u32>,
    html_url: Option<String>,
    title: String,
    body: String,
    state: String,
    draft: bool,
    head: ApiBranch,
    base: ApiBranch,
    merged_at: Option<String>,
    /// Until the merge, this names a trial merge.
    merge_commit_sha: Option<Oid>,
    /// This is `None` while GitHub is still working out whether the branches merge.
    pub mergeable: Option<bool>,
    pub mergeable_state: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiBranch {
    #[serde(rename = "ref")]
    name: Option<Branch>,
    sha: Option<Oid>,
    user: User,
}

#[derive(Serialize)]
struct CreateRequest<'a> {
    title: String,
    body: &'a str,
    head: String,
    base: &'a Branch,
    draft: bool,
}

#[derive(Serialize)]
struct EditRequest<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<&'a Branch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'static str>,
}

impl ApiPull {
    pub fn into_pull(self) -> Result<Pull> {
        let state = if self.merged_at.is_some() {
            PullState::Merged
        } else if self.state == "open" {
            PullState::Open
        } else {
            PullState::Closed
        };
        let merged_as = match state {
            PullState::Merged => self.merge_commit_sha,
            PullState::Open | PullState::Closed => None,
        };
        Ok(Pull {
            number: required(self.number, "/number")?,
            url: required(self.html_url, "/html_url")?,
            title: self.title,
            body: self.body,
            state,
            draft: self.draft,
            head_branch: required(self.head.name, "/head/ref")?,
            head: required(self.head.sha, "/head/sha")?,
            base: required(self.base.name, "/base/ref")?,
            merged_as,
        })
    }

    fn comes_from(&self, head: Head) -> bool {
        let owner = self.head.user.login.as_deref().unwrap_or_default();
        self.head.name.as_ref() == Some(head.branch) && owner.eq_ignore_ascii_case(head.owner)
    }
}

pub fn get(client: &Client, number: u32) -> Result<ApiPull> {
    client.get(&format!("pulls/{number}"))?.decode()
}

pub fn find(client: &Client, head: Head) -> Result<Option<Pull>> {
    let path = format!("pulls?state=open&head={}", escape(&head_label(head)));
    // GitHub ignores a filter that it cannot make sense of, so each result is checked.
    for pull in client.list::<ApiPull>(&path)? {
        if pull.comes_from(head) {
            return Ok(Some(pull.into_pull()?));
        }
    }
    Ok(None)
}

pub fn create(client: &Client, new: &NewPull) -> Result<Pull> {
    // GitHub itself refuses a second pull request only if the base is the same too.
    if let Some(open) = find(client, new.head)? {
        return Ok(open);
    }
    let request = CreateRequest {
        title: shortened(new.title),
        body: checked_body(new.body)?,
        head: head_label(new.head),
        base: new.base,
        draft: new.draft,
    };
    let response = client.send(Method::POST, "pulls", &request)?;
    // A 422 may mean that an earlier try, whose response was lost, has opened it.
    if response.status == 422
        && let Some(open) = find(client, new.head)?
    {
        return Ok(open);
    }
    response.decode::<ApiPull>()?.into_pull()
}

pub fn edit(client: &Client, number: u32, edit: &Edit) -> Result<()> {
    if let Some(body) = edit.body {
        checked_body(body)?;
    }
    let request = EditRequest {
        body: edit.body,
        base: edit.base,
        state: edit.close.then_some("closed"),
    };
    let response = client.send(Method::PATCH, &format!("pulls/{number}"), &request)?;
    // A closed pull request accepts no base, not even the one that an earlier try gave it.
    if response.status == 422 && is_applied(edit, &get(client, number)?.into_pull()?) {
        return Ok(());
    }
    response.require_success()
}

/// Returns whether `pull` already has everything that `edit` asks for.
fn is_applied(edit: &Edit, pull: &Pull) -> bool {
    edit.body.is_none_or(|body| body == pull.body)
        && edit.base.is_none_or(|base| *base == pull.base)
        && (!edit.close || pull.state == PullState::Closed)
}

fn head_label(head: Head) -> String {
    format!("{}:{}", head.owner, head.branch)
}

/// Returns as much of `title` as GitHub accepts.
fn shortened(title: &str) -> String {
    if title.chars().count() <= MAX_TITLE_CHARS {
        return title.to_owned();
    }
    let start: String = title.chars().take(MAX_TITLE_CHARS - 1).collect();
    // A number that is cut short would refer to another issue.
    let start = start.trim_end_matches(|c: char| c.is_ascii_digit());
    format!("{start}…")
}
