//! Sends REST requests about one repo on GitHub.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use orc_model::error::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use crate::etags::FULL_PAGE;
use crate::forge::Slug;
use crate::http::{Http, MAX_PAGES, Response, too_many_pages, with_query};
use crate::json::CHECK_SETTINGS;

const MAX_BODY_CHARS: usize = 65_536;
/// The version of the REST API that orc reads. Version 2026-03-10 has no `merge_commit_sha`.
const API_VERSION: &str = "2022-11-28";

/// A client for one repo. Each `path` is relative to that repo's place in the API.
pub struct Client {
    pub http: Http,
    pub slug: Slug,
    /// The lists that the token may not read. A refusal counts against the rate limit, so each is
    /// asked for only once.
    forbidden: Mutex<HashSet<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    /// A deleted account has no login.
    pub login: Option<String>,
}

/// Returns the root of the REST API for the site whose web pages start at `root`.
pub fn api_root(root: &str) -> String {
    if let Some((scheme, host)) = root.split_once("://")
        && !host.contains('/')
        && (host == "github.com" || host.ends_with(".ghe.com"))
    {
        return format!("{scheme}://api.{host}");
    }
    format!("{root}/api/v3")
}

impl Client {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self {
            http: http.with_header("x-github-api-version", API_VERSION),
            slug,
            forbidden: Mutex::default(),
        }
    }

    fn forbidden(&self) -> MutexGuard<'_, HashSet<String>> {
        self.forbidden
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the end of the text file that `path` redirects to, if it can be had.
    pub fn download_tail(&self, path: &str) -> Result<Option<String>> {
        self.http.download_tail(&self.full_path(path))
    }

    fn full_path(&self, path: &str) -> String {
        format!("/repos/{}/{path}", self.slug)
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

    /// Returns every item of a list whose pages are plain arrays.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_with(path, |page: Vec<T>| page)
    }

    /// Returns every item of a list, where `items_of` takes the items out of one page.
    pub fn list_with<Page: DeserializeOwned + Default, T>(
        &self,
        path: &str,
        items_of: impl Fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>> {
        self.read_pages(path, self.page(path, 1)?, items_of)
    }

    /// Works like [`Self::list_with`], but returns `None` if the token, the server or the billing
    /// plan has no such list.
    pub fn list_if_allowed<Page: DeserializeOwned + Default, T>(
        &self,
        path: &str,
        items_of: impl Fn(Page) -> Vec<T>,
    ) -> Result<Option<Vec<T>>> {
        if self.forbidden().contains(path) {
            return Ok(None);
        }
        let first_page = self.page(path, 1)?;
        if first_page.status == 403 {
            self.forbidden().insert(path.to_owned());
        }
        if matches!(first_page.status, 403 | 404) {
            return Ok(None);
        }
        self.read_pages(path, first_page, items_of).map(Some)
    }

    fn page(&self, path: &str, number: u32) -> Result<Response> {
        self.get(&with_query(
            path,
            &format!("per_page={FULL_PAGE}&page={number}"),
        ))
    }

    /// Returns the items of `first_page` and of all pages after it.
    fn read_pages<Page: DeserializeOwned + Default, T>(
        &self,
        path: &str,
        first_page: Response,
        items_of: impl Fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut response = first_page;
        for number in 1..=MAX_PAGES {
            let has_next_page = response.has_next_page;
            items.extend(items_of(response.decode()?));
            if !has_next_page {
                return Ok(items);
            }
            response = self.page(path, number + 1)?;
        }
        Err(too_many_pages(&self.full_path(path)))
    }
}

/// Returns `body`, or an error if it is longer than GitHub accepts.
pub fn checked_body(body: &str) -> Result<&str> {
    let length = body.chars().count();
    if length > MAX_BODY_CHARS {
        let message =
            format!("the text has {length} characters, and GitHub accepts at most 65,536");
        return Err(Error::failed(Code::BodyTooLong, message)
            .hint("shorten it, then run the command again"));
    }
    Ok(body)
}

/// Returns a field that orc cannot do without. `pointer` names it in the error.
pub fn required<T>(field: Option<T>, pointer: &str) -> Result<T> {
    field.ok_or_else(|| {
        Error::failed(Code::Forge, format!("GitHub's response has no `{pointer}`"))
            .hint(CHECK_SETTINGS)
    })
}
