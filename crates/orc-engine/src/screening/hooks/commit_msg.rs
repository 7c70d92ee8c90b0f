//! Runs `prepare-commit-msg` and `commit-msg` on the message of a commit that is about to be made.

use std::fs::{File, FileTimes};
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use orc_git::{COMMIT_MSG, Hook, PREPARE_COMMIT_MSG, Repo};
use orc_model::error::Result;
use orc_model::hooks::with_subject;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::broken::report_skipped;
use super::context::Context;
use super::refusal::Refusal;
use super::tree::HookTree;

const MESSAGE_FILE: &str = "COMMIT_EDITMSG";
const MAX_MESSAGE: u64 = 1 << 20;

/// A commit whose first parent is the target.
pub struct NewCommit<'a> {
    /// Any commit that has its files.
    pub files: &'a Oid,
    /// Its second parent, if it is a merge.
    pub merged: Option<&'a Oid>,
    pub message: &'a str,
}

enum Answer {
    Accepted(String),
    Refused(Refusal),
    /// The hook has failed, and seems not to have judged the message.
    Broken(Refusal),
}

fn message_hooks(repo: &Repo, target: &Oid) -> Result<Vec<Hook>> {
    Ok([
        repo.hooks(PREPARE_COMMIT_MSG, target)?,
        repo.hooks(COMMIT_MSG, target)?,
    ]
    .concat())
}

/// What the hooks make of a commit message.
pub enum Message {
    /// The message as they leave it.
    Accepted(String),
    Refused(Refusal),
}

/// Returns the message as the hooks leave it. If they refuse it, `other_subjects` are tried in turn, and if they refuse those
/// too, this gives the first refusal.
pub fn commit_msg(
    context: &Context,
    commit: &NewCommit,
    other_subjects: impl FnOnce() -> Result<Vec<String>>,
) -> Result<Message> {
    let mut hooks = message_hooks(context.repo, context.target)?;
    if hooks.is_empty() {
        return Ok(Message::Accepted(commit.message.into()));
    }
    let tree = HookTree::staged(context, context.target, commit.files)?;
    if let Some(merged) = commit.merged {
        tree.write_git_file("MERGE_HEAD", &format!("{merged}\n"))?;
    }

    let refusal = match run_all(context, &tree, &mut hooks, commit)? {
        Message::Accepted(message) => return Ok(Message::Accepted(message)),
        Message::Refused(refusal) => refusal,
    };
    for subject in other_subjects()? {
        let message = &with_subject(commit.message, &subject);
        if let Message::Accepted(message) = run_all(
            context,
            &tree,
            &mut hooks,
            &NewCommit { message, ..*commit },
        )? {
            return Ok(Message::Accepted(message));
        }
    }
    Ok(Message::Refused(refusal))
}

/// Passes the message through `hooks`, and takes those that cannot run out of that list.
fn run_all(
    context: &Context,
    tree: &HookTree,
    hooks: &mut Vec<Hook>,
    commit: &NewCommit,
) -> Result<Message> {
    let mut message = commit.message.to_owned();
    let mut index = 0;
    while let Some(hook) = hooks.get(index) {
        let so_far = NewCommit {
            message: &message,
            ..*commit
        };
        match run(tree, hook, &so_far)? {
            Answer::Accepted(edited) => {
                message = edited;
                index += 1;
            }
            Answer::Refused(refusal) => return Ok(Message::Refused(refusal)),
            Answer::Broken(refusal) => {
                // The base's own messages would prove nothing, as they may be older than the hook.
                let base = HookTree::staged(context, context.target, context.target)?;
                if !matches!(run(&base, hook, &so_far)?, Answer::Broken(_)) {
                    return Ok(Message::Refused(refusal));
                }
                report_skipped(context, &refusal)?;
                hooks.remove(index);
            }
        }
    }
    Ok(Message::Accepted(message))
}

fn run(tree: &HookTree, hook: &Hook, commit: &NewCommit) -> Result<Answer> {
    let path = tree.write_git_file(MESSAGE_FILE, &format!("{}\n", commit.message))?;
    let never_read = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
    File::open(&path)
        .and_then(|file| file.set_times(never_read))
        .at("write", &path)?;

    let argument = format!(".git/{MESSAGE_FILE}");
    let mut arguments = vec![argument.as_str()];
    if hook.event == PREPARE_COMMIT_MSG {
        arguments.push(if commit.merged.is_some() {
            "merge"
        } else {
            "message"
        });
    }
    let refusal = tree.run(hook, &arguments, None)?;

    let seemed_unread = seems_unread(&path);
    let mut edited = Vec::new();
    if let Ok(file) = files::open_plain(tree.folder(), &path) {
        file.take(MAX_MESSAGE)
            .read_to_end(&mut edited)
            .at("read", &path)?;
    }
    // If orc's own read has left no trace either, this file system keeps no access times.
    let was_unread = seemed_unread && !seems_unread(&path);
    let edited = String::from_utf8_lossy(&edited);
    Ok(match refusal {
        Some(refusal) if was_unread || refusal.failed_to_start() => Answer::Broken(refusal),
        Some(refusal) => Answer::Refused(refusal),
        None if edited.trim().is_empty() => Answer::Accepted(commit.message.into()),
        None => Answer::Accepted(edited.trim().into()),
    })
}

fn seems_unread(path: &Path) -> bool {
    path.symlink_metadata()
        .and_then(|file| file.accessed())
        .is_ok_and(|time| time == SystemTime::UNIX_EPOCH)
}
