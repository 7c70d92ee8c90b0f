//! Posts a review on GitHub.

use orc_model::error::Result;
use orc_model::names::Oid;
use serde::Serialize;

use super::client::{Client, checked_body};
use crate::forge::{Pull, Remark};
use crate::http::Response;

#[derive(Serialize)]
struct NewReview<'a> {
    commit_id: &'a Oid,
    event: &'static str,
    body: &'a str,
    comments: Vec<LineComment<'a>>,
}

#[derive(Serialize)]
struct LineComment<'a> {
    path: &'a str,
    line: u32,
    side: &'static str,
    body: &'a str,
}

pub fn post(client: &Client, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
    let response = submit(client, pull, body, remarks)?;
    if response.status != 422 || remarks.is_empty() {
        return response.require_success();
    }
    // One remark outside the diff makes GitHub refuse the whole review, and it does not say which.
    // So all of them move into the review's text.
    let mut text = body.to_owned();
    for remark in remarks {
        text += &format!("\n\n`{}:{}`: {}", remark.path, remark.line, remark.body);
    }
    submit(client, pull, &text, &[])?.require_success()
}

fn submit(client: &Client, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<Response> {
    let mut comments = Vec::new();
    for remark in remarks {
        comments.push(LineComment {
            path: &remark.path,
            line: remark.line,
            side: "RIGHT",
            body: checked_body(&remark.body)?,
        });
    }
    let review = NewReview {
        commit_id: &pull.head,
        event: "COMMENT",
        body: checked_body(body)?,
        comments,
    };
    client.post_once(&format!("pulls/{}/reviews", pull.number), &review)
}
