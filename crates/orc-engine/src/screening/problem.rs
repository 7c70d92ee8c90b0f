//! Defines a problem with a patch set, and formats lists of problems.

use orc_model::names::PatchSetId;
use orc_model::text::headline;

use super::hooks::Refusal;

/// More would only crowd a prompt or a terminal.
const MAX_LISTED: usize = 30;

/// A reason why no person would commit a patch set as it is.
pub struct Problem {
    /// What is wrong, in words that stay the same for as long as a worker keeps it.
    pub what: String,
    /// What follows those words in a list.
    pub(super) detail: String,
    /// Whether a person has to decide if the worker keeps it. Otherwise the worker is only told, once.
    pub needs_person: bool,
}

impl Problem {
    pub fn of_hook(refusal: &Refusal) -> Self {
        Self {
            what: refusal.headline(),
            detail: refusal.detail(),
            needs_person: true,
        }
    }

    pub fn for_the_worker(what: String) -> Self {
        Self {
            what,
            detail: String::new(),
            needs_person: false,
        }
    }

    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self {
            detail: format!("{}\n{advice}", self.detail),
            ..self
        }
    }

    pub fn describe(&self) -> String {
        format!("{}{}", self.what, self.detail)
    }
}

/// Returns those of the problems that [`list`] shows.
pub fn listed(problems: &[Problem]) -> &[Problem] {
    &problems[..problems.len().min(MAX_LISTED)]
}

/// Formats the problems as an indented list.
pub fn list(problems: &[Problem]) -> String {
    let line = |problem: &Problem| format!("  {}", problem.describe().replace('\n', "\n    "));
    let mut lines: Vec<_> = listed(problems).iter().map(line).collect();
    if problems.len() > MAX_LISTED {
        lines.push(format!("  and {} more", problems.len() - MAX_LISTED));
    }
    lines.join("\n")
}

/// Says why a patch set that has `problems` waits.
pub fn waits_for_problems(id: &PatchSetId, problems: &[Problem]) -> String {
    format!("{id} waits for a decision, as {}", report(problems))
}

/// Formats the problems as the end of a sentence, with a list below it if that does not say all.
///
/// Most views show only the first line, and a person who overrides a problem has to have seen it.
pub fn report(problems: &[Problem]) -> String {
    const IN_SENTENCE: usize = 3;
    let described: Vec<_> = problems
        .iter()
        .take(IN_SENTENCE)
        .map(Problem::describe)
        .collect();
    let sentence = described
        .iter()
        .map(|text| headline(text))
        .collect::<Vec<_>>()
        .join("; ");
    match problems {
        [only] => only.describe(),
        _ if problems.len() > IN_SENTENCE => {
            format!(
                "{sentence}; and {} more\n{}",
                problems.len() - IN_SENTENCE,
                list(problems)
            )
        }
        _ if described.iter().any(|text| text.contains('\n')) => {
            format!("{sentence}\n{}", list(problems))
        }
        _ => sentence,
    }
}
