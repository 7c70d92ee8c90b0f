//! Sends requests about one repo on Gitea.

use orc_model::error::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use crate::forge::Slug;
use crate::http::{Http, MAX_PAGES, Response, escape, too_many_pages, with_query};

/// A client for one repo. Each `path` is relative to that repo's place in the API.
pub struct Client {
    pub http: Http,
    pub slug: Slug,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct User {
    /// The id is negative for built-in users, such as the one that stands for deleted accounts.
    pub id: Option<i64>,
    pub login: String,
}

impl Client {
    fn full_path(&self, path: &str) -> String {
        format!(
            "/repos/{}/{}/{path}",
            escape(&self.slug.owner),
            escape(&self.slug.name)
        )
    }

    /// Returns the owner of the token.
    pub fn current_user(&self) -> Result<User> {
        self.http.get("/user")?.decode()
    }

    /// Returns the repo's own settings.
    pub fn repo(&self) -> Result<Response> {
        self.http.get(self.full_path("").trim_end_matches('/'))
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        self.http.get(&self.full_path(path))
    }

    pub fn send(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Response> {
        self.http.send(method, &self.full_path(path), body)
    }

    pub fn post_once(&self, path: &str, body: &impl Serialize) -> Result<Response> {
        self.http.post_once(&self.full_path(path), body)
    }

    /// Returns a list that Gitea always sends whole, whatever page is asked for.
    pub fn unpaged_list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.get(path)?.decode()
    }

    /// Returns every item of a list whose pages are plain arrays.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_with(path, |page: Vec<T>| page)
    }

    /// Returns every item of a list, where `items_of` takes the items out of one page.
    ///
    /// It reads until a page is empty, because some lists have no `link` header, and a site may
    /// make its pages shorter than was asked.
    pub fn list_with<Page: DeserializeOwned + Default, T>(
        &self,
        path: &str,
        items_of: impl Fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let response = self.get(&with_query(path, &format!("limit=50&page={page}")))?;
            let more = items_of(response.decode()?);
            if more.is_empty() {
                return Ok(items);
            }
            items.extend(more);
        }
        Err(too_many_pages(&self.full_path(path)))
    }
}
