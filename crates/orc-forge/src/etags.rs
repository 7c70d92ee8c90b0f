//! Remembers responses with their ETags, so that polling can ask only whether they have changed.
//!
//! GitHub does not count the answer "not modified" against the hourly limit.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

/// With more responses than this, all are forgotten, since most are about old commits by then.
const MAX_ENTRIES: usize = 1000;

/// The number of items that orc asks GitHub for on each page.
pub const FULL_PAGE: usize = 100;

#[derive(Clone)]
pub struct Cached {
    pub etag: String,
    pub has_next_page: bool,
    pub json: Value,
}

/// The last response for each URL.
#[derive(Default)]
pub struct EtagCache(Mutex<HashMap<String, Cached>>);

impl EtagCache {
    pub fn get(&self, url: &str) -> Option<Cached> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.get(url).cloned()
    }

    pub fn put(&self, url: &str, response: Cached) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        // A full last page keeps its ETag when the list grows, which would hide the new page.
        let length = response.json.as_array().map_or(0, Vec::len);
        if length >= FULL_PAGE && !response.has_next_page {
            entries.remove(url);
        } else {
            entries.insert(url.to_owned(), response);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_last_page_is_not_remembered() {
        let cache = EtagCache::default();
        let is_remembered = |length: usize, has_next_page: bool| {
            let page = Cached {
                etag: "a".into(),
                has_next_page,
                json: vec![0; length].into(),
            };
            cache.put("list", page);
            cache.get("list").is_some()
        };
        assert!(is_remembered(FULL_PAGE - 1, false));
        assert!(is_remembered(FULL_PAGE, true));
        assert!(!is_remembered(FULL_PAGE, false));
    }
}
