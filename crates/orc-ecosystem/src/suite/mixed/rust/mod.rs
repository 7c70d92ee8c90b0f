//! The tests inside Rust's source files: `#[cfg(test)]` and `#[test]` items, and doctests.

pub mod docs;
mod imports;
mod items;
pub mod modules;

use std::collections::BTreeSet;

use self::items::{INNER_KEY, Item};
use super::mix::{Mix, Replacements};
use crate::suite::paths;
use crate::suite::tree::Sides;
use crate::test_text::tokens::{Kind, Language, Token, flatten, tokenize};

/// The places where code asks whether it is being tested, each as an item's key and a predicate.
pub type Conditions = BTreeSet<(String, String)>;

/// Returns the conditions on the suite's side. Code that has only moved to another file keeps them.
pub fn conditions_in_changed_files(sides: Sides) -> Conditions {
    fn collect(tokens: &[Token], found: &mut Conditions) {
        for item in items::parse(tokens) {
            found.extend(
                conditions(&item)
                    .into_iter()
                    .map(|predicate| (item.key.clone(), text_of(predicate))),
            );
            if let Some(body) = item.body() {
                collect(&body.children, found);
            }
        }
    }
    let mut found = Conditions::new();
    for path in sides
        .changed
        .iter()
        .filter(|path| paths::extension(path) == "rs")
    {
        let tokens = tokenize(&sides.suite.text(path).unwrap_or_default(), Language::Rust);
        collect(&tokens.unwrap_or_default(), &mut found);
    }
    found
}

pub fn mix(sides: Sides, path: &str, known: &Conditions) -> Mix {
    // `x.rs` and `x/mod.rs` are the same module.
    let other_path = match path.strip_suffix("/mod.rs") {
        Some(module) => format!("{module}.rs"),
        None => format!("{}/mod.rs", path.trim_end_matches(".rs")),
    };
    if !sides.code.has(path) && sides.is_added(&other_path) {
        return Mix::Code;
    }
    let has_moved = sides.is_added(path) && !sides.code.has(&other_path);
    let suite = sides
        .suite
        .text(if has_moved && sides.suite.has(&other_path) {
            &other_path
        } else {
            path
        })
        .unwrap_or_default();
    let code = sides.code.text(path).unwrap_or_default();

    let (Some(old), Some(new)) = (
        tokenize(&suite, Language::Rust),
        tokenize(&code, Language::Rust),
    ) else {
        let may_have_tests = suite.contains("test") || suite.contains("```");
        return if may_have_tests {
            Mix::Unreadable
        } else {
            Mix::Code
        };
    };
    let is_all_tests = |tokens: &[Token]| items::parse(tokens)[0].has_test_condition();
    if is_all_tests(&old) {
        return Mix::Suite;
    }
    if !sides.code.has(path) {
        return if has_tests(&old) || docs::has_examples(&old) {
            Mix::Gone
        } else {
            Mix::Code
        };
    }
    if is_all_tests(&new) && !sides.suite.has(path) {
        return Mix::Both(String::new());
    }

    let mut merge = Merge {
        suite: &suite,
        code: &code,
        known,
        replacements: Replacements::default(),
        imports: Vec::new(),
        is_complete: true,
    };
    merge.module(&old, &new, code.len());
    merge.is_complete &= docs::restore((&suite, &old), (&code, &new), &mut merge.replacements);
    merge.finish()
}

fn has_tests(tokens: &[Token]) -> bool {
    let has_inner_tests = |item: &Item| item.body().is_some_and(|body| has_tests(&body.children));
    items::parse(tokens)
        .iter()
        .any(|item| item.is_for_tests() || has_inner_tests(item))
}

/// Returns the predicates in an item that mention `test`, other than in the items that it holds.
fn conditions<'a>(item: &Item<'a>) -> Vec<&'a Token> {
    let tokens = flatten(if item.body().is_some() {
        item.prefix()
    } else {
        item.tokens
    });
    let mut found = Vec::new();
    for (at, name) in tokens.iter().enumerate() {
        let Some(predicate) = tokens[at + 1..]
            .iter()
            .find(|token| !token.is("!"))
            .filter(|token| token.kind == Kind::Group)
        else {
            continue;
        };
        let has = |words: &[&str]| {
            flatten(&predicate.children)
                .iter()
                .any(|token| token.is_any(words))
        };
        // Other uses of `cfg_attr`, such as for a `derive`, cannot swap the code under test.
        if (name.is("cfg") || (name.is("cfg_attr") && has(&["path", "cfg", "no_main"])))
            && has(&["test"])
        {
            found.push(*predicate);
        }
    }
    found
}

fn text_of(group: &Token) -> String {
    flatten(&group.children)
        .iter()
        .map(|token| token.text.as_str())
        .collect()
}

struct Merge<'a> {
    suite: &'a str,
    code: &'a str,
    known: &'a Conditions,
    replacements: Replacements,
    /// The imports that the old tests need, each with the place for it.
    imports: Vec<(usize, String)>,
    is_complete: bool,
}

impl Merge<'_> {
    fn finish(mut self) -> Mix {
        let tests_differ = !self.replacements.is_empty();
        for (at, import) in self.imports {
            self.replacements.insert(at, format!("\n{import}\n"));
        }
        let text = self.replacements.apply(self.code);
        if !self.is_complete {
            Mix::Incomplete(text)
        } else if tests_differ {
            Mix::Both(text)
        } else if text != self.code {
            Mix::Support(text)
        } else {
            Mix::Code
        }
    }

    /// Gives a file or a block, which ends at `end`, the suite's test items.
    fn module(&mut self, old: &[Token], new: &[Token], end: usize) {
        let (old, new) = (items::parse(old), items::parse(new));
        let (old_tests, old_code): (Vec<&Item>, Vec<&Item>) =
            old.iter().partition(|item| item.is_for_tests());
        // Code that only the tests still use may have been put under `#[cfg(test)]`.
        let has_key =
            |items: &[&Item], item: &Item| items.iter().any(|other| other.key == item.key);
        let is_former_code = |item: &Item| {
            let is_only_one = new.iter().filter(|other| other.key == item.key).count() == 1;
            is_only_one
                && is_unique(item)
                && !(item.is("mod") && item.body().is_some())
                && has_key(&old_code, item)
                && !has_key(&old_tests, item)
        };
        let (new_tests, new_code): (Vec<&Item>, Vec<&Item>) = new
            .iter()
            .partition(|item| item.is_for_tests() && !is_former_code(item));

        let tests_differ = !old_tests
            .iter()
            .map(|item| item.words())
            .eq(new_tests.iter().map(|item| item.words()));
        if tests_differ {
            self.replace_tests(&old_tests, &new_tests, &new_code, end);
        }
        self.restore_imports(&old_tests, &old_code, &new_code, tests_differ, end);

        let mut old_blocks: Vec<&Item> = old_code
            .iter()
            .copied()
            .filter(|item| item.body().is_some())
            .collect();
        for item in new_code.into_iter().filter(|item| !item.is_for_tests()) {
            if is_unique(item)
                && has_key(&old_tests, item)
                && !has_key(&old_code, item)
                && conditions(item).is_empty()
            {
                // The item was for tests only and is now code too, so each build gets one of the two.
                self.replacements
                    .insert(item.range().start, "#[cfg(not(test))]\n");
                continue;
            }
            self.disable_new_conditions(item);
            if let Some(body) = item.body() {
                let counterpart = old_blocks
                    .iter()
                    .position(|old| old.key == item.key)
                    .and_then(|index| old_blocks.remove(index).body());
                self.module(
                    counterpart.map_or(&[], |old| &old.children),
                    &body.children,
                    body.end - 1,
                );
            }
        }
        self.is_complete &= !old_blocks
            .iter()
            .filter_map(|item| item.body())
            .any(|body| has_tests(&body.children));
    }

    fn replace_tests(&mut self, old: &[&Item], new: &[&Item], new_code: &[&Item], end: usize) {
        let mut new = new.to_vec();
        // An item with no counterpart goes before the next that has one, because the order of macros matters.
        let mut pending = Vec::new();
        for item in old {
            pending.push(self.text_of_test(item, new_code));
            if let Some(index) = new.iter().position(|other| other.key == item.key) {
                self.replacements.replace(
                    new.remove(index).range(),
                    std::mem::take(&mut pending).join("\n\n"),
                );
            }
        }
        for item in new {
            self.replacements.remove(self.code, item.range());
        }
        for text in pending {
            self.replacements.insert(end, format!("\n{text}\n"));
        }
    }

    /// Returns the text of an old test item, without the imports that the code now has itself.
    fn text_of_test(&self, item: &Item, new_code: &[&Item]) -> String {
        let unconditional: Vec<&Item> = new_code
            .iter()
            .copied()
            .filter(|item| conditions(item).is_empty())
            .collect();
        let (provided, needed): (Vec<_>, Vec<_>) = imports::of_item(item)
            .into_iter()
            .partition(|import| imports::provide(&unconditional, &import.name));
        if provided.is_empty() {
            return self.suite[item.range()].to_owned();
        }
        needed
            .iter()
            .map(|import| import.for_tests() + "\n")
            .collect()
    }

    /// Keeps the imports that the code has dropped, which tests get through `use super::*`.
    fn restore_imports(
        &mut self,
        old_tests: &[&Item],
        old_code: &[&Item],
        new_code: &[&Item],
        tests_differ: bool,
        end: usize,
    ) {
        let has_test_file = old_tests
            .iter()
            .any(|item| item.is("mod") && item.body().is_none());
        if old_tests.is_empty() || (!tests_differ && !has_test_file) {
            return;
        }
        let unconditional = old_code
            .iter()
            .filter(|item| item.attributes().next().is_none());
        for import in unconditional.flat_map(|item| imports::of_item(item)) {
            let name = &import.name;
            // A trait is used without being named, and a path in the standard library cannot have gone.
            let is_needed = import.is_from_standard_library()
                || (tests_differ && imports::mention(old_tests, name));
            let is_taken = imports::provide(new_code, name)
                || imports::provide(old_tests, name)
                || imports::mention(new_code, name);
            if is_needed && !is_taken && !matches!(name.as_str(), "*" | "_") {
                self.imports.push((end, import.for_tests()));
            }
        }
    }

    /// Has new code behave as it does outside tests, so that the old tests run what will be shipped.
    fn disable_new_conditions(&mut self, item: &Item) {
        for predicate in conditions(item) {
            if !self.known.contains(&(item.key.clone(), text_of(predicate))) {
                for word in flatten(&predicate.children)
                    .into_iter()
                    .filter(|word| word.is("test"))
                {
                    self.replacements.replace(word.start..word.end, "any()");
                }
            }
        }
    }
}

/// Tells whether a module can have only one item with this key.
fn is_unique(item: &Item) -> bool {
    let is_named = [
        "fn", "mod", "struct", "enum", "const", "static", "type", "trait",
    ]
    .iter()
    .any(|keyword| item.is(keyword));
    item.key != INNER_KEY && (is_named || item.key.contains(" for "))
}
