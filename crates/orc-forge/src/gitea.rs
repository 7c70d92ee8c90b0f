//! Gitea and Forgejo, which share an API.

mod access;
mod readiness;
mod threads;

use std::time::Duration;

use orc_model::config::Strategy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use serde_json::{Value, json};
use ureq::http::Method;

use crate::http::Http;
use crate::{
    CheckState, Edit, Forge, Head, Merging, NewPull, Pull, PullState, Readiness, Remark, Slug,
    Thread,
};

const DRAFT_MARKS: [&str; 2] = ["WIP:", "[WIP]"];
const MAX_PAGES: u32 = 200;
const MERGE_TRIES: u32 = 30;
const MERGE_PAUSE: Duration = Duration::from_secs(1);

pub struct Gitea {
    http: Http,
    slug: Slug,
}

impl Gitea {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self { http, slug }
    }

    fn at(&self, path: &str) -> String {
        format!(
            "/repos/{}/{}{path}",
            escape(&self.slug.owner),
            escape(&self.slug.name)
        )
    }

    /// For a list that comes whole, whatever page is asked for.
    fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(items(&self.http.get(&self.at(path))?).to_vec())
    }

    /// Reads up to an empty page: some lists have no `link` header, and a site may make its pages shorter.
    fn pages(&self, path: &str, list: impl Fn(&Value) -> &Value) -> Result<Vec<Value>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MAX_PAGES {
            match items(list(
                &self
                    .http
                    .get(&self.at(&format!("{path}{joint}limit=50&page={page}")))?,
            )) {
                [] => return Ok(all),
                more => all.extend_from_slice(more),
            }
        }
        Err(Error::failed(
            Code::Forge,
            format!("{} has more than {MAX_PAGES} pages", self.at(path)),
        ))
    }
}

impl Forge for Gitea {
    fn user(&self) -> Result<String> {
        Ok(text(&self.http.get("/user")?["login"]).into())
    }

    fn can_write(&self, user: &str) -> Result<bool> {
        self.is_writer(user)
    }

    fn pull(&self, number: u32) -> Result<Pull> {
        read_pull(&self.http.get(&self.at(&format!("/pulls/{number}")))?)
    }

    fn find(&self, head: Head) -> Result<Option<Pull>> {
        let is_it = |pull: &&Value| {
            head_branch(pull) == head.branch.as_str()
                && text(&pull["head"]["repo"]["owner"]["login"]).eq_ignore_ascii_case(head.owner)
        };
        self.pages("/pulls?state=open&sort=oldest", |page| page)?
            .iter()
            .find(is_it)
            .map(read_pull)
            .transpose()
    }

    fn create(&self, new: &NewPull) -> Result<Pull> {
        // The forge itself would allow a second one with another base.
        if let Some(open) = self.find(new.head)? {
            return Ok(open);
        }
        let Head { owner, branch } = new.head;
        let is_fork = !owner.eq_ignore_ascii_case(&self.slug.owner);
        let body = json!({
            "title": if new.draft { format!("{} {}", DRAFT_MARKS[0], new.title) } else { new.title.into() },
            "body": new.body,
            "head": if is_fork { format!("{owner}:{branch}") } else { branch.to_string() },
            "base": new.base,
        });
        let answer = self
            .http
            .send(Method::POST, &self.at("/pulls"), Some(&body))?;
        if answer.status == 409
            && let Some(open) = self.find(new.head)?
        {
            return Ok(open);
        }
        read_pull(&answer.ok()?)
    }

    fn edit(&self, number: u32, edit: &Edit) -> Result<()> {
        let body =
            json!({"body": edit.body, "base": edit.base, "state": edit.close.then_some("closed")});
        self.http
            .send(
                Method::PATCH,
                &self.at(&format!("/pulls/{number}")),
                Some(&body),
            )?
            .ok()
            .map(drop)
    }

    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        self.read_readiness(pull)
    }

    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<()> {
        let state = match state {
            CheckState::Pending => "pending",
            CheckState::Passed => "success",
            CheckState::Failed => "failure",
        };
        let body = json!({"context": name, "state": state, "description": description});
        self.http
            .send(
                Method::POST,
                &self.at(&format!("/statuses/{commit}")),
                Some(&body),
            )?
            .ok()
            .map(drop)
    }

    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
        let how = match strategy {
            Strategy::Merge => "merge",
            Strategy::Squash => "squash",
            Strategy::Rebase => "rebase",
        };
        let body = json!({"Do": how, "head_commit_id": head, "delete_branch_after_merge": false});
        for _ in 0..MERGE_TRIES {
            let answer = self.http.send(
                Method::POST,
                &self.at(&format!("/pulls/{number}/merge")),
                Some(&body),
            )?;
            if (200..300).contains(&answer.status) {
                return Ok(Merging::Merged);
            }
            // One status stands for many things, and a failure can follow a merge that was made.
            let (pull, reason) = (self.pull(number)?, answer.message());
            match (pull.state, answer.status) {
                (PullState::Merged, _) => return Ok(Merging::Merged),
                (PullState::Closed, _) => return Ok(Merging::Refused("it is closed".into())),
                _ if pull.head != *head || reason.contains("head out of date") => {
                    return Ok(Merging::HeadMoved);
                }
                (_, 405 | 409)
                    if reason.contains("try again") || reason.contains("push out of date") =>
                {
                    self.http.pause(MERGE_PAUSE)?;
                }
                (_, 409) if reason.is_empty() => {
                    return Ok(Merging::Refused("it conflicts with its base".into()));
                }
                (_, 405 | 409 | 422 | 423) => return Ok(Merging::Refused(reason)),
                _ => drop(answer.ok()?),
            }
        }
        // It says "try again later" of a conflict too, for good.
        Ok(Merging::Refused(
            "it conflicts with its base, or the forge is still checking whether it does".into(),
        ))
    }

    fn threads(&self, number: u32) -> Result<Vec<Thread>> {
        self.read_threads(number)
    }

    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        self.post_reply(pull, thread, body)
    }

    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        self.post_remarks(pull, body, remarks)
    }
}

fn read_pull(pull: &Value) -> Result<Pull> {
    let number = pull["number"]
        .as_u64()
        .and_then(|number| number.try_into().ok())
        .ok_or_else(|| {
            Error::failed(Code::Forge, "the forge's answer is not a pull request")
                .hint("check `forge` and `forge_url` in orc.toml")
        })?;
    let title = text(&pull["title"]);
    let unmarked = DRAFT_MARKS.iter().find_map(|mark| {
        let (start, rest) = title.split_at_checked(mark.len())?;
        start.eq_ignore_ascii_case(mark).then(|| rest.trim_start())
    });
    let state = match (pull["merged"] == true, pull["state"] == "open") {
        (true, _) => PullState::Merged,
        (_, true) => PullState::Open,
        _ => PullState::Closed,
    };
    Ok(Pull {
        number,
        url: text(&pull["html_url"]).into(),
        title: unmarked.unwrap_or(title).into(),
        body: text(&pull["body"]).into(),
        state,
        draft: unmarked.is_some() || pull["draft"] == true,
        head_branch: Branch::new(head_branch(pull)),
        head: Oid::new(text(&pull["head"]["sha"])),
        base: Branch::new(text(&pull["base"]["ref"])),
        merged_as: pull["merge_commit_sha"]
            .as_str()
            .filter(|_| state == PullState::Merged)
            .map(Oid::new),
    })
}

/// From the label, since `ref` stops naming a branch that is deleted.
fn head_branch(pull: &Value) -> &str {
    let label = text(&pull["head"]["label"]);
    label.split_once(':').map_or(label, |(_, branch)| branch)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A name as part of a URL's path.
fn escape(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}
