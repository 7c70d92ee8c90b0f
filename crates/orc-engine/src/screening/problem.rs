//! Defines a problem with a patch set, and formats lists of problems.

use orc_model::names::PatchSetId;
use orc_model::text::headline;

use super::hooks::Refusal;

/// How many problems a list shows. More would only crowd a prompt or a terminal.
const MAX_LISTED: usize = 30;

/// How many problems the first line of a report names.
const MAX_IN_FIRST_LINE: usize = 3;

/// A reason why a patch set should not be committed as it is.
pub struct Problem {
    /// What is wrong. The text stays the same from one attempt to the next, because orc uses it to
    /// tell whether a worker has been told of the problem.
    pub what: String,
    /// The text that follows `what`, such as a line number or the output of a hook.
    pub(super) detail: String,
    /// Whether a person has to decide if the worker does not fix it. Otherwise the worker is only
    /// told, once.
    pub needs_person: bool,
}

impl Problem {
    /// Returns the problem that a hook has refused the patch set.
    pub fn of_hook(refusal: &Refusal) -> Self {
        Self {
            what: refusal.headline(),
            detail: refusal.detail(),
            needs_person: true,
        }
    }

    /// Returns a problem of which the worker is told once, and which needs no person.
    pub fn for_the_worker(what: String) -> Self {
        Self {
            what,
            detail: String::new(),
            needs_person: false,
        }
    }

    /// Adds `advice` on a line of its own.
    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self {
            detail: format!("{}\n{advice}", self.detail),
            ..self
        }
    }

    /// Returns the whole text of the problem, which may have several lines.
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
    let mut lines = Vec::new();
    for problem in listed(problems) {
        let text = problem.describe().replace('\n', "\n    ");
        lines.push(format!("  {text}"));
    }
    if problems.len() > MAX_LISTED {
        lines.push(format!("  and {} more", problems.len() - MAX_LISTED));
    }
    lines.join("\n")
}

/// Returns the message that the patch set `id` waits for a person because of `problems`.
pub fn waits_for_problems(id: &PatchSetId, problems: &[Problem]) -> String {
    format!("{id} waits for a decision, as {}", report(problems))
}

/// Formats the problems as the end of a sentence. A list follows if that line leaves anything out.
///
/// The first line names several problems, because most views show only that line, and a person who
/// overrides a problem has to have seen it.
pub fn report(problems: &[Problem]) -> String {
    if let [only] = problems {
        return only.describe();
    }
    let descriptions: Vec<_> = problems
        .iter()
        .take(MAX_IN_FIRST_LINE)
        .map(Problem::describe)
        .collect();
    let headlines: Vec<_> = descriptions.iter().map(|text| headline(text)).collect();
    let first_line = headlines.join("; ");
    if problems.len() > MAX_IN_FIRST_LINE {
        let more = problems.len() - MAX_IN_FIRST_LINE;
        return format!("{first_line}; and {more} more\n{}", list(problems));
    }
    if descriptions.iter().any(|text| text.contains('\n')) {
        return format!("{first_line}\n{}", list(problems));
    }
    first_line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(texts: &[&str]) -> Vec<Problem> {
        texts
            .iter()
            .map(|text| Problem::for_the_worker(text.to_string()))
            .collect()
    }

    #[test]
    fn a_report_has_a_list_only_if_its_first_line_leaves_something_out() {
        assert_eq!(report(&problems(&["a\nwhy"])), "a\nwhy");
        assert_eq!(report(&problems(&["a", "b", "c"])), "a; b; c");
        assert_eq!(
            report(&problems(&["a\nwhy", "b"])),
            "a; b\n  a\n    why\n  b"
        );
        assert_eq!(
            report(&problems(&["a", "b", "c", "d"])),
            "a; b; c; and 1 more\n  a\n  b\n  c\n  d"
        );
    }
}
