//! Go.

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Commands, Ecosystem, PackageCache, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    dependency_files: &["go.mod", "go.sum"],
    generated: &["go.sum", "*.pb.go"],
    package_caches: &[
        PackageCache::in_xdg_cache(&["go"], &[Folder("go-build")]),
        PackageCache {
            programs: &["go"],
            variable: "GOPATH",
            default_folder: "go",
            entries: &[Folder("pkg/mod"), Folder("pkg/sumdb")],
        },
    ],
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    repo.has("go.mod").then(|| Commands::check("go test ./..."))
}
