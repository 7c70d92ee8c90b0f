//! What can be told about a git hook from its text and its output, and the subjects to offer to
//! `commit-msg`.

use crate::text::headline;

/// Returns the paths of the scripts that a shell script starts, as written: `scripts/lint.sh` for
/// `sh ./scripts/lint.sh "$@"`.
pub fn scripts_called(script: &str) -> Vec<String> {
    const RUNNERS: &[&str] = &[
        ".", "source", "exec", "env", "sh", "bash", "zsh", "node", "python", "python3", "ruby",
        "perl", "if", "then", "else", "do", "!",
    ];
    let mut script = script.replace(['"', '\''], "");
    for top in [
        "$(git rev-parse --show-toplevel)",
        "`git rev-parse --show-toplevel`",
        "$(pwd)",
        "${PWD}",
        "$PWD",
    ] {
        script = script.replace(top, ".");
    }

    let mut called = Vec::new();
    for line in script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        for command in line.split([';', '&', '|', '(', ')']) {
            let is_program = |word: &&str| {
                !RUNNERS.contains(word) && !word.starts_with('-') && !word.contains('=')
            };
            let Some(program) = command.split_whitespace().find(is_program) else {
                continue;
            };
            // A bare word is a program on `PATH`.
            if program.contains(['/', '.'])
                && !program.starts_with(['/', '$', '~'])
                && !program.starts_with("..")
            {
                called.push(program.trim_start_matches("./").to_owned());
            }
        }
    }
    called.retain(|path| !path.is_empty());
    called
}

/// Returns whether a `pre-push` hook is the one that Git LFS installs, with nothing added.
pub fn only_uploads_lfs(script: &str) -> bool {
    let is_lfs = |line: &str| {
        line.starts_with("command -v git-lfs ")
            || ["git lfs pre-push \"$@\"", "git-lfs pre-push \"$@\""].contains(&line)
    };
    script
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || line.starts_with('#') || is_lfs(line))
}

/// Returns whether a failed hook seems to lack a program, a file, a permission or the network.
///
/// Such a hook has not judged the commit at all.
pub fn failed_to_start(exit_code: Option<i32>, output: &str) -> bool {
    const SIGNS: &[&str] = &[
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
    matches!(exit_code, Some(126 | 127)) || SIGNS.iter().any(|sign| output.contains(sign))
}

/// Returns `message` with another subject. A body that only repeats the new subject is left out.
pub fn with_subject(message: &str, subject: &str) -> String {
    let mut paragraphs: Vec<_> = message.split("\n\n").skip(1).collect();
    if paragraphs.first() == Some(&subject) {
        paragraphs.remove(0);
    }
    paragraphs.insert(0, subject);
    paragraphs.join("\n\n")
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
/// Message linters let git's own wording through. The subjects of the flow's commits,
/// `own_subjects`, follow the repo's convention whatever that is.
pub fn flow_subjects(
    kind: FlowCommit,
    message: &str,
    branch: &str,
    own_subjects: &[String],
) -> Vec<String> {
    let own = own_subjects.iter().take(3);
    let mut subjects = Vec::new();
    match kind {
        FlowCommit::Merge => {
            subjects.extend([
                format!("Merge branch '{branch}'"),
                format!("chore: merge {branch}"),
            ]);
            subjects.extend(own.cloned());
        }
        FlowCommit::Squash => {
            subjects.extend(own.cloned());
            subjects.push(format!("chore: land {branch}"));
        }
        FlowCommit::Revert => {
            subjects.extend([format!("Revert \"{branch}\""), format!("revert: {branch}")]);
            subjects.push(format!("chore: revert {branch}"));
            subjects.extend(own.map(|subject| format!("{subject} (reverted)")));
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
