//! Takes credentials out of URLs before they are shown or stored.

/// Returns `text` without the user and the password of any URL in it. An SSH user name is no
/// secret, and stays.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for after_scheme in pieces {
        let is_ssh = clean.ends_with("ssh");
        let authority = after_scheme
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or_default();
        let kept = match authority.rsplit_once('@') {
            Some((user, _)) if !is_ssh || user.contains(':') => &after_scheme[user.len() + 1..],
            _ => after_scheme,
        };
        clean.push_str("://");
        clean.push_str(kept);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn credentials_leave_urls() {
        assert_eq!(
            without_credentials("at 'https://me:p@ss@host/a@b'"),
            "at 'https://host/a@b'"
        );
        assert_eq!(
            without_credentials("https://token@host/x"),
            "https://host/x"
        );
        assert_eq!(
            without_credentials("ssh://git@host/x git@host:x"),
            "ssh://git@host/x git@host:x"
        );
    }
}
