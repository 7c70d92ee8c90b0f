//! Lists the kinds of secret that the lint knows, and the format of each access token.

use std::fmt;
use std::ops::RangeInclusive;

use self::SecretKind::Token;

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

/// The format of an access token, which is a prefix followed by a body.
pub(super) struct TokenFormat {
    pub kind: SecretKind,
    pub prefixes: &'static [&'static str],
    /// The characters that the body may have in addition to letters and digits.
    pub punctuation: &'static str,
    pub body_length: RangeInclusive<usize>,
}

pub(super) const FORMATS: &[TokenFormat] = &[
    TokenFormat {
        kind: SecretKind::AwsKey,
        prefixes: &["AKIA", "ASIA"],
        punctuation: "",
        body_length: 16..=16,
    },
    TokenFormat {
        kind: Token("a GitHub token"),
        prefixes: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        punctuation: "",
        body_length: 36..=255,
    },
    TokenFormat {
        kind: Token("a GitHub token"),
        prefixes: &["github_pat_"],
        punctuation: "_",
        body_length: 50..=255,
    },
    TokenFormat {
        kind: Token("a GitLab token"),
        prefixes: &["glpat-", "gldt-", "glrt-"],
        punctuation: "_-",
        body_length: 20..=255,
    },
    TokenFormat {
        kind: SecretKind::SlackToken,
        prefixes: &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"],
        punctuation: "-",
        body_length: 20..=255,
    },
    TokenFormat {
        kind: Token("a Slack webhook"),
        prefixes: &["hooks.slack.com/services/T"],
        punctuation: "/",
        body_length: 40..=60,
    },
    TokenFormat {
        kind: Token("a Stripe key"),
        prefixes: &["sk_live_", "rk_live_"],
        punctuation: "",
        body_length: 20..=255,
    },
    TokenFormat {
        kind: Token("a Google API key"),
        prefixes: &["AIza"],
        punctuation: "_-",
        body_length: 35..=35,
    },
    TokenFormat {
        kind: Token("a Google OAuth secret"),
        prefixes: &["GOCSPX-"],
        punctuation: "_-",
        body_length: 28..=28,
    },
    TokenFormat {
        kind: Token("an Anthropic API key"),
        prefixes: &["sk-ant-"],
        punctuation: "_-",
        body_length: 32..=255,
    },
    TokenFormat {
        kind: Token("an OpenAI API key"),
        prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        punctuation: "_-",
        body_length: 40..=255,
    },
    TokenFormat {
        kind: Token("an OpenAI API key"),
        prefixes: &["sk-"],
        punctuation: "",
        body_length: 48..=48,
    },
    TokenFormat {
        kind: Token("an npm token"),
        prefixes: &["npm_"],
        punctuation: "",
        body_length: 36..=36,
    },
    TokenFormat {
        kind: Token("a PyPI token"),
        prefixes: &["pypi-AgE"],
        punctuation: "_-",
        body_length: 50..=1000,
    },
    TokenFormat {
        kind: Token("a RubyGems key"),
        prefixes: &["rubygems_"],
        punctuation: "",
        body_length: 48..=48,
    },
    TokenFormat {
        kind: Token("a Hugging Face token"),
        prefixes: &["hf_"],
        punctuation: "",
        body_length: 34..=34,
    },
    TokenFormat {
        kind: Token("a Docker Hub token"),
        prefixes: &["dckr_pat_"],
        punctuation: "_-",
        body_length: 27..=64,
    },
    TokenFormat {
        kind: Token("a SendGrid key"),
        prefixes: &["SG."],
        punctuation: "_-.",
        body_length: 66..=66,
    },
    TokenFormat {
        kind: Token("a DigitalOcean token"),
        prefixes: &["dop_v1_", "doo_v1_"],
        punctuation: "",
        body_length: 64..=64,
    },
    TokenFormat {
        kind: Token("a Shopify token"),
        prefixes: &["shpat_", "shpss_"],
        punctuation: "",
        body_length: 32..=32,
    },
    TokenFormat {
        kind: Token("a Vault token"),
        prefixes: &["hvs."],
        punctuation: "_-",
        body_length: 90..=255,
    },
    TokenFormat {
        kind: Token("an age secret key"),
        prefixes: &["AGE-SECRET-KEY-1"],
        punctuation: "",
        body_length: 58..=58,
    },
];
