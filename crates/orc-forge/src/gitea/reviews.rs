//! Reads and posts reviews on Gitea.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use serde::{Deserialize, Serialize};

use super::client::{Client, User};
use crate::forge::{Pull, Remark};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Review {
    pub id: i64,
    pub user: User,
    pub state: ReviewState,
    pub body: String,
    /// Whether the review counts. That of a user who may only read does not.
    pub official: bool,
    /// Whether the diff has changed since the review.
    pub stale: bool,
    dismissed: bool,
    pub comments_count: Option<i64>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Approved,
    RequestChanges,
    /// The review is a draft that its author has not submitted.
    Pending,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Serialize)]
struct NewReview<'a> {
    event: &'static str,
    commit_id: &'a Oid,
    body: &'a str,
    comments: Vec<LineComment<'a>>,
}

#[derive(Serialize)]
struct LineComment<'a> {
    path: &'a str,
    new_position: u32,
    body: &'a str,
}

/// Returns a pull request's reviews, oldest first, including the drafts of the token's owner.
pub fn list(client: &Client, number: u32) -> Result<Vec<Review>> {
    let mut reviews: Vec<Review> = client.list(&format!("pulls/{number}/reviews"))?;
    reviews.sort_by_key(|review| review.id);
    Ok(reviews)
}

/// Returns each user's last approval or request for changes, unless it was dismissed.
pub fn current_verdicts(reviews: &[Review]) -> Vec<&Review> {
    let mut last_by_user = BTreeMap::new();
    for review in reviews {
        if matches!(
            review.state,
            ReviewState::Approved | ReviewState::RequestChanges
        ) {
            last_by_user.insert(&review.user.login, review);
        }
    }
    last_by_user
        .into_values()
        .filter(|review| !review.dismissed)
        .collect()
}

/// Posts a review, unless that would also publish a draft of the user's.
pub fn post(client: &Client, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
    if has_draft(client, pull)? {
        let message = format!(
            "you have begun a review of {}, which would be posted with this one",
            pull.url
        );
        return Err(Error::needs_person(Code::PendingReview, message)
            .hint("submit or discard your review on that page, then run the command again"));
    }
    submit(client, pull, body, remarks)
}

/// Returns whether the token's owner has a draft review of the pull request.
pub fn has_draft(client: &Client, pull: &Pull) -> Result<bool> {
    for review in list(client, pull.number)? {
        // An administrator sees everyone's drafts.
        if review.state == ReviewState::Pending && review.user.id == client.current_user()?.id {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Submits a review. Gitea publishes with it whatever the token's owner has drafted.
pub fn submit(client: &Client, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
    let comments = remarks
        .iter()
        .map(|remark| LineComment {
            path: &remark.path,
            new_position: remark.line,
            body: &remark.body,
        })
        .collect();
    let review = NewReview {
        event: "COMMENT",
        commit_id: &pull.head,
        body,
        comments,
    };
    client
        .post_once(&format!("pulls/{}/reviews", pull.number), &review)?
        .require_success()
}
