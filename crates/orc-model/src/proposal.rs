//! Finds the diff that a read-only worker proposes in what it wrote.

use crate::marker::SENTINEL;

/// The last unified diff in `text`, whether or not a code fence is around it.
pub fn extract(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.split('\n').collect();
    let starts = |index: usize| {
        lines[index].starts_with("diff --git ")
            || lines[index].starts_with("--- ") && lines.get(index + 1).is_some_and(|next| next.starts_with("+++ "))
    };
    // No line of a diff begins with either: its content lines begin with a space or a sign.
    let ends = |line: &str| line.starts_with("```") || line.starts_with(SENTINEL);
    let last_start = (0..lines.len()).rfind(|index| starts(*index))?;
    let block = lines[..last_start].iter().rposition(|line| ends(line)).map_or(0, |end| end + 1);
    let first = (block..=last_start).find(|index| starts(*index))?;
    let diff: Vec<_> = lines[first..].iter().copied().take_while(|line| !ends(line)).collect();
    Some(diff.join("\n").trim_end_matches('\n').to_owned() + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_FILES: &str =
        "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\ndiff --git a/y b/y\n--- a/y\n+++ b/y\n@@ -1 +1 @@\n ```\n+c\n";

    #[test]
    fn the_last_diff_is_taken_whole() {
        let fenced = format!("First:\n```diff\n--- a/old\n+++ b/old\n```\nBetter:\n```diff\n{TWO_FILES}```\nDone.");
        assert_eq!(extract(&fenced).unwrap(), TWO_FILES);
        assert_eq!(extract(&format!("Here:\n{TWO_FILES}\n{SENTINEL}\n{{}}")).unwrap(), TWO_FILES);
        assert_eq!(extract("--- a rule ---\nno diff"), None);
    }
}
