//! GitHub and GitHub Enterprise: REST where it has the answer, and GraphQL for the rest.

mod graphql;
mod readiness;
mod threads;

use std::time::Duration;

use orc_model::config::Strategy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use serde_json::{Value, json};
use ureq::http::Method;

use super::http::Http;
use super::{
    CheckState, Edit, Forge, Head, Merging, NewPull, Pull, PullState, Readiness, Remark, Slug,
    Thread,
};

const FULL_PAGES: &str = "per_page=100";
const MAX_BODY: usize = 65_536;
const MAX_DESCRIPTION: usize = 140;
const MERGE_TRIES: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Github {
    http: Http,
    slug: Slug,
}

pub fn api_root(root: &str) -> String {
    match root.split_once("://") {
        Some((scheme, host))
            if !host.contains('/') && (host == "github.com" || host.ends_with(".ghe.com")) =>
        {
            format!("{scheme}://api.{host}")
        }
        _ => format!("{root}/api/v3"),
    }
}

impl Github {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self { http, slug }
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.slug)
    }

    fn list(&self, rest: &str) -> Result<Vec<Value>> {
        self.http.pages(&self.path(rest), FULL_PAGES, |page| page)
    }

    fn pull_json(&self, number: u32) -> Result<Value> {
        self.http.get(&self.path(&format!("pulls/{number}")))
    }
}

impl Forge for Github {
    fn user(&self) -> Result<String> {
        required(&self.http.get("/user")?, "/login")
    }

    fn can_write(&self, user: &str) -> Result<bool> {
        let path = self.path(&format!("collaborators/{}/permission", escape(user)));
        let answer = self.http.send(Method::GET, &path, None)?;
        // Bots and deleted accounts are not found. `permission` gives every other role as its nearest basic one.
        Ok(answer.status != 404
            && matches!(answer.ok()?["permission"].as_str(), Some("admin" | "write")))
    }

    fn pull(&self, number: u32) -> Result<Pull> {
        to_pull(&self.pull_json(number)?)
    }

    fn find(&self, head: Head) -> Result<Option<Pull>> {
        let pulls = self.list(&format!("pulls?state=open&head={}", escape(&label(head))))?;
        // A filter that GitHub cannot make sense of is ignored, not refused.
        let is_ours = |pull: &&Value| {
            pull["head"]["ref"] == head.branch.as_str()
                && text(&pull["head"]["user"]["login"]).eq_ignore_ascii_case(head.owner)
        };
        pulls.iter().find(is_ours).map(to_pull).transpose()
    }

    fn create(&self, new: &NewPull) -> Result<Pull> {
        // GitHub itself refuses a second one only if the base is the same too.
        if let Some(open) = self.find(new.head)? {
            return Ok(open);
        }
        let body = json!({
            "title": new.title,
            "body": fitting(new.body)?,
            "head": label(new.head),
            "base": new.base,
            "draft": new.draft,
        });
        let answer = self
            .http
            .send(Method::POST, &self.path("pulls"), Some(&body))?;
        if answer.status == 422
            && let Some(open) = self.find(new.head)?
        {
            return Ok(open);
        }
        to_pull(&answer.ok()?)
    }

    fn edit(&self, number: u32, edit: &Edit) -> Result<()> {
        let mut change = json!({});
        if let Some(body) = edit.body {
            change["body"] = fitting(body)?.into();
        }
        if let Some(base) = edit.base {
            change["base"] = base.as_str().into();
        }
        if edit.close {
            change["state"] = "closed".into();
        }
        let answer = self.http.send(
            Method::PATCH,
            &self.path(&format!("pulls/{number}")),
            Some(&change),
        )?;
        // A closed one takes no base, not even the one that an earlier try gave it.
        if answer.status == 422 {
            let pull = self.pull(number)?;
            if edit.body.is_none_or(|body| body == pull.body)
                && edit.base.is_none_or(|base| *base == pull.base)
                && (!edit.close || pull.state == PullState::Closed)
            {
                return Ok(());
            }
        }
        answer.ok().map(drop)
    }

    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        Ok(Readiness {
            checks: self.checks(pull)?,
            reviews: self.reviews(pull.number)?,
        })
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
        let description: String = description.chars().take(MAX_DESCRIPTION).collect();
        let body = json!({"state": state, "context": name, "description": description});
        self.http
            .send(
                Method::POST,
                &self.path(&format!("statuses/{commit}")),
                Some(&body),
            )?
            .ok()
            .map(drop)
    }

    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
        let method = match strategy {
            Strategy::Merge => "merge",
            Strategy::Squash => "squash",
            Strategy::Rebase => "rebase",
        };
        let (path, body) = (
            self.path(&format!("pulls/{number}/merge")),
            json!({"sha": head, "merge_method": method}),
        );
        let mut reason = String::new();
        for attempt in 0..MERGE_TRIES {
            if attempt > 0 {
                self.http.pause(FIRST_PAUSE * (1 << (attempt - 1)))?;
            }
            let sent = self.http.send(Method::PUT, &path, Some(&body));
            if sent.as_ref().is_ok_and(|answer| answer.status == 200) {
                return Ok(Merging::Merged);
            }
            let sent = match sent {
                Err(error) if error.code != Code::Forge => return Err(error),
                sent => sent,
            };
            // No failure proves that nothing was merged: the answer may have been lost, or someone was quicker.
            let json = self.pull_json(number)?;
            let pull = to_pull(&json)?;
            match pull.state {
                PullState::Merged => return Ok(Merging::Merged),
                PullState::Closed => {
                    return Ok(Merging::Refused("the pull request is closed".into()));
                }
                PullState::Open if pull.head != *head => return Ok(Merging::HeadMoved),
                PullState::Open => {}
            }
            let answer = sent?;
            reason = answer.message();
            // Just after a push to either side, GitHub has yet to work out whether the two merge.
            let undecided = json["mergeable"].is_null()
                || (json["mergeable"] == true
                    && reason.to_lowercase().contains("is not mergeable"));
            match answer.status {
                409 => return Ok(Merging::HeadMoved),
                405 if undecided
                    || reason.contains("try the merge again")
                    || reason.contains("already in progress") => {}
                405 | 422 => break,
                _ => return answer.ok().map(|_| Merging::Refused(reason)),
            }
        }
        Ok(Merging::Refused(reason))
    }

    fn threads(&self, number: u32) -> Result<Vec<Thread>> {
        Ok([self.line_threads(number)?, self.review_threads(number)?].concat())
    }

    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let (path, body) = threads::reply_to(pull.number, thread, body)?;
        self.http
            .send_once(
                Method::POST,
                &self.path(&path),
                Some(&json!({"body": fitting(&body)?})),
            )?
            .ok()
            .map(drop)
    }

    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        let post = |body: &str, comments: &[Value]| {
            let review = json!({"commit_id": pull.head, "event": "COMMENT", "body": fitting(body)?, "comments": comments});
            self.http.send_once(
                Method::POST,
                &self.path(&format!("pulls/{}/reviews", pull.number)),
                Some(&review),
            )
        };
        let inline = |remark: &Remark| {
            Ok(
                json!({"path": remark.path, "line": remark.line, "side": "RIGHT", "body": fitting(&remark.body)?}),
            )
        };
        let mut answer = post(
            body,
            &remarks.iter().map(inline).collect::<Result<Vec<_>>>()?,
        )?;
        // One remark outside the diff makes GitHub refuse the whole review, and it does not say which.
        if answer.status == 422 && !remarks.is_empty() {
            let listed = remarks
                .iter()
                .map(|remark| format!("\n\n`{}:{}`: {}", remark.path, remark.line, remark.body));
            answer = post(&format!("{body}{}", listed.collect::<String>()), &[])?;
        }
        answer.ok().map(drop)
    }
}

fn to_pull(json: &Value) -> Result<Pull> {
    let state = match json["state"].as_str() {
        _ if json["merged_at"].is_string() => PullState::Merged,
        Some("open") => PullState::Open,
        _ => PullState::Closed,
    };
    Ok(Pull {
        number: small(&json["number"]).ok_or_else(|| missing("/number"))?,
        url: required(json, "/html_url")?,
        title: text(&json["title"]),
        body: text(&json["body"]),
        state,
        draft: json["draft"] == true,
        head_branch: Branch::new(required(json, "/head/ref")?),
        head: Oid::new(required(json, "/head/sha")?),
        base: Branch::new(required(json, "/base/ref")?),
        // Until the merge, that field names a trial merge.
        merged_as: json["merge_commit_sha"]
            .as_str()
            .filter(|_| state == PullState::Merged)
            .map(Oid::new),
    })
}

fn label(head: Head) -> String {
    format!("{}:{}", head.owner, head.branch)
}

fn fitting(body: &str) -> Result<&str> {
    match body.chars().count() {
        ..=MAX_BODY => Ok(body),
        length => Err(Error::failed(
            Code::BodyTooLong,
            format!("the text has {length} characters, and GitHub takes 65,536"),
        )
        .hint("shorten it, then run the command again")),
    }
}

/// For one segment of a path, or one value of a query.
fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

fn text(json: &Value) -> String {
    json.as_str().unwrap_or_default().into()
}

fn small(json: &Value) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn required(json: &Value, pointer: &str) -> Result<String> {
    json.pointer(pointer)
        .and_then(Value::as_str)
        .map(Into::into)
        .ok_or_else(|| missing(pointer))
}

fn missing(pointer: &str) -> Error {
    Error::failed(Code::Forge, format!("GitHub's answer has no `{pointer}`"))
        .hint("check `forge` and `forge_url` in orc.toml")
}
