//! PHP, with Composer.

use crate::ecosystem::Ecosystem;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { ..Ecosystem::EMPTY };
