//! The requests that the fake receives, and the replies that it sends.

use std::collections::BTreeMap;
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
}

impl Request {
    pub(super) fn read(incoming: &mut tiny_http::Request) -> Self {
        let body = serde_json::from_reader(incoming.as_reader()).unwrap_or_default();
        let url = incoming.url();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        Self {
            method: incoming.method().to_string(),
            path: path.into(),
            query: url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            body,
        }
    }

    pub(super) fn matches(&self, method: &str, path_part: &str) -> bool {
        self.method == method && self.path.contains(path_part)
    }
}

pub struct Reply {
    pub status: u16,
    pub json: Value,
    header: Option<(&'static str, String)>,
}

impl Reply {
    pub fn new(status: u16, json: Value) -> Self {
        Self {
            status,
            json,
            header: None,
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
        self.header = Some((name, value));
        self
    }

    pub fn into_response(self) -> Response<Cursor<Vec<u8>>> {
        let header =
            |name: &str, value: &str| Header::from_bytes(name, value).expect("an ASCII header");
        let mut response = Response::from_data(self.json.to_string()).with_status_code(self.status);
        if let Some((name, value)) = &self.header {
            response.add_header(header(name, value));
        }
        response.with_header(header("content-type", "application/json"))
    }
}
