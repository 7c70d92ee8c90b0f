//! Reads a crate's source, and finds the files that each file uses.
//!
//! A name counts towards the file that defines it, so a `mod.rs` that only re-exports is part of no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// The path of a module from the root of its crate, such as `["gate", "queue"]`.
pub type ModulePath = Vec<String>;

/// For each module, the modules that it uses.
pub type Imports = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

#[derive(Default)]
struct Module {
    /// The modules that it declares, and that have files of their own.
    children: Vec<String>,
    /// Each name that a `use` brings in, with the path that it stands for.
    aliases: BTreeMap<String, Vec<String>>,
    /// Every path that its code mentions, and those that it imports for itself.
    paths: Vec<Vec<String>>,
}

pub fn of_crate(source: &Path) -> Imports {
    let root = ["lib.rs", "main.rs"].map(|name| source.join(name));
    let root = root
        .iter()
        .find(|file| file.exists())
        .expect("a crate has a root file");
    let mut modules = BTreeMap::new();
    read_module(root, source, Vec::new(), &mut modules);

    let mut imports = Imports::new();
    for (name, module) in &modules {
        let used = module
            .paths
            .iter()
            .filter_map(|path| defining_module(&modules, name, path));
        imports.insert(name.clone(), used.filter(|other| other != name).collect());
    }
    imports
}

fn read_module(
    file: &Path,
    folder: &Path,
    name: ModulePath,
    modules: &mut BTreeMap<ModulePath, Module>,
) {
    let text =
        std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let mut module = Module::default();
    module.visit_file(
        &syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())),
    );
    for child in &module.children {
        let mut file = folder.join(format!("{child}.rs"));
        if !file.exists() {
            file = folder.join(child).join("mod.rs");
        }
        read_module(
            &file,
            &folder.join(child),
            [&name[..], std::slice::from_ref(child)].concat(),
            modules,
        );
    }
    modules.insert(name, module);
}

/// Returns the module that defines what `path` names in the module `from`, if that is an item of this crate.
fn defining_module(
    modules: &BTreeMap<ModulePath, Module>,
    from: &ModulePath,
    path: &[String],
) -> Option<ModulePath> {
    let (first, rest) = path.split_first()?;
    let module = &modules[from];
    let mut next = from.clone();
    match first.as_str() {
        "crate" => next.clear(),
        "super" => next.truncate(from.len() - 1),
        "self" => {}
        // A function or a variable may have the name of a child module.
        _ if !rest.is_empty() && module.children.contains(first) => next.push(first.clone()),
        _ => {
            return match module.aliases.get(first) {
                // `use other::other` must not be followed for ever.
                Some(alias) if alias[0] == *first && !module.children.contains(first) => None,
                Some(alias) => defining_module(modules, from, &[alias, rest].concat()),
                None if module.children.contains(first) => None,
                None => Some(from.clone()),
            };
        }
    }
    defining_module(modules, &next, rest)
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &syn::UseTree, is_reexport: bool) {
        let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            syn::UseTree::Path(path) => {
                return self.add_use(&extended(&path.ident), &path.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(prefix, tree, is_reexport);
                }
                return;
            }
            syn::UseTree::Glob(_) => return self.paths.push([prefix, &["*".to_owned()]].concat()),
            syn::UseTree::Name(name) if name.ident == "self" => {
                (prefix[prefix.len() - 1].clone(), prefix.to_vec())
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), extended(&name.ident)),
            syn::UseTree::Rename(rename) => (rename.rename.to_string(), extended(&rename.ident)),
        };
        if !is_reexport {
            self.paths.push(path.clone());
        }
        self.aliases.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let is_for_tests = module.attrs.iter().any(|attribute| {
            matches!(&attribute.meta, syn::Meta::List(list) if list.tokens.to_string() == "test")
        });
        if module.content.is_none() && !is_for_tests {
            self.children.push(module.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let no_prefix = &[];
        let is_reexport = !matches!(item.vis, syn::Visibility::Inherited);
        self.add_use(no_prefix, &item.tree, is_reexport);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }
}
