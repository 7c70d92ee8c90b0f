//! Chooses a hint from the stored message that says why something waits.

/// Returns what the user has to do before a branch can move. `why` says what is in its way.
pub fn unblock_checkout(why: &str) -> String {
    match lock_in_the_way(why) {
        Some(lock) => format!("if no git command is running, remove the lock file {lock}"),
        None => "commit or stash your changes".into(),
    }
}

/// Returns the path of the lock file, if `why` is orc's or git's complaint that one exists.
fn lock_in_the_way(why: &str) -> Option<&str> {
    if let Some((_, rest)) = why.split_once("another git command holds ") {
        let (path, _) = rest.split_once("; if none is running")?;
        return Some(path);
    }
    let (_, rest) = why.split_once("Unable to create '")?;
    let (path, _) = rest.split_once("': File exists")?;
    Some(path)
}
