//! Separating a slice's `key: value` fields from its description.

use std::iter::Peekable;

use strum::VariantNames;

use super::lines::{Kind, Line};
use super::{Problem, inline};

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
    Agent,
}

pub(super) struct Field {
    pub key: Key,
    pub line: usize,
    /// What follows the colon.
    pub value: String,
    /// The bullets under it.
    pub items: Vec<String>,
}

/// The fields of a slice's body, and the lines that are left.
pub(super) fn split<'a>(
    body: &[&'a Line<'a>],
    problems: &mut Vec<Problem>,
) -> (Vec<Field>, Vec<&'a Line<'a>>) {
    let (mut fields, mut rest) = (Vec::<Field>::new(), Vec::new());
    let mut lines = body.iter().copied().peekable();
    while let Some(line) = lines.next() {
        let Some(mut field) = Field::open(line) else {
            problems.extend(near_miss(line));
            rest.push(line);
            if line.kind == Kind::Bullet {
                let is_nested =
                    |next: &&Line| next.kind == Kind::Blank || next.indent > line.indent + 1;
                rest.extend(std::iter::from_fn(|| lines.next_if(is_nested)));
            }
            continue;
        };
        field.take_items(line, &mut lines, &mut rest);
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
    (fields, rest)
}

impl Field {
    fn open(line: &Line) -> Option<Self> {
        let (key, mut value) = key_value(line)?;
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

    /// Takes what stands under the field. Paragraphs there are description, and go to `rest`.
    fn take_items<'a>(
        &mut self,
        own: &Line,
        lines: &mut Peekable<impl Iterator<Item = &'a Line<'a>>>,
        rest: &mut Vec<&'a Line<'a>>,
    ) {
        let is_list = matches!(
            self.key,
            Key::Touchpoints | Key::Acceptance | Key::DependsOn
        );
        if !is_list && !self.value.is_empty() {
            return;
        }
        // A key that is no bullet heads a list at its own margin.
        let heads_list = own.kind == Kind::Text && self.value.is_empty();
        let is_prose = self.key == Key::Acceptance;
        let belongs = |line: &&Line| match line.kind {
            Kind::Blank => true,
            Kind::Bullet if line.indent > own.indent + 1 => true,
            Kind::Bullet => (heads_list || line.indent > own.indent) && Self::open(line).is_none(),
            Kind::Text | Kind::Verbatim => line.indent > own.indent,
            Kind::Heading(_) | Kind::Rule => false,
        };
        let mut last_taken = own.number;
        while let Some(line) = lines.next_if(belongs) {
            let last = self.items.last_mut().unwrap_or(&mut self.value);
            let wraps = line.number == last_taken + 1
                && (is_prose || last.is_empty() || last.ends_with(','));
            match line.kind {
                Kind::Bullet => self.items.push(line.text.to_owned()),
                Kind::Text if wraps => last.extend([" ", line.text]),
                Kind::Text if line.number == last_taken + 1 => {
                    self.items.push(line.text.to_owned())
                }
                Kind::Verbatim if is_prose => last.extend(["\n", line.raw]),
                _ => {
                    rest.push(line);
                    continue;
                }
            }
            last_taken = line.number;
        }
    }

    /// The value and the items, without comments or those that say "none".
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        let values = std::iter::once(&self.value)
            .chain(&self.items)
            .map(|value| inline::uncomment(value.trim()));
        values.filter(|value| !value.is_empty() && !inline::is_none(inline::unremark(value)))
    }
}

fn key_value(line: &Line) -> Option<(String, String)> {
    matches!(line.kind, Kind::Bullet | Kind::Text).then(|| inline::key_value(line.text))?
}

/// Stricter than `suggest::nearest`, since any other bullet is welcome as description.
fn near_miss(line: &Line) -> Option<Problem> {
    let (key, value) = key_value(line).filter(|(key, _)| key.len() <= 24 && key != "repro")?;
    let is_slip = |known: &&str| {
        strsim::damerau_levenshtein(&key, known) <= if known.len() > 7 { 2 } else { 1 }
    };
    let meant = match key.as_str() {
        "depends" | "deps" | "dependencies" | "blocked_by" => {
            super::slice::numbers(&value).ok().map(|_| "depends_on")
        }
        _ => Key::VARIANTS
            .iter()
            .copied()
            .chain(["files_owned", "merge_order"])
            .find(is_slip),
    }?;
    Some(Problem::new(
        line.number,
        format!("`{key}` is not a field; did you mean `{meant}`?"),
    ))
}
