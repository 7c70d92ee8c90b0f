//! Terraform.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::Ecosystem;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    leftovers: &[
        LeftoverRule::Folders(LeftoverKind::ToolOutput, &[".terraform"]),
        LeftoverRule::Files(LeftoverKind::Credentials, &["*.tfstate"]),
    ],
    ..Ecosystem::EMPTY
};
