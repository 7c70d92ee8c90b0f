//! Ruby, with Bundler.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::Ecosystem;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Ruby",
    manifests: &["Gemfile"],
    detect,
    tests: &["*_spec.*"],
    leftovers: &[LeftoverRule::Folders(
        LeftoverKind::ToolOutput,
        &[".sass-cache"],
    )],
    ..Ecosystem::EMPTY
};

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    if !folder.has("Gemfile") {
        return Vec::new();
    }
    let test = if folder.mentions("Gemfile", "rspec") || folder.has(".rspec") {
        "bundle exec rspec"
    } else if folder.has("bin/rails") {
        "bundle exec rails test"
    } else if folder.text("Rakefile").to_lowercase().contains("test") {
        "bundle exec rake test"
    } else {
        return Vec::new();
    };
    let candidate = Candidate::using(folder, &["bundle"]).with_setup("bundle install");
    vec![candidate.with_test(test)]
}
