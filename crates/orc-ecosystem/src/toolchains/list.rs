//! Lists the toolchains that orc knows.

use super::toolchain::Toolchain;
use super::{c, common, dotnet, git, go, jvm, node, others, python, ruby, rust};

const ALL: &[Toolchain] = &[
    common::TOOLCHAIN,
    c::TOOLCHAIN,
    dotnet::TOOLCHAIN,
    git::TOOLCHAIN,
    go::TOOLCHAIN,
    jvm::TOOLCHAIN,
    node::TOOLCHAIN,
    others::TOOLCHAIN,
    python::TOOLCHAIN,
    ruby::TOOLCHAIN,
    rust::TOOLCHAIN,
];

/// Returns the entries of one list of every toolchain.
pub fn all<T: 'static>(
    list_of: fn(&Toolchain) -> &'static [T],
) -> impl Iterator<Item = &'static T> {
    ALL.iter().flat_map(list_of)
}
