//! C and C++, with CMake or Autotools.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Ecosystem, PackageCache};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    package_caches: &[PackageCache::in_xdg_cache(&["ccache"], &[Folder("ccache")])],
    leftovers: &[
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &["CMakeFiles", "autom4te.cache", "*.dSYM"],
        ),
        LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &["CMakeCache.txt"]),
        LeftoverRule::Files(LeftoverKind::CoreDump, &["vgcore.[0-9]*"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.o", "a.out"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &["*.gcda", "*.gcno", "*.profraw"]),
    ],
    ..Ecosystem::EMPTY
};
