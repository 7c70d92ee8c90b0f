//! The table of all ecosystems.

mod c;
mod common;
mod dotnet;
mod elixir;
mod go;
mod jvm;
mod make;
mod node;
mod python;
mod ruby;
mod rust;
mod terraform;

pub(crate) use self::make::add_task_runner;
use crate::ecosystem::Ecosystem;

/// `orc init` proposes checks in this order.
pub(crate) const ALL: &[Ecosystem] = &[
    common::ECOSYSTEM,
    rust::ECOSYSTEM,
    node::ECOSYSTEM,
    go::ECOSYSTEM,
    python::ECOSYSTEM,
    jvm::ECOSYSTEM,
    ruby::ECOSYSTEM,
    elixir::ECOSYSTEM,
    dotnet::ECOSYSTEM,
    c::ECOSYSTEM,
    terraform::ECOSYSTEM,
    make::ECOSYSTEM,
];
