//! What the commits say that a user has submitted for a task, and the message that they land with.

use serde::{Deserialize, Serialize};

use crate::commit_message::{compose, inert_text};
use crate::names::Oid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The commit whose author the landed commit gets.
    pub author_commit: Oid,
    /// The authors of the other commits, each as `Name <address>`.
    pub co_authors: Vec<String>,
    /// The messages, oldest first. That of a worker's earlier work comes before the user's.
    pub messages: Vec<String>,
}

type Trailer<'a> = (&'a str, &'a str);

impl Submission {
    /// Returns the message of the one commit that lands the work.
    ///
    /// A single message is used as it is. With several, `title` leads and they follow. Their
    /// trailers are collected at the end, before `own_trailers`.
    pub fn commit_message(&self, title: &str, own_trailers: &[Trailer]) -> String {
        let mut texts = Vec::new();
        let mut found = Vec::new();
        for message in &self.messages {
            let (text, trailers) = split_trailers(message);
            texts.push(text);
            found.extend(trailers);
        }
        for author in &self.co_authors {
            found.push(("Co-authored-by", author));
        }
        let mut kept = Vec::new();
        for (key, value) in found {
            let trailer = (key, inert_text(value));
            if !key.to_ascii_lowercase().starts_with("orc-") && !kept.contains(&trailer) {
                kept.push(trailer);
            }
        }
        let mut trailers: Vec<Trailer> = Vec::new();
        for (key, value) in &kept {
            trailers.push((key, value));
        }
        trailers.extend(own_trailers);

        if let [only] = texts[..]
            && !only.is_empty()
        {
            let (subject, body) = split_subject(only);
            return compose(subject, body, &trailers);
        }
        let mut paragraphs = Vec::new();
        for text in texts {
            let (subject, body) = split_subject(text);
            paragraphs.push(if subject == title { body } else { text });
        }
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        compose(title, &paragraphs.join("\n\n"), &trailers)
    }
}

fn split_subject(text: &str) -> (&str, &str) {
    let (subject, body) = text.split_once('\n').unwrap_or((text, ""));
    (subject, body.trim_start_matches('\n'))
}

/// Returns the message without its last paragraph if that has only trailers, and those trailers.
fn split_trailers(message: &str) -> (&str, Vec<Trailer<'_>>) {
    let message = message.trim();
    if let Some((text, last)) = message.rsplit_once("\n\n")
        && let Some(trailers) = last.lines().map(parse_trailer).collect()
    {
        return (text.trim_end(), trailers);
    }
    (message, Vec::new())
}

fn parse_trailer(line: &str) -> Option<Trailer<'_>> {
    let (key, value) = line.split_once(": ")?;
    let is_key = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '-');
    is_key.then_some((key, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message_for(messages: &[&str], co_authors: &[&str]) -> String {
        let submission = Submission {
            author_commit: Oid::new("abc"),
            co_authors: co_authors.iter().map(ToString::to_string).collect(),
            messages: messages.iter().map(ToString::to_string).collect(),
        };
        submission.commit_message("Limit logins", &[("Orc-Task", "t-1")])
    }

    #[test]
    fn a_single_message_keeps_its_subject_its_closing_keyword_and_its_sign_off() {
        let written = "fix: count tries\n\nCloses #42\n\nSigned-off-by: Ann <ann@example.com>";
        assert_eq!(
            message_for(&[written], &[]),
            format!("{written}\nOrc-Task: t-1")
        );
    }

    #[test]
    fn several_messages_follow_the_title_and_share_their_trailers() {
        let messages = [
            "Limit logins\n\nAdds a counter\n\nOrc-Task: t-9\nOrc-Patch-Set: ps-1",
            "Reset it\n\nRefs: #1",
            "Test it\n\nRefs: #1",
        ];
        assert_eq!(
            message_for(&messages, &["Bo <bo@example.com>"]),
            "Limit logins\n\nAdds a counter\n\nReset it\n\nTest it\n\n\
             Refs: #1\nCo-authored-by: Bo <bo@example.com>\nOrc-Task: t-1"
        );
    }
}
