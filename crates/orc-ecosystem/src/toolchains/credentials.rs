//! Recognizes credentials by their names and by their values.

use orc_model::patch_lint::redact;

/// The words that make a name that of a credential.
const WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "creds",
    "dsn",
    "headers",
    "jwt",
    "key",
    "pass",
    "pat",
    "pw",
    "pwd",
    "session",
    "sig",
    "signature",
];

/// The same, also at the end of a longer word such as `PGPASSWORD`.
const ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "credential",
    "credentials",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "secrets",
    "token",
    "tokens",
];

/// Tells whether a variable or a setting looks like a credential, by its name or by its value.
pub fn is_credential(name: &str, value: &str) -> bool {
    is_credential_name(name) || holds_credential(value)
}

pub(super) fn is_credential_name(name: &str) -> bool {
    // npm puts the registry before the key, as in `//host/:_authToken`.
    let name = name.rsplit("/:").next().unwrap_or(name);
    if let Some(setting) = name.strip_prefix("BUNDLE_") {
        // Bundler names a credential after its host, with `__` for each dot.
        let is_other_setting = ["BUILD__", "GEM__", "LOCAL__", "MIRROR__", "PATH__"]
            .iter()
            .any(|prefix| setting.starts_with(prefix));
        if !is_other_setting && (setting.contains("__") || setting.contains("://")) {
            return true;
        }
    }
    // A host or a scope may have any name.
    if name.contains("://") || name.starts_with(['@', '/']) {
        return false;
    }
    words(name).iter().any(|word| {
        WORDS.contains(&word.as_str()) || ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

/// Tells whether `value` has a token of a known format, a URL with a password, or an assignment
/// such as `password=…`.
pub(super) fn holds_credential(value: &str) -> bool {
    let assigns_credential = value.split([' ', ';', '&', '?', ',', '\n']).any(|part| {
        part.split_once('=')
            .is_some_and(|(name, value)| !value.is_empty() && is_credential_name(name))
    });
    assigns_credential
        || value.contains("Bearer ")
        || value.to_ascii_lowercase().contains("authorization:")
        || without_url_credentials(value) != value
        || redact(value) != value
}

/// Removes the user and the password from each URL in `text`. A user alone goes too, because it is
/// often a token, except where the protocol has no use for one.
pub(super) fn without_url_credentials(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        kept.push_str(before);
        kept.push_str("://");
        let ends_authority = |letter: char| letter.is_whitespace() || "/\"<>".contains(letter);
        let authority = after.split(ends_authority).next().unwrap_or_default();
        rest = match authority.rfind('@') {
            Some(at) if !before.ends_with("ssh") || authority[..at].contains(':') => {
                &after[at + 1..]
            }
            _ => after,
        };
    }
    kept + rest
}

/// Tells whether a variable or a setting names a proxy. A job uses orc's own.
pub(super) fn is_proxy_name(name: &str) -> bool {
    let is_proxy_word = |word: &String| ["proxy", "proxies", "noproxy"].contains(&word.as_str());
    // A registry that mirrors another one is often called a proxy too.
    let words = words(name);
    let is_registry = words
        .iter()
        .any(|word| ["index", "registries", "registry", "url"].contains(&word.as_str()));
    !is_registry && words.iter().any(is_proxy_word)
}

/// Splits a name in any style, such as `npmAuthToken` or `API_KEY`, into words in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_alphabetic() || (follows_lower_case && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.push(letter.to_ascii_lowercase());
        }
        follows_lower_case = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_its_name_or_its_value() {
        for (name, value) in [
            ("ANTHROPIC_API_KEY", "x"),
            ("PGPASSWORD", "x"),
            ("npmAuthIdent", "x"),
            ("//a.test/:_authToken", "x"),
            ("BUNDLE_GEMS__A__TEST", "me:x"),
            ("DATABASE_URL", "postgres://me:x@localhost/db"),
            ("FEED", "https://a.test/feed?token=x"),
            ("CONNECTION", "Server=a;Password=x"),
        ] {
            assert!(is_credential(name, value), "{name}");
        }
        for (name, value) in [
            ("GIT_AUTHOR_NAME", "Ada"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("@auth:registry", "https://a.test/@scope"),
            ("REMOTE", "ssh://git@a.test/x"),
            ("RUSTFLAGS", "-C target-cpu=native"),
        ] {
            assert!(!is_credential(name, value), "{name}");
        }
    }
}
