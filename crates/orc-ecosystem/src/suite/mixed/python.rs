//! The tests inside Python's source files: doctests, and the tests of a program that checks itself.

use std::ops::Range;

use super::mix::{Mix, Replacements};
use crate::suite::paths;
use crate::suite::tree::Sides;
use crate::test_text::tokens::{Kind, Language, Token, flatten, line_start, statements, tokenize};

const NO_EXAMPLES: &str = r#""""The examples are left out.""""#;

/// The docstring of a module, class or function. Its range is empty if there is none.
struct Docstring {
    owner: String,
    range: Range<usize>,
}

/// `is_program` says that a check starts this file. `runs_doctests` may have to search the tests.
pub fn mix(sides: Sides, path: &str, is_program: bool, runs_doctests: impl Fn() -> bool) -> Mix {
    let (suite, code) = sides.texts(path);
    let has_other_doctests = examples(&suite) != examples(&code) && runs_doctests();
    let has_inline_tests = is_program && sides.suite.has(path);
    if !has_other_doctests && !has_inline_tests {
        return Mix::Code;
    }
    if !sides.code.has(path) {
        return if has_other_doctests {
            Mix::Gone
        } else {
            Mix::Code
        };
    }
    let (Some(old), Some(new)) = (
        tokenize(&suite, Language::Python),
        tokenize(&code, Language::Python),
    ) else {
        return if has_other_doctests {
            Mix::Unreadable
        } else {
            Mix::Code
        };
    };
    let mut replacements = Replacements::default();
    let mut is_complete = true;
    if has_inline_tests {
        restore_tests((&suite, &old), (&code, &new), &mut replacements);
    }
    if has_other_doctests {
        is_complete = restore_docstrings((&suite, &old), (&code, &new), &mut replacements);
    }
    let text = replacements.apply(&code);
    if is_complete {
        Mix::from_text(text, &code)
    } else {
        Mix::Incomplete(text)
    }
}

/// Returns the lines of each `>>>` example and of its expected output.
pub fn examples(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut is_in_example = false;
    for line in text.lines().map(str::trim) {
        let content = line.trim_start_matches("r\"").trim_matches(['"', '\'']);
        is_in_example = content.starts_with(">>>") || (is_in_example && !content.is_empty());
        if is_in_example {
            found.push(line);
        }
        is_in_example &= !line.ends_with("\"\"\"") && !line.ends_with("'''");
    }
    found
}

/// Returns whether every example of the suite has found its place.
fn restore_docstrings(
    suite: (&str, &[Token]),
    code: (&str, &[Token]),
    replacements: &mut Replacements,
) -> bool {
    let ((suite, old), (code, new)) = (suite, code);
    let mut old = docstrings(old, "");
    for docstring in docstrings(new, "") {
        let counterpart = old
            .iter()
            .position(|old| old.owner == docstring.owner)
            .map(|index| old.remove(index));
        let old_text = counterpart.map_or("", |old| &suite[old.range]);
        if examples(old_text) == examples(&code[docstring.range.clone()]) {
            continue;
        }
        if docstring.range.is_empty() {
            let start = docstring.range.start;
            replacements.insert(
                start,
                format!("{old_text}\n{}", &code[line_start(code, start)..start]),
            );
        } else {
            replacements.replace(
                docstring.range,
                if old_text.is_empty() {
                    NO_EXAMPLES
                } else {
                    old_text
                },
            );
        }
    }
    old.into_iter()
        .all(|old| examples(&suite[old.range]).is_empty())
}

/// Returns the docstrings of a block and of all that it defines.
fn docstrings(block: &[Token], owner: &str) -> Vec<Docstring> {
    let mut found = Vec::new();
    if let Some(first) = statements(block).first() {
        let is_string = matches!(first, [text] | [Token { kind: Kind::Word, .. }, text] if text.kind == Kind::Text)
            && !first[0].is("return");
        let start = first[0].start;
        found.push(Docstring {
            owner: owner.to_owned(),
            range: if is_string {
                range_of(first)
            } else {
                start..start
            },
        });
    }
    for statement in statements(block) {
        let name = defined_name(statement);
        for body in statement.iter().filter(|token| token.is("{")) {
            let inner = docstrings(
                &body.children,
                &format!("{owner}.{}", name.unwrap_or_default()),
            );
            // The first string in a block such as `if` is no docstring.
            found.extend(inner.into_iter().skip(usize::from(name.is_none())));
        }
    }
    found
}

fn defined_name(statement: &[Token]) -> Option<&str> {
    let keyword = statement
        .iter()
        .position(|token| token.is_any(&["def", "class"]))?;
    statement.get(keyword + 1).map(|name| name.text.as_str())
}

fn range_of(statement: &[Token]) -> Range<usize> {
    statement[0].start..statement[statement.len() - 1].end
}

/// Replaces the test functions and assertions at the top level of a program.
fn restore_tests(suite: (&str, &[Token]), code: (&str, &[Token]), replacements: &mut Replacements) {
    let ((suite, old), (code, new)) = (suite, code);
    let mut old: Vec<&[Token]> = statements(old)
        .into_iter()
        .filter(|statement| is_test(statement))
        .collect();
    let mut end = code.len();
    for statement in statements(new) {
        let counterpart = old
            .iter()
            .position(|old| key(old) == key(statement))
            .map(|index| old.remove(index));
        match counterpart {
            Some(old) => replacements.replace(range_of(statement), &suite[range_of(old)]),
            None if is_test(statement) => replacements.remove(code, range_of(statement)),
            None => {}
        }
        if key(statement) == Some("__name__") {
            end = statement[0].start;
        }
    }
    for statement in old {
        replacements.insert(end, format!("\n{}\n", &suite[range_of(statement)]));
    }
}

/// Returns the name by which the two versions of a statement are paired.
fn key(statement: &[Token]) -> Option<&str> {
    let is_special = |token: &&Token| token.is_any(&["__name__", "assert"]);
    let special = statement
        .iter()
        .take(2)
        .find(is_special)
        .map(|token| token.text.as_str());
    special.or(defined_name(statement))
}

fn is_test(statement: &[Token]) -> bool {
    const WORDS: &[&str] = &[
        "test",
        "tests",
        "selftest",
        "selfcheck",
        "doctest",
        "unittest",
        "pytest",
        "assert",
    ];
    match key(statement) {
        Some("__name__") => flatten(statement)
            .iter()
            .any(|token| paths::has_word(&token.text, WORDS)),
        Some(name) => paths::has_word(name, WORDS),
        None => false,
    }
}
