//! What git needs, and which of the user's git settings a job gets.

use super::credentials::{is_credential, without_url_credentials};
use super::toolchain::Toolchain;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "GIT_AUTHOR_*",
        "GIT_COMMITTER_*",
        "EMAIL",
        "GIT_CONFIG_NOSYSTEM",
        "GIT_ATTR_NOSYSTEM",
        "GIT_SSL_NO_VERIFY",
        "GIT_LFS_SKIP_SMUDGE",
        "GIT_TERMINAL_PROMPT",
        "GIT_DEFAULT_HASH",
        "GIT_DEFAULT_REF_FORMAT",
        "HUSKY",
        "LEFTHOOK",
        "LEFTHOOK_EXCLUDE",
        "SKIP",
    ],
    path_variables: &[
        "GIT_CONFIG_SYSTEM",
        "GIT_EXEC_PATH",
        "GIT_TEMPLATE_DIR",
        "GIT_SSL_CAINFO",
        "GIT_SSL_CAPATH",
    ],
    withheld_variables: &[
        "GIT_CONFIG_GLOBAL",
        "GIT_CONFIG_PARAMETERS",
        "GIT_CONFIG_COUNT",
        "GIT_CONFIG_KEY_*",
        "GIT_CONFIG_VALUE_*",
    ],
    installed: &[
        ".config/git/attributes",
        ".config/git/ignore",
        ".config/husky",
        ".huskyrc",
    ],
    private: &[".gitconfig", ".config/git/config", ".git-credentials"],
    ..Toolchain::EMPTY
};

/// The sections that lead to credentials or to a daemon of the user's. Includes are among them,
/// because git has listed their settings already.
const WITHHELD_SECTIONS: &[&str] = &[
    "credential",
    "fsmonitor",
    "github",
    "gitlab",
    "imap",
    "include",
    "includeif",
    "maintenance",
    "sendemail",
    "trace2",
];

/// The last parts of more such keys.
const WITHHELD_NAMES: &[&str] = &[
    "askpass",
    "cookiefile",
    "extraheader",
    "fsmonitor",
    "proxy",
    "sslcert",
    "sslkey",
];

/// The keys whose values are files or folders that git reads.
const PATH_KEYS: &[&str] = &[
    "commit.template",
    "core.attributesfile",
    "core.excludesfile",
    "core.hookspath",
    "http.sslcainfo",
    "http.sslcapath",
    "init.templatedir",
];

/// Returns a git setting without credentials, or `None` if a job must not have it at all.
pub fn git_setting_for_jobs(key: &str, value: &str) -> Option<(String, String)> {
    let section = key.split('.').next()?.to_ascii_lowercase();
    let name = key.rsplit('.').next()?.to_ascii_lowercase();
    if WITHHELD_SECTIONS.contains(&section.as_str()) || WITHHELD_NAMES.contains(&name.as_str()) {
        return None;
    }
    // A job has no key for SSH, so a URL that is rewritten to use it could not be fetched.
    if section == "url" && (key.starts_with("url.ssh://") || key.starts_with("url.git@")) {
        return None;
    }
    let value = without_url_credentials(value);
    // These are commands. Without its filter, git would write the wrong files.
    let is_command = ["filter", "hook"].contains(&section.as_str());
    if !is_command && is_credential(&name, &value) {
        return None;
    }
    Some((without_url_credentials(key), value))
}

/// Tells whether the value of the git setting `key` is a path that git reads.
pub fn names_git_path(key: &str) -> bool {
    PATH_KEYS.contains(&key)
}

#[cfg(test)]
mod tests {
    use super::git_setting_for_jobs;

    #[test]
    fn a_job_gets_the_identity_and_no_token() {
        for (key, value, kept) in [
            ("user.name", "Ada", Some("user.name=Ada")),
            ("author.email", "a@b.test", Some("author.email=a@b.test")),
            (
                "url.https://t0k@a.test/.insteadof",
                "a:",
                Some("url.https://a.test/.insteadof=a:"),
            ),
            (
                "lfs.url",
                "https://me:pw@a.test/x",
                Some("lfs.url=https://a.test/x"),
            ),
            ("http.https://a.test/.extraheader", "X-Id: 1", None),
            ("credential.helper", "store", None),
            ("tool.apitoken", "x", None),
        ] {
            let setting =
                git_setting_for_jobs(key, value).map(|(key, value)| format!("{key}={value}"));
            assert_eq!(setting.as_deref(), kept);
        }
    }
}
