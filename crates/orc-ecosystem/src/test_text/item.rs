//! A source file, and one test, helper or import in it.

use std::ops::Range;

use orc_model::test_results::TestId;

use super::tokens::{Language, Token};

/// A file of the suite, on one side of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    Doctest,
    /// A function, constant or type, which has an effect where its name is used.
    Definition,
    Import,
    /// Anything else, such as a hook or a macro that generates tests.
    Statement,
}

#[derive(Clone, Debug)]
pub struct Item<'a> {
    pub file: &'a SourceFile,
    pub language: Language,
    pub role: Role,
    /// The names of the modules, classes or `describe` blocks around the item.
    pub scope: Vec<String>,
    pub name: String,
    /// The type that the item is a method of, in Rust and Go.
    pub receiver: Option<String>,
    /// The attributes and decorators of the item and of what surrounds it.
    pub attributes: Vec<Vec<Token>>,
    pub tokens: Vec<Token>,
    /// The item's bytes in the file.
    pub span: Range<usize>,
    /// Whether the item is Rust that is only compiled for tests.
    pub is_marked_for_tests: bool,
}

impl Item<'_> {
    pub fn is_test(&self) -> bool {
        matches!(self.role, Role::Test | Role::Doctest)
    }

    /// Tells whether both items have the same name in the same scope of the same file.
    pub fn has_place_of(&self, other: &Item) -> bool {
        self.name == other.name
            && self.scope == other.scope
            && self.receiver == other.receiver
            && self.role == other.role
            && self.file.path == other.file.path
    }

    pub fn id(&self) -> TestId {
        let path = &self.file.path;
        let parts = [&self.scope[..], std::slice::from_ref(&self.name)].concat();
        let name = match self.language {
            _ if self.role == Role::Doctest => format!("{path} - {}", parts.join("::")),
            Language::Rust | Language::Python => parts.join("::"),
            Language::JavaScript => parts.join(" > "),
            Language::Go | Language::Java | Language::Kotlin => parts.join("."),
        };
        TestId {
            name: name.trim_end_matches([' ', '-']).to_owned(),
            file: Some(path.clone()),
        }
    }
}
