//! PHP, with Composer.

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Ecosystem, PackageCache};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    package_caches: &[PackageCache::in_xdg_cache(
        &["composer"],
        &[Folder("composer")],
    )],
    ..Ecosystem::EMPTY
};
