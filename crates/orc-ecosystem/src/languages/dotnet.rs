//! .NET, with NuGet.

use crate::ecosystem::Ecosystem;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    tests: &["*Tests.*"],
    ..Ecosystem::EMPTY
};
