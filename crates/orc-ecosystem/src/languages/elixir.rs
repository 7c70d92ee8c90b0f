//! Elixir, with Mix.

use crate::ecosystem::Ecosystem;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Elixir",
    manifests: &["mix.exs"],
    detect,
    covers: |folder, _| folder.mentions("mix.exs", "apps_path"),
    ..Ecosystem::EMPTY
};

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    if !folder.has("mix.exs") {
        return Vec::new();
    }
    let candidate = Candidate::using(folder, &["mix"]).with_setup("mix deps.get");
    vec![candidate.with_test("mix test")]
}
