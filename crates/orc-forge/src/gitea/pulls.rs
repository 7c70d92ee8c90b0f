//! Reads, opens and edits pull requests on Gitea.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::client::{Client, User};
use crate::forge::{Edit, Head, NewPull, Pull};
use crate::json::CHECK_SETTINGS;

/// Gitea treats a pull request as a draft if its title starts with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiPull {
    number: Option<u32>,
    html_url: String,
    title: String,
    body: String,
    state: String,
    merged: bool,
    draft: bool,
    head: ApiBranch,
    base: ApiBranch,
    merge_commit_sha: Option<Oid>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiBranch {
    label: String,
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    repo: ApiRepo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiRepo {
    owner: User,
}

#[derive(Serialize)]
struct CreateRequest<'a> {
    title: String,
    body: &'a str,
    head: String,
    base: &'a Branch,
}

/// Gitea leaves a field as it is if the request has `null` for it.
#[derive(Serialize)]
struct EditRequest<'a> {
    body: Option<&'a str>,
    base: Option<&'a Branch>,
    state: Option<&'static str>,
}

impl ApiPull {
    fn into_pull(self) -> Result<Pull> {
        let Some(number) = self.number else {
            let message = "the forge's response is not a pull request";
            return Err(Error::failed(Code::Forge, message).hint(CHECK_SETTINGS));
        };
        let state = if self.merged {
            PullState::Merged
        } else if self.state == "open" {
            PullState::Open
        } else {
            PullState::Closed
        };
        let head_branch = Branch::new(self.head_branch());
        let draft_title = strip_draft_prefix(&self.title);
        Ok(Pull {
            number,
            url: self.html_url,
            title: draft_title.unwrap_or(&self.title).to_owned(),
            body: self.body,
            state,
            draft: draft_title.is_some() || self.draft,
            head_branch,
            head: Oid::new(self.head.sha),
            base: Branch::new(self.base.name),
            merged_as: if self.merged {
                self.merge_commit_sha
            } else {
                None
            },
        })
    }

    /// Returns the branch from the label, because `ref` stops naming a branch that is deleted.
    fn head_branch(&self) -> &str {
        match self.head.label.split_once(':') {
            Some((_owner, branch)) => branch,
            None => &self.head.label,
        }
    }

    fn comes_from(&self, head: Head) -> bool {
        self.head_branch() == head.branch.as_str()
            && self.head.repo.owner.login.eq_ignore_ascii_case(head.owner)
    }
}

/// Returns the rest of `title`, if it starts with a prefix that marks a draft.
fn strip_draft_prefix(title: &str) -> Option<&str> {
    for prefix in DRAFT_PREFIXES {
        if let Some((start, rest)) = title.split_at_checked(prefix.len())
            && start.eq_ignore_ascii_case(prefix)
        {
            return Some(rest.trim_start());
        }
    }
    None
}

pub fn get(client: &Client, number: u32) -> Result<Pull> {
    let pull: ApiPull = client.get(&format!("pulls/{number}"))?.decode()?;
    pull.into_pull()
}

pub fn find(client: &Client, head: Head) -> Result<Option<Pull>> {
    for pull in client.list::<ApiPull>("pulls?state=open&sort=oldest")? {
        if pull.comes_from(head) {
            return Ok(Some(pull.into_pull()?));
        }
    }
    Ok(None)
}

pub fn create(client: &Client, new: &NewPull) -> Result<Pull> {
    // Gitea itself would allow a second pull request with another base.
    if let Some(open) = find(client, new.head)? {
        return Ok(open);
    }
    let title = if new.draft {
        format!("{} {}", DRAFT_PREFIXES[0], new.title)
    } else {
        new.title.to_owned()
    };
    let Head { owner, branch } = new.head;
    let is_fork = !owner.eq_ignore_ascii_case(&client.slug.owner);
    let head = if is_fork {
        format!("{owner}:{branch}")
    } else {
        branch.to_string()
    };
    let request = CreateRequest {
        title,
        body: new.body,
        head,
        base: new.base,
    };
    let response = client.send(Method::POST, "pulls", &request)?;
    // A 409 may mean that an earlier try, whose response was lost, has opened it.
    if response.status == 409
        && let Some(open) = find(client, new.head)?
    {
        return Ok(open);
    }
    response.decode::<ApiPull>()?.into_pull()
}

pub fn edit(client: &Client, number: u32, edit: &Edit) -> Result<()> {
    let request = EditRequest {
        body: edit.body,
        base: edit.base,
        state: edit.close.then_some("closed"),
    };
    client
        .send(Method::PATCH, &format!("pulls/{number}"), &request)?
        .require_success()
}
