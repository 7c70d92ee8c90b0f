//! What Ruby and Bundler need.

use super::toolchain::{Format, SettingsFile, Toolchain};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "RUBYOPT",
        "RUBY_*",
        "RBENV_VERSION",
        "BUNDLE_*",
        "RAILS_ENV",
        "RACK_ENV",
    ],
    path_variables: &[
        "RUBYLIB",
        "GEM_HOME",
        "GEM_PATH",
        "RBENV_ROOT",
        "MY_RUBY_HOME",
        "rvm_path",
    ],
    withheld_variables: &[
        "BUNDLE_PATH",
        "BUNDLE_GEMFILE",
        "BUNDLE_BIN_PATH",
        "BUNDLE_USER_CACHE",
        "BUNDLE_APP_CONFIG",
    ],
    moved_by: &[
        ("BUNDLE_USER_HOME", ".bundle"),
        ("BUNDLE_USER_CONFIG", ".bundle/config"),
    ],
    installed: &[
        ".rbenv",
        ".rvm",
        ".rubies",
        ".ruby-version",
        ".gem/ruby",
        ".local/share/gem/ruby",
    ],
    caches: &[".bundle/cache"],
    settings: &[
        SettingsFile::new(".bundle/config", Format::Yaml).without(&[
            "BUNDLE_PATH",
            "BUNDLE_CACHE_PATH",
            "BUNDLE_USER_CACHE",
        ]),
        SettingsFile::new(".gemrc", Format::Yaml),
    ],
    repo_files: &[
        ("Gemfile", Format::Yaml),
        ("Gemfile.lock", Format::Yaml),
        (".bundle/config", Format::Yaml),
    ],
    ..Toolchain::EMPTY
};
