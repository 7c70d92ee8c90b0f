//! Finds private keys, and access tokens of well-known formats.

use std::fmt;
use std::ops::Range;

use memchr::memmem;

use self::SecretKind::Token;

/// The first line of every private key in PEM form has this.
pub const PRIVATE_KEY_LABEL: &str = " PRIVATE KEY";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    PrivateKey,
    AwsKey,
    SlackToken,
    /// A token that needs no rule of its own, with its description, as in "a GitHub token".
    Token(&'static str),
}

impl fmt::Display for SecretKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrivateKey => "a private key",
            Self::AwsKey => "an AWS access key",
            Self::SlackToken => "a Slack token",
            Self::Token(description) => description,
        })
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    pub kind: SecretKind,
    /// The token, or a line of a key's data. It is only for comparing, and must never be shown.
    pub value: String,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)
    }
}

/// A token is a prefix and then a body of letters, digits and `punctuation`.
struct Format {
    kind: SecretKind,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    body_length: (usize, usize),
}

const fn format(
    kind: SecretKind,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    body_length: (usize, usize),
) -> Format {
    Format {
        kind,
        prefixes,
        punctuation,
        body_length,
    }
}

const FORMATS: &[Format] = &[
    format(SecretKind::AwsKey, &["AKIA", "ASIA"], "", (16, 16)),
    format(
        Token("a GitHub token"),
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        "",
        (36, 255),
    ),
    format(Token("a GitHub token"), &["github_pat_"], "_", (50, 255)),
    format(
        Token("a GitLab token"),
        &["glpat-", "gldt-", "glrt-"],
        "_-",
        (20, 255),
    ),
    format(
        SecretKind::SlackToken,
        &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"],
        "-",
        (20, 255),
    ),
    format(
        Token("a Slack webhook"),
        &["hooks.slack.com/services/T"],
        "/",
        (40, 60),
    ),
    format(
        Token("a Stripe key"),
        &["sk_live_", "rk_live_"],
        "",
        (20, 255),
    ),
    format(Token("a Google API key"), &["AIza"], "_-", (35, 35)),
    format(Token("a Google OAuth secret"), &["GOCSPX-"], "_-", (28, 28)),
    format(Token("an Anthropic API key"), &["sk-ant-"], "_-", (32, 255)),
    format(
        Token("an OpenAI API key"),
        &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        "_-",
        (40, 255),
    ),
    format(Token("an OpenAI API key"), &["sk-"], "", (48, 48)),
    format(Token("an npm token"), &["npm_"], "", (36, 36)),
    format(Token("a PyPI token"), &["pypi-AgE"], "_-", (50, 1000)),
    format(Token("a RubyGems key"), &["rubygems_"], "", (48, 48)),
    format(Token("a Hugging Face token"), &["hf_"], "", (34, 34)),
    format(Token("a Docker Hub token"), &["dckr_pat_"], "_-", (27, 64)),
    format(Token("a SendGrid key"), &["SG."], "_-.", (66, 66)),
    format(
        Token("a DigitalOcean token"),
        &["dop_v1_", "doo_v1_"],
        "",
        (64, 64),
    ),
    format(
        Token("a Shopify token"),
        &["shpat_", "shpss_"],
        "",
        (32, 32),
    ),
    format(Token("a Vault token"), &["hvs."], "_-", (90, 255)),
    format(
        Token("an age secret key"),
        &["AGE-SECRET-KEY-1"],
        "",
        (58, 58),
    ),
];

/// A token with one of these, in any letter case, is an example from documentation. The last two
/// begin GitHub's own examples.
const PLACEHOLDERS: &[&str] = &[
    "example",
    "xxxxxx",
    "00000000",
    "your_",
    "your-",
    "placeholder",
    "redacted",
    "16c7e42f292c",
    "1b4a2e778383",
];

/// Returns each secret, with its offset.
pub(super) fn find(content: &[u8]) -> Vec<(usize, Secret)> {
    let secret = |kind, range: Range<usize>| Secret {
        kind,
        value: String::from_utf8_lossy(&content[range]).into_owned(),
    };
    let tokens = tokens(content)
        .into_iter()
        .map(|(kind, range)| (range.start, secret(kind, range)));
    let keys = private_keys(content)
        .into_iter()
        .map(|(start, line)| (start, secret(SecretKind::PrivateKey, line)));
    tokens.chain(keys).collect()
}

/// Returns `text` without its tokens and private keys, for output that may quote a file.
pub fn redact(text: &str) -> String {
    let mut ranges: Vec<_> = tokens(text.as_bytes())
        .into_iter()
        .map(|(_, range)| range)
        .collect();
    for (start, _) in private_keys(text.as_bytes()) {
        let end = text[start..]
            .find("-----END")
            .map_or(text.len(), |length| start + length);
        ranges.push(start..end);
    }
    ranges.sort_by_key(|range| range.start);

    let mut redacted = String::new();
    let mut copied_to = 0;
    for range in ranges {
        if range.start >= copied_to {
            redacted.push_str(&text[copied_to..range.start]);
            redacted.push_str("[redacted]");
        }
        copied_to = copied_to.max(range.end);
    }
    redacted + &text[copied_to..]
}

/// Returns the kind and the place of each access token.
fn tokens(content: &[u8]) -> Vec<(SecretKind, Range<usize>)> {
    let mut found = Vec::new();
    for format in FORMATS {
        for prefix in format.prefixes {
            for start in memmem::find_iter(content, prefix) {
                if let Some(end) = token_end(content, format, start, start + prefix.len()) {
                    found.push((format.kind, start..end));
                }
            }
        }
    }
    found
}

/// Returns where the token whose prefix begins at `start` ends, or `None` if it is no real token.
fn token_end(content: &[u8], format: &Format, start: usize, body_start: usize) -> Option<usize> {
    let before = &content[..start];
    // Long runs of base64 hold every short prefix by chance.
    if before
        .last()
        .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'+')
        && !before.ends_with(b"\\n")
    {
        return None;
    }
    let (shortest, longest) = format.body_length;
    let is_body =
        |byte: &&u8| byte.is_ascii_alphanumeric() || format.punctuation.as_bytes().contains(byte);
    let length = content[body_start..]
        .iter()
        .take(longest + 1)
        .take_while(is_body)
        .count();
    if length < shortest || length > longest {
        return None;
    }
    let body = String::from_utf8_lossy(&content[body_start..body_start + length]);
    let has_its_form = match format.kind {
        SecretKind::AwsKey => !body.contains(|c: char| c.is_ascii_lowercase()),
        SecretKind::SlackToken => body.starts_with(|c: char| c.is_ascii_digit()),
        _ => true,
    };
    let lower_case = body.to_lowercase();
    let is_placeholder = PLACEHOLDERS.iter().any(|word| lower_case.contains(word));
    (has_its_form && !is_placeholder).then_some(body_start + length)
}

/// Returns, for each key, the offset of its data and a line that tells it from other keys.
///
/// Code that only names the header has no data after it, and a shortened example has too little.
fn private_keys(content: &[u8]) -> Vec<(usize, Range<usize>)> {
    const LONGEST_LABEL: usize = 50;
    let mut found = Vec::new();
    for start in memmem::find_iter(content, "-----BEGIN") {
        let label_start = start + "-----BEGIN".len();
        let label = &content[label_start..content.len().min(label_start + LONGEST_LABEL)];
        let Some(length) = memmem::find(label, b"-----") else {
            continue;
        };
        if memmem::find(&label[..length], PRIVATE_KEY_LABEL.as_bytes()).is_none() {
            continue;
        }
        if let Some(first) = next_data_line(content, label_start + length + "-----".len()) {
            // All OpenSSH keys of one type begin with the same line.
            found.push((
                first.start,
                next_data_line(content, first.end).unwrap_or(first),
            ));
        }
    }
    found
}

/// Returns the line of base64 that comes next, after any headers and whatever joins lines in a
/// string literal.
fn next_data_line(content: &[u8], mut at: usize) -> Option<Range<usize>> {
    const SHORTEST_DATA: usize = 16;
    const LONGEST_GAP: usize = 300;
    const HEADERS: &[&str] = &["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

    let limit = content.len().min(at + LONGEST_GAP);
    while at < limit {
        let rest = &content[at..];
        if HEADERS
            .iter()
            .any(|header| rest.starts_with(header.as_bytes()))
        {
            at += rest
                .iter()
                .take_while(|byte| !b"\n\\".contains(byte))
                .count();
        } else if rest.starts_with(b"\\n") || rest.starts_with(b"\\r") {
            at += 2;
        } else if rest[0].is_ascii_whitespace() || b"\"'`+,\\".contains(&rest[0]) {
            at += 1;
        } else {
            break;
        }
    }
    let data = &content[at..];
    let length = data
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
        .count();
    let is_shortened =
        data[length..].starts_with(b"...") || data[length..].starts_with("…".as_bytes());
    let lower_case = String::from_utf8_lossy(&data[..length]).to_lowercase();
    let is_placeholder = lower_case.contains("xxxxxx") || lower_case.contains("privatekey");
    (length >= SHORTEST_DATA && !is_shortened && !is_placeholder).then_some(at..at + length)
}
