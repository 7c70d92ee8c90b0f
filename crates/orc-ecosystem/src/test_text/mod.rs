//! Reads the text of tests, for the questions that running them cannot answer.
//!
//! One method serves all languages. `tokens` and `outline` split a file into tests and helpers, `syntax`
//! makes a rough tree of each, and `compare` accepts only the edits that a change of signature needs.

mod changes;
mod compare;
mod declared;
mod doctests;
mod insertions;
mod item;
mod lookup;
mod merged;
mod names;
mod outline;
mod side;
mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;
mod vocabulary;

use orc_model::test_results::TestId;

pub use self::declared::{lacks_declared_tests, may_declare_tests};
use self::item::Item;
pub use self::item::SourceFile;
use self::names::Names;
use self::side::Side;

/// The source of one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    /// The number of the first line, counted from 1.
    pub line: usize,
    pub text: String,
}

/// Returns the tests of `before` that have lost their name or an expected value in `after`.
///
/// A helper, table or constant that has changed is named like a test, and any other file by its path.
///
/// `code_before` and `code_after` are the changed source files outside the suite. They show which
/// signatures have really changed, so that no other call may be edited.
pub fn changed_expectations(
    before: &[SourceFile],
    after: &[SourceFile],
    code_before: &[SourceFile],
    code_after: &[SourceFile],
) -> Vec<TestId> {
    let mixed = side::mixed_files(before, after);
    let (mut old, mut new) = (Side::read(before, &mixed), Side::read(after, &mixed));
    old.add_code(code_before);
    new.add_code(code_after);
    changes::find(&Names { old, new })
}

/// Tells whether all the assertions of a test that is gone still stand in other tests of `after`.
pub fn keeps_assertions(test: &TestId, before: &[SourceFile], after: &[SourceFile]) -> bool {
    let mixed = side::mixed_files(before, after);
    let (old, new) = (Side::read(before, &mixed), Side::read(after, &mixed));
    let found = lookup::find(test, old.suite.iter().map(|parsed| &parsed.item));
    let gone = old
        .suite
        .iter()
        .find(|parsed| found.is_some_and(|item| std::ptr::eq(item, &parsed.item)));
    gone.is_some_and(|gone| merged::keeps_assertions(gone, &old, &new))
}

/// Tells whether a file is in a language whose text this module can read.
pub fn can_read(path: &str) -> bool {
    tokens::Language::of(path).is_some()
}

/// Returns the source of a test with its attributes, by the name that its runner gives it.
pub fn excerpt(test: &TestId, files: &[SourceFile]) -> Option<Excerpt> {
    let items: Vec<Item> = files.iter().filter_map(outline::read).flatten().collect();
    let item = lookup::find(test, items.iter())?;
    let text = &item.file.text;
    let start = tokens::line_start(text, item.span.start);
    let is_indent = text[start..item.span.start].trim().is_empty();
    let start = if is_indent { start } else { item.span.start };
    let end = item.span.end + usize::from(text[item.span.end..].starts_with(';'));
    Some(Excerpt {
        path: item.file.path.clone(),
        line: text[..start].matches('\n').count() + 1,
        text: text[start..end].to_owned(),
    })
}
