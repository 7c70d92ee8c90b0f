//! Queries to GitHub's GraphQL API, which pages by cursor and reports failures with a 200.

use orc_model::error::{Code, Error, Result};
use serde_json::{Value, json};
use ureq::http::Method;

use super::{Github, items, missing, required, text};

const MAX_PAGES: u32 = 200;

fn endpoint(api_root: &str) -> String {
    format!(
        "{}/graphql",
        api_root.strip_suffix("/v3").unwrap_or(api_root)
    )
}

impl Github {
    /// The variables that name a pull request.
    pub(super) fn about(&self, number: u32) -> Value {
        json!({"owner": self.slug.owner, "name": self.slug.name, "number": number})
    }

    /// What `pointer` finds in the answer's data.
    pub(super) fn query(&self, query: &str, variables: &Value, pointer: &str) -> Result<Value> {
        let (url, body) = (
            endpoint(self.http.root()),
            json!({"query": query, "variables": variables}),
        );
        let mut json = self.http.send(Method::POST, &url, Some(&body))?.ok()?;
        match items(&json["errors"]).first() {
            Some(error) if text(&error["type"]).starts_with("RATE_LIMIT") => Err(Error::failed(
                Code::RateLimit,
                format!("{url} is limiting requests"),
            )
            .hint("run the command again in an hour at the latest")),
            Some(error) => Err(Error::failed(
                Code::Forge,
                format!("{url} answered: {}", text(&error["message"])),
            )
            .hint("check that the token may read that repo's pull requests")),
            None => {
                let found = json
                    .pointer_mut(&format!("/data{pointer}"))
                    .map(Value::take);
                found
                    .filter(Value::is_object)
                    .ok_or_else(|| missing(pointer))
            }
        }
    }

    /// The nodes of `page` and of all pages after it, which `query` gives for `$after`.
    pub(super) fn nodes(
        &self,
        mut page: Value,
        query: &str,
        mut variables: Value,
        pointer: &str,
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            all.extend(
                items(&page["nodes"])
                    .iter()
                    .filter(|node| node.is_object())
                    .cloned(),
            );
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(all);
            }
            variables["after"] = required(&page, "/pageInfo/endCursor")?.into();
            page = self.query(query, &variables, pointer)?;
        }
        Err(Error::failed(
            Code::Forge,
            format!("{pointer} has more than {MAX_PAGES} pages"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::super::api_root;
    use super::*;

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
