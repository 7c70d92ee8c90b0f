//! Rust, with cargo.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::cargo;
use crate::ecosystem::CacheEntry::{File, Folder};
use crate::ecosystem::{Commands, Ecosystem, PackageCache, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    default_cache: &[cargo::TARGET_FOLDER],
    generated: &["/target"],
    package_caches: &[PackageCache {
        programs: &["cargo"],
        variable: "CARGO_HOME",
        default_folder: ".cargo",
        entries: &[
            Folder("registry"),
            Folder("git"),
            File(".package-cache"),
            File(".package-cache-mutate"),
        ],
    }],
    leftovers: &[
        LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &[".rustc_info.json"]),
        LeftoverRule::Files(LeftoverKind::Backup, &["*.snap.new", "*.pending-snap"]),
        // Every published crate has this file, and so has every vendored one.
        LeftoverRule::AllowedInVendor("Cargo.toml.orig"),
    ],
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    let manifest = repo.searchable_text(cargo::MANIFEST)?;
    let is_workspace = manifest
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"));
    if is_workspace {
        Some(Commands::check("cargo test --workspace"))
    } else {
        Some(Commands::check("cargo test"))
    }
}
