//! Takes Rust's `use` declarations apart, so that old tests still find the names that they use.

use super::items::Item;
use crate::test_text::tokens::{Kind, Token, flatten};

/// One name that a `use` brings into scope.
pub struct Import {
    /// What would follow `use` if the name were imported alone.
    pub path: String,
    pub name: String,
}

impl Import {
    pub fn for_tests(&self) -> String {
        format!("#[cfg(test)]\n#[allow(unused_imports)]\nuse {};", self.path)
    }

    pub fn is_from_standard_library(&self) -> bool {
        ["std::", "core::", "alloc::"]
            .iter()
            .any(|library| self.path.starts_with(library))
    }
}

pub fn of_item(item: &Item) -> Vec<Import> {
    match item.definition {
        [keyword, tree @ .., _] if keyword.is("use") => of_tree("", tree),
        _ => Vec::new(),
    }
}

fn of_tree(prefix: &str, tree: &[Token]) -> Vec<Import> {
    let text = |tokens: &[Token]| -> String {
        tokens
            .iter()
            .map(|token| if token.is("as") { " as " } else { &token.text })
            .collect()
    };
    match tree {
        [] => Vec::new(),
        [start @ .., group] if group.is("{") => {
            let prefix = format!("{prefix}{}", text(start));
            group
                .children
                .split(|token| token.is(","))
                .flat_map(|part| of_tree(&prefix, part))
                .collect()
        }
        _ => {
            let path = format!("{prefix}{}", text(tree)).replace("::self", "");
            let name = path
                .rsplit([':', ' '])
                .next()
                .unwrap_or_default()
                .to_owned();
            vec![Import { path, name }]
        }
    }
}

/// Tells whether one of the items imports or defines `name`.
pub fn provide(items: &[&Item], name: &str) -> bool {
    let defines = |item: &Item| item.name() == name && !item.is("impl");
    !matches!(name, "*" | "_")
        && items
            .iter()
            .any(|item| defines(item) || of_item(item).iter().any(|import| import.name == name))
}

/// Tells whether one of the items uses `name` without a path before it.
pub fn mention(items: &[&Item], name: &str) -> bool {
    let is_use = |pair: &[&Token]| {
        pair[1].kind == Kind::Word && pair[1].text == name && !pair[0].is_any(&["::", "."])
    };
    items
        .iter()
        .any(|item| flatten(item.tokens).windows(2).any(is_use))
}
