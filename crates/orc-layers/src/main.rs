//! Holds the layers that `docs/architecture.md` describes: `cargo run -p orc-layers`, from the top of the repo.
//!
//! It fails if a crate or a module of the engine uses one that is not below it, or if files import each other in a
//! circle.

#![allow(clippy::print_stderr)]

mod imports;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::process::ExitCode;

use crate::imports::{Imports, ModulePath};

/// From the top down, each crate with those that it may use.
const CRATES: &[(&str, &[&str])] = &[
    ("cli", &["serve", "engine", "exec", "sys", "model"]),
    ("serve", &["engine", "sys", "model"]),
    (
        "engine",
        &["exec", "git", "store", "forge", "sys", "ecosystem", "model"],
    ),
    ("exec", &["git", "sys", "ecosystem", "model"]),
    ("git", &["sys", "ecosystem", "model"]),
    ("store", &["sys", "model"]),
    ("forge", &["sys", "model"]),
    ("sys", &["ecosystem", "model"]),
    ("ecosystem", &["model"]),
    ("model", &[]),
];

/// From the top down. Each may use those after it.
const ENGINE_MODULES: &[&str] = &[
    "ops",
    "scheduler",
    "report",
    "recovery",
    "flows",
    "task",
    "gate",
    "pulls",
    "screening",
    "proof",
    "evidence",
    "blame",
    "verify",
    "agents",
    "runners",
    "tracker",
    "views",
    "targets",
    "denials",
    "workspace",
];

fn main() -> ExitCode {
    let mut faults = Vec::new();
    for (name, allowed) in CRATES {
        let folder = Path::new("crates").join(format!("orc-{name}"));
        let mut found = forbidden_crates(&folder, allowed);
        let imports = imports::of_crate(&folder.join("src"));
        found.extend(circles(&imports));
        if *name == "engine" {
            found.extend(upward_imports(&imports, ENGINE_MODULES));
        }
        faults.extend(
            found
                .into_iter()
                .map(|fault| format!("orc-{name}: {fault}")),
        );
    }
    for fault in &faults {
        eprintln!("{fault}");
    }
    if faults.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn forbidden_crates(folder: &Path, allowed: &[&str]) -> Vec<String> {
    let manifest = std::fs::read_to_string(folder.join("Cargo.toml"))
        .expect("run this at the top of the repo");
    let manifest: toml::Table = manifest.parse().expect("a manifest is TOML");
    let dependencies = manifest["dependencies"]
        .as_table()
        .expect("a crate has dependencies");
    let own = dependencies
        .keys()
        .filter_map(|name| name.strip_prefix("orc-"));
    own.filter(|name| !allowed.contains(name))
        .map(|name| format!("it must not depend on orc-{name}"))
        .collect()
}

fn upward_imports(imports: &Imports, order: &[&str]) -> Vec<String> {
    let layer = |module: &ModulePath| {
        order
            .iter()
            .position(|name| module.first().is_some_and(|top| top == name))
    };
    let mut faults = Vec::new();
    for (module, used) in imports {
        if module.len() == 1 && layer(module).is_none() {
            faults.push(format!(
                "the module `{}` has no place in the order of layers",
                module[0]
            ));
        }
        for other in used {
            if layer(module)
                .zip(layer(other))
                .is_some_and(|(own, theirs)| theirs < own)
            {
                faults.push(format!(
                    "`{}` uses `{}`, which is above it",
                    name(module),
                    name(other)
                ));
            }
        }
    }
    faults
}

/// Describes the shortest circle through each module that is not in a circle described before.
fn circles(imports: &Imports) -> Vec<String> {
    let mut described = BTreeSet::new();
    let mut faults = Vec::new();
    for module in imports.keys() {
        if !described.contains(module)
            && let Some(circle) = shortest_circle(imports, module)
        {
            let names: Vec<_> = circle.iter().copied().chain([module]).map(name).collect();
            faults.push(format!(
                "these import each other in a circle: {}",
                names.join(" -> ")
            ));
            described.extend(circle);
        }
    }
    faults
}

fn shortest_circle<'a>(imports: &'a Imports, start: &'a ModulePath) -> Option<Vec<&'a ModulePath>> {
    let mut routes = BTreeMap::from([(start, vec![start])]);
    let mut queue = VecDeque::from([start]);
    while let Some(module) = queue.pop_front() {
        let route = routes[module].clone();
        for next in &imports[module] {
            if next == start {
                return Some(route);
            }
            if !routes.contains_key(next) {
                routes.insert(next, [&route[..], &[next]].concat());
                queue.push_back(next);
            }
        }
    }
    None
}

fn name(module: &ModulePath) -> String {
    if module.is_empty() {
        "the crate's root".into()
    } else {
        module.join("::")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn imports_of(files: &[(&str, &str)]) -> Imports {
        let folder = tempfile::tempdir().unwrap();
        for (path, source) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, source).unwrap();
        }
        imports::of_crate(folder.path())
    }

    #[test]
    fn a_circle_is_found_through_a_reexport() {
        let imports = imports_of(&[
            ("lib.rs", "mod gate; mod task;"),
            ("gate/mod.rs", "mod queue; pub use self::queue::land;"),
            ("gate/queue.rs", "pub fn land() { crate::task::run() }"),
            ("task.rs", "use crate::gate; pub fn run() { gate::land() }"),
        ]);
        assert_eq!(
            circles(&imports),
            ["these import each other in a circle: gate::queue -> task -> gate::queue"]
        );
        assert_eq!(
            upward_imports(&imports, &["task", "gate"]),
            ["`gate::queue` uses `task`, which is above it"]
        );
    }

    #[test]
    fn a_parent_that_only_reexports_is_in_no_circle() {
        let imports = imports_of(&[
            (
                "lib.rs",
                "mod lock; mod queue; pub use self::lock::Lock; pub use self::queue::land;",
            ),
            ("lock.rs", "pub struct Lock;"),
            ("queue.rs", "use crate::Lock; pub fn land(_: Lock) {}"),
        ]);
        assert_eq!(circles(&imports), [""; 0]);
    }
}
