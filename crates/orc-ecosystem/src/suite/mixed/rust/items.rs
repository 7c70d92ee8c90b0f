//! Splits Rust source into items, and tells which of them exist only for tests.

use std::ops::Range;

use crate::suite::paths;
use crate::test_text::tokens::{Kind, Token, flatten};

/// The last words of the paths of attributes that make a function a test.
const TEST_ATTRIBUTES: &[&str] = &[
    "test",
    "bench",
    "rstest",
    "test_case",
    "test_matrix",
    "quickcheck",
    "proptest",
    "wasm_bindgen_test",
    "fixture",
];

/// A macro or an import with one of these names would change what the tests' assertions do.
const ASSERTIONS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "assert_matches",
    "matches",
    "panic",
];

/// An item with its attributes and doc comments. The inner ones of a module make an item of their own.
pub struct Item<'a> {
    pub tokens: &'a [Token],
    /// The tokens after the attributes and the visibility, from the keyword on.
    pub definition: &'a [Token],
    /// The kind and the name, by which the two versions of an item are paired.
    pub key: String,
}

pub const INNER_KEY: &str = "!";

pub fn parse(tokens: &[Token]) -> Vec<Item<'_>> {
    let inner_length = attributes_length(tokens, true);
    let (inner, mut rest) = tokens.split_at(inner_length);
    let mut items = vec![Item {
        tokens: inner,
        definition: &[],
        key: INNER_KEY.to_owned(),
    }];
    while !rest.is_empty() {
        let attributes = attributes_length(rest, false);
        let start = attributes + modifiers_length(&rest[attributes..]);
        let end = start + definition_length(&rest[start..]);
        let definition = &rest[start..end];
        items.push(Item {
            tokens: &rest[..end],
            definition,
            key: key_of(definition),
        });
        rest = &rest[end..];
    }
    items
}

fn attributes_length(tokens: &[Token], only_inner: bool) -> usize {
    let mut length = 0;
    loop {
        length += match &tokens[length..] {
            [doc, ..]
                if doc.kind == Kind::Doc && (!only_inner || doc.text[2..].starts_with('!')) =>
            {
                1
            }
            [hash, bang, group, ..] if hash.is("#") && bang.is("!") && group.is("[") => 3,
            [hash, group, ..] if hash.is("#") && group.is("[") && !only_inner => 2,
            _ => return length,
        };
    }
}

fn modifiers_length(tokens: &[Token]) -> usize {
    let is_modifier = |at: usize| {
        let precedes_function = tokens
            .get(at + 1)
            .is_some_and(|next| next.is_any(&["fn", "unsafe", "async", "extern"]));
        let token = &tokens[at];
        token.is_any(&["pub", "(", "unsafe", "async", "extern"])
            || token.kind == Kind::Text
            || (token.is("const") && precedes_function)
    };
    (0..tokens.len())
        .find(|at| !is_modifier(*at))
        .unwrap_or(tokens.len())
}

fn definition_length(tokens: &[Token]) -> usize {
    let needs_semicolon = tokens
        .first()
        .is_some_and(|keyword| keyword.is_any(&["use", "const", "static", "type"]));
    let is_last = |at: usize| {
        let goes_on = tokens
            .get(at + 1)
            .is_some_and(|next| next.is_any(&[">", ",", ";"]));
        tokens[at].is(";") || (tokens[at].is("{") && !needs_semicolon && !goes_on)
    };
    (0..tokens.len())
        .find(|at| is_last(*at))
        .map_or(tokens.len(), |last| last + 1)
}

fn key_of(definition: &[Token]) -> String {
    match definition {
        [keyword, ..] if keyword.is("use") => "use".to_owned(),
        [keyword, rest @ ..] if keyword.is("impl") => {
            // Generic parameters and bounds change without making it another block.
            let mut key = "impl".to_owned();
            let mut depth = 0;
            for token in rest.iter().take_while(|token| !token.is("where")) {
                depth += i32::from(token.is("<")) - i32::from(token.is(">"));
                if depth == 0 && token.kind == Kind::Word {
                    key += &format!(" {}", token.text);
                }
            }
            key
        }
        _ => {
            let words = definition
                .iter()
                .take(3)
                .filter(|token| token.kind == Kind::Word && !token.is("mut"));
            words
                .take(2)
                .map(|word| word.text.as_str())
                .collect::<Vec<_>>()
                .join(" ")
        }
    }
}

impl<'a> Item<'a> {
    /// Returns the item's place in the text. It must have tokens.
    pub fn range(&self) -> Range<usize> {
        self.tokens[0].start..self.tokens[self.tokens.len() - 1].end
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.definition
            .first()
            .is_some_and(|first| first.is(keyword))
    }

    pub fn name(&self) -> &str {
        self.key.rsplit(' ').next().unwrap_or_default()
    }

    /// Returns the tokens before the definition.
    pub fn prefix(&self) -> &'a [Token] {
        &self.tokens[..self.tokens.len() - self.definition.len()]
    }

    /// Returns the inside of each attribute.
    pub fn attributes(&self) -> impl Iterator<Item = &'a [Token]> {
        self.prefix()
            .iter()
            .filter(|token| token.is("["))
            .map(|group| &group.children[..])
    }

    /// Returns the braces of an item that holds other items.
    pub fn body(&self) -> Option<&'a Token> {
        let holds_items = self.is("mod") || self.is("impl") || self.is("trait");
        self.definition
            .last()
            .filter(|last| holds_items && last.is("{"))
    }

    pub fn has_test_condition(&self) -> bool {
        self.attributes().any(|attribute| match attribute {
            [cfg, arguments] => cfg.is("cfg") && requires_test(&arguments.children),
            _ => false,
        })
    }

    pub fn is_for_tests(&self) -> bool {
        if self.key == INNER_KEY {
            return false;
        }
        if self.has_test_condition() || self.attributes().any(is_test_attribute) {
            return true;
        }
        let contains_test = || {
            flatten(self.definition).iter().any(|token| {
                token.is("[")
                    && is_test_attribute(&token.children)
                    && token.children[0].text != "fixture"
            })
        };
        if self.is("mod") {
            let has_inner_condition = self
                .body()
                .is_some_and(|body| parse(&body.children)[0].has_test_condition());
            return has_inner_condition
                || (paths::has_word(self.name(), &["test", "tests"]) && contains_test());
        }
        if self.is("use") {
            return self
                .definition
                .windows(2)
                .any(|pair| pair[0].is("as") && pair[1].is_any(ASSERTIONS));
        }
        if self.is("macro_rules") {
            let is_exported = self.attributes().any(|attribute| {
                attribute
                    .first()
                    .is_some_and(|name| name.is("macro_export"))
            });
            return ASSERTIONS.contains(&self.name()) || (contains_test() && !is_exported);
        }
        let is_macro_call = !self.is("fn")
            && !self.is("impl")
            && self.definition.iter().take(4).any(|token| token.is("!"));
        is_macro_call
            && (paths::has_word(&self.key, &["test", "tests", "proptest", "quickcheck"])
                || contains_test())
    }

    /// Returns the tokens as text that does not depend on their layout.
    pub fn words(&self) -> Vec<(&'a str, usize)> {
        flatten(self.tokens)
            .into_iter()
            .map(|token| (token.text.as_str(), token.children.len()))
            .collect()
    }
}

fn is_test_attribute(attribute: &[Token]) -> bool {
    if let [name, arguments] = attribute
        && name.is("cfg_attr")
    {
        return arguments
            .children
            .split(|token| token.is(","))
            .skip(1)
            .any(is_test_attribute);
    }
    let path = attribute
        .iter()
        .take_while(|token| token.kind == Kind::Word || token.is("::"));
    path.last().is_some_and(|last| last.is_any(TEST_ATTRIBUTES))
}

/// Tells whether a `cfg` predicate is false in every build that is not for tests.
fn requires_test(predicate: &[Token]) -> bool {
    let parts = |group: &'_ Token| -> Vec<bool> {
        group
            .children
            .split(|token| token.is(","))
            .filter(|part| !part.is_empty())
            .map(requires_test)
            .collect()
    };
    match predicate {
        [name]
        | [
            name,
            Token {
                kind: Kind::Symbol, ..
            },
        ] => name.is_any(&["test", "doctest"]),
        [all, group] if all.is("all") => parts(group).contains(&true),
        [any, group] if any.is("any") => {
            parts(group).contains(&true) && !parts(group).contains(&false)
        }
        _ => false,
    }
}
