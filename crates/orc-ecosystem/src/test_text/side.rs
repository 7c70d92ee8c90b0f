//! Gathers the parsed suite on one side of a change, and the names that it and the code use.

use std::collections::{BTreeMap, BTreeSet};

use orc_model::test_results::TestId;

use super::item::{Item, Role, SourceFile};
use super::outline;
use super::syntax::{Kind, Node, Parser};
use super::tokens::{self, Language, Token, flatten};
use super::vocabulary::{self as words, is_in};

/// An item of the suite with its syntax trees.
pub struct Parsed<'a> {
    pub item: Item<'a>,
    pub attributes: Vec<Node>,
    pub tree: Node,
}

#[derive(Default)]
pub struct Side<'a> {
    pub suite: Vec<Parsed<'a>>,
    pub imports: Vec<Item<'a>>,
    /// The files of the suite that are not source, or whose brackets do not pair up.
    pub data: Vec<&'a SourceFile>,
    /// What the suite uses, by [`key`].
    pub used: BTreeSet<String>,
    /// The suite's own functions, constants and types, and the fields of its structs.
    pub helpers: BTreeSet<String>,
    pub fields: BTreeSet<String>,
    /// The declarations in the code under test by name, each without its body.
    pub signatures: BTreeMap<String, BTreeSet<String>>,
    /// Every word in the code under test.
    pub code_words: BTreeSet<String>,
    /// The items of Rust code that are compiled differently for tests, by name.
    pub test_dependent: BTreeMap<String, TestId>,
}

impl<'a> Side<'a> {
    /// Reads the files of a suite. `mixed` names those of them that also hold code under test.
    pub fn read(suite: &'a [SourceFile], mixed: &BTreeSet<&str>) -> Self {
        let mut side = Self::default();
        for file in suite {
            let (Some(items), Some(language)) = (outline::read(file), Language::of(&file.path))
            else {
                side.data.push(file);
                continue;
            };
            let parser = parser(&items, language);
            for item in items {
                if mixed.contains(file.path.as_str()) && !item.is_marked_for_tests {
                    side.add_code_item(&item);
                } else if item.role == Role::Import {
                    side.imports.push(item);
                } else {
                    side.add_suite_item(item, &parser);
                }
            }
        }
        side
    }

    pub fn add_code(&mut self, files: &[SourceFile]) {
        for item in files.iter().filter_map(outline::read).flatten() {
            if !item.is_marked_for_tests {
                self.add_code_item(&item);
            }
        }
    }

    fn add_code_item(&mut self, item: &Item) {
        let all = flatten(&item.tokens).into_iter();
        let words = all.filter(|token| token.kind == tokens::Kind::Word);
        self.code_words.extend(words.map(|word| word.text.clone()));
        if differs_in_tests(item) {
            self.test_dependent.insert(item.name.clone(), item.id());
        }
        if item.role != Role::Definition {
            return;
        }
        let is_function = item.tokens.iter().any(|token| token.is("("));
        let end = item
            .tokens
            .iter()
            .position(|token| is_function && token.is_any(&["{", "="]));
        let head = flatten(&item.tokens[..end.unwrap_or(item.tokens.len())]);
        let parts = head
            .iter()
            .filter(|token| token.kind != tokens::Kind::Doc && !token.is(","));
        let parts: Vec<&str> = item
            .scope
            .iter()
            .chain(parts.map(|token| &token.text))
            .map(String::as_str)
            .collect();
        self.signatures
            .entry(item.name.clone())
            .or_default()
            .insert(parts.join(" "));
    }

    fn add_suite_item(&mut self, item: Item<'a>, parser: &Parser) {
        let tree = parser.item(&item.name, &item.tokens);
        let attributes: Vec<Node> = item
            .attributes
            .iter()
            .map(|tokens| parser.expression(tokens))
            .collect();
        for node in attributes.iter().chain([&tree]).flat_map(Node::walk) {
            self.used.extend(key(node));
            if node.kind == Kind::Entry && node.children.is_empty() {
                self.fields.insert(node.text.clone());
            }
        }
        if item.role == Role::Definition {
            self.helpers.insert(item.name.clone());
        }
        self.suite.push(Parsed {
            item,
            attributes,
            tree,
        });
    }
}

/// Tells whether an item of Rust code has `cfg!(test)` or the like inside, or is `#[cfg(not(test))]`.
fn differs_in_tests(item: &Item) -> bool {
    let has_word = |tokens: &[Token], word: &str| flatten(tokens).iter().any(|it| it.is(word));
    let mut inside = flatten(&item.tokens);
    inside.retain(|token| !token.is("!"));
    let is_condition = |pair: &[&Token]| pair[0].is("cfg") && has_word(&pair[1].children, "test");
    let is_left_out_of_tests = |attribute: &Vec<Token>| {
        ["cfg", "not", "test"]
            .iter()
            .all(|word| has_word(attribute, word))
    };
    item.language == Language::Rust
        && (inside.windows(2).any(is_condition) || item.attributes.iter().any(is_left_out_of_tests))
}

/// Returns the paths of Rust's source files that hold tests beside the code, on either side.
pub fn mixed_files<'a>(before: &'a [SourceFile], after: &'a [SourceFile]) -> BTreeSet<&'a str> {
    let is_mixed = |file: &&SourceFile| {
        // A module that is declared with `#[cfg(test)]` in another file has its tests at the top.
        let is_inline = |item: &Item| {
            item.is_marked_for_tests && (item.role != Role::Test || !item.scope.is_empty())
        };
        let is_top_test = |item: &Item| item.role == Role::Test && item.scope.is_empty();
        file.path.ends_with(".rs")
            && !crate::is_test(&file.path)
            && outline::read(file).is_some_and(|items| {
                let is_public =
                    |item: &Item| item.tokens.first().is_some_and(|first| first.is("pub"));
                let has_code = !items.iter().any(is_top_test) || items.iter().any(is_public);
                has_code
                    && items
                        .iter()
                        .any(|item| is_inline(item) || is_top_test(item))
            })
    };
    before
        .iter()
        .chain(after)
        .filter(is_mixed)
        .map(|file| file.path.as_str())
        .collect()
}

/// Returns what tells one name from another. `Foo::new` differs from `Bar::new`, and the function
/// `total` from the variable `total`.
pub fn key(node: &Node) -> Option<String> {
    match (node.kind, type_of(node)) {
        (Kind::Name, _) => Some(node.text.clone()),
        (Kind::Member, Some(owner)) => Some(format!("{}.{}", owner.text, node.text)),
        (Kind::Call | Kind::Member | Kind::Entry, _) => Some(format!(".{}", node.text)),
        _ => None,
    }
}

/// Returns the type before a name, as in `Foo::new`.
pub fn type_of(node: &Node) -> Option<&Node> {
    node.owner().filter(|owner| {
        owner.kind == Kind::Name
            && owner.text.starts_with(char::is_uppercase)
            && owner.text.contains(char::is_lowercase)
    })
}

fn parser(items: &[Item], language: Language) -> Parser {
    let mut parser = Parser {
        language,
        packages: BTreeSet::new(),
        iterated: BTreeSet::new(),
    };
    for item in items {
        let all = flatten(&item.tokens);
        for (at, token) in all.iter().enumerate() {
            let mut before = all[..at].iter().rev().filter(|token| !token.is("&"));
            let previous = before.next();
            if language == Language::Go
                && item.role == Role::Import
                && token.kind == tokens::Kind::Text
            {
                let alias =
                    previous.filter(|word| word.kind == tokens::Kind::Word && !word.is("import"));
                let name = alias.map_or(package_name(&token.text), |alias| &alias.text);
                if !is_in(words::STANDARD_PACKAGES, name) {
                    parser.packages.insert(name.to_owned());
                }
            } else if token.kind == tokens::Kind::Word
                && previous.is_some_and(|word| word.is_any(&["in", "of", "range"]))
            {
                parser.iterated.insert(token.text.clone());
            }
        }
    }
    parser
}

/// Returns the last part of a Go import path that is not a version.
fn package_name(path: &str) -> &str {
    let is_version = |part: &str| {
        part.strip_prefix('v')
            .is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    path.rsplit('/')
        .find(|part| !is_version(part))
        .unwrap_or(path)
}
