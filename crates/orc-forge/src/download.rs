//! Downloads the end of a large text file, such as a CI log, and sends no credentials for it.

use std::io::{self, Read};

use url::Url;

const MAX_REDIRECTS: usize = 3;
/// How much of the end of a file is kept.
const KEPT_BYTES: u64 = 4 << 20;
/// How much of a file is read at all.
const MAX_BYTES: u64 = 512 << 20;

/// Returns the end of the file at `location`, or `None` if it cannot be had.
///
/// It gives no reason, because an error could show the URL, whose signature is a secret.
pub fn tail(agent: &ureq::Agent, location: &str, allows_http: bool) -> Option<String> {
    let mut url = Url::parse(location).ok()?;
    for _ in 0..=MAX_REDIRECTS {
        let is_allowed = url.scheme() == "https" || (allows_http && url.scheme() == "http");
        if !is_allowed {
            return None;
        }
        let mut response = agent.get(url.as_str()).call().ok()?;
        if response.status().is_success() {
            let file = response.body_mut().as_reader().take(MAX_BYTES);
            let bytes = last_bytes(file, KEPT_BYTES).ok()?;
            return Some(String::from_utf8_lossy(&bytes).into_owned());
        }
        let next = response.headers().get("location")?.to_str().ok()?;
        url = url.join(next).ok()?;
    }
    None
}

/// Reads `file` to its end and returns its last `count` bytes, holding at most twice as many.
fn last_bytes(mut file: impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    while file.by_ref().take(count).read_to_end(&mut kept)? > 0 {
        let surplus = kept.len().saturating_sub(count as usize);
        kept.drain(..surplus);
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_file_is_kept() {
        assert_eq!(last_bytes(&b"abcdefgh"[..], 3).unwrap(), b"fgh");
        assert_eq!(last_bytes(&b"ab"[..], 3).unwrap(), b"ab");
    }
}
