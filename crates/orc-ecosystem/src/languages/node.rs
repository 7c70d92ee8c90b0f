//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

use orc_model::json_file;
use orc_model::patch_lint::{LeftoverKind, LeftoverRule};
use serde_json::Value;

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Commands, Ecosystem, PackageCache, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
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
    package_caches: &[
        PackageCache {
            programs: &["npm"],
            variable: "npm_config_cache",
            default_folder: ".npm",
            entries: &[Folder("_cacache"), Folder("_logs")],
        },
        PackageCache {
            programs: &["pnpm"],
            variable: "PNPM_HOME",
            default_folder: ".local/share/pnpm",
            entries: &[Folder("store")],
        },
        PackageCache::in_xdg_cache(&["pnpm"], &[Folder("pnpm/metadata")]),
        PackageCache::in_xdg_cache(&["yarn"], &[Folder("yarn")]),
        PackageCache {
            programs: &["yarn"],
            variable: "YARN_GLOBAL_FOLDER",
            default_folder: ".yarn/berry",
            entries: &[Folder("cache"), Folder("metadata")],
        },
        PackageCache {
            programs: &["bun"],
            variable: "BUN_INSTALL",
            default_folder: ".bun",
            entries: &[Folder("install/cache")],
        },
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
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    let Ok(Some(package)) = json_file::parse::<Value>(&repo.bytes("package.json")?) else {
        return None;
    };
    let test_script = package["scripts"]["test"].as_str()?;
    // `npm init` writes a `test` script that only fails.
    if test_script.trim().is_empty() || test_script.contains("no test specified") {
        return None;
    }
    let mut commands = package_manager_commands(repo);
    if !has_dependencies(&package) && !repo.has("pnpm-workspace.yaml") {
        commands.setup = None;
    }
    Some(commands)
}

/// Returns the commands of the package manager whose lock file the repo has.
fn package_manager_commands(repo: &RepoFiles) -> Commands {
    if repo.has("pnpm-lock.yaml") {
        Commands::check("pnpm test").with_setup("pnpm install --frozen-lockfile")
    } else if repo.mentions("yarn.lock", "__metadata:") {
        Commands::check("yarn test").with_setup("yarn install --immutable")
    } else if repo.has("yarn.lock") {
        Commands::check("yarn test").with_setup("yarn install --frozen-lockfile")
    } else if repo.has_any(&["bun.lock", "bun.lockb"]) {
        // `bun test` is Bun's own runner, not the script.
        Commands::check("bun run test").with_setup("bun install --frozen-lockfile")
    } else if repo.has_any(&["package-lock.json", "npm-shrinkwrap.json"]) {
        Commands::check("npm test").with_setup("npm ci")
    } else {
        // A new lock file would end up in the worker's patch set.
        Commands::check("npm test").with_setup("npm install --no-package-lock")
    }
}

fn has_dependencies(package: &Value) -> bool {
    let lists_packages = ["dependencies", "devDependencies", "optionalDependencies"]
        .into_iter()
        .filter_map(|key| package[key].as_object())
        .any(|packages| !packages.is_empty());
    lists_packages || !package["workspaces"].is_null()
}
