//! Infers the variables that a job has missed, among those that orc has and did not pass on.

use orc_model::sandbox::{Denial, DenialKind, has_any};
use orc_sys::host::Env;

/// What programs say of a variable that they lack, in lower case.
const MISSING: &[&str] = &[
    "empty",
    "keyerror",
    "missing",
    "must be",
    "must set",
    "needs",
    "not defined",
    "not found",
    "not present",
    "not provided",
    "not set",
    "notpresent",
    "null",
    "please set",
    "require",
    "unbound",
    "undefined",
    "unset",
];

/// A shell sets these by itself.
const SHELL_VARIABLES: &[&str] = &["_", "OLDPWD", "PWD", "SHELL", "SHLVL"];

/// Returns the variables of `own` that the `job` did not get, and that its command uses or its
/// output names as missing.
pub(super) fn withheld(own: &Env, job: &Env, lines: &[&str], command: &str) -> Vec<Denial> {
    let mut complaints = lines.to_vec();
    complaints.retain(|line| has_any(line, MISSING));
    let mut denials = Vec::new();
    for (name, value) in own {
        if value.is_empty() || job.get(name).is_some_and(|given| !given.is_empty()) {
            continue;
        }
        let Some(name) = name.to_str().filter(|name| may_be_needed(name)) else {
            continue;
        };
        if is_used_by(command, name) || complaints.iter().any(|line| is_named_in(line, name)) {
            denials.push(Denial::new(DenialKind::Variable, name));
        }
    }
    denials
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn may_be_needed(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_character) && !SHELL_VARIABLES.contains(&name)
}

/// Returns the text before and after each place where `name` stands as a whole word.
fn occurrences<'a>(text: &'a str, name: &str) -> Vec<(&'a str, &'a str)> {
    text.match_indices(name)
        .map(|(start, _)| (&text[..start], &text[start + name.len()..]))
        .filter(|(before, after)| {
            !before.ends_with(is_name_character) && !after.starts_with(is_name_character)
        })
        .collect()
}

/// Tells whether a shell command expands the variable, without setting it itself.
fn is_used_by(command: &str, name: &str) -> bool {
    let places = occurrences(command, name);
    let is_expansion = |before: &str| before.ends_with('$') || before.ends_with("${");
    let is_assigned = places
        .iter()
        .any(|(before, after)| !is_expansion(before) && after.starts_with('='));
    !is_assigned && places.iter().any(|(before, _)| is_expansion(before))
}

/// Tells whether a line speaks of the variable. A name without an underscore, such as `DEBUG`, is
/// also an ordinary word, so it has to be marked as a name or be the subject of the complaint.
fn is_named_in(line: &str, name: &str) -> bool {
    const BEFORE: &[&str] = &["$", "{", "'", "\"", "`", "env.", "variable ", "set "];
    const AFTER: &[&str] = &[
        " is ",
        " not ",
        " must ",
        " env",
        ": parameter",
        ": unbound",
    ];
    occurrences(line, name).iter().any(|(before, after)| {
        name.contains('_')
            || BEFORE.iter().any(|mark| before.ends_with(mark))
            || AFTER.iter().any(|mark| after.starts_with(mark))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_denied_if_orc_has_it_and_the_job_has_asked_for_it() {
        let env = |names: &[&str]| -> Env {
            let pairs = names.iter().map(|name| (name.into(), "value".into()));
            pairs.collect()
        };
        let own = env(&["API_KEY", "DEBUG", "PATH"]);
        for (output, command, expected) in [
            ("KeyError: 'API_KEY'", "", Some("API_KEY")),
            ("sh: 1: DEBUG: parameter not set", "", Some("DEBUG")),
            ("", r#"test -n "${API_KEY}""#, Some("API_KEY")),
            ("", "API_KEY=dummy; echo $API_KEY $API_KEY_2 $PATH", None),
            ("DEBUG config file missing", "", None),
            ("OTHER_KEY is not set", "", None),
            ("using API_KEY", "", None),
        ] {
            let denials = withheld(&own, &env(&["PATH"]), &[output], command);
            let name = denials.first().map(|denial| denial.name.as_str());
            assert_eq!(name, expected, "{output}{command}");
        }
    }
}
