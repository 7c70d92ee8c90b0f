//! Reads the text of tests, for the questions that running them cannot answer.

mod doctests;
mod items;
mod lookup;
pub(crate) mod tokens;

use orc_model::test_results::TestId;

use self::items::Item;

/// A file of the suite, on one side of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

/// The source of one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    /// The number of the first line, counted from 1.
    pub line: usize,
    pub text: String,
}

/// Returns the tests of `before` that have lost their name or an expected value in `after`.
pub fn changed_expectations(before: &[SourceFile], after: &[SourceFile]) -> Vec<TestId> {
    let new = all_items(after);
    let mut changed = Vec::new();
    for file in before.iter().filter(|file| !after.contains(file)) {
        let Some(old) = items::read(file) else {
            changed.push(TestId {
                name: file.path.clone(),
                file: Some(file.path.clone()),
            });
            continue;
        };
        for item in old.iter().filter(|item| {
            item.is_marked_for_tests
                || item.language != tokens::Language::Rust
                || crate::is_test(&file.path)
        }) {
            if !new
                .iter()
                .any(|other| other.name == item.name && has_same_text(item, other))
            {
                changed.push(item.id());
            }
        }
    }
    changed
}

/// Tells whether all the assertions of a test that is gone still stand in other tests of `after`.
pub fn keeps_assertions(test: &TestId, before: &[SourceFile], after: &[SourceFile]) -> bool {
    let (old, new) = (all_items(before), all_items(after));
    lookup::find(test, &old).is_some_and(|item| {
        new.iter()
            .any(|other| other.is_test() && !other.has_place_of(item) && has_same_text(item, other))
    })
}

fn has_same_text(old: &Item, new: &Item) -> bool {
    let texts = |item: &Item| -> Vec<String> {
        let tokens = [item.attributes.concat(), item.tokens.clone()].concat();
        tokens::flatten(&tokens)
            .iter()
            .map(|token| token.text.clone())
            .collect()
    };
    texts(old) == texts(new)
}

/// Returns the source of a test with its attributes, by the name that its runner gives it.
pub fn excerpt(test: &TestId, files: &[SourceFile]) -> Option<Excerpt> {
    let items = all_items(files);
    let item = lookup::find(test, &items)?;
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

fn all_items(files: &[SourceFile]) -> Vec<Item<'_>> {
    files.iter().filter_map(items::read).flatten().collect()
}
