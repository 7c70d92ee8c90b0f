//! The `orc` binary as its users meet it, on real git.

mod beads;
mod checks;
mod cleanup;
mod context;
mod decisions;
mod demo;
mod fixtures;
mod flows;
mod follow;
mod gate;
mod history;
mod init;
mod interruption;
mod land;
mod needs;
mod outcomes;
mod patch_sets;
mod resume;
mod scheduling;
mod state_layout;
mod store;
mod sync;
mod tasks;
mod terminal;
mod workers;
