//! Redeems the user's refresh token at the issuer of a subscription's tokens.

use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::sandbox::Endpoint;
use orc_sys::host::Host;
use orc_sys::tls::crypto;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};

pub(super) const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: u64 = 1 << 20;

/// An OAuth server, and the way in which an agent asks it for tokens.
pub(super) struct Issuer {
    default_url: &'static str,
    /// The variable with which the agent itself is pointed at another issuer, and the path that
    /// follows its value.
    override_variable: Option<(&'static str, &'static str)>,
    /// The agent's public id, to which the user's tokens were issued.
    client_id: &'static str,
    /// Whether the request is a form. Otherwise it is JSON.
    takes_form: bool,
}

pub(super) const CLAUDE_ISSUER: Issuer = Issuer {
    default_url: "https://platform.claude.com/v1/oauth/token",
    override_variable: Some(("CLAUDE_CODE_CUSTOM_OAUTH_URL", "/v1/oauth/token")),
    client_id: "9d1c250a-e61b-44d9-88ed-5944d1962f5e",
    takes_form: false,
};

pub(super) const CODEX_ISSUER: Issuer = Issuer {
    default_url: "https://auth.openai.com/oauth/token",
    override_variable: Some(("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "")),
    client_id: "app_EMoamEEZ73f0CkXaXp7hrann",
    takes_form: false,
};

pub(super) const OPENCODE_OPENAI_ISSUER: Issuer = Issuer {
    override_variable: None,
    takes_form: true,
    ..CODEX_ISSUER
};

/// The issuer's answer. It leaves out what has not changed.
#[derive(Deserialize)]
pub(super) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    /// In seconds.
    pub expires_in: Option<f64>,
    pub refresh_token_expires_in: Option<f64>,
}

impl Issuer {
    /// Returns the address of the issuer. `var` looks up a variable of the user's.
    pub fn url(&self, var: impl Fn(&str) -> Option<String>) -> String {
        if let Some((variable, path)) = self.override_variable
            && let Some(base) = var(variable)
        {
            return format!("{}{path}", base.trim_end_matches('/'));
        }
        self.default_url.into()
    }

    /// Exchanges `refresh_token` for new tokens at `url`. `login` is the part of the user's
    /// credentials that holds it.
    pub fn redeem(
        &self,
        host: &Host,
        url: &str,
        refresh_token: &str,
        login: &Value,
    ) -> Result<Tokens> {
        let failed = |why: String| Error::failed(Code::AgentAuth, format!("{url} {why}"));
        let fields = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
            (
                "client_id",
                login["clientId"].as_str().unwrap_or(self.client_id),
            ),
        ];
        let request = client(host, url)?.post(url);
        let sent = if self.takes_form {
            request.send_form(fields)
        } else {
            let body = Value::from_iter(fields.map(|(name, value)| (name, json!(value))));
            request
                .content_type("application/json")
                .send(body.to_string())
        };
        let mut response = sent.map_err(|error| failed(format!("cannot be reached: {error}")))?;
        if !response.status().is_success() {
            return Err(failed(format!("answered {}", response.status())));
        }
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES);
        let body = body.read_to_vec().unwrap_or_default();
        match serde_json::from_slice::<Tokens>(&body) {
            Ok(tokens) if !tokens.access_token.is_empty() => Ok(tokens),
            _ => Err(failed("answered without a token".into())),
        }
    }
}

fn client(host: &Host, url: &str) -> Result<ureq::Agent> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto())
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy_for(host, url)?)
        .http_status_as_error(false)
        // A redirect could take the token to another host.
        .max_redirects(0)
        .timeout_global(Some(TIMEOUT))
        .user_agent(concat!("orc/", env!("CARGO_PKG_VERSION")))
        .build();
    Ok(config.new_agent())
}

/// Returns the proxy through which the user's variables send a request to `url`.
fn proxy_for(host: &Host, url: &str) -> Result<Option<ureq::Proxy>> {
    let first_of = |names: &[&str]| {
        let value = names.iter().find_map(|name| host.var(name))?;
        Some(value.to_string_lossy().into_owned())
    };
    let address = if url.starts_with("http:") {
        first_of(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])
    } else {
        first_of(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"])
    };
    let (Some(address), Some(endpoint)) = (address, Endpoint::of_url(url)) else {
        return Ok(None);
    };
    let exceptions = first_of(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let is_excepted = exceptions.split(',').any(|entry| {
        let domain = entry.trim().trim_start_matches(['*', '.']);
        entry.trim() == "*"
            || endpoint.host == domain
            || endpoint.host.ends_with(&format!(".{domain}"))
    });
    if is_excepted || endpoint.is_localhost() {
        return Ok(None);
    }
    match ureq::Proxy::new(&address) {
        Ok(proxy) => Ok(Some(proxy)),
        Err(error) => Err(Error::failed(
            Code::AgentAuth,
            format!("cannot use the proxy in HTTPS_PROXY: {error}"),
        )),
    }
}
