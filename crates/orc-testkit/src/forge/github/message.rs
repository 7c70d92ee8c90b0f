//! The requests that the fake receives, and the replies that it sends.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Cursor;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

/// The number of items on a page. It is small, so that a client that does not fetch further pages
/// soon misses something.
pub const PAGE_SIZE: usize = 2;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path, still escaped, and without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    /// The headers, by their names in lower case.
    headers: BTreeMap<String, String>,
}

impl Request {
    pub(super) fn read(incoming: &mut tiny_http::Request) -> Self {
        let body = serde_json::from_reader(incoming.as_reader()).unwrap_or_default();
        let mut headers = BTreeMap::new();
        for header in incoming.headers() {
            headers.insert(
                header.field.to_string().to_lowercase(),
                header.value.to_string(),
            );
        }
        let url = incoming.url();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        Self {
            method: incoming.method().to_string(),
            path: path.into(),
            query: url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            body,
            headers,
        }
    }

    /// Returns the value of a header, or an empty string.
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub(super) fn matches(&self, method: &str, path_part: &str) -> bool {
        self.method == method && self.path.contains(path_part)
    }
}

pub struct Reply {
    pub status: u16,
    /// The body. A string is sent as plain text.
    pub json: Value,
    headers: Vec<(&'static str, String)>,
}

impl Reply {
    pub fn new(status: u16, json: Value) -> Self {
        Self {
            status,
            json,
            headers: Vec::new(),
        }
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn not_found() -> Self {
        Self::refusal(404, "Not Found")
    }

    /// Returns GitHub's reply to a request that fails validation.
    pub fn invalid(message: &str) -> Self {
        let errors = json!([{"code": "custom", "message": message}]);
        Self::new(
            422,
            json!({"message": "Validation Failed", "errors": errors}),
        )
    }

    pub fn with_header(mut self, name: &'static str, value: String) -> Self {
        self.headers.push((name, value));
        self
    }

    /// Adds an ETag, and turns the reply into a 304 if that is the `known` one.
    pub fn with_etag(mut self, known: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.json.to_string(), &self.headers).hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if etag == known {
            self = Self::new(304, "".into());
        }
        self.with_header("etag", etag)
    }

    pub fn into_response(self) -> Response<Cursor<Vec<u8>>> {
        let header =
            |name: &str, value: &str| Header::from_bytes(name, value).expect("an ASCII header");
        let body = match self.json {
            Value::String(text) => text,
            json => json.to_string(),
        };
        let mut response = Response::from_data(body).with_status_code(self.status);
        for (name, value) in &self.headers {
            response.add_header(header(name, value));
        }
        response.with_header(header("content-type", "application/json"))
    }
}
