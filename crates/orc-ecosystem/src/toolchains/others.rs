//! What the toolchains of PHP, Elixir, Haskell, OCaml, Dart, Perl, R, Swift and Terraform need.

use super::toolchain::{Format, SettingsFile, Toolchain};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "COMPOSER_ALLOW_SUPERUSER",
        "COMPOSER_MEMORY_LIMIT",
        "COMPOSER_NO_INTERACTION",
        "MIX_ENV",
        "HEX_MIRROR",
        "ERL_FLAGS",
        "ERL_AFLAGS",
        "ELIXIR_ERL_OPTIONS",
        "PUB_HOSTED_URL",
        "FLUTTER_STORAGE_BASE_URL",
        "OPAMSWITCH",
        "TF_IN_AUTOMATION",
    ],
    path_variables: &[
        "PHPRC",
        "PHP_INI_SCAN_DIR",
        "ERL_LIBS",
        "HEX_CACERTS_PATH",
        "OPAMROOT",
        "OPAM_SWITCH_PREFIX",
        "CAML_LD_LIBRARY_PATH",
        "FLUTTER_ROOT",
        "PERL5LIB",
        "PERLBREW_ROOT",
        "R_HOME",
        "R_LIBS",
        "R_LIBS_USER",
        "SWIFTLY_HOME_DIR",
    ],
    credential_variables: &["COMPOSER_AUTH"],
    moved_by: &[
        ("COMPOSER_HOME", ".config/composer"),
        ("MIX_HOME", ".mix"),
        ("TF_CLI_CONFIG_FILE", ".terraformrc"),
    ],
    redirected: &[
        ("COMPOSER_CACHE_DIR", ".cache/composer"),
        ("PUB_CACHE", ".pub-cache"),
        ("HEX_HOME", ".hex"),
    ],
    installed: &[
        ".phpenv",
        ".config/composer/vendor",
        ".mix/archives/*",
        ".mix/elixir/*",
        ".ghcup",
        ".opam",
        ".elan",
        ".juliaup",
        ".plenv",
        "perl5",
        ".local/share/swiftly",
        ".tfenv",
    ],
    caches: &[
        ".cache/composer",
        ".hex/packages",
        ".pub-cache/hosted",
        ".pub-cache/hosted-hashes",
        ".cache/zig/p",
    ],
    settings: &[
        SettingsFile::new(".config/composer/auth.json", Format::Credentials),
        SettingsFile::new(".composer/auth.json", Format::Credentials),
        SettingsFile::new(".config/composer/config.json", Format::Json).without(&[
            "cache-dir",
            "data-dir",
            "home",
        ]),
    ],
    ..Toolchain::EMPTY
};
