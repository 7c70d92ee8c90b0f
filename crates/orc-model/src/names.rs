//! Names and ids as types, so that one cannot be passed for another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// `t-12` for a task that orc made.
    TaskId
);
name!(
    /// A ULID; the registry calls it `session_id`.
    FlowId
);
name!(
    /// `at-3`.
    AttemptId
);
name!(
    /// `ps-3`.
    PatchSetId
);
name!(
    /// `sd-3`.
    DecisionId
);
name!(
    /// `sv-3`.
    SavedId
);
name!(
    /// `wt-2026-02-08-abc123`.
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

    /// The name as one path component.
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
    text.bytes().map(|b| if b.is_ascii_alphanumeric() || b"._-".contains(&b) { char::from(b) } else { '-' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sanitizing_works_on_bytes() {
        assert_eq!(Branch::new("feat/sso-login").sanitized(), "feat-sso-login");
        assert_eq!(Branch::new("fix/é_1.2").sanitized(), "fix---_1.2");
    }
}
