//! The reasons why a repo's checks prove nothing, each with its words and its next step.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error};
use crate::names::RepoName;
use crate::records::CheckResult;
use crate::sandbox::JobDenials;
use crate::suggest;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    /// `setup` has failed. `missing` says what it lacks, if its output shows that.
    SetupFails {
        result: Box<CheckResult>,
        missing: Option<Missing>,
    },
    /// A check lacks something that no task could provide, such as a program or a package.
    CannotStart {
        result: Box<CheckResult>,
        missing: Missing,
        copy: Option<InstalledCopy>,
    },
    /// `setup` or a check has failed after the sandbox refused it something.
    Denied {
        result: Box<CheckResult>,
        denied: JobDenials,
    },
    /// These checks claim to run the code, and pass when it is spoiled.
    StillPasses {
        checks: Vec<String>,
        copy: Option<InstalledCopy>,
    },
}

/// What keeps a command from running at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    Program(String),
    /// The command has exited with 126 or 127, and its output names no program.
    UnnamedProgram,
    /// This file cannot be executed.
    Permission(String),
    /// A dependency is not installed.
    Package(String),
    /// The repo's own package cannot be imported.
    OwnPackage(String),
    /// The repo pins this version of Rust, which a job cannot install.
    RustToolchain(String),
    /// A package manager could not get a dependency.
    Download,
    /// A registry has asked for a login.
    Login,
    /// The repo has no script or target of this name.
    Script(String),
    /// The test runner does not know these arguments.
    Argument(String),
    /// The command has not ended within `run.timeout`.
    Time,
}

/// A place other than the tree from which a check can load the repo's code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledCopy {
    pub kind: CopyKind,
    pub path: String,
    /// The source file that it stands in for.
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyKind {
    /// An old copy in the tree, as in `node_modules`.
    InTree,
    /// A copy in an environment outside the tree.
    Installed,
    /// An editable install or a link, which leads to the user's own checkout.
    LinkToCheckout,
}

impl fmt::Display for InstalledCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, source, .. } = self;
        match self.kind {
            CopyKind::InTree => write!(f, "`{path}` is an old copy of `{source}`"),
            CopyKind::Installed => write!(f, "there is an installed copy of the code in {path}"),
            CopyKind::LinkToCheckout => write!(
                f,
                "{path} is an editable install or a link, which points at your own checkout"
            ),
        }
    }
}

impl InstalledCopy {
    fn hint(&self) -> &'static str {
        match self.kind {
            CopyKind::InTree => {
                "have `setup` link the sources instead of copying them, or remove `cache` from \
                 orc.toml so that `setup` runs again when they change"
            }
            CopyKind::Installed | CopyKind::LinkToCheckout => INSTALL_INTO_TREE,
        }
    }
}

const INSTALL_INTO_TREE: &str = "set `setup` in orc.toml to a command that installs the project \
    into the tree, such as `python3 -m venv .venv && .venv/bin/pip install -e .`, and run the checks from there";

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(name) => write!(f, "the program `{name}` was not found"),
            Self::UnnamedProgram => f.write_str("a program was not found, or cannot be executed"),
            Self::Permission(name) => write!(f, "`{name}` cannot be executed"),
            Self::Package(name) => write!(f, "the package `{name}` is not installed"),
            Self::RustToolchain(name) => write!(f, "the Rust toolchain `{name}` is not installed"),
            Self::Time => f.write_str("a check does not end in time"),
            Self::Download => f.write_str("a dependency could not be installed"),
            Self::Login => f.write_str("a registry wants a login, which only `setup` gets"),
            Self::Script(name) => write!(f, "the repo has no script or target `{name}`"),
            Self::Argument(name) => write!(f, "the test runner does not accept `{name}`"),
            Self::OwnPackage(name) => {
                write!(f, "the repo's own package `{name}` cannot be imported")
            }
        }
    }
}

impl Missing {
    fn hint(&self) -> String {
        match self {
            Self::Program(name) => format!(
                "install `{name}`, have `setup` in orc.toml install it, or correct the command"
            ),
            Self::UnnamedProgram => {
                "install the program, or correct the command in orc.toml".into()
            }
            Self::Permission(name) => format!("run `chmod +x {name}`, and commit that"),
            Self::Package(_) => {
                "set `setup` in orc.toml to a command that installs the dependencies into the tree"
                    .into()
            }
            Self::Download => {
                "fetch the dependencies with `setup` in orc.toml, as in `cargo fetch` \
                               or `npm ci`; jobs do not use your own package caches"
                    .into()
            }
            Self::Login => {
                "move the install to `setup` in orc.toml, as in `cargo fetch` or `npm ci`".into()
            }
            Self::Script(name) => {
                format!("correct `checks` in orc.toml, or add `{name}` and commit that")
            }
            Self::Argument(_) => {
                "correct the command, or have `setup` in orc.toml install the plugin \
                                  that adds the option"
                    .into()
            }
            Self::Time => {
                "raise `run.timeout` in orc.toml, or turn off the check's watch mode".into()
            }
            Self::RustToolchain(name) => format!("run `rustup toolchain install {name}`"),
            Self::OwnPackage(_) => INSTALL_INTO_TREE.into(),
        }
    }
}

impl Problem {
    /// Returns the error that tells the user the cause and the next step.
    pub fn error(&self, repo: &RepoName) -> Error {
        let cannot_run = |cause: String, result: &CheckResult| {
            format!(
                "the checks of repo `{repo}` cannot run: {cause}\n{}",
                result.describe("")
            )
        };
        match self {
            Self::SetupFails { result, missing } => {
                let mut message =
                    result.describe(&format!(" as the tree's setup in repo `{repo}`"));
                let mut hint = "fix `setup` in orc.toml, or what it installs".to_owned();
                if let Some(
                    missing @ (Missing::Program(_)
                    | Missing::Permission(_)
                    | Missing::RustToolchain(_)),
                ) = missing
                {
                    message = format!("{missing}, so {message}");
                    hint = missing.hint();
                }
                Error::needs_person(Code::Setup, message).hint(hint)
            }
            Self::CannotStart {
                result,
                missing,
                copy,
            } => {
                let cause = match copy {
                    Some(copy) => format!("{missing}; {copy}"),
                    None => missing.to_string(),
                };
                Error::needs_person(Code::ChecksCannotRun, cannot_run(cause, result))
                    .hint(missing.hint())
            }
            Self::Denied { result, denied } => {
                result.denied_error(&format!(" on the base of repo `{repo}`"), denied.clone())
            }
            Self::StillPasses { checks, copy } => {
                let verb = if checks.len() == 1 { "passes" } else { "pass" };
                let mut message = format!(
                    "the checks of repo `{repo}` do not test the code in the tree: {} still {verb} \
                     when the sources are broken on purpose",
                    suggest::quoted(checks)
                );
                let mut hint = "set `checks` in orc.toml to the command that runs the real tests; \
                                if some sources are only helpers of the tests, list them in `test_paths`";
                if let Some(copy) = copy {
                    message += &format!("; {copy}");
                    hint = copy.hint();
                }
                Error::needs_person(Code::ChecksCannotFail, message).hint(hint)
            }
        }
    }
}
