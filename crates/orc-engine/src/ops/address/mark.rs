//! The hidden mark at the end of each reply, by which orc recognises its own.

const START: &str = "<!-- orc:reply ";
const END: &str = " -->";

/// Returns the mark for a reply to the comment with this id.
pub(super) fn mark(comment_id: &str) -> String {
    format!("{START}{comment_id}{END}")
}

/// Returns the id of the comment that `body` answers, if it ends with a mark.
pub(super) fn answered_comment(body: &str) -> Option<&str> {
    let last_line = body.trim_end().lines().last()?;
    last_line.strip_prefix(START)?.strip_suffix(END)
}

#[cfg(test)]
mod tests {
    use super::{answered_comment, mark};

    #[test]
    fn a_quoted_mark_does_not_count() {
        assert_eq!(
            answered_comment(&format!("Done.\n\n{}\n", mark("7"))),
            Some("7")
        );
        assert_eq!(answered_comment(&format!("> {}", mark("7"))), None);
        assert_eq!(answered_comment(&format!("{}\nNo.", mark("7"))), None);
    }
}
