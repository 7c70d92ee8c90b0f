//! Runs `prepare-commit-msg` and `commit-msg` on the message of a commit that is about to be made.

use std::fs::{File, FileTimes};
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use orc_git::{COMMIT_MSG, Hook, PREPARE_COMMIT_MSG};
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
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// A commit whose first parent is the target.
pub struct NewCommit<'a> {
    /// Any commit that has its files.
    pub files: &'a Oid,
    /// Its second parent, if it is a merge.
    pub merged: Option<&'a Oid>,
    pub message: &'a str,
}

/// What the hooks make of a commit message.
pub enum Message {
    /// The hooks accept it, and this is the message as they leave it.
    Accepted(String),
    Refused(Refusal),
}

/// What one hook makes of a commit message.
enum HookResult {
    Accepted(String),
    Refused(Refusal),
    /// The hook has failed, and seems not to have judged the message.
    Broken(Refusal),
}

/// Returns the message as the hooks leave it.
///
/// If they refuse it, `other_subjects` are tried in turn. If they refuse those too, the first
/// refusal is returned.
pub fn commit_msg(
    context: &Context,
    commit: &NewCommit,
    other_subjects: impl FnOnce() -> Result<Vec<String>>,
) -> Result<Message> {
    let mut hooks = context.repo.hooks(PREPARE_COMMIT_MSG, context.target)?;
    hooks.extend(context.repo.hooks(COMMIT_MSG, context.target)?);
    if hooks.is_empty() {
        return Ok(Message::Accepted(commit.message.into()));
    }
    let tree = HookTree::staged(context, context.target, commit.files)?;
    if let Some(merged) = commit.merged {
        tree.write_git_file("MERGE_HEAD", &format!("{merged}\n"))?;
    }

    let first_refusal = match run_hooks(context, &tree, &mut hooks, commit)? {
        Message::Accepted(message) => return Ok(Message::Accepted(message)),
        Message::Refused(refusal) => refusal,
    };
    for subject in other_subjects()? {
        let message = &with_subject(commit.message, &subject);
        let reworded = NewCommit { message, ..*commit };
        if let Message::Accepted(message) = run_hooks(context, &tree, &mut hooks, &reworded)? {
            return Ok(Message::Accepted(message));
        }
    }
    first_refusal.fail_if_denied(&context.ws.store)?;
    Ok(Message::Refused(first_refusal))
}

/// Passes the message through each of `hooks` in turn. A hook that cannot run on the base either is
/// removed from the list, so that it is not tried with the next subject.
fn run_hooks(
    context: &Context,
    tree: &HookTree,
    hooks: &mut Vec<Hook>,
    commit: &NewCommit,
) -> Result<Message> {
    let mut message = commit.message.to_owned();
    let mut index = 0;
    while let Some(hook) = hooks.get(index) {
        let current = NewCommit {
            message: &message,
            ..*commit
        };
        match run_hook(tree, hook, &current)? {
            HookResult::Accepted(edited) => {
                message = edited;
                index += 1;
            }
            HookResult::Refused(refusal) => return Ok(Message::Refused(refusal)),
            HookResult::Broken(refusal) => {
                if !is_broken_on_base(context, hook, &current)? {
                    return Ok(Message::Refused(refusal));
                }
                refusal.fail_if_denied(&context.ws.store)?;
                report_skipped(context, &refusal)?;
                hooks.remove(index);
            }
        }
    }
    Ok(Message::Accepted(message))
}

/// Returns whether the hook also fails to judge the message of `commit` in a tree with no change.
///
/// The base's own messages would prove nothing, because they may be older than the hook.
fn is_broken_on_base(context: &Context, hook: &Hook, commit: &NewCommit) -> Result<bool> {
    let tree = HookTree::staged(context, context.target, context.target)?;
    let result = run_hook(&tree, hook, commit)?;
    Ok(matches!(result, HookResult::Broken(_)))
}

/// Runs one hook on the message of `commit`.
///
/// A hook that fails without reading the message file is broken. The file's access time tells
/// whether it was read.
fn run_hook(tree: &HookTree, hook: &Hook, commit: &NewCommit) -> Result<HookResult> {
    let path = tree.write_git_file(MESSAGE_FILE, &format!("{}\n", commit.message))?;
    reset_access_time(&path)?;

    let path_in_tree = format!(".git/{MESSAGE_FILE}");
    let mut arguments = vec![path_in_tree.as_str()];
    if hook.event == PREPARE_COMMIT_MSG {
        // git tells this hook where the message comes from.
        let source = if commit.merged.is_some() {
            "merge"
        } else {
            "message"
        };
        arguments.push(source);
    }
    let refusal = tree.run(hook, &arguments, None)?;

    let seemed_unread = is_access_time_reset(&path);
    let edited = read_message(tree, &path)?;
    // If orc's own read has left no trace either, this file system keeps no access times.
    let was_unread = seemed_unread && !is_access_time_reset(&path);
    Ok(match refusal {
        Some(refusal) if was_unread || refusal.failed_to_start() => HookResult::Broken(refusal),
        Some(refusal) => HookResult::Refused(refusal),
        None if edited.is_empty() => HookResult::Accepted(commit.message.into()),
        None => HookResult::Accepted(edited),
    })
}

/// Returns the trimmed text of the message file. It is empty if a hook has removed the file, or has
/// put something else, such as a symlink, in its place.
fn read_message(tree: &HookTree, path: &Path) -> Result<String> {
    let Ok(file) = files::open_plain(tree.folder(), path) else {
        return Ok(String::new());
    };
    let mut bytes = Vec::new();
    file.take(MAX_MESSAGE_BYTES)
        .read_to_end(&mut bytes)
        .at("read", path)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Sets the file's access time to the epoch, so that a later read can be noticed.
fn reset_access_time(path: &Path) -> Result<()> {
    let times = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
    let file = File::open(path).at("write", path)?;
    file.set_times(times).at("write", path)
}

/// Returns whether the file's access time is still the epoch.
fn is_access_time_reset(path: &Path) -> bool {
    path.symlink_metadata()
        .and_then(|file| file.accessed())
        .is_ok_and(|time| time == SystemTime::UNIX_EPOCH)
}
