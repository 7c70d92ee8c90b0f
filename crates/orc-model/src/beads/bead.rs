//! The fields of an issue that orc acts on.

use serde_json::Value;

use super::fields::{self, Fields};
use super::link::{self, Link};
use crate::limits;
use crate::names::TaskId;
use crate::text::plain;

const DEFAULT_PRIORITY: u8 = 2;
const MAX_ID: usize = limits::BEAD_ID.max;
/// The issue types that are the tracker's own bookkeeping, or only mark a point in a project.
const NOT_WORK_TYPES: &[&str] = &[
    "agent",
    "convoy",
    "event",
    "gate",
    "merge-request",
    "message",
    "milestone",
    "molecule",
    "rig",
    "role",
];

#[derive(Clone, Debug)]
pub struct Bead {
    pub id: TaskId,
    pub title: String,
    pub priority: u8,
    pub acceptance: Vec<String>,
    pub metadata: Fields,
    /// The dependencies that affect readiness, at most one for each other bead.
    pub links: Vec<Link>,
    /// Whether it is something for a worker to do.
    pub is_work: bool,
    /// `bd` lets an epic block only epics, and be blocked only by them.
    pub is_epic: bool,
    /// The tracker's status. Its users may define their own, so this is not an enum.
    pub status: String,
    pub notes: String,
    pub assignee: String,
    pub(super) defer_until: String,
    pub(super) close_reason: String,
    description: String,
    design: String,
    comments: Vec<String>,
}

impl Bead {
    /// Reads a bead from one line of JSON.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::of(&fields::parse(text)?)
    }

    /// Reads a bead from the fields of its row.
    pub fn of(row: &Fields) -> Result<Self, String> {
        let string = |name| fields::string(row, name).map(str::to_owned);
        let id = string("id")?;
        let mut status = fields::keyword(row, "status")?;
        if status.is_empty() {
            status = "open".into();
        }
        let is_work = is_work(row, &status)?;
        check_id(&id, is_work)?;
        let title = one_line_title(fields::string(row, "title")?);
        if is_work && title.is_empty() {
            return Err(format!("`{id}` has no `title`"));
        }
        let priority = if is_work {
            parse_priority(row.get("priority"))?
        } else {
            DEFAULT_PRIORITY
        };
        Ok(Self {
            title,
            priority,
            acceptance: split_criteria(fields::string(row, "acceptance_criteria")?),
            metadata: fields::metadata(row).unwrap_or_default(),
            links: link::read(&id, row)?,
            id: id.into(),
            is_work,
            is_epic: fields::keyword(row, "issue_type")? == "epic",
            status,
            notes: string("notes")?,
            assignee: string("assignee")?,
            defer_until: string("defer_until")?,
            close_reason: string("close_reason")?,
            description: string("description")?,
            design: string("design")?,
            comments: comments(row),
        })
    }

    /// Returns the description, design, notes and comments as one text for a worker.
    ///
    /// `own_notes` are the notes that orc added to the bead. They are left out, because the
    /// worker's prompt has them already.
    pub fn description(&self, own_notes: &[String]) -> String {
        let mut notes = self.notes.clone();
        for own_note in own_notes {
            notes = notes.replacen(own_note, "", 1);
        }
        let comments = self.comments.join("\n");
        let mut text = self.description.clone();
        for (heading, body) in [
            ("Design", &self.design),
            ("Notes", &notes),
            ("Comments", &comments),
        ] {
            if body.trim().is_empty() {
                continue;
            }
            let longer = format!("{}\n\n{heading}:\n{}", text.trim_end(), body.trim());
            text = longer.trim_start().into();
        }
        text
    }

    /// Returns the name of a repo or branch that the metadata has under `key`.
    ///
    /// `bd` stores a name that looks like a number as a number. A whole number is accepted. Any
    /// other is refused, because the branch `1.10` would be read as `1.1`.
    pub fn name(&self, key: &str) -> Result<Option<String>, String> {
        match self.metadata.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(name)) if name.trim().is_empty() => Ok(None),
            Some(Value::String(name)) => Ok(Some(name.trim().to_owned())),
            Some(Value::Number(number)) if number.is_u64() => Ok(Some(number.to_string())),
            Some(other) => Err(format!(
                "`{key}` is {other}, but must be a string, as a number can lose its last zeros"
            )),
        }
    }
}

/// Returns whether a row is something for a worker to do, as opposed to a template or the tracker's
/// own bookkeeping.
fn is_work(row: &Fields, status: &str) -> Result<bool, String> {
    let issue_type = fields::keyword(row, "issue_type")?;
    let is_flagged = ["is_template", "ephemeral", "pinned"]
        .iter()
        .any(|flag| row.get(*flag) == Some(&Value::Bool(true)));
    let is_bookkeeping =
        NOT_WORK_TYPES.contains(&issue_type.as_str()) || matches!(status, "tombstone" | "pinned");
    Ok(!is_flagged && !is_bookkeeping)
}

/// Refuses an id that cannot be part of a branch's name, a folder's name and an argument.
///
/// A bead that is not work never becomes a task, so its id only has to be free of spaces.
fn check_id(id: &str, is_work: bool) -> Result<(), String> {
    if id.is_empty() {
        return Err("the row has no `id`".into());
    }
    if id.contains(' ') || (is_work && !is_safe_id(id)) {
        let shown = format!("{id:.200}");
        return Err(format!(
            "the id {shown:?} cannot name a branch: it takes up to {MAX_ID} letters, digits, `-`, \
             `_` and inner dots"
        ));
    }
    Ok(())
}

/// Returns whether git accepts `id` in a branch name, and no program would read it as a flag or a
/// hidden file.
fn is_safe_id(id: &str) -> bool {
    id.len() <= MAX_ID
        && id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        && !id.starts_with(['.', '-'])
        && !id.contains("..")
        && !id.ends_with('.')
        && !id.ends_with(".lock")
}

fn one_line_title(written: &str) -> String {
    let printable = plain(written);
    let words: Vec<&str> = printable.split_whitespace().collect();
    words.join(" ").chars().take(limits::TITLE.max).collect()
}

/// Reads a priority written as `1`, `"1"` or `"P1"`.
fn parse_priority(value: Option<&Value>) -> Result<u8, String> {
    let value = match value {
        None | Some(Value::Null) => return Ok(DEFAULT_PRIORITY),
        Some(value) => value,
    };
    let number = match value {
        Value::String(text) => text.trim().trim_start_matches(['P', 'p']).parse().ok(),
        other => other.as_f64(),
    };
    (0..=4)
        .find(|&level| number == Some(f64::from(level)))
        .ok_or_else(|| format!("`priority` is {value}, but must be 0 to 4"))
}

/// Returns each line that is not blank, without its bullet.
fn split_criteria(text: &str) -> Vec<String> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(|line| {
            line.strip_prefix("- ")
                .or(line.strip_prefix("* "))
                .unwrap_or(line)
        })
        .map(String::from)
        .collect()
}

/// Returns each comment as `author: text`.
fn comments(row: &Fields) -> Vec<String> {
    let Some(Value::Array(entries)) = row.get("comments") else {
        return Vec::new();
    };
    let mut comments = Vec::new();
    for entry in entries {
        if let Some(text) = entry["text"].as_str() {
            let author = entry["author"].as_str().unwrap_or("someone");
            comments.push(format!("{author}: {text}"));
        }
    }
    comments
}
