//! Finds the diff that a read-only worker proposes in what it wrote.

use crate::marker::SENTINEL;

/// A part of a diff may well apply, and would pass for the whole.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the proposed diff is too long to be read whole")]
pub struct TooLong;

pub type Proposed = Option<Result<Vec<u8>, TooLong>>;

/// The last unified diff in `text`, whether or not a code fence is around it. `is_cut` says that its start is missing.
pub fn extract(text: &str, is_cut: bool) -> Proposed {
    let lines: Vec<&str> = text.split('\n').collect();
    let starts = |index: usize| {
        lines[index].starts_with("diff --git ")
            || lines[index].starts_with("--- ")
                && lines
                    .get(index + 1)
                    .is_some_and(|next| next.starts_with("+++ "))
    };
    // No line of a diff begins with either: its content lines begin with a space or a sign.
    let ends = |line: &str| line.starts_with("```") || line.starts_with(SENTINEL);
    let is_rest_of_diff = |until: usize| {
        is_cut
            && lines[..until]
                .iter()
                .skip(1)
                .all(|line| may_be_in_diff(line))
    };
    let Some(last_start) = (0..lines.len()).rfind(|index| starts(*index)) else {
        return is_rest_of_diff(lines.iter().position(|line| ends(line))?).then_some(Err(TooLong));
    };
    let block = lines[..last_start]
        .iter()
        .rposition(|line| ends(line))
        .map_or(0, |end| end + 1);
    let first = (block..=last_start).find(|index| starts(*index))?;
    if is_rest_of_diff(first) {
        return Some(Err(TooLong));
    }
    let diff: Vec<_> = lines[first..]
        .iter()
        .copied()
        .take_while(|line| !ends(line))
        .collect();
    Some(Ok(
        format!("{}\n", diff.join("\n").trim_end_matches('\n')).into_bytes()
    ))
}

fn may_be_in_diff(line: &str) -> bool {
    line.is_empty() || line.starts_with([' ', '+', '-', '@', '\\']) || line.starts_with("index ")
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
