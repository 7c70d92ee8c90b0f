//! Threads, which the API does not have: they are put together from reviews, and a reply is a review or a comment.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use serde_json::{Value, json};
use ureq::http::Method;

use super::readiness::verdicts;
use super::{Gitea, text};
use crate::{Comment, Pull, Remark, Thread};

/// Around the id of the comment that a reply answers. The forge's pages do not show it.
const REPLY_MARK: (&str, &str) = ("\n\n<!-- in reply to ", " -->");

impl Gitea {
    pub(super) fn read_threads(&self, number: u32) -> Result<Vec<Thread>> {
        let reviews = self.reviews(number)?;
        let (mut threads, mut places) = (Vec::new(), BTreeMap::<_, Vec<Value>>::new());
        for review in reviews.iter().filter(|review| !is_pending(review)) {
            if review["state"] == "REQUEST_CHANGES" && !text(&review["body"]).trim().is_empty() {
                // The forge also dismisses a review when its author asks for more, which takes nothing back.
                let resolved = approved_since(&reviews, review)
                    || !verdicts(&reviews).any(|verdict| verdict["user"] == review["user"]);
                threads.push(Thread {
                    resolved,
                    path: None,
                    line: None,
                    comments: vec![read("review", review)],
                });
            }
            if review["comments_count"] != 0 {
                for comment in self.list(&format!(
                    "/pulls/{number}/reviews/{}/comments",
                    review["id"]
                ))? {
                    let lines = ["position", "original_position"]
                        .map(|side| comment[side].as_u64().unwrap_or(0));
                    places
                        .entry((text(&comment["path"]).to_owned(), lines))
                        .or_default()
                        .push(comment);
                }
            }
        }
        let mut loose = self.list(&format!("/issues/{number}/comments"))?;
        loose.sort_by_key(|comment| comment["id"].as_u64());
        let replies_to = |id: String| {
            loose
                .iter()
                .filter(move |comment| unmark(comment).1 == Some(&id))
        };
        for thread in &mut threads {
            thread.comments.extend(
                replies_to(thread.comments[0].id.clone()).map(|reply| read("comment", reply)),
            );
        }
        for ((path, [line, _]), mut comments) in places {
            let replies = comments
                .iter()
                .flat_map(|comment| replies_to(read("comment", comment).id));
            comments.extend(replies.cloned().collect::<Vec<_>>());
            comments.sort_by_key(|comment| comment["id"].as_u64());
            threads.push(Thread {
                resolved: is_resolved(&comments),
                path: Some(path),
                line: line.try_into().ok().filter(|line| *line > 0),
                comments: comments
                    .iter()
                    .map(|comment| read("comment", comment))
                    .collect(),
            });
        }
        Ok(threads)
    }

    pub(super) fn post_reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let first = thread.comments.first().map_or("", |comment| &comment.id);
        let body = format!("{body}{}{first}{}", REPLY_MARK.0, REPLY_MARK.1);
        if let (Some(path), Some(line)) = (&thread.path, thread.line)
            && !self.has_draft_review(pull)?
        {
            return self.submit(
                pull,
                "",
                &[Remark {
                    path: path.clone(),
                    line,
                    body,
                }],
            );
        }
        let path = self.at(&format!("/issues/{}/comments", pull.number));
        self.http
            .send_once(Method::POST, &path, Some(&json!({"body": body})))?
            .ok()
            .map(drop)
    }

    pub(super) fn post_remarks(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        if self.has_draft_review(pull)? {
            let message = format!(
                "you have begun a review of {}, which would be posted with this one",
                pull.url
            );
            return Err(Error::needs_person(Code::PendingReview, message)
                .hint("submit or discard it there"));
        }
        self.submit(pull, body, remarks)
    }

    /// A review takes along whatever its author has drafted.
    fn has_draft_review(&self, pull: &Pull) -> Result<bool> {
        for review in self
            .reviews(pull.number)?
            .iter()
            .filter(|review| is_pending(review))
        {
            // An administrator sees everyone's.
            if review["user"]["id"] == self.http.get("/user")?["id"] {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn submit(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        let comment = |remark: &Remark| json!({"path": remark.path, "new_position": remark.line, "body": remark.body});
        let comments: Vec<_> = remarks.iter().map(comment).collect();
        let review =
            json!({"event": "COMMENT", "commit_id": pull.head, "body": body, "comments": comments});
        let path = self.at(&format!("/pulls/{}/reviews", pull.number));
        self.http
            .send_once(Method::POST, &path, Some(&review))?
            .ok()
            .map(drop)
    }
}

fn is_pending(review: &Value) -> bool {
    review["state"] == "PENDING"
}

fn approved_since(reviews: &[Value], review: &Value) -> bool {
    let mut later = reviews
        .iter()
        .skip_while(|other| other["id"] != review["id"]);
    later.any(|other| other["user"] == review["user"] && other["state"] == "APPROVED")
}

/// Only one comment of a conversation is marked. One on a later version of the line is a new matter.
fn is_resolved(comments: &[Value]) -> bool {
    comments
        .iter()
        .rfind(|comment| unmark(comment).1.is_none())
        .is_some_and(|last| {
            comments.iter().any(|comment| {
                comment["resolver"].is_object() && comment["commit_id"] == last["commit_id"]
            })
        })
}

/// The text, and the id that it is a reply to.
fn unmark(comment: &Value) -> (&str, Option<&str>) {
    let body = text(&comment["body"]);
    let marked = body
        .strip_suffix(REPLY_MARK.1)
        .and_then(|rest| rest.rsplit_once(REPLY_MARK.0));
    marked.map_or((body, None), |(body, id)| (body, Some(id)))
}

/// Reviews and comments are numbered apart, so an id says which `kind` it is.
fn read(kind: &str, posted: &Value) -> Comment {
    Comment {
        id: format!("{kind}-{}", posted["id"]),
        author: text(&posted["user"]["login"]).into(),
        body: unmark(posted).0.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_stays_resolved_until_someone_comments_on_a_later_version_of_the_line() {
        let comments = [
            json!({"body": "Why?", "commit_id": "a", "resolver": {"login": "writer"}}),
            json!({"body": "Same here", "commit_id": "a"}),
            json!({"body": "Done\n\n<!-- in reply to comment-1 -->", "commit_id": "b"}),
            json!({"body": "Now it is worse", "commit_id": "b"}),
        ];
        assert!(is_resolved(&comments[..3]));
        assert!(!is_resolved(&comments) && !is_resolved(&comments[1..3]));
    }
}
