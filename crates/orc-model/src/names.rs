//! Gives each kind of name and id its own type, so that one cannot be passed in place of another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The folder of orc's own files, at the root of a workspace.
pub const STATE: &str = ".orc";

/// Defines a wrapper around `String` that is serialized and displayed as that string.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(description = "")]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl AsRef<std::ffi::OsStr> for $name {
            fn as_ref(&self) -> &std::ffi::OsStr {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(
    /// The name of a repo's folder.
    RepoName
);
name!(
    /// A branch name, without `refs/heads/`.
    Branch
);
name!(
    /// A full git object id.
    Oid
);
name!(
    /// The id of a task: `t-12` if orc created it, or else its bead's id.
    TaskId
);
name!(
    /// The id of a flow, which is a ULID. The registry calls it `session_id`.
    FlowId
);
name!(
    /// The id of an attempt, such as `at-3`.
    AttemptId
);
name!(
    /// The id of a patch set, such as `ps-3`.
    PatchSetId
);
name!(
    /// The id of a decision, such as `sd-3`.
    DecisionId
);
name!(
    /// The id of saved work, such as `sv-3`.
    SavedId
);
name!(
    /// The id of a worktree, such as `wt-2026-02-08-abc123`.
    WorktreeId
);
name!(
    /// The id of one orc process. The store uses it to record which process holds a task or a job.
    Owner
);

impl Branch {
    pub fn full_ref(&self) -> String {
        format!("refs/heads/{self}")
    }

    /// Returns the name in a form that can be used as the name of a folder. See [`sanitize`].
    pub fn sanitized(&self) -> String {
        sanitize(&self.0)
    }

    /// Returns the branch `<name>-<suffix>`.
    pub fn with_suffix(&self, suffix: impl fmt::Display) -> Self {
        Self(format!("{self}-{suffix}"))
    }
}

impl Oid {
    /// Returns the first eight digits, for messages.
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

/// Turns every byte outside `A-Za-z0-9._-` into `-`, as the orc plugin does for its folders.
pub fn sanitize(text: &str) -> String {
    let mut sanitized = String::with_capacity(text.len());
    for byte in text.bytes() {
        let is_allowed = byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        sanitized.push(if is_allowed { char::from(byte) } else { '-' });
    }
    sanitized
}

/// Joins the first meaningful words of `text` with hyphens, for use in a branch name.
pub fn slug(text: &str) -> String {
    const MAX_WORDS: usize = 5;
    const MAX_LENGTH: usize = 48;
    const FILLERS: [&str; 12] = [
        "a", "an", "the", "to", "of", "for", "in", "on", "and", "is", "that", "please",
    ];

    // Apostrophes are removed first, so that "it's" stays one word.
    let text = text.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && word.is_ascii() && !FILLERS.contains(word))
        .take(MAX_WORDS)
        .collect();
    if words.is_empty() {
        return "change".into();
    }
    let mut slug = words.join("-");
    slug.truncate(MAX_LENGTH);
    slug.trim_end_matches('-').into()
}

impl TaskId {
    /// Returns the id in a form that `orc diff`, `log`, `decide` and `restore` read as a task's.
    ///
    /// A bead's id such as `ps-3` or `sv-3` looks like that of a patch set or of saved work, so it
    /// gets the prefix `task:`.
    pub fn unambiguous(&self) -> String {
        match self.0.split_once('-') {
            Some(("ps" | "sv", number)) if number.parse::<u64>().is_ok() => format!("task:{self}"),
            _ => self.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sanitizing_works_on_bytes() {
        assert_eq!(Branch::new("feat/sso-login").sanitized(), "feat-sso-login");
        assert_eq!(Branch::new("fix/é_1.2").sanitized(), "fix---_1.2");
    }

    #[test]
    fn any_text_gives_a_slug_that_git_takes() {
        assert_eq!(
            super::slug("Add a tip to the bill, please: it's overdue now"),
            "add-tip-bill-its-overdue"
        );
        assert_eq!(super::slug("添加登录 ../.lock"), "lock");
        assert_eq!(super::slug("🙂"), "change");
        assert_eq!(super::slug(&"x".repeat(300)).len(), 48);
    }
}
