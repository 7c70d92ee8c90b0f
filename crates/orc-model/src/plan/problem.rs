//! What can be wrong with a plan.

use serde::Serialize;

use crate::names::RepoName;
use crate::suggest;

/// One thing wrong with a plan. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Problem {
    pub line: usize,
    pub message: String,
    #[serde(skip)]
    pub kind: ProblemKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// The plan names this repo, which is not among those that the parser was given.
    UnknownRepo(String),
    /// The text lists no work in any style that orc reads.
    NoSlices,
    Other,
}

impl Problem {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
            kind: ProblemKind::Other,
        }
    }
}

/// Returns the repo that `name` means in any letter case, or else a problem on `line`.
pub(super) fn find_repo(line: usize, name: &str, repos: &[RepoName]) -> Result<RepoName, Problem> {
    let exact = repos.iter().find(|repo| repo.as_str() == name);
    let in_other_case = || {
        repos
            .iter()
            .find(|repo| repo.as_str().eq_ignore_ascii_case(name))
    };
    match exact.or_else(in_other_case) {
        Some(repo) => Ok(repo.clone()),
        None => {
            let hint = suggest::hint(name, repos.iter().map(RepoName::as_str));
            Err(Problem {
                line,
                message: format!("there is no repo `{name:.80}`; {hint}"),
                kind: ProblemKind::UnknownRepo(name.into()),
            })
        }
    }
}
