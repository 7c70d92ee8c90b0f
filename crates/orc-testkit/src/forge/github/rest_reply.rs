//! Builds the bodies of REST replies, with only the fields that orc may read.

use serde_json::{Value, json};

use super::hosted::{Note, Pull, Review};
use super::message::{PAGE_SIZE, Reply, Request};

/// A request about one repo, with the URLs that its reply refers to.
pub struct Call<'a> {
    pub request: &'a Request,
    /// The URL of the server.
    pub root: &'a str,
    /// The URL of the repo's web pages.
    pub repo_url: String,
}

impl Call<'_> {
    pub fn pull_json(&self, pull: &Pull) -> Value {
        let body = if pull.body.is_empty() {
            None
        } else {
            Some(&pull.body)
        };
        let merged_at = if pull.merged_as.is_some() {
            Some("2026-01-01T00:00:00Z")
        } else {
            None
        };
        // Before the merge, GitHub names a trial merge that is on no branch.
        let merge_commit = pull.merged_as.clone().unwrap_or_else(|| "f".repeat(40));
        let mut json = json!({
            "number": pull.number,
            "html_url": format!("{}/pull/{}", self.repo_url, pull.number),
            "state": if pull.closed { "closed" } else { "open" },
            "title": pull.title,
            "body": body,
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": pull.head, "user": {"login": pull.owner}},
            "base": {"ref": pull.base, "sha": pull.base_tip},
            "merged_at": merged_at,
        });
        // A request that names no version gets a later one, as it will once this one is retired.
        if self.request.header("x-github-api-version") == "2022-11-28" {
            json["merge_commit_sha"] = merge_commit.into();
        }
        json
    }

    /// Returns the requested page of `all` as an array, with a link to the next page if there is one.
    pub fn page(&self, all: Vec<Value>) -> Reply {
        let number: usize = match self.request.query.get("page") {
            Some(page) => page.parse().unwrap_or(1),
            None => 1,
        };
        let shown = all
            .chunks(PAGE_SIZE)
            .nth(number.saturating_sub(1))
            .unwrap_or_default();
        let reply = Reply::new(200, json!(shown));
        if number * PAGE_SIZE < all.len() {
            reply.with_header("link", self.next_link(number + 1))
        } else {
            reply
        }
    }

    /// Works like [`Self::page`], but puts the array under `key`, beside the total count.
    pub fn counted_page(&self, key: &str, all: Vec<Value>) -> Reply {
        let total = all.len();
        let mut reply = self.page(all);
        reply.json = json!({"total_count": total, key: reply.json});
        reply
    }

    fn next_link(&self, next_page: usize) -> String {
        let mut query = self.request.query.clone();
        query.insert("page".into(), next_page.to_string());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        format!("<{}{}?{query}>; rel=\"next\"", self.root, self.request.path)
    }
}

pub fn note_json(note: &Note) -> Value {
    json!({"id": note.id, "user": {"login": note.author}, "body": note.body})
}

pub fn review_json(review: &Review) -> Value {
    let mut json = note_json(&review.note);
    json["state"] = review.state.into();
    json
}
