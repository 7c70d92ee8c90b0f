//! Assembles threads from reviews and comments, because Gitea's API has no threads.
//!
//! A reply is posted as a review or as a plain comment, with a marker that names what it answers.

use std::collections::BTreeMap;

use orc_model::error::Result;
use serde::{Deserialize, Serialize};

use super::client::{Client, User};
use super::reviews::{self, Review, ReviewState};
use crate::forge::{Comment, Pull, Remark, Thread};

// These surround the id of the comment that a reply answers. Gitea's pages do not show them.
const MARKER_START: &str = "\n\n<!-- in reply to ";
const MARKER_END: &str = " -->";

/// A comment on a line of the diff, or a plain comment, which has only the first three fields.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ApiComment {
    id: i64,
    user: User,
    body: String,
    path: String,
    position: u64,
    original_position: u64,
    commit_id: Option<String>,
    resolver: Option<User>,
}

/// A place in the diff. A line is 0 on the side that the comment is not on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    path: String,
    new_line: u64,
    old_line: u64,
}

#[derive(Serialize)]
struct NewComment<'a> {
    body: &'a str,
}

/// Returns a thread for the text of each review that requests changes, and one for each line of the
/// diff that has comments.
pub fn read(client: &Client, number: u32) -> Result<Vec<Thread>> {
    let reviews = reviews::list(client, number)?;
    let line_comments = line_comments(client, number, &reviews)?;
    let mut conversation: Vec<ApiComment> =
        client.unpaged_list(&format!("issues/{number}/comments"))?;
    conversation.sort_by_key(|comment| comment.id);

    let mut threads = Vec::new();
    for review in &reviews {
        if review.state == ReviewState::RequestChanges && !review.body.trim().is_empty() {
            threads.push(review_thread(review, &reviews, &conversation));
        }
    }
    for (position, comments) in line_comments {
        threads.push(line_thread(position, comments, &conversation));
    }
    Ok(threads)
}

/// Returns the comments of all submitted reviews, grouped by their place in the diff.
fn line_comments(
    client: &Client,
    number: u32,
    reviews: &[Review],
) -> Result<BTreeMap<Position, Vec<ApiComment>>> {
    let mut by_position = BTreeMap::<_, Vec<_>>::new();
    for review in reviews {
        if review.state == ReviewState::Pending || review.comments_count == Some(0) {
            continue;
        }
        let path = format!("pulls/{number}/reviews/{}/comments", review.id);
        for comment in client.unpaged_list::<ApiComment>(&path)? {
            let position = Position {
                path: comment.path.clone(),
                new_line: comment.position,
                old_line: comment.original_position,
            };
            by_position.entry(position).or_default().push(comment);
        }
    }
    Ok(by_position)
}

/// Builds the thread of a review's own text, with the plain comments that reply to it.
fn review_thread(review: &Review, reviews: &[Review], conversation: &[ApiComment]) -> Thread {
    // Reviews and comments are numbered separately, so orc's ids start with the kind.
    let id = format!("review-{}", review.id);
    let replies = replies_to(&id, conversation);
    let mut comments = vec![Comment {
        id,
        author: review.user.login.clone(),
        body: split_marker(&review.body).0.to_owned(),
    }];
    comments.extend(replies.iter().map(ApiComment::to_comment));
    Thread {
        resolved: is_withdrawn(review, reviews),
        path: None,
        line: None,
        comments,
    }
}

/// Builds the thread of the `comments` on one line, with the plain comments that reply to them.
fn line_thread(
    position: Position,
    mut comments: Vec<ApiComment>,
    conversation: &[ApiComment],
) -> Thread {
    let replies: Vec<_> = comments
        .iter()
        .flat_map(|comment| replies_to(&comment.unique_id(), conversation))
        .collect();
    comments.extend(replies);
    comments.sort_by_key(|comment| comment.id);
    let line = match u32::try_from(position.new_line) {
        // A comment on a deleted line has no line on the new side.
        Ok(0) | Err(_) => None,
        Ok(line) => Some(line),
    };
    Thread {
        resolved: is_resolved(&comments),
        path: Some(position.path),
        line,
        comments: comments.iter().map(ApiComment::to_comment).collect(),
    }
}

fn replies_to(id: &str, conversation: &[ApiComment]) -> Vec<ApiComment> {
    conversation
        .iter()
        .filter(|comment| comment.answered_id() == Some(id))
        .cloned()
        .collect()
}

/// Returns whether the author of a request for changes has since approved, or has no verdict left.
///
/// The request's own `dismissed` flag does not tell, because Gitea also sets it when the author
/// requests further changes.
fn is_withdrawn(request: &Review, reviews: &[Review]) -> bool {
    let has_approved_since = reviews.iter().any(|other| {
        other.id > request.id && other.user == request.user && other.state == ReviewState::Approved
    });
    let has_verdict = reviews::current_verdicts(reviews)
        .iter()
        .any(|verdict| verdict.user == request.user);
    has_approved_since || !has_verdict
}

/// Returns whether the thread on a line is resolved.
///
/// Gitea marks only one comment of a resolved conversation. A comment on a later version of the
/// line raises a new point, unless it is one of orc's replies.
fn is_resolved(comments: &[ApiComment]) -> bool {
    let Some(last) = comments
        .iter()
        .rfind(|comment| comment.answered_id().is_none())
    else {
        return false;
    };
    comments
        .iter()
        .any(|comment| comment.resolver.is_some() && comment.commit_id == last.commit_id)
}

/// Replies on the thread's line if possible, and otherwise with a plain comment.
pub fn reply(client: &Client, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
    let first_id = thread.comments.first().map_or("", |comment| &comment.id);
    let body = format!("{body}{MARKER_START}{first_id}{MARKER_END}");
    // A reply on a line is a review, which would publish the user's draft review with it.
    if let (Some(path), Some(line)) = (&thread.path, thread.line)
        && !reviews::has_draft(client, pull)?
    {
        let remark = Remark {
            path: path.clone(),
            line,
            body,
        };
        return reviews::submit(client, pull, "", &[remark]);
    }
    let path = format!("issues/{}/comments", pull.number);
    client
        .post_once(&path, &NewComment { body: &body })?
        .require_success()
}

/// Splits a body into its text and, if it is a reply, the id of the comment that it answers.
fn split_marker(body: &str) -> (&str, Option<&str>) {
    if let Some(rest) = body.strip_suffix(MARKER_END)
        && let Some((text, id)) = rest.rsplit_once(MARKER_START)
    {
        return (text, Some(id));
    }
    (body, None)
}

impl ApiComment {
    fn unique_id(&self) -> String {
        format!("comment-{}", self.id)
    }

    /// Returns the id of the comment that this one answers, if it is one of orc's replies.
    fn answered_id(&self) -> Option<&str> {
        split_marker(&self.body).1
    }

    fn to_comment(&self) -> Comment {
        Comment {
            id: self.unique_id(),
            author: self.user.login.clone(),
            body: split_marker(&self.body).0.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::decode;

    #[test]
    fn a_thread_stays_resolved_until_someone_comments_on_a_later_version_of_the_line() {
        let json = json!([
            {"body": "Why?", "commit_id": "a", "resolver": {"login": "writer"}},
            {"body": "Same here", "commit_id": "a", "resolver": null},
            {"body": "Done\n\n<!-- in reply to comment-1 -->", "commit_id": "b"},
            {"body": "Now it is worse", "commit_id": "b"},
        ]);
        let comments: Vec<ApiComment> = decode(json, "GET /").unwrap();
        assert!(is_resolved(&comments[..3]));
        assert!(!is_resolved(&comments) && !is_resolved(&comments[1..3]));
    }
}
