//! Says what the user would give away by allowing something.

use std::path::{Path, PathBuf};

use orc_model::names::STATE;
use orc_model::sandbox::{Denial, DenialKind, has_any};
use orc_sys::host::Host;
use orc_sys::sandbox::credentials;

/// The files and folders in a home folder that hold logins, keys or tokens among other things. Unlike
/// the [`credentials`], they may hold a program or settings that a job needs.
const PATHS_WITH_LOGINS: &[&str] = &[
    ".claude",
    ".claude.json",
    ".codex",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/google-chrome",
    ".docker",
    ".gem/credentials",
    ".gemini",
    ".gradle/gradle.properties",
    ".local/share/opencode",
    ".m2/settings.xml",
    ".mozilla",
    ".my.cnf",
    ".npmrc",
    ".pgpass",
    ".terraform.d",
    ".yarnrc.yml",
    "Library/Application Support",
    "Library/Keychains",
];

/// The parts of a name that suggest a secret, in lower case.
const SECRET_WORDS: &[&str] = &[
    ".env",
    ".pem",
    "auth",
    "credential",
    "key",
    "passw",
    "secret",
    "token",
];

const WHO: &str = "every worker, and every test that one writes,";

/// Returns what allowing `denial` would give away, if that is more than its name says.
pub fn warning(host: &Host, denial: &Denial) -> Option<String> {
    match denial.kind {
        DenialKind::Host | DenialKind::Port => None,
        DenialKind::Variable => has_any(&denial.name, SECRET_WORDS)
            .then(|| format!("it seems to be a secret, and {WHO} could read its value")),
        DenialKind::Socket => Some(format!(
            "{WHO} could have the program behind it act for them, outside the sandbox"
        )),
        DenialKind::Read | DenialKind::Write => path_warning(host, denial),
    }
}

fn path_warning(host: &Host, denial: &Denial) -> Option<String> {
    let home = host.home().unwrap_or(Path::new("/"));
    let named = match Path::new(&denial.name).strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => PathBuf::from(&denial.name),
    };
    let resolve = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let path = resolve(&named);
    let overlaps = |other: &Path| {
        let other = resolve(other);
        path.starts_with(&other) || other.starts_with(&path)
    };
    let is_write = denial.kind == DenialKind::Write;
    let verb = if is_write { "read and change" } else { "read" };

    let mut stores = credentials(host);
    stores.extend(PATHS_WITH_LOGINS.iter().map(|store| home.join(store)));
    if stores.iter().any(|store| overlaps(store)) {
        return Some(format!(
            "it is or holds a store of credentials, which {WHO} could then {verb}"
        ));
    }
    let own_folders = [host.state_home().ok(), host.personal_config()];
    let is_own_state = own_folders.iter().flatten().any(|own| overlaps(own))
        || path.iter().any(|part| part == STATE || part == ".git")
        || path.ends_with("orc.toml")
        || path.join(STATE).exists()
        || path.join(".git").exists();
    if is_own_state {
        return Some(format!(
            "it is or holds orc's own state or a repo, which {WHO} could then {verb}, so that the \
             checks may prove nothing"
        ));
    }
    if has_any(&orc_sys::files::file_name(&named), SECRET_WORDS) {
        return Some(format!(
            "it seems to hold a secret, which {WHO} could then {verb}"
        ));
    }
    is_write.then(|| "what a job writes there may later be run outside the sandbox".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_and_orcs_own_state_are_never_suggested_without_a_warning() {
        let home = tempfile::tempdir().unwrap();
        let env = [("HOME".into(), home.path().canonicalize().unwrap().into())];
        let host = Host::new(home.path(), "orc".into(), env).unwrap();
        let of = |name| warning(&host, &Denial::new(DenialKind::Read, name)).unwrap_or_default();
        for name in [
            "~/.ssh/id_ed25519",
            "~/.cargo",
            "~/.composer",
            "~/.config",
            "~",
            "/",
        ] {
            assert!(of(name).contains("credentials"), "{name}");
        }
        for name in ["~/.local/state/orc/trusted", "/src/app/.orc/orc.db"] {
            assert!(of(name).contains("orc's own state"), "{name}");
        }
        assert_eq!(of("~/data/rates.csv"), "");
    }
}
