//! Queries GitHub's GraphQL API, which pages by cursor and reports failures with status 200.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::Method;

use super::client::{Client, required};
use crate::http::{MAX_PAGES, too_many_pages};
use crate::json;

/// A query, and the place in its result that holds what orc wants.
pub struct Query<'a> {
    pub text: &'static str,
    pub subject: Subject<'a>,
    /// A JSON pointer into the response's `data`.
    pub pointer: &'static str,
}

/// The variables that say what a query is about.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Subject<'a> {
    Pull {
        owner: &'a str,
        name: &'a str,
        number: u32,
    },
    Node {
        id: &'a str,
    },
    /// A pull request, by its node's id, at one head.
    Head {
        id: &'a str,
        head: &'a Oid,
    },
    /// The owner of the token, for whom no variable is needed.
    Viewer {},
}

impl<'a> Subject<'a> {
    pub fn pull(client: &'a Client, number: u32) -> Self {
        Self::Pull {
            owner: &client.slug.owner,
            name: &client.slug.name,
            number,
        }
    }
}

/// One page of a list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page<T: Default> {
    page_info: PageInfo,
    nodes: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Serialize)]
struct Request<'a> {
    query: &'a str,
    variables: Variables<'a>,
}

#[derive(Serialize)]
struct Variables<'a> {
    #[serde(flatten)]
    subject: &'a Subject<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    data: Value,
    errors: Vec<QueryError>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QueryError {
    #[serde(rename = "type")]
    kind: String,
    message: String,
}

impl Query<'_> {
    /// Runs the query, and decodes the object at its pointer.
    pub fn run<T: DeserializeOwned + Default>(&self, client: &Client) -> Result<T> {
        self.run_after(client, None)
    }

    /// Returns the nodes of `first_page` and of all later pages, which this query fetches.
    pub fn all_nodes<T: DeserializeOwned + Default>(
        &self,
        client: &Client,
        first_page: Page<T>,
    ) -> Result<Vec<T>> {
        let mut nodes = Vec::new();
        let mut page = first_page;
        for _ in 0..MAX_PAGES {
            nodes.extend(page.nodes);
            if !page.page_info.has_next_page {
                return Ok(nodes);
            }
            let cursor = required(page.page_info.end_cursor, "/pageInfo/endCursor")?;
            page = self.run_after(client, Some(&cursor))?;
        }
        Err(too_many_pages(self.pointer))
    }

    /// Runs the query for the page that follows the cursor `after`, or for the first page.
    fn run_after<T: DeserializeOwned + Default>(
        &self,
        client: &Client,
        after: Option<&str>,
    ) -> Result<T> {
        let url = endpoint(client.http.root());
        let request = Request {
            query: self.text,
            variables: Variables {
                subject: &self.subject,
                after,
            },
        };
        let mut envelope: Envelope = client.http.send(Method::POST, &url, &request)?.decode()?;
        if let Some(error) = envelope.errors.first() {
            return Err(error.to_error(&url));
        }
        let found = envelope.data.pointer_mut(self.pointer).map(Value::take);
        let object = required(found.filter(Value::is_object), self.pointer)?;
        json::decode(object, &format!("POST {url}"))
    }
}

impl QueryError {
    fn to_error(&self, url: &str) -> Error {
        if self.kind.starts_with("RATE_LIMIT") {
            return Error::failed(Code::RateLimit, format!("{url} is limiting requests"))
                .hint("run the command again later; the limit resets within an hour");
        }
        Error::failed(Code::Forge, format!("{url} answered: {}", self.message))
            .hint("check that the token may read that repo's pull requests")
    }
}

/// Returns the GraphQL URL. On GitHub Enterprise, `/api/v3` becomes `/api/graphql`.
fn endpoint(api_root: &str) -> String {
    let base = api_root.strip_suffix("/v3").unwrap_or(api_root);
    format!("{base}/graphql")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::client::api_root;

    #[test]
    fn each_kind_of_site_has_its_own_place_for_the_apis() {
        for (root, rest, graphql) in [
            (
                "https://github.com",
                "https://api.github.com",
                "https://api.github.com/graphql",
            ),
            (
                "https://acme.ghe.com",
                "https://api.acme.ghe.com",
                "https://api.acme.ghe.com/graphql",
            ),
            (
                "https://git.invalid",
                "https://git.invalid/api/v3",
                "https://git.invalid/api/graphql",
            ),
        ] {
            assert_eq!(
                (api_root(root).as_str(), endpoint(rest).as_str()),
                (rest, graphql)
            );
        }
    }
}
