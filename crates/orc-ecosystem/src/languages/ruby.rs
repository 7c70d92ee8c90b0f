//! Ruby, with Bundler.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::{Commands, Ecosystem, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    tests: &["*_spec.*"],
    leftovers: &[LeftoverRule::Folders(
        LeftoverKind::ToolOutput,
        &[".sass-cache"],
    )],
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    let gemfile = repo.searchable_text("Gemfile")?;
    let check = if gemfile.contains("rspec") || repo.has(".rspec") {
        "bundle exec rspec"
    } else if repo.has("bin/rails") {
        "bundle exec rails test"
    } else if repo
        .searchable_text("Rakefile")?
        .to_lowercase()
        .contains("test")
    {
        "bundle exec rake test"
    } else {
        return None;
    };
    Some(Commands::check(check).with_setup("bundle install"))
}
