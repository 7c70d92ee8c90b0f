//! Reads review feedback on GitHub as threads, and replies to them.

use orc_model::error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::client::{Client, User, checked_body, required};
use super::graphql::{Page, Query, Subject};
use crate::forge::{Comment, Thread};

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

// GitHub numbers each kind of comment separately, so orc's ids start with the kind.
const LINE_COMMENT: &str = "line-";
const REVIEW: &str = "review-";
const PULL_COMMENT: &str = "comment-";

/// The name that GitHub's pages give to a deleted account.
const DELETED_USER: &str = "ghost";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
    comments: Page<CommentNode>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CommentNode {
    full_database_id: Option<String>,
    state: String,
    body: String,
    author: Author,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Author {
    #[serde(rename = "__typename")]
    kind: String,
    login: Option<String>,
}

/// A review or a plain comment, as the REST API gives it. Only a review has a state.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Post {
    id: u64,
    user: User,
    body: String,
    state: String,
}

#[derive(Serialize)]
struct NewComment<'a> {
    body: &'a str,
}

/// Returns the threads on lines of the diff.
pub fn line_threads(client: &Client, number: u32) -> Result<Vec<Thread>> {
    let query = Query {
        text: THREADS,
        subject: Subject::pull(client, number),
        pointer: "/repository/pullRequest/reviewThreads",
    };
    let first_page: Page<ThreadNode> = query.run(client)?;
    let mut threads = Vec::new();
    for node in query.all_nodes(client, first_page)? {
        let comments = published_comments(client, &node.id, node.comments)?;
        if !comments.is_empty() {
            threads.push(Thread {
                resolved: node.is_resolved,
                path: Some(node.path),
                line: node.line.or(node.original_line),
                comments,
            });
        }
    }
    Ok(threads)
}

/// Returns all comments of a thread, apart from those of a review that is still a draft.
fn published_comments(
    client: &Client,
    thread_id: &str,
    first_page: Page<CommentNode>,
) -> Result<Vec<Comment>> {
    let query = Query {
        text: COMMENTS,
        subject: Subject::Node { id: thread_id },
        pointer: "/node/comments",
    };
    let mut nodes = query.all_nodes(client, first_page)?;
    // The token's owner is also shown the review that they are still writing.
    nodes.retain(|node| node.state != "PENDING");
    nodes.into_iter().map(CommentNode::into_comment).collect()
}

/// Returns a thread for the text of each review that requests changes.
pub fn review_threads(client: &Client, number: u32) -> Result<Vec<Thread>> {
    let reviews: Vec<Post> = client.list(&format!("pulls/{number}/reviews"))?;
    if !reviews.iter().any(Post::opens_thread) {
        return Ok(Vec::new());
    }
    let conversation: Vec<Post> = client.list(&format!("issues/{number}/comments"))?;
    let mut threads = Vec::new();
    for (index, review) in reviews.iter().enumerate() {
        if !review.opens_thread() {
            continue;
        }
        let opening = review.to_comment(REVIEW);
        let replies = replies_to(&opening.id, &conversation);
        threads.push(Thread {
            resolved: reviews[index..].iter().any(|later| later.resolves(review)),
            path: None,
            line: None,
            comments: [vec![opening], replies].concat(),
        });
    }
    Ok(threads)
}

/// Returns the comments that are marked as replies to the review `id`, without their markers.
fn replies_to(id: &str, conversation: &[Post]) -> Vec<Comment> {
    let marker = reply_marker(id);
    let mut replies = Vec::new();
    for post in conversation {
        if let Some(body) = post.body.trim_end().strip_suffix(&marker) {
            replies.push(Comment {
                body: body.trim_end().to_owned(),
                ..post.to_comment(PULL_COMMENT)
            });
        }
    }
    replies
}

/// Replies in a thread on a line, or else with a plain comment that is marked as a reply.
pub fn reply(client: &Client, number: u32, thread: &Thread, body: &str) -> Result<()> {
    let Some(first) = thread.comments.first() else {
        return Err(Error::failed(
            Code::Forge,
            "the thread has no comment to reply to",
        ));
    };
    if let Some(id) = first.id.strip_prefix(LINE_COMMENT) {
        return post_comment(
            client,
            &format!("pulls/{number}/comments/{id}/replies"),
            body,
        );
    }
    let marked = format!("{body}\n\n{}", reply_marker(&first.id));
    post_comment(client, &format!("issues/{number}/comments"), &marked)
}

fn post_comment(client: &Client, path: &str, body: &str) -> Result<()> {
    let comment = NewComment {
        body: checked_body(body)?,
    };
    client.post_once(path, &comment)?.require_success()
}

/// Returns the marker that ties a plain comment to a review, whose own text takes no replies.
fn reply_marker(id: &str) -> String {
    format!("<!-- orc:reply-to {id} -->")
}

impl CommentNode {
    fn into_comment(self) -> Result<Comment> {
        let id = required(self.full_database_id, "/fullDatabaseId")?;
        let mut author = self.author.login.unwrap_or_else(|| DELETED_USER.to_owned());
        // GraphQL leaves this suffix off, and the bare name may belong to a person who can write.
        if self.author.kind == "Bot" {
            author.push_str("[bot]");
        }
        Ok(Comment {
            id: format!("{LINE_COMMENT}{id}"),
            author,
            body: self.body,
        })
    }
}

impl Post {
    fn opens_thread(&self) -> bool {
        self.state == "CHANGES_REQUESTED" && !self.body.trim().is_empty()
    }

    /// Returns whether this review is an approval by the author of `earlier`.
    fn resolves(&self, earlier: &Post) -> bool {
        // An approval that a push has made stale is reported as dismissed.
        self.user.login == earlier.user.login
            && matches!(self.state.as_str(), "APPROVED" | "DISMISSED")
    }

    fn to_comment(&self, id_prefix: &str) -> Comment {
        Comment {
            id: format!("{id_prefix}{}", self.id),
            author: self
                .user
                .login
                .as_deref()
                .unwrap_or(DELETED_USER)
                .to_owned(),
            body: self.body.clone(),
        }
    }
}
