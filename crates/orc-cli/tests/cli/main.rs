//! The `orc` binary as its users meet it, on real git.

#![allow(clippy::disallowed_methods)]

mod autonomy;
mod beads;
mod checks;
mod cleanup;
mod collisions;
mod context;
mod continuing;
mod decisions;
mod decomposition;
mod demo;
mod detection;
mod doctor;
mod encodings;
mod fixtures;
mod flows;
mod follow;
mod gate;
mod github;
mod history;
mod included;
mod init;
mod interruption;
mod land;
mod needs;
mod outcomes;
mod patch_sets;
mod planted;
mod repo_choice;
mod repos;
mod resume;
mod sandbox;
mod scheduling;
mod scoped_bd;
mod spending;
mod state_layout;
mod store;
mod submodules;
mod supervision;
mod sync;
mod tasks;
mod terminal;
mod trust;
mod workers;
mod worktrees;
