//! Names and ids as types, so that one cannot be passed for another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The folder of orc's own files, at the root of a workspace.
pub const STATE: &str = ".orc";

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
    /// One orc process, for as long as it lives.
    Owner
);

impl Branch {
    pub fn full_ref(&self) -> String {
        format!("refs/heads/{self}")
    }

    /// Returns the name as one path component.
    pub fn sanitized(&self) -> String {
        sanitize(&self.0)
    }

    pub fn with_suffix(&self, suffix: impl fmt::Display) -> Self {
        Self(format!("{self}-{suffix}"))
    }
}

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

/// Turns every byte outside `A-Za-z0-9._-` into `-`, as the orc plugin does for its folders.
pub fn sanitize(text: &str) -> String {
    text.bytes()
        .map(|b| {
            if b.is_ascii_alphanumeric() || b"._-".contains(&b) {
                char::from(b)
            } else {
                '-'
            }
        })
        .collect()
}

/// Returns the first meaningful words of `text`, as a part of a branch name.
pub fn slug(text: &str) -> String {
    const FILLERS: [&str; 12] = [
        "a", "an", "the", "to", "of", "for", "in", "on", "and", "is", "that", "please",
    ];
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let words = lower.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && word.is_ascii() && !FILLERS.contains(word));
    let slug = words.take(5).collect::<Vec<_>>().join("-");
    if slug.is_empty() {
        "change".into()
    } else {
        format!("{slug:.48}").trim_end_matches('-').into()
    }
}

impl TaskId {
    /// Returns the id as `orc diff`, `log`, `decide` and `restore` always accept it. An id that has
    /// the form of a patch set's or of saved work's gets the prefix `task:`.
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
