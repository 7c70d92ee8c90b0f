//! Finds `.env` files that should stay on their owner's machine.

use super::file::{File, file_name};
use super::finding::Fault;

/// Returns the fault if `file` is a private environment file.
///
/// `.env` and its local and production variants are faults by name. Projects commit the others,
/// such as `.env.test`, so those are faults only when they set a secret.
pub(super) fn fault_of(file: &File) -> Option<Fault> {
    const TEMPLATES: &[&str] = &[
        "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "default", "defaults",
        "schema", "j2",
    ];
    const NOT_ENV_FILES: &[&str] = &[
        "js", "mjs", "cjs", "ts", "py", "md", "enc", "gpg", "age", "vault",
    ];
    let name = file_name(file.path).to_lowercase();
    if !(name.starts_with(".env.") || name.starts_with(".env-") || name.ends_with(".env")) {
        return None;
    }
    let words: Vec<_> = name.split(['.', '-', '_']).collect();
    if words.iter().any(|word| TEMPLATES.contains(word)) || NOT_ENV_FILES.contains(words.last()?) {
        return None;
    }
    let sets_secrets = String::from_utf8_lossy(file.content)
        .lines()
        .any(sets_secret);
    let is_private = name == ".env"
        || words
            .iter()
            .any(|word| ["local", "prod", "production"].contains(word));
    (is_private || sets_secrets).then_some(Fault::EnvFile { sets_secrets })
}

fn sets_secret(line: &str) -> bool {
    let Some((name, value)) = line.split_once('=') else {
        return false;
    };
    let name = name.trim().to_uppercase();
    let value = value.trim().trim_matches(['"', '\'']);
    if name.starts_with('#') || value.is_empty() || value.starts_with(['$', '<']) {
        return false;
    }
    let has_password_in_url = value
        .split_once("://")
        .and_then(|(_, address)| address.split_once('@'))
        .is_some_and(|(user, _)| user.contains(':'));
    has_password_in_url
        || ["SECRET", "PASSWORD", "PASS", "TOKEN", "KEY"]
            .iter()
            .any(|word| name.ends_with(word))
}
