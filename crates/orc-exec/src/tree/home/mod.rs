//! The private home folder that the jobs of a slot have while the sandbox is on.
//!
//! It holds copies of the user's settings, symlinks to the toolchains, and the package caches. The
//! caches start as a copy of the repo's *seed*, which only code that the user has handed over can
//! fill. A job may have done anything to its home, so orc follows no symlink there.

mod copy;
mod restore;
mod seed;
mod settings;

pub(crate) use self::copy::make_parents;
pub(super) use self::seed::{Seed, seeds_in};
