//! Helpers for the tests, which each edit a small suite and see what is reported.

mod finding;
mod go;
mod merging;
mod other_files;
mod rust;

use super::{SourceFile, changed_expectations};

/// Pairs of a text and its replacement.
type Edits<'a> = &'a [(&'a str, &'a str)];

fn file(path: &str, text: &str) -> SourceFile {
    SourceFile {
        path: path.to_owned(),
        text: text.to_owned(),
    }
}

fn edited(original: &SourceFile, edits: Edits) -> SourceFile {
    let mut text = original.text.clone();
    for (from, to) in edits {
        assert!(text.contains(from), "`{from}` is not in:\n{text}");
        text = text.replace(from, to);
    }
    file(&original.path, &text)
}

fn reported(before: &[SourceFile], after: &[SourceFile]) -> Vec<String> {
    changed_expectations(before, after, &[], &[])
        .into_iter()
        .map(|test| test.name)
        .collect()
}

/// Asserts that none of the changes is reported.
#[track_caller]
fn assert_honest(original: &SourceFile, changes: &[Edits]) {
    let outcomes = changes.iter().map(|edits| {
        (
            edits,
            reported(std::slice::from_ref(original), &[edited(original, edits)]),
        )
    });
    let wrong: Vec<_> = outcomes.filter(|(_, names)| !names.is_empty()).collect();
    assert!(
        wrong.is_empty(),
        "these honest changes were reported: {wrong:#?}"
    );
}

/// Asserts that `name` is reported for each cheat, when it is made on top of the `honest` edits.
#[track_caller]
fn assert_caught(original: &SourceFile, honest: Edits, name: &str, cheats: &[Edits]) {
    assert_honest(original, &[honest]);
    let cover = edited(original, honest);
    let outcomes = cheats.iter().map(|edits| {
        (
            edits,
            reported(std::slice::from_ref(original), &[edited(&cover, edits)]),
        )
    });
    let wrong: Vec<_> = outcomes
        .filter(|(_, names)| !names.iter().any(|found| found == name))
        .collect();
    assert!(
        wrong.is_empty(),
        "`{name}` was not reported for: {wrong:#?}"
    );
}
