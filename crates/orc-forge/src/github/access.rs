//! Finds out whose token orc has on GitHub, and who may push to a repo.

use orc_model::error::Result;
use serde::Deserialize;

use super::client::{Client, User, required};
use super::graphql::{Page, Query, Subject};
use crate::http::escape;

const VIEWER: &str = "query Viewer { viewer { login } }";

const REVIEWERS: &str =
    "query Reviewers($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviews(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { authorCanPushToRepository author { __typename login } }
    }
  } }
}";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Collaborator {
    /// The basic role that is nearest to the user's actual one.
    permission: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Review {
    author_can_push_to_repository: bool,
    author: Author,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Author {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

/// Returns the login of the token's owner. That of an App ends in `[bot]`, as in its comments.
pub fn current_user(client: &Client) -> Result<String> {
    let response = client.http.get("/user")?;
    // The token of an App, which includes that of an Actions job, belongs to no user.
    if response.status == 403 && response.message().contains("by integration") {
        let query = Query {
            text: VIEWER,
            subject: Subject::Viewer {},
            pointer: "/viewer",
        };
        let app: User = query.run(client)?;
        let login = required(app.login, "/viewer/login")?;
        return Ok(format!("{}[bot]", login.trim_end_matches("[bot]")));
    }
    let user: User = response.decode()?;
    required(user.login, "/login")
}

/// Returns whether `user` may push, or `None` if GitHub does not say.
pub fn can_write(client: &Client, user: &str) -> Result<Option<bool>> {
    let response = client.get(&format!("collaborators/{}/permission", escape(user)))?;
    // Only someone who may push is told. Bots and deleted accounts are not found.
    if matches!(response.status, 403 | 404) {
        return Ok(None);
    }
    let collaborator: Collaborator = response.decode()?;
    let can_write = matches!(collaborator.permission.as_str(), "admin" | "write");
    Ok(Some(can_write))
}

/// Returns whether `user`, who has commented on the pull request `number`, may push.
///
/// Every comment on a line belongs to a review, and a review tells any reader this of its author.
pub fn reviewer_can_write(client: &Client, number: u32, user: &str) -> Result<bool> {
    if let Some(answer) = can_write(client, user)? {
        return Ok(answer);
    }
    if user.ends_with("[bot]") {
        return Ok(false);
    }
    let query = Query {
        text: REVIEWERS,
        subject: Subject::pull(client, number),
        pointer: "/repository/pullRequest/reviews",
    };
    let first_page: Page<Review> = query.run(client)?;
    let reviews = query.all_nodes(client, first_page)?;
    // A bot may have the same name as a person.
    Ok(reviews.iter().any(|review| {
        review.author_can_push_to_repository
            && review.author.kind != "Bot"
            && review.author.login == user
    }))
}
