//! Finds the diff that a read-only worker proposes in what it wrote.

use crate::marker::SENTINEL;

/// The start of the diff was cut off. The rest must not be used: it might apply cleanly, and would
/// then be mistaken for the whole change.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the proposed diff is too long to be read whole")]
pub struct TooLong;

/// The diff that a worker proposed, or `None` if it proposed none.
pub type Proposed = Option<Result<Vec<u8>, TooLong>>;

/// Returns the last unified diff in `text`, whether or not a code fence is around it.
///
/// `is_cut` says that `text` is only the end of what the worker wrote.
pub fn extract(text: &str, is_cut: bool) -> Proposed {
    let lines: Vec<&str> = text.split('\n').collect();
    let Some(first_header) = start_of_last_diff(&lines) else {
        // The text may begin in the middle of a diff, after its last file header.
        let end = lines.iter().position(|line| ends_diff(line))?;
        if is_cut && is_tail_of_diff(&lines[..end]) {
            return Some(Err(TooLong));
        }
        return None;
    };
    if is_cut && is_tail_of_diff(&lines[..first_header]) {
        return Some(Err(TooLong));
    }
    let diff_lines: Vec<&str> = lines[first_header..]
        .iter()
        .copied()
        .take_while(|line| !ends_diff(line))
        .collect();
    let diff = format!("{}\n", diff_lines.join("\n").trim_end_matches('\n'));
    Some(Ok(diff.into_bytes()))
}

/// Returns the index of the first file header in the last block of text that has one.
///
/// A diff of several files has several headers. Code fences and markers separate the blocks.
fn start_of_last_diff(lines: &[&str]) -> Option<usize> {
    let is_header = |index: &usize| begins_with_file_header(&lines[*index..]);
    let last_header = (0..lines.len()).rfind(is_header)?;
    let block_start = match lines[..last_header]
        .iter()
        .rposition(|line| ends_diff(line))
    {
        Some(end_of_earlier_block) => end_of_earlier_block + 1,
        None => 0,
    };
    (block_start..=last_header).find(is_header)
}

fn begins_with_file_header(lines: &[&str]) -> bool {
    match lines {
        [first, ..] if first.starts_with("diff --git ") => true,
        [first, second, ..] => first.starts_with("--- ") && second.starts_with("+++ "),
        _ => false,
    }
}

/// Returns whether `line` is a code fence or begins a result marker.
///
/// Neither can be a line of the diff, whose content lines begin with a space or a sign.
fn ends_diff(line: &str) -> bool {
    line.starts_with("```") || line.starts_with(SENTINEL)
}

/// Returns whether `lines` could be the end of a diff. The first was cut anywhere, and is ignored.
fn is_tail_of_diff(lines: &[&str]) -> bool {
    lines.iter().skip(1).all(|line| {
        line.is_empty()
            || line.starts_with([' ', '+', '-', '@', '\\'])
            || line.starts_with("index ")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_FILES: &str = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\ndiff --git a/y b/y\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n ```\n+c\n";

    #[test]
    fn the_last_diff_is_taken_whole() {
        let fenced = format!(
            "First:\n```diff\n--- a/old\n+++ b/old\n```\nBetter:\n```diff\n{TWO_FILES}```\nDone."
        );
        assert_eq!(extract(&fenced, false), Some(Ok(TWO_FILES.into())));
        assert_eq!(
            extract(&format!("Here:\n{TWO_FILES}\n{SENTINEL}\n{{}}"), false),
            Some(Ok(TWO_FILES.into()))
        );
        assert_eq!(extract("--- a rule ---\nno diff", false), None);
    }

    #[test]
    fn a_diff_whose_start_is_missing_is_refused() {
        assert_eq!(
            extract(&format!("ine\n+line\n{TWO_FILES}```"), true),
            Some(Err(TooLong))
        );
        assert_eq!(extract("ine\n+line\n```", true), Some(Err(TooLong)));
        assert_eq!(
            extract(&format!("ine\nHere:\n{TWO_FILES}"), true),
            Some(Ok(TWO_FILES.into()))
        );
    }
}
