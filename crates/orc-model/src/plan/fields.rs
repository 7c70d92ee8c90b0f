//! Separates a slice's `key: value` fields from its description.

use std::iter::Peekable;

use strum::VariantNames;

use super::lines::{Kind, Line};
use super::problem::Problem;
use super::{heading, inline};

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Key {
    Repo,
    #[strum(to_string = "touchpoints", serialize = "files_owned")]
    Touchpoints,
    #[strum(to_string = "acceptance", serialize = "acceptance_criteria")]
    Acceptance,
    DependsOn,
    EstLoc,
    ParallelGroup,
    ShipsAsStack,
    ChangesTests,
    Agent,
}

impl Key {
    fn takes_list(self) -> bool {
        matches!(self, Self::Touchpoints | Self::Acceptance | Self::DependsOn)
    }
}

pub(super) struct Field {
    pub key: Key,
    pub line: usize,
    /// The text after the colon.
    pub value: String,
    /// The bullets under it.
    pub items: Vec<String>,
}

/// Returns the fields of a slice's body, and the other lines, which are its description.
pub(super) fn split<'a>(
    body: &[&'a Line<'a>],
    problems: &mut Vec<Problem>,
) -> (Vec<Field>, Vec<&'a Line<'a>>) {
    let mut fields: Vec<Field> = Vec::new();
    let mut description = Vec::new();
    let mut lines = body.iter().copied().peekable();
    while let Some(line) = lines.next() {
        let Some(mut field) = Field::parse(line) else {
            if let Some(problem) = misspelled_field(line) {
                problems.push(problem);
            }
            description.push(line);
            // What is nested under a bullet of the description is never a field.
            // A part such as `- [ ] 2.1 Lexer` has its fields there, though.
            let opens_part = line.is_ticked.is_some() && heading::parse(line.text).is_some();
            if line.kind == Kind::Bullet && !(opens_part && line.number == body[0].number) {
                let is_nested =
                    |next: &&Line| next.kind == Kind::Blank || next.indent > line.indent + 1;
                while let Some(nested) = lines.next_if(is_nested) {
                    description.push(nested);
                }
            }
            continue;
        };
        field.read_items(line, &mut lines, &mut description);
        match fields.iter().find(|first| first.key == field.key) {
            Some(first) => {
                let message = format!(
                    "`{}` is already given on line {}; give it once",
                    field.key, first.line
                );
                problems.push(Problem::new(field.line, message));
            }
            None => fields.push(field),
        }
    }
    (fields, description)
}

impl Field {
    /// Returns the field that `line` opens, if its key is a known one.
    fn parse(line: &Line) -> Option<Self> {
        let (key, mut value) = key_value(line)?;
        // A comment, or YAML's mark for a block of text, leaves the value to the lines below.
        if value.starts_with("# ") || matches!(value.as_str(), "|" | ">") {
            value.clear();
        }
        Some(Self {
            key: key.parse().ok()?,
            line: line.number,
            value,
            items: Vec::new(),
        })
    }

    /// Consumes the lines that belong under the field. Paragraphs among them go to `description`.
    fn read_items<'a>(
        &mut self,
        own_line: &Line,
        lines: &mut Peekable<impl Iterator<Item = &'a Line<'a>>>,
        description: &mut Vec<&'a Line<'a>>,
    ) {
        if !self.key.takes_list() && !self.value.is_empty() {
            return;
        }
        // A key on a plain line may be followed by a list that is not indented.
        let heads_list = own_line.kind == Kind::Text && self.value.is_empty();
        let belongs_to_field = |line: &&Line| match line.kind {
            Kind::Blank => true,
            Kind::Bullet if line.indent > own_line.indent + 1 => true,
            Kind::Bullet => {
                (heads_list || line.indent > own_line.indent) && Self::parse(line).is_none()
            }
            Kind::Text | Kind::Verbatim => line.indent > own_line.indent,
            Kind::Heading(_) | Kind::Rule => false,
        };
        let is_prose = self.key == Key::Acceptance;
        let mut last_taken = own_line.number;
        while let Some(line) = lines.next_if(belongs_to_field) {
            let last_item = self.items.last_mut().unwrap_or(&mut self.value);
            let is_adjacent = line.number == last_taken + 1;
            let can_wrap = is_prose || last_item.is_empty() || last_item.ends_with(',');
            match line.kind {
                Kind::Bullet => self.items.push(line.text.to_owned()),
                Kind::Text if is_adjacent && can_wrap => last_item.extend([" ", line.text]),
                Kind::Text if is_adjacent => self.items.push(line.text.to_owned()),
                Kind::Verbatim if is_prose => last_item.extend(["\n", line.raw]),
                _ => {
                    description.push(line);
                    continue;
                }
            }
            last_taken = line.number;
        }
    }

    /// Returns the value and the items without their comments, and leaves out those that say
    /// "none".
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.value)
            .chain(&self.items)
            .map(|value| inline::strip_comment(value.trim()))
            .filter(|value| !value.is_empty() && !inline::means_none(inline::strip_remark(value)))
    }
}

fn key_value(line: &Line) -> Option<(String, String)> {
    match line.kind {
        Kind::Bullet | Kind::Text if !is_code(line) => inline::key_value(line.text),
        _ => None,
    }
}

/// Tells whether `line` is a statement or a declaration in a program, such as
/// `repo = Repo.open(path)` or `agent: Option<Agent>,`, that its author has put in no code block.
fn is_code(line: &Line) -> bool {
    let text = line.text.trim_start_matches('`');
    let Some(at) = text.find([':', '=']) else {
        return false;
    };
    let (name, value) = (text[..at].trim_end(), text[at + 1..].trim());
    if !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return false;
    }
    let is_assignment = text[at..].starts_with('=');
    // The items of a list are free text, such as `parse() returns a tree`.
    let key = name.to_lowercase().parse::<Key>();
    if !is_assignment && key.is_ok_and(Key::takes_list) {
        return false;
    }
    // This is a path such as `Repo::open`, or one of the operators `:=`, `==` and `=>`.
    if text[at + 1..].starts_with([':', '=', '>']) {
        return true;
    }
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | ':' | '!' | '&');
    let (first_name, rest) = inline::split_while(value, is_in_name);
    let is_call = !first_name.is_empty() && rest.starts_with(['(', '[', '<']);
    let is_expression = ["self.", "this.", "await ", "new ", "&"]
        .iter()
        .any(|start| value.starts_with(start));
    // A list may go on in the next line, and a bullet may end as a part of a sentence does.
    let ends_as_code = line.kind == Kind::Text
        && (value.ends_with([';', '{'])
            || (value.ends_with(',') && !key.is_ok_and(Key::takes_list)));
    let has_type = !is_assignment && line.kind == Kind::Text && rest.starts_with(" = ");
    let is_number = inline::starts_with_digit(value);
    !is_number && (is_call || is_expression || ends_as_code || has_type)
}

/// Returns a problem if `line` is probably a field whose key is misspelled.
fn misspelled_field(line: &Line) -> Option<Problem> {
    const LONGEST_KEY: usize = 24;

    let (key, _) = key_value(line)?;
    // These are close to `repo` and `depends_on`, but are words in their own right.
    if key.len() > LONGEST_KEY || key == "repro" || key == "depends_upon" {
        return None;
    }
    let meant = Key::VARIANTS
        .iter()
        .copied()
        .chain(["files_owned", "merge_order"])
        .find(|known| is_typo_of(&key, known))?;
    // Many programs have a variable such as `repos` or `agents`.
    let is_assignment = line.kind == Kind::Text && !line.text.contains([':', '：']);
    if is_assignment && matches!(meant, "repo" | "agent") {
        return None;
    }
    let message = format!("`{key}` is not a field; did you mean `{meant}`?");
    Some(Problem::new(line.number, message))
}

/// Returns whether `typed` is a misspelling of `known`.
///
/// This is stricter than `suggest::nearest`, because a bullet with any other key is valid as part
/// of the description.
fn is_typo_of(typed: &str, known: &str) -> bool {
    let allowed_edits = if known.len() > 7 { 2 } else { 1 };
    strsim::damerau_levenshtein(typed, known) <= allowed_edits
}
