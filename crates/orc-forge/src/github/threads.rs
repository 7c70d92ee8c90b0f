//! Review feedback as threads, and where a reply to each goes.

use orc_model::error::{Code, Error, Result};
use serde_json::{Value, json};

use super::{Github, required, small, text};
use crate::{Comment, Thread};

const THREADS: &str =
    "query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        id isResolved path line originalLine
        comments(first: 50) {
          pageInfo { hasNextPage endCursor }
          nodes { fullDatabaseId state body author { __typename login } }
        }
      }
    }
  } }
}";

const COMMENTS: &str = "query Comments($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread {
    comments(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { fullDatabaseId state body author { __typename login } }
    }
  } }
}";

// GitHub numbers each kind of comment by itself, so an id says which kind it is.
const ON_LINE: &str = "line-";
const REVIEW: &str = "review-";
const ON_PULL: &str = "comment-";

impl Github {
    pub(super) fn line_threads(&self, number: u32) -> Result<Vec<Thread>> {
        let pointer = "/repository/pullRequest/reviewThreads";
        let first = self.query(THREADS, &self.about(number), pointer)?;
        let mut threads = Vec::new();
        for mut thread in self.nodes(first, THREADS, self.about(number), pointer)? {
            let comments = self.nodes(
                thread["comments"].take(),
                COMMENTS,
                json!({"id": thread["id"]}),
                "/node/comments",
            )?;
            // The token's owner is also shown the review that they are still writing.
            let published = comments
                .iter()
                .filter(|comment| comment["state"] != "PENDING");
            threads.push(Thread {
                resolved: thread["isResolved"] == true,
                path: Some(text(&thread["path"])),
                line: small(&thread["line"]).or_else(|| small(&thread["originalLine"])),
                comments: published.map(from_node).collect::<Result<_>>()?,
            });
        }
        threads.retain(|thread| !thread.comments.is_empty());
        Ok(threads)
    }

    /// The text of each review that asks for changes. Its author's later approval resolves it.
    pub(super) fn review_threads(&self, number: u32) -> Result<Vec<Thread>> {
        let reviews = self.list(&format!("pulls/{number}/reviews"))?;
        let asks = |review: &Value| {
            review["state"] == "CHANGES_REQUESTED" && !text(&review["body"]).trim().is_empty()
        };
        if !reviews.iter().any(asks) {
            return Ok(Vec::new());
        }
        let conversation = self.list(&format!("issues/{number}/comments"))?;
        let thread = |(at, review): (usize, &Value)| {
            let opening = from_rest(REVIEW, review);
            let marker = marker(&opening.id);
            let replies = conversation
                .iter()
                .map(|comment| from_rest(ON_PULL, comment))
                .filter_map(|reply| {
                    let body = reply
                        .body
                        .trim_end()
                        .strip_suffix(&marker)?
                        .trim_end()
                        .into();
                    Some(Comment { body, ..reply })
                });
            // An approval that a push has made stale reads as dismissed.
            let resolved = reviews[at..].iter().any(|later| {
                later["user"]["login"] == review["user"]["login"]
                    && matches!(later["state"].as_str(), Some("APPROVED" | "DISMISSED"))
            });
            Thread {
                resolved,
                path: None,
                line: None,
                comments: [opening].into_iter().chain(replies).collect(),
            }
        };
        Ok(reviews
            .iter()
            .enumerate()
            .filter(|(_, review)| asks(review))
            .map(thread)
            .collect())
    }
}

/// The path below the repo to post to, and the text to post.
pub(super) fn reply_to(number: u32, thread: &Thread, body: &str) -> Result<(String, String)> {
    let first = thread
        .comments
        .first()
        .ok_or_else(|| Error::failed(Code::Forge, "the thread has no comment to reply to"))?;
    Ok(match first.id.strip_prefix(ON_LINE) {
        Some(id) => (format!("pulls/{number}/comments/{id}/replies"), body.into()),
        None => (
            format!("issues/{number}/comments"),
            format!("{body}\n\n{}", marker(&first.id)),
        ),
    })
}

/// A review's own text takes no replies, so this ties a plain comment to it.
fn marker(id: &str) -> String {
    format!("<!-- orc:reply-to {id} -->")
}

fn from_node(node: &Value) -> Result<Comment> {
    // GraphQL leaves the suffix off, and the bare name may be that of a person with write access.
    let suffix = if node["author"]["__typename"] == "Bot" {
        "[bot]"
    } else {
        ""
    };
    Ok(Comment {
        id: format!("{ON_LINE}{}", required(node, "/fullDatabaseId")?),
        author: format!("{}{suffix}", login(&node["author"])),
        body: text(&node["body"]),
    })
}

fn from_rest(kind: &str, json: &Value) -> Comment {
    Comment {
        id: format!("{kind}{}", json["id"]),
        author: login(&json["user"]).into(),
        body: text(&json["body"]),
    }
}

/// GitHub's pages give a deleted account this name.
fn login(user: &Value) -> &str {
    user["login"].as_str().unwrap_or("ghost")
}
