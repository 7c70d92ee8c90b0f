//! Makes the message with which a task lands, from its title and the messages of its commits.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::commit_message::{self, is_reserved_trailer, pattern, with_closing_references};
use crate::worker_commits::WorkerCommit;

/// A longer first line is a paragraph, and goes into the body.
const MAX_SUBJECT_BYTES: usize = 250;

/// A longer body is cut off. This leaves room for the trailers and the issues that it closes.
const MAX_BODY_BYTES: usize = 64 << 10;

/// The most trailers that are taken from a task's commits.
const MAX_TRAILERS: usize = 30;

/// A longer line is prose, even if it starts like a trailer.
const MAX_TRAILER_BYTES: usize = 300;

/// Matches the subject of a commit that only saves work in progress.
static WORK_IN_PROGRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:[\[(]?wip\b|(?:tmp|temp|checkpoint|fixup)?\W?$)"));

/// Matches a trailer, and captures its key and its value.
static TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Za-z][A-Za-z0-9-]*)[ \t]*:[ \t]+(\S.*)$"));

/// Matches a line that people put among trailers, although git does not take it for one.
static OTHER_FOOTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:BREAKING CHANGE: |\(cherry picked from |\w+ \S*[#/-]\d+\b)"));

/// Matches the address of a program, such as the one that an agent credits itself with.
static PROGRAM_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[^<>]*<(?:no-?reply|[^<>@]*\[bot\])@[^<>]+>$"));

/// The parts of a task's message.
pub struct TaskMessage<'a> {
    pub title: &'a str,
    /// Oldest first.
    pub commits: &'a [WorkerCommit],
    /// The body for work that no commit describes.
    pub fallback_body: &'a str,
    /// Text that was written for the body, and that follows the commits' messages.
    pub summary: &'a str,
    /// orc's own trailers.
    pub trailers: &'a [(&'a str, &'a str)],
}

impl TaskMessage<'_> {
    /// Returns the message of the only commit, or else the title with the messages of all commits.
    ///
    /// It closes each issue that the title or one of those commits closes. The commits' trailers
    /// are gathered in one paragraph with orc's.
    pub fn render(&self) -> String {
        let Tidied {
            entries,
            trailers,
            dropped_text,
        } = tidy(self.commits);
        let (subject, mut paragraphs) = match &entries[..] {
            [] => (
                self.title,
                vec![commit_message::agent_text(self.fallback_body)],
            ),
            [only] if only.subject.len() <= MAX_SUBJECT_BYTES => {
                (only.subject.as_str(), vec![only.body.clone()])
            }
            [only] => (self.title, vec![only.subject.clone(), only.body.clone()]),
            several => (self.title, list(several, self.title)),
        };
        paragraphs.push(commit_message::agent_text(self.summary));
        paragraphs.retain(|paragraph| !paragraph.is_empty() && paragraph != subject);
        let whole_body = paragraphs.join("\n\n");

        let mut text = format!("{subject}\n\n{}", shorten(&whole_body));
        for source in [&whole_body, &dropped_text, self.title] {
            text = with_closing_references(&text, source);
        }
        let body = text.strip_prefix(subject).unwrap_or(&text);

        let mut all_trailers: Vec<(&str, &str)> = Vec::new();
        for Trailer { key, value, .. } in &trailers {
            let trailer = (key.as_str(), value.as_str());
            let is_new = !self.trailers.contains(&trailer) && !all_trailers.contains(&trailer);
            if is_new && all_trailers.len() < MAX_TRAILERS {
                all_trailers.push(trailer);
            }
        }
        all_trailers.extend(self.trailers);
        commit_message::compose(subject, body, &all_trailers)
    }
}

/// Returns the subjects of those `commits` that say something, oldest first.
pub fn subjects(commits: &[WorkerCommit]) -> Vec<String> {
    let entries = tidy(commits).entries;
    entries.into_iter().map(|entry| entry.subject).collect()
}

/// Returns a paragraph for the subject of each entry, unless that is `title`, and one for its body.
fn list(entries: &[Entry], title: &str) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for entry in entries {
        if entry.subject != title {
            paragraphs.push(format!("* {}", entry.subject));
        }
        paragraphs.push(entry.body.clone());
    }
    paragraphs
}

fn shorten(body: &str) -> String {
    if body.len() <= MAX_BODY_BYTES {
        return body.into();
    }
    // A cut inside a word could turn `Closes #42` into `Closes #4`.
    let start = &body[..body.floor_char_boundary(MAX_BODY_BYTES)];
    let whole_words = start.rsplit_once(char::is_whitespace).unwrap_or_default().0;
    format!("{whole_words}…")
}

/// One commit's message, without its trailers.
struct Entry {
    subject: String,
    body: String,
}

impl Entry {
    fn of(message: &str) -> Self {
        let message = message.trim();
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        Self {
            subject: subject.trim().into(),
            body: body.trim_matches('\n').into(),
        }
    }

    fn add_to_body(&mut self, text: &str) {
        if !self.body.contains(text) {
            self.body = format!("{}\n\n{text}", self.body).trim_matches('\n').into();
        }
    }
}

struct Trailer {
    key: String,
    value: String,
    /// The subject of its commit.
    subject: String,
}

/// A task's commits, as a person would leave them before merging.
#[derive(Default)]
struct Tidied {
    entries: Vec<Entry>,
    /// Those of their trailers that may land.
    trailers: Vec<Trailer>,
    /// The messages that are left out, although their changes land.
    dropped_text: String,
}

fn tidy(commits: &[WorkerCommit]) -> Tidied {
    let mut tidied = Tidied::default();
    for commit in commits {
        let mut entry = Entry::of(&commit.message);
        // The body of an `amend!` commit is a whole message, whose subject may look like a trailer.
        let trailers = if entry.subject.starts_with("amend! ") {
            let mut new = Entry::of(&entry.body);
            let trailers = take_trailers(&mut new.body);
            entry.body = format!("{}\n\n{}", new.subject, new.body).trim().into();
            trailers
        } else {
            take_trailers(&mut entry.body)
        };
        for trailer in trailers {
            if may_land(&trailer, commit) {
                let (key, value) = trailer;
                let subject = entry.subject.clone();
                tidied.trailers.push(Trailer {
                    key,
                    value,
                    subject,
                });
            }
        }
        tidied.add(entry);
    }
    tidied
}

impl Tidied {
    /// Adds the next commit. It is folded into an earlier one where `git rebase --autosquash` would
    /// do that, or where it repeats that one's subject. A revert removes what it reverts.
    fn add(&mut self, entry: Entry) {
        let Entry { subject, body } = &entry;
        if let Some(reverted) = subject.strip_prefix("Revert \"")
            && let Some(index) = self.position(reverted.strip_suffix('"').unwrap_or(reverted))
        {
            // A trailer such as `Fixes: #7` would close an issue whose fix does not land.
            let removed = self.entries.remove(index);
            self.trailers.retain(|it| it.subject != removed.subject);
        } else if let Some(target) = subject.strip_prefix("amend! ") {
            match self.position(target) {
                Some(_) if body.is_empty() => {}
                Some(index) => self.entries[index] = Entry::of(body),
                None => self.add(Entry::of(body)),
            }
        } else if let Some(index) = self.position(subject.trim_start_matches("squash! ")) {
            self.entries[index].add_to_body(body);
        } else if subject.starts_with("fixup! ")
            || subject.starts_with("squash! ")
            || WORK_IN_PROGRESS.is_match(subject)
        {
            self.dropped_text += &format!("{subject}\n{body}\n");
        } else {
            self.entries.push(entry);
        }
    }

    fn position(&self, subject: &str) -> Option<usize> {
        let mut entries = self.entries.iter();
        entries.position(|entry| entry.subject == subject)
    }
}

/// Removes the trailers from the end of `body`, and returns them.
fn take_trailers(body: &mut String) -> Vec<(String, String)> {
    let mut trailers = Vec::new();
    loop {
        let last = take_trailers_of_last_paragraph(body);
        // Git, hooks and agents may put their credits in a paragraph after the author's trailers.
        let may_follow_more =
            !last.is_empty() && last.iter().all(|(key, _)| is_reserved_trailer(key));
        trailers.splice(..0, last);
        if !may_follow_more {
            return trailers;
        }
    }
}

/// Removes the trailers from the last paragraph of `body` and returns them, unless that paragraph
/// is prose.
fn take_trailers_of_last_paragraph(body: &mut String) -> Vec<(String, String)> {
    let (before, footer) = body.rsplit_once("\n\n").unwrap_or(("", body));
    let footer = footer.replace("\n ", " ").replace("\n\t", " ");
    let mut trailers = Vec::new();
    let mut other_lines = Vec::new();
    for line in footer.lines() {
        match TRAILER.captures(line) {
            Some(found) if line.len() <= MAX_TRAILER_BYTES => {
                trailers.push((found[1].to_owned(), found[2].trim().to_owned()));
            }
            _ if OTHER_FOOTER.is_match(line) => other_lines.push(line),
            _ => return Vec::new(),
        }
    }
    if !trailers.is_empty() {
        let rest = format!("{before}\n\n{}", other_lines.join("\n"));
        *body = rest.trim_matches('\n').into();
    }
    trailers
}

/// Returns whether a trailer of `commit` may land. A worker may credit a program, but cannot speak
/// for a person, for orc or to a forge.
fn may_land((key, value): &(String, String), commit: &WorkerCommit) -> bool {
    if !is_reserved_trailer(key) {
        return true;
    }
    let key = key.to_lowercase();
    if key.contains("orc-") {
        return false;
    }
    if commit.by_person {
        return key.ends_with("-by") || key == "change-id";
    }
    match key.as_str() {
        "co-authored-by" => PROGRAM_ADDRESS.is_match(value),
        "assisted-by" | "generated-by" => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Oid;

    fn render(title: &str, messages: &[&str], by_person: bool) -> String {
        let commit = |message: &&str| WorkerCommit {
            message: (*message).into(),
            tree_start: Oid::new("a"),
            by_person,
        };
        let message = TaskMessage {
            title,
            commits: &messages.iter().map(commit).collect::<Vec<_>>(),
            fallback_body: "Fixes #1",
            summary: "",
            trailers: &[("Orc-Task", "t-1")],
        };
        message.render()
    }

    #[track_caller]
    fn assert_lands_as(messages: &[&str], expected: &str) {
        let expected = format!("{expected}Orc-Task: t-1");
        assert_eq!(render("Title", messages, false), expected);
    }

    #[test]
    fn one_commit_lands_as_written_and_several_follow_the_title() {
        let one = "#7 fix(ui): trim\n\n# Why\n\n    code\n\nCloses #42";
        assert_lands_as(&[one], &format!("{one}\n\n"));
        assert_lands_as(
            &["feat: a\n\nWhy.\n\nRefs: #1", "test: b\n\nRefs: #1"],
            "Title\n\n* feat: a\n\nWhy.\n\n* test: b\n\nRefs: #1\n",
        );
        assert_lands_as(&[], "Title\n\nAddresses #1\n\n");
    }

    #[test]
    fn commits_that_say_nothing_are_folded_away() {
        let plain = "feat: a\n\n";
        assert_lands_as(&["wip", "feat: a", "fixup! feat: a", "", "."], plain);
        assert_lands_as(&["feat: a", "feat: a"], plain);
        assert_lands_as(&["b\n\nFixes #2", "feat: a", "Revert \"b\""], plain);
        assert_lands_as(&["b\n\nFixes: #2", "feat: a", "Revert \"b\""], plain);
        assert_lands_as(&["old", "amend! old\n\nfeat: a"], plain);
        assert_lands_as(&["old", "amend! old\n\nfeat: a\n\nAcked-by: B"], plain);
        assert_lands_as(&["a\n\nOne.", "squash! a\n\nTwo."], "a\n\nOne.\n\nTwo.\n\n");
        assert_lands_as(&["Wipe it"], "Wipe it\n\n");
    }

    #[test]
    fn no_issue_stays_open_because_its_message_was_left_out() {
        assert_lands_as(&["a", "WIP: b\n\ncloses #2"], "a\n\ncloses #2\n\n");
        assert_eq!(
            render("Trim (Fixes #4, fixes #42)", &["a\n\nCloses #42"], false),
            "a\n\nCloses #42\n\nFixes #4\n\nOrc-Task: t-1"
        );
        let long = format!("a\n\n{}", "word ".repeat(MAX_BODY_BYTES));
        let message = render("Title", &[&long, "b\n\nCloses #3"], false);
        assert!(message.ends_with("word…\n\nCloses #3\n\nOrc-Task: t-1"));
    }

    #[test]
    fn a_worker_credits_programs_and_speaks_for_nobody() {
        let trailers = "a\n\nCloses #42\nSigned-off-by: Boss <boss@example.com>\nORC-TASK: t-9\n\
                        Co-authored-by: Boss <1+boss@users.noreply.example.com>\n\
                        Co-Authored-By: Model <noreply@example.com>\nRefs: x\n [skip ci]";
        assert_lands_as(
            &[trailers],
            "a\n\nCloses #42\n\nCo-Authored-By: Model <noreply@example.com>\nRefs: x (skip ci)\n",
        );
        assert_lands_as(
            &["a\n\nSigned-off-by: Boss\n\nThe end."],
            "a\n\nSigned-off-by - Boss\n\nThe end.\n\n",
        );
    }

    #[test]
    fn a_person_signs_off_their_own_commit() {
        assert_eq!(
            render("Title", &["a\n\nSigned-off-by: Me\nOrc-Task: t-9"], true),
            "a\n\nSigned-off-by: Me\nOrc-Task: t-1"
        );
    }

    #[test]
    fn a_paragraph_is_no_subject() {
        let long = "word ".repeat(100).trim().to_owned();
        assert_lands_as(&[&long], &format!("Title\n\n{long}\n\n"));
    }
}
