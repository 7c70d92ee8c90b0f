//! Elixir, with Mix.

use crate::ecosystem::{Commands, Ecosystem, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    repo.has("mix.exs")
        .then(|| Commands::check("mix test").with_setup("mix deps.get"))
}
