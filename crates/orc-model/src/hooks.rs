//! Inspects a git hook's script and output, and suggests other subjects when `commit-msg` refuses one.

use crate::commit_message::with_closing_references;
use crate::text::headline;

/// Interpreters and shell keywords, which may come before the name of a script in a command.
const COMMAND_PREFIXES: &[&str] = &[
    ".", "source", "exec", "env", "sh", "bash", "zsh", "node", "python", "python3", "ruby", "perl",
    "if", "then", "else", "do", "!",
];

/// The ways in which a hook refers to the top folder of its repo.
const REPO_ROOT_EXPRESSIONS: &[&str] = &[
    "$(git rev-parse --show-toplevel)",
    "`git rev-parse --show-toplevel`",
    "$(pwd)",
    "${PWD}",
    "$PWD",
];

/// At most this many subjects of a flow's commits are offered to the hook.
const MAX_OWN_SUBJECTS: usize = 3;

/// Returns the paths of the repo's scripts that a shell script runs.
///
/// For example, `sh ./scripts/lint.sh "$@"` gives `scripts/lint.sh`.
pub fn scripts_called(script: &str) -> Vec<String> {
    let mut script = script.replace(['"', '\''], "");
    for expression in REPO_ROOT_EXPRESSIONS {
        script = script.replace(expression, ".");
    }

    let mut called = Vec::new();
    for line in script.lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }
        for command in line.split([';', '&', '|', '(', ')']) {
            if let Some(path) = script_run_by(command) {
                called.push(path.to_owned());
            }
        }
    }
    called
}

/// Returns the path of the program that one shell command runs, if that is a file in the repo.
fn script_run_by(command: &str) -> Option<&str> {
    let program = command.split_whitespace().find(|word| is_program(word))?;
    // The shell looks a bare word up on `PATH`.
    let is_path = program.contains(['/', '.']);
    let is_outside_repo = program.starts_with(['/', '$', '~']) || program.starts_with("..");
    let path = program.trim_start_matches("./");
    if !is_path || is_outside_repo || path.is_empty() {
        return None;
    }
    Some(path)
}

/// Returns whether `word` can name a program, as opposed to a prefix, a flag or an assignment.
fn is_program(word: &str) -> bool {
    !COMMAND_PREFIXES.contains(&word) && !word.starts_with('-') && !word.contains('=')
}

/// Returns whether a `pre-push` hook is the one that Git LFS installs, with nothing added.
pub fn only_uploads_lfs(script: &str) -> bool {
    script
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || line.starts_with('#') || is_line_of_lfs_hook(line))
}

fn is_line_of_lfs_hook(line: &str) -> bool {
    line.starts_with("command -v git-lfs ")
        || line == r#"git lfs pre-push "$@""#
        || line == r#"git-lfs pre-push "$@""#
}

/// Returns whether a failed hook seems to lack a program, a file, a permission or the network.
///
/// The failure of such a hook says nothing about the commit.
pub fn failed_to_start(exit_code: Option<i32>, output: &str) -> bool {
    const SETUP_ERRORS: &[&str] = &[
        "command not found",
        ": not found",
        "` not found",
        "is not installed",
        "no such file or directory",
        "no such device or address",
        "permission denied",
        "operation not permitted",
        "read-only file system",
        "cannot find module",
        "no module named",
        "could not determine executable",
        "could not resolve host",
        "cannot connect to",
        "connection refused",
        "eacces",
        "enotfound",
    ];
    let output = output.to_lowercase();
    // A shell exits with 126 if it cannot execute a program, and with 127 if it cannot find it.
    matches!(exit_code, Some(126 | 127)) || SETUP_ERRORS.iter().any(|error| output.contains(error))
}

/// Returns `message` with another subject. A body that only repeats the new subject is left out.
/// An issue that only the old subject closes is closed in the body.
pub fn with_subject(message: &str, subject: &str) -> String {
    let mut paragraphs: Vec<_> = message.split("\n\n").skip(1).collect();
    if paragraphs.first() == Some(&subject) {
        paragraphs.remove(0);
    }
    let trailers = paragraphs.pop().unwrap_or_default();
    paragraphs.insert(0, subject);
    let text = with_closing_references(&paragraphs.join("\n\n"), headline(message));
    format!("{text}\n\n{trailers}").trim_end().to_owned()
}

/// The kinds of commit that `orc land` makes for a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowCommit {
    Merge,
    Squash,
    Revert,
}

/// Returns other subjects for a flow's commit whose `message` was refused, best first.
///
/// Message linters usually accept git's own wording for merges and reverts. `own_subjects`, the
/// subjects of the flow's commits, are offered too, as they follow whatever convention the repo
/// has.
pub fn flow_subjects(
    kind: FlowCommit,
    message: &str,
    branch: &str,
    own_subjects: &[String],
) -> Vec<String> {
    let own_subjects = &own_subjects[..own_subjects.len().min(MAX_OWN_SUBJECTS)];
    let mut subjects = Vec::new();
    match kind {
        FlowCommit::Merge => {
            subjects.push(format!("Merge branch '{branch}'"));
            subjects.push(format!("chore: merge {branch}"));
            subjects.extend_from_slice(own_subjects);
        }
        FlowCommit::Squash => {
            subjects.extend_from_slice(own_subjects);
            subjects.push(format!("chore: land {branch}"));
        }
        FlowCommit::Revert => {
            subjects.push(format!("Revert \"{branch}\""));
            subjects.push(format!("revert: {branch}"));
            subjects.push(format!("chore: revert {branch}"));
            for subject in own_subjects {
                subjects.push(format!("{subject} (reverted)"));
            }
        }
    }
    subjects.retain(|subject| subject != headline(message));
    subjects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_called_script_is_told_from_an_argument() {
        let hook = "#!/bin/sh\n# ./old.sh\npylint app.py && sh -e ./tools/lint.sh \"$@\"\n\
                    CI=1 exec \"$(git rev-parse --show-toplevel)/scan\" src/";
        assert_eq!(scripts_called(hook), ["tools/lint.sh", "scan"]);
    }

    #[test]
    fn the_hook_of_git_lfs_is_known_only_while_nothing_is_added() {
        let hook =
            "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || exit 2\ngit lfs pre-push \"$@\"\n";
        assert!(only_uploads_lfs(hook));
        assert!(!only_uploads_lfs(&format!("{hook}make test\n")));
    }

    #[test]
    fn a_missing_program_is_told_from_a_refusal() {
        assert!(failed_to_start(Some(127), ""));
        assert!(failed_to_start(
            Some(1),
            "Error: Cannot find module 'commitlint'"
        ));
        assert!(!failed_to_start(Some(1), "the subject has no type"));
    }

    #[test]
    fn a_new_subject_keeps_the_body_and_the_trailers() {
        assert_eq!(
            with_subject("Add it\n\nWhy.\n\nOrc-Task: t-1", "feat: it"),
            "feat: it\n\nWhy.\n\nOrc-Task: t-1"
        );
        assert_eq!(
            with_subject("Add it\n\nfeat: it\n\nOrc-Task: t-1", "feat: it"),
            "feat: it\n\nOrc-Task: t-1"
        );
    }

    #[test]
    fn a_new_subject_still_closes_the_issue_of_the_old_one() {
        assert_eq!(
            with_subject("Add it (Fixes #1)\n\nOrc-Task: t-1", "feat: it"),
            "feat: it\n\nFixes #1\n\nOrc-Task: t-1"
        );
    }

    #[test]
    fn a_revert_never_takes_the_plain_subject_of_what_it_undoes() {
        let subjects = flow_subjects(
            FlowCommit::Revert,
            "Revert Sign-on",
            "feat/sso",
            &["APP-1 Add it".into()],
        );
        assert!(
            subjects
                .iter()
                .all(|subject| subject.to_lowercase().contains("revert"))
        );
        assert!(subjects.iter().any(|subject| subject.starts_with("APP-1 ")));
    }
}
