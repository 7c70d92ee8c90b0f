//! The fields of an issue that orc acts on.

use serde_json::Value;

use super::link::Link;
use super::{Fields, file, link};
use crate::limits;
use crate::names::TaskId;
use crate::text::plain;

const DEFAULT_PRIORITY: u8 = 2;
const MAX_TITLE: usize = limits::TITLE.max;
const MAX_ID: usize = limits::BEAD_ID.max;
const NOT_WORK: &[&str] = &[
    "agent",
    "convoy",
    "event",
    "gate",
    "merge-request",
    "message",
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
    /// Only the edges that bear on readiness, and one for each other bead.
    pub links: Vec<Link>,
    /// Whether it is something for a worker to do.
    pub is_work: bool,
    pub status: String,
    pub notes: String,
    pub(super) assignee: String,
    pub(super) defer_until: String,
    pub(super) close_reason: String,
    description: String,
    design: String,
    comments: Vec<String>,
}

impl Bead {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::of(&file::object(text)?)
    }

    pub fn of(fields: &Fields) -> Result<Self, String> {
        let text = |name| text(fields, name).map(str::to_owned);
        let word = |name| text(name).map(|word| word.trim().to_lowercase());
        let id = text("id")?;
        let status = Some(word("status")?)
            .filter(|status| !status.is_empty())
            .unwrap_or("open".into());
        let is_work = !(NOT_WORK.contains(&&*word("issue_type")?)
            || ["tombstone", "pinned"].contains(&&*status)
            || ["is_template", "ephemeral", "pinned"]
                .iter()
                .any(|flag| fields.get(*flag) == Some(&Value::Bool(true))));
        check_id(&id, is_work)?;
        let title = plain(&text("title")?)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if is_work && title.is_empty() {
            return Err(format!("`{id}` has no `title`"));
        }
        let comments = fields
            .get("comments")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(|comment| {
                Some(format!(
                    "{}: {}",
                    comment["author"].as_str().unwrap_or("someone"),
                    comment["text"].as_str()?
                ))
            });
        Ok(Self {
            title: title.chars().take(MAX_TITLE).collect(),
            priority: if is_work {
                priority(fields.get("priority"))?
            } else {
                DEFAULT_PRIORITY
            },
            acceptance: criteria(&text("acceptance_criteria")?),
            metadata: metadata(fields).unwrap_or_default(),
            links: link::read(&id, fields)?,
            id: id.into(),
            is_work,
            status,
            notes: text("notes")?,
            assignee: text("assignee")?,
            defer_until: text("defer_until")?,
            close_reason: text("close_reason")?,
            description: text("description")?,
            design: text("design")?,
            comments: comments.collect(),
        })
    }

    /// All that a worker should read. It gets `own_notes` from orc, so they are left out here.
    pub fn description(&self, own_notes: &[String]) -> String {
        let notes = own_notes
            .iter()
            .fold(self.notes.clone(), |notes, own| notes.replacen(own, "", 1));
        let sections = [
            ("Design", &self.design),
            ("Notes", &notes),
            ("Comments", &self.comments.join("\n")),
        ];
        let mut text = self.description.clone();
        for (heading, body) in sections.iter().filter(|(_, body)| !body.trim().is_empty()) {
            text = format!("{}\n\n{heading}:\n{}", text.trim_end(), body.trim())
                .trim_start()
                .into();
        }
        text
    }

    /// A name in the metadata. `bd` stores one that looks like a number as a number.
    pub fn name(&self, key: &str) -> Result<Option<String>, String> {
        match self.metadata.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(name)) => {
                Ok(Some(name.trim().to_owned()).filter(|name| !name.is_empty()))
            }
            Some(Value::Number(number)) if number.is_u64() => Ok(Some(number.to_string())),
            Some(other) => Err(format!(
                "`{key}` is {other}, but must be a string, as a number can lose its last zeros"
            )),
        }
    }
}

pub(super) fn text<'a>(fields: &'a Fields, name: &str) -> Result<&'a str, String> {
    match fields.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(Value::String(text)) => Ok(text),
        Some(_) => Err(format!("`{name}` must be a string")),
    }
}

/// `None` where it is something other than keys and values, which `bd` allows.
pub(super) fn metadata(fields: &Fields) -> Option<Fields> {
    match fields.get("metadata") {
        None | Some(Value::Null) => Some(Fields::new()),
        Some(Value::Object(metadata)) => Some(metadata.clone()),
        Some(Value::String(text)) if text.is_empty() => Some(Fields::new()),
        Some(Value::String(text)) => serde_json::from_str(text).ok(),
        Some(_) => None,
    }
}

/// A task's id becomes part of a branch's name, a folder's name and an argument.
fn check_id(id: &str, is_work: bool) -> Result<(), String> {
    if id.is_empty() {
        return Err("the row has no `id`".into());
    }
    let is_safe = id.len() <= MAX_ID
        && id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        && !(id.starts_with(['.', '-'])
            || id.contains("..")
            || id.ends_with('.')
            || id.ends_with(".lock"));
    if id.contains(' ') || (is_work && !is_safe) {
        return Err(format!(
            "the id {:?} cannot name a branch: it takes up to {MAX_ID} letters, digits, `-`, `_` and inner dots",
            format!("{id:.200}")
        ));
    }
    Ok(())
}

fn priority(value: Option<&Value>) -> Result<u8, String> {
    let Some(value) = value.filter(|value| !value.is_null()) else {
        return Ok(DEFAULT_PRIORITY);
    };
    let number = value.as_f64().or_else(|| {
        value
            .as_str()?
            .trim()
            .trim_start_matches(['P', 'p'])
            .parse()
            .ok()
    });
    (0..=4)
        .find(|&level| number == Some(level.into()))
        .ok_or(format!("`priority` is {value}, but must be 0 to 4"))
}

fn criteria(text: &str) -> Vec<String> {
    let bare = |line: &str| {
        line.strip_prefix("- ")
            .or(line.strip_prefix("* "))
            .unwrap_or(line)
            .to_owned()
    };
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(bare)
        .collect()
}
