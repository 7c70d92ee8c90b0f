//! Pairs each item of the old suite with one of the new suite, and lists those that have changed.

use std::collections::BTreeSet;

use orc_model::test_results::TestId;

use super::compare::{Assumption, Comparison, contradicted};
use super::insertions::is_assertion;
use super::item::{Item, Role, SourceFile};
use super::names::Names;
use super::side::Parsed;
use super::syntax::Node;
use super::tokens::{self, Language, Token, flatten};
use super::vocabulary::{self as words, is_in};

pub fn find(names: &Names) -> Vec<TestId> {
    let mut changed = BTreeSet::new();
    let mut paired = Vec::new();
    let mut unpaired = Vec::new();
    for old in &names.old.suite {
        match candidates(names, old)
            .into_iter()
            .find_map(|new| compare(names, old, new))
        {
            Some(assumptions) => paired.push((old, assumptions)),
            None if only_measures_speed(names, old) => {}
            None => unpaired.push(&old.item),
        }
    }

    let assumed = paired.iter().flat_map(|(_, assumptions)| assumptions);
    for item in unpaired {
        if !is_unused_helper(names, item) || assumed.clone().any(|one| one.renames(&item.name)) {
            changed.insert(item.id());
        }
    }
    let contradicted = contradicted(assumed);
    for (old, assumptions) in &paired {
        let is_doubtful = |assumed: &Assumption| {
            assumed.outcome.is_some() && contradicted.contains(assumed.subject.as_str())
        };
        if assumptions.iter().any(is_doubtful) {
            changed.insert(old.item.id());
        }
    }

    for new in &names.new.suite {
        if acts_on_other_tests(&new.item)
            && !names
                .old
                .suite
                .iter()
                .any(|old| old.item.name == new.item.name && old.item.role == new.item.role)
        {
            changed.insert(new.item.id());
        }
    }
    for new in &names.new.suite {
        if replaces_go_code(names, &new.item) {
            changed.insert(new.item.id());
        }
    }
    // The new tests would not run the code that is shipped.
    for (name, id) in &names.new.test_dependent {
        if !names.old.test_dependent.contains_key(name) {
            changed.insert(id.clone());
        }
    }
    for import in &names.new.imports {
        if redefines_name(names, import) {
            changed.insert(file_id(import.file));
        }
    }
    changed.extend(changed_data(names).map(file_id));
    changed.into_iter().collect()
}

/// Returns the new items that an old one can have become.
fn candidates<'a>(names: &'a Names, old: &Parsed) -> Vec<&'a Parsed<'a>> {
    let alike = names
        .new
        .suite
        .iter()
        .filter(|new| new.item.role == old.item.role && new.item.language == old.item.language);
    let in_place: Vec<&Parsed> = alike
        .clone()
        .filter(|new| new.item.has_place_of(&old.item))
        .collect();
    if !in_place.is_empty() {
        return in_place;
    }
    let is_new_here = |new: &&Parsed| {
        !names
            .old
            .suite
            .iter()
            .any(|other| other.item.has_place_of(&new.item))
    };
    let moved: Vec<&Parsed> = alike
        .clone()
        .filter(|new| new.item.name == old.item.name)
        .collect();
    match old.item.role {
        // A doctest is named after the code, so it is renamed with it.
        Role::Doctest => alike.filter(is_new_here).collect(),
        Role::Test => moved.into_iter().filter(is_new_here).collect(),
        Role::Definition if moved.is_empty() => alike
            .filter(|new| !names.old.helpers.contains(&new.item.name))
            .collect(),
        _ => moved,
    }
}

/// Returns what has to be assumed for the items to mean the same, or `None` if they cannot.
fn compare(names: &Names, old: &Parsed, new: &Parsed) -> Option<Vec<Assumption>> {
    let mut comparison = Comparison::new(Some(names), old, std::slice::from_ref(&new.tree));
    let is_same = comparison.attributes(&old.attributes, &new.attributes)
        && comparison.same(&old.tree, &new.tree);
    is_same.then_some(comparison.assumptions)
}

/// Tells whether an item is a benchmark, or a helper of one in Go, that checks nothing.
///
/// Such an item has no expected value, unless a test measures it with `testing.Benchmark`.
fn only_measures_speed(names: &Names, old: &Parsed) -> bool {
    let head = old.item.tokens.iter().take_while(|token| !token.is("{"));
    let mut parameters = head.flat_map(|group| group.children.windows(3));
    let mut attributes = old.item.attributes.iter();
    let is_benchmark = match old.item.language {
        Language::Go => parameters.any(|part| part[0].is("testing") && part[2].is("B")),
        Language::Rust => attributes.any(|words| matches!(&words[..], [only] if only.is("bench"))),
        _ => false,
    };
    is_benchmark
        && old.item.role == Role::Definition
        && !old.tree.walk().into_iter().any(is_assertion)
        && !names.old.used.contains(".Benchmark")
}

/// Tells whether an item is a helper that has gone together with every use of it.
fn is_unused_helper(names: &Names, item: &Item) -> bool {
    let uses = |new: &Parsed| {
        new.tree
            .walk()
            .iter()
            .any(|node: &&Node| node.text.trim_end_matches('!') == item.name)
    };
    let has_type = item.receiver.as_ref().is_some_and(|owner| {
        names.new.helpers.contains(owner) || !names.old.helpers.contains(owner)
    });
    // Tests in files that are not at hand can still name a helper, and would now get another one.
    let is_replaced = names.new.helpers.contains(&item.name);
    item.role == Role::Definition
        && !acts_on_other_tests(item)
        && !has_type
        && !is_replaced
        && !names.new.suite.iter().any(uses)
}

/// Tells whether an item has an effect on tests that do not name it.
fn acts_on_other_tests(item: &Item) -> bool {
    let is_hook_attribute = |token: &&Token| {
        token.is_any(&["autouse", "ctor"])
            || token.text.starts_with("Before")
            || token.text.starts_with("After")
    };
    match item.role {
        // In Rust, such a statement is a macro that generates tests.
        Role::Statement => item.language != Language::Rust && !item.name.is_empty(),
        Role::Definition => {
            (is_in(words::HOOKS, &item.name) && item.receiver.is_none() && item.name != "_")
                || item.name.starts_with("pytest_")
                || item
                    .attributes
                    .iter()
                    .any(|attribute| flatten(attribute).iter().any(is_hook_attribute))
        }
        Role::Test | Role::Doctest | Role::Import => false,
    }
}

/// Tells whether a Go package has lost an exported name to its tests. Its other test files then get
/// that copy without any edit.
fn replaces_go_code(names: &Names, item: &Item) -> bool {
    item.language == Language::Go
        && item.role == Role::Definition
        && item.name.starts_with(char::is_uppercase)
        && names.old.signatures.contains_key(&item.name)
        && !names.new.signatures.contains_key(&item.name)
        && !names.old.helpers.contains(&item.name)
}

/// Tells whether an import gives a new meaning to an assertion, or to a name that the old tests use.
fn redefines_name(names: &Names, import: &Item) -> bool {
    let old: Vec<&Token> = names
        .old
        .imports
        .iter()
        .flat_map(|old| flatten(&old.tokens))
        .collect();
    let is_old_pair = |pair: &[&Token]| {
        old.windows(pair.len())
            .any(|old| old.iter().zip(pair).all(|(old, new)| old.text == new.text))
    };
    let is_used = |name: &str| {
        [name.to_owned(), format!(".{name}"), format!(".{name}!")]
            .iter()
            .any(|key| names.old.used.contains(key))
    };
    let all = flatten(&import.tokens);
    let is_from_library = |token: &&Token| is_in(words::ASSERTION_LIBRARIES, &token.text);
    let is_alias = |found: &[&Token]| {
        found[1].is("as") && !found[2].is("_") && is_used(&found[2].text) && !is_old_pair(found)
    };
    let is_own_assertion = |token: &&Token| {
        let name = token.text.rsplit('/').next().unwrap_or_default();
        let is_standard = match import.language {
            Language::Go if token.kind == tokens::Kind::Text => is_from_library(token),
            Language::Go => false,
            _ => all.iter().any(is_from_library),
        };
        words::is_assertion(name)
            && is_used(name)
            && !is_standard
            && !names.old.helpers.contains(name)
            && !is_imported_alike(names, import, token)
    };
    all.windows(3).any(is_alias) || all.iter().any(is_own_assertion)
}

/// Tells whether the old suite imported a name from the same place.
fn is_imported_alike(names: &Names, import: &Item, name: &Token) -> bool {
    let source = |item: &Item| {
        item.tokens
            .get(1)
            .filter(|_| item.language != Language::Go)
            .map(|token| token.text.clone())
    };
    names.old.imports.iter().any(|old| {
        source(old) == source(import)
            && flatten(&old.tokens)
                .iter()
                .any(|token| token.text == name.text)
    })
}

/// Returns the files other than source that differ. New or moved test data changes no old test.
fn changed_data<'a>(names: &'a Names) -> impl Iterator<Item = &'a SourceFile> {
    let (old, new) = (&names.old.data, &names.new.data);
    let is_test_data = |file: &SourceFile| {
        let name = file.path.rsplit('/').next().unwrap_or_default();
        let is_in_data_folder = file
            .path
            .split('/')
            .any(|part| is_in("testdata fixtures snapshots __snapshots__", part));
        is_in_data_folder
            || (crate::is_test(&file.path)
                && Language::of(name).is_none()
                && !crate::is_config_file(name)
                && !crate::is_script_file(name))
    };
    let is_kept = move |file: &SourceFile| match new.iter().find(|other| other.path == file.path) {
        Some(other) => other.text == file.text,
        None => {
            is_test_data(file)
                && new
                    .iter()
                    .any(|other| other.text == file.text && !old.contains(other))
        }
    };
    let edited = old.iter().filter(move |file| !is_kept(file));
    let added = new.iter().filter(move |file| {
        !old.iter().any(|other| other.path == file.path) && !is_test_data(file)
    });
    edited.chain(added).copied()
}

fn file_id(file: &SourceFile) -> TestId {
    TestId {
        name: file.path.clone(),
        file: Some(file.path.clone()),
    }
}
