//! Lets a request in only from this machine's own page, with the token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::Shared;

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    // The token is in the URL, and pages link to forges.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &shared.token) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(request: &Request, token: &str) -> Option<&'static str> {
    let text = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = text(header::HOST).unwrap_or_default();
    // Any port, so that an SSH tunnel works. Another name may be a stranger's that resolves to this machine.
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    let is_own_page = match text(header::ORIGIN) {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        None => [Method::GET, Method::HEAD].contains(request.method()),
    };
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !["127.0.0.1", "localhost", "[::1]"].contains(&name) {
        Some("The dashboard answers only to 127.0.0.1 and localhost.\n")
    } else if !is_own_page {
        Some("The request did not come from the dashboard's own page.\n")
    } else if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        Some("Open the URL that `orc ui` has printed. It is new each time.\n")
    } else {
        None
    }
}
