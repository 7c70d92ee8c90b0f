//! .NET, with NuGet.

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Ecosystem, PackageCache};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    tests: &["*Tests.*"],
    package_caches: &[PackageCache {
        programs: &["dotnet"],
        variable: "HOME",
        default_folder: "",
        entries: &[Folder(".nuget/packages")],
    }],
    ..Ecosystem::EMPTY
};
