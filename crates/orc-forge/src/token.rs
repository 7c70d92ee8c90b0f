//! Finds the token for a forge, in the environment or from GitHub's CLI.

use orc_model::config::ForgeKind;
use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;
use orc_sys::process::{Input, Program};

pub struct Token {
    pub secret: String,
    /// Where the token came from, for the message when the forge refuses it.
    pub source: &'static str,
}

/// Returns the token for the forge whose web pages start at `root`.
pub fn find(host: &Host, kind: ForgeKind, root: &str) -> Result<Token> {
    let variables = variables(kind, root);
    for &name in variables {
        if let Some(value) = host.var(name) {
            return Ok(Token {
                secret: value.to_string_lossy().trim().to_owned(),
                source: name,
            });
        }
    }
    let mut hint = format!("set {}", variables[0]);
    if kind == ForgeKind::Github {
        if let Some(token) = ask_gh(host, root) {
            return Ok(token);
        }
        hint.push_str(", or run `gh auth login`");
    }
    Err(Error::usage(Code::NoToken, format!("there is no token for {root}")).hint(hint))
}

/// Returns the variables that may hold the token, in order of preference.
fn variables(kind: ForgeKind, root: &str) -> &'static [&'static str] {
    match kind {
        ForgeKind::Github if root == "https://github.com" => &["GH_TOKEN", "GITHUB_TOKEN"],
        ForgeKind::Github => &[
            "GH_ENTERPRISE_TOKEN",
            "GITHUB_ENTERPRISE_TOKEN",
            "GH_TOKEN",
            "GITHUB_TOKEN",
        ],
        ForgeKind::Gitea => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
    }
}

fn ask_gh(host: &Host, root: &str) -> Option<Token> {
    let (_scheme, hostname) = root.split_once("://")?;
    let command = ["gh", "auth", "token", "--hostname", hostname];
    let output = Program::new(command, &host.cwd, &host.env)
        .output(Input::None)
        .ok()?;
    if output.code != Some(0) {
        return None;
    }
    Some(Token {
        secret: String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        source: "`gh auth token`",
    })
}
