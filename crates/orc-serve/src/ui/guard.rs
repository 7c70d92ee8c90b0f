//! Admits a request only if it has the token and comes from the dashboard's own page on this machine.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::state::Shared;

/// Any other name may be an attacker's domain that resolves to this machine.
const LOCAL_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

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
    let mut response = match check(&request, &shared.token) {
        Ok(()) => next.run(request).await,
        Err(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Fails with the reason if the request must be refused.
fn check(request: &Request, token: &str) -> Result<(), &'static str> {
    let host = header_text(request, header::HOST).unwrap_or_default();
    // Any port is accepted, so that an SSH tunnel works.
    if !LOCAL_HOSTS.contains(&without_port(host)) {
        return Err("The dashboard answers only to 127.0.0.1 and localhost.\n");
    }
    let is_from_own_page = match header_text(request, header::ORIGIN) {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        None => [Method::GET, Method::HEAD].contains(request.method()),
    };
    if !is_from_own_page {
        return Err("The request did not come from the dashboard's own page.\n");
    }
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        return Err("Open the URL that `orc ui` has printed. It is new each time.\n");
    }
    Ok(())
}

/// Returns the value of a header. A value that is not text counts as empty, and not as absent.
fn header_text(request: &Request, name: header::HeaderName) -> Option<&str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}
