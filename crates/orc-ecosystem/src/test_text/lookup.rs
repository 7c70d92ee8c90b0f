//! Finds a test in the source by the name that its runner gives it.

use orc_model::test_results::TestId;

use super::item::{Item, Role};
use super::tokens::{Language, is_word_character};

/// Returns the item that fits the name best.
///
/// Runners add packages in front and parameters behind, and each has its own separators. So this
/// prefers the item whose name stands last in the runner's, and then the one whose scope and path
/// have the most in common with it.
pub fn find<'a, 'b>(
    test: &TestId,
    items: impl DoubleEndedIterator<Item = &'b Item<'a>>,
) -> Option<&'b Item<'a>> {
    let ranked = items
        .rev()
        .filter_map(|item| Some((rank(test, item)?, item)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, item)| item)
}

fn rank(test: &TestId, item: &Item) -> Option<(bool, usize, usize, usize)> {
    let path = item.file.path.as_str();
    if item.role == Role::Import || test.file.as_deref().is_some_and(|file| file != path) {
        return None;
    }
    let name = match item.language {
        Language::Python | Language::Java => test.name.split(['[', '(']).next()?,
        _ => &test.name,
    };
    let (end, length) = if item.role == Role::Doctest {
        let documented = format!("{name} -");
        let documented = documented.split_once(".rs -")?.1;
        let is_of_file = item.name.is_empty() && test.name.contains(&item.file.path);
        (
            end_of(&item.name, documented).or(is_of_file.then_some(0))?,
            0,
        )
    } else {
        let title = fixed_part(&item.name);
        (
            end_of(title, name).filter(|_| !name.contains(".rs - "))?,
            title.len(),
        )
    };
    // Some runners leave out the blocks around a test, but then they name its file.
    let is_in_name = |part: &&str| end_of(fixed_part(part), &test.name).is_some();
    let scope = item.scope.iter().map(String::as_str);
    let innermost = scope.clone().next_back();
    let needs_scope = test.file.is_none() && item.language != Language::Go;
    if (needs_scope && innermost.is_some_and(|part| !is_in_name(&part)))
        || (!item.is_test() && item.id() != *test)
    {
        return None;
    }
    let shared = scope
        .chain(path.split(['/', '.']))
        .filter(is_in_name)
        .count();
    Some((item.is_test(), end, length, shared))
}

/// Returns the longest part of a title that has no placeholder, such as `%s` or `$name`.
fn fixed_part(title: &str) -> &str {
    let mut parts = title.split(['%', '$']);
    let first = parts.next().unwrap_or_default();
    let later = parts.filter_map(|part| Some(part.split_once(' ')?.1));
    later
        .chain([first])
        .max_by_key(|part| part.len())
        .unwrap_or_default()
        .trim()
}

/// Returns where the last occurrence of `part` as whole words ends in `name`.
fn end_of(part: &str, name: &str) -> Option<usize> {
    let is_whole = |&(at, _): &(usize, &str)| {
        !part.is_empty()
            && !name[..at].ends_with(is_word_character)
            && !name[at + part.len()..].starts_with(is_word_character)
    };
    name.rmatch_indices(part)
        .find(is_whole)
        .map(|(at, _)| at + part.len())
}
