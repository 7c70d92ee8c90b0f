//! Chooses a hint from the stored message that says why something waits.

use crate::names::TaskId;

/// Returns what the user has to do before orc can move a branch that they have checked out.
///
/// `why` is the stored message that says what prevents that.
pub fn unblock_checkout(why: &str) -> String {
    match lock_file_in(why) {
        Some(lock) => format!("if no git command is running, remove the lock file {lock}"),
        None => "commit or stash your changes".into(),
    }
}

/// Returns the path of the lock file, if `why` is orc's or git's complaint that one exists.
fn lock_file_in(why: &str) -> Option<&str> {
    if let Some((_, rest)) = why.split_once("another git command holds ") {
        let (path, _) = rest.split_once("; if none is running")?;
        return Some(path);
    }
    let (_, rest) = why.split_once("Unable to create '")?;
    let (path, _) = rest.split_once("': File exists")?;
    Some(path)
}

const DEPENDS_ON: &str = "it depends on ";
const FLOW_ABANDONED: &str = ", whose flow was given up before it landed";

/// Says that a task waits for `other`, whose work reached only the branch of an abandoned flow.
pub fn depends_on_abandoned(other: &TaskId) -> String {
    format!("{DEPENDS_ON}{other}{FLOW_ABANDONED}")
}

/// Returns the task that `why` names, if [`depends_on_abandoned`] wrote it.
pub fn abandoned_dependency(why: &str) -> Option<&str> {
    why.strip_prefix(DEPENDS_ON)?.strip_suffix(FLOW_ABANDONED)
}
