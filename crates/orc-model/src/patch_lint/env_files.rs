//! Finds `.env` files that should stay on their owner's machine.

use super::file::{File, file_name};
use super::finding::Fault;

/// A file with one of these words in its name is a template, which is meant to be committed.
const TEMPLATE_WORDS: &[&str] = &[
    "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "default", "defaults",
    "schema", "j2",
];

/// The extensions of code, documentation and encrypted files, as in `.env.js` or `.env.gpg`.
const OTHER_EXTENSIONS: &[&str] = &[
    "js", "mjs", "cjs", "ts", "py", "md", "enc", "gpg", "age", "vault",
];

/// A file with one of these words in its name is private, whatever it holds.
const PRIVATE_WORDS: &[&str] = &["local", "prod", "production"];

/// A variable whose name ends in one of these holds a secret.
const SECRET_SUFFIXES: &[&str] = &["SECRET", "PASSWORD", "PASS", "TOKEN", "KEY"];

/// Returns the fault if `file` is a private environment file.
///
/// `.env` and its local and production variants are faults by name. Projects commit the others,
/// such as `.env.test`, so those are faults only when they set a secret.
pub(super) fn fault_of(file: &File) -> Option<Fault> {
    let name = file_name(file.path).to_lowercase();
    let has_env_name =
        name.starts_with(".env.") || name.starts_with(".env-") || name.ends_with(".env");
    if !has_env_name {
        return None;
    }
    let words: Vec<&str> = name.split(['.', '-', '_']).collect();
    let is_template = words.iter().any(|word| TEMPLATE_WORDS.contains(word));
    if is_template || OTHER_EXTENSIONS.contains(words.last()?) {
        return None;
    }
    let content = String::from_utf8_lossy(file.content);
    let sets_secrets = content.lines().any(sets_secret);
    let is_private = name == ".env" || words.iter().any(|word| PRIVATE_WORDS.contains(word));
    if !is_private && !sets_secrets {
        return None;
    }
    Some(Fault::EnvFile { sets_secrets })
}

/// Returns whether `line` is a `NAME=value` that gives a secret a real value.
fn sets_secret(line: &str) -> bool {
    let Some((name, value)) = line.split_once('=') else {
        return false;
    };
    let name = name.trim().to_uppercase();
    let value = value.trim().trim_matches(['"', '\'']);
    let is_comment = name.starts_with('#');
    // These are values such as `${OTHER}` and `<your key>`.
    let is_placeholder = value.is_empty() || value.starts_with(['$', '<']);
    if is_comment || is_placeholder {
        return false;
    }
    is_url_with_password(value) || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Returns whether `value` has the form `scheme://user:password@host`.
fn is_url_with_password(value: &str) -> bool {
    let Some((_scheme, address)) = value.split_once("://") else {
        return false;
    };
    let Some((user_info, _host)) = address.split_once('@') else {
        return false;
    };
    user_info.contains(':')
}
