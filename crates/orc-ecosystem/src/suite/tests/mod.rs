//! Tests of what belongs to the suite, on trees in memory.

mod commands;
mod files;
mod fixture;
mod make;
mod manifests;
mod source;
