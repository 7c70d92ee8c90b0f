//! Finds out how a Rust file is declared as a module.

use super::items::{self, Item};
use crate::suite::paths;
use crate::suite::tree::Tree;
use crate::test_text::tokens::{Kind, Language, tokenize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declaration {
    /// The file, or a module around it, is declared under `#[cfg(test)]`.
    ForTests,
    Always,
    Missing,
}

pub fn declaration(tree: Tree, path: &str) -> Declaration {
    let mut result = Declaration::Missing;
    let mut module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let mut is_innermost = true;
    for folder in paths::ancestors(module) {
        let parents = [
            format!("{folder}.rs"),
            paths::child(folder, "mod.rs"),
            paths::child(folder, "lib.rs"),
            paths::child(folder, "main.rs"),
        ];
        for parent in parents.iter().filter(|parent| *parent != path) {
            let text = tree.text(parent).unwrap_or_default();
            let name = paths::file_name(module);
            if !text.contains(name) {
                continue;
            }
            let tokens = tokenize(&text, Language::Rust).unwrap_or_default();
            let items = items::parse(&tokens);
            let declarations: Vec<&Item> = items
                .iter()
                .filter(|item| {
                    item.is("mod") && (item.name() == name || has_path(item, parent, path))
                })
                .collect();
            if !declarations.is_empty() && declarations.iter().all(|item| item.has_test_condition())
            {
                return Declaration::ForTests;
            } else if !declarations.is_empty() && is_innermost {
                result = Declaration::Always;
            }
        }
        if tree.has(&paths::child(folder, "Cargo.toml")) {
            break;
        }
        (module, is_innermost) = (folder, false);
    }
    result
}

/// Tells whether a declaration in `parent` names `path` with `#[path = "…"]`.
fn has_path(item: &Item, parent: &str, path: &str) -> bool {
    item.attributes().any(|attribute| match attribute {
        [name, _, file] if name.is("path") && file.kind == Kind::Text => {
            paths::join(paths::folder(parent), &file.text).is_some_and(|file| file == path)
        }
        _ => false,
    })
}
