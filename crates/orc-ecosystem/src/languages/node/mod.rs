//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

mod managers;
mod package;
mod scripts;
mod test_commands;
mod tools;
mod workspace;

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use self::managers::managers;
use self::package::{MANIFEST, Package};
use self::test_commands::test_commands;
use self::tools::{LINTERS, TYPE_CHECKERS};
use self::workspace::{covers, members};
use crate::ecosystem::Ecosystem;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Node",
    manifests: &[MANIFEST],
    detect,
    covers,
    dependency_files: &[
        "package.json",
        "*-lock.json",
        "*-lock.yaml",
        "bun.lockb",
        "npm-shrinkwrap.json",
    ],
    dependency_folders: &["node_modules"],
    default_cache: &["node_modules"],
    config_files: &["*.gyp"],
    script_files: &["package.json"],
    tests: &["__tests__", "*.test.*", "*.spec.*"],
    generated: &[
        "*.lockb",
        "*-lock.json",
        "*-lock.yaml",
        "npm-shrinkwrap.json",
        "__snapshots__",
        "__generated__",
        ".next",
        "*.min.js",
        "*.min.css",
        "*.map",
    ],
    leftovers: &[
        LeftoverRule::Folders(
            LeftoverKind::InstalledPackages,
            &["node_modules", "bower_components", ".pnpm-store"],
        ),
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &[".nyc_output", ".next", ".nuxt", ".turbo", ".parcel-cache"],
        ),
        LeftoverRule::Files(LeftoverKind::Log, &["{npm,pnpm,yarn}-{debug,error}.log*"]),
        LeftoverRule::Files(LeftoverKind::History, &[".node_repl_history"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &[".eslintcache", "*.tsbuildinfo"]),
    ],
};

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let package = Package(folder.json(MANIFEST));
    if !package.0.is_object() {
        return Vec::new();
    }
    let members = members(folder);
    let packages = || {
        std::iter::once(("", &package)).chain(members.iter().map(|(path, member)| (*path, member)))
    };
    let needs = folder.siblings(packages().flat_map(|(path, package)| package.local_paths(path)));
    let needs_install =
        !members.is_empty() || packages().any(|(_, package)| !package.dependencies().is_empty());

    let mut candidates = Vec::new();
    for manager in managers(folder, &package, &members) {
        let mut base = Candidate::using(folder, &[manager.program]);
        base.needs = needs.clone();
        if needs_install {
            base = base
                .with_setup(&manager.install)
                .keeping_warm(folder, "node_modules");
            for (path, _) in &members {
                base = base.keeping_warm(folder, &format!("{path}/node_modules"));
            }
        }
        let run = |name: &String| manager.run(&package, name);
        base.lints = package
            .static_checks(folder, "lint format prettier style", LINTERS)
            .iter()
            .map(run)
            .collect();
        base.type_checks = package
            .static_checks(folder, "typecheck type types typings tsc", TYPE_CHECKERS)
            .iter()
            .map(run)
            .collect();
        if base.type_checks.is_empty()
            && folder.has("tsconfig.json")
            && package.depends_on("typescript")
        {
            base.type_checks
                .push(format!("{} tsc --noEmit", manager.exec()));
        }
        for tests in test_commands(folder, &package, &members, &manager) {
            candidates.push(base.clone().with_tests(tests));
        }
        candidates.push(base);
    }
    candidates
}
