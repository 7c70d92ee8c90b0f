//! What Node.js, Deno, Bun and their package managers need.

use super::toolchain::{Format, SettingsFile, Toolchain};

/// A file of settings in a job's home, and a line that it always has.
///
/// Unless told where its store is, pnpm puts one in the tree when it cannot link from the home, as
/// in a job with mounts of its own. The variable that pnpm 10 reads for that makes npm warn.
pub const PNPM_STORE_SETTING: (&str, &str) = (
    ".config/pnpm/rc",
    "store-dir=${HOME}/.local/share/pnpm/store",
);

/// The index of npm's cache in a job's home. `npx` adds to an entry each time that it runs, and npm
/// fetches again what the index lacks.
pub const NPM_CACHE_INDEX: &str = ".npm/_cacache/index-v5";

/// The keys of npm and pnpm that name the user's own folders.
const NPM_LOCAL_KEYS: &[&str] = &[
    "cache",
    "cache-dir",
    "global-bin-dir",
    "global-dir",
    "globalconfig",
    "logs-dir",
    "prefix",
    "state-dir",
    "store-dir",
    "tmp",
];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "NODE_ENV",
        "NODE_OPTIONS",
        "NODE_NO_WARNINGS",
        "NODE_TLS_REJECT_UNAUTHORIZED",
        "NODENV_VERSION",
        "npm_config_*",
        "NPM_CONFIG_*",
        "pnpm_config_*",
        "PNPM_CONFIG_*",
        "YARN_*",
        "COREPACK_*",
        "BUN_CONFIG_*",
        "DENO_NO_UPDATE_CHECK",
        "DENO_TLS_CA_STORE",
        "JSR_URL",
        "PLAYWRIGHT_DOWNLOAD_HOST",
        "PLAYWRIGHT_SKIP_*",
        "PUPPETEER_SKIP_*",
        "CYPRESS_INSTALL_BINARY",
        "ELECTRON_MIRROR",
    ],
    path_variables: &[
        "NODE_EXTRA_CA_CERTS",
        "NODE_PATH",
        "npm_config_cafile",
        "NPM_CONFIG_CAFILE",
        "NVM_DIR",
        "NVM_BIN",
        "NVM_INC",
        "FNM_DIR",
        "FNM_MULTISHELL_PATH",
        "VOLTA_HOME",
        "NODENV_ROOT",
        "DENO_CERT",
        "CHROME_BIN",
        "PUPPETEER_EXECUTABLE_PATH",
    ],
    withheld_variables: &[
        "NPM_CONFIG_CACHE",
        "npm_config_prefix",
        "NPM_CONFIG_PREFIX",
        "npm_config_local_prefix",
        "npm_config_tmp",
        "*_config_store_dir",
        "*_CONFIG_STORE_DIR",
        "*_config_cache_dir",
        "*_CONFIG_CACHE_DIR",
        "YARN_CACHE_FOLDER",
        "YARN_GLOBAL_FOLDER",
        "NX_DAEMON*",
        "NX_SOCKET_DIR",
        "NX_CACHE_DIRECTORY",
        "TURBO_CACHE_DIR",
    ],
    credential_variables: &[
        "NPM_TOKEN",
        "NPM_AUTH_TOKEN",
        "NODE_AUTH_TOKEN",
        "DENO_AUTH_TOKENS",
    ],
    moved_by: &[
        ("npm_config_userconfig", ".npmrc"),
        ("NPM_CONFIG_USERCONFIG", ".npmrc"),
        ("PNPM_HOME", ".local/share/pnpm"),
        ("BUN_INSTALL", ".bun"),
    ],
    redirected: &[
        ("npm_config_cache", ".npm"),
        ("pnpm_config_store_dir", ".local/share/pnpm/store"),
        ("COREPACK_HOME", ".cache/node/corepack"),
        ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
        ("DENO_DIR", ".cache/deno"),
        ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
        ("CYPRESS_CACHE_FOLDER", ".cache/Cypress"),
    ],
    installed: &[
        ".nvm",
        ".config/nvm",
        ".nvmrc",
        ".node-version",
        ".fnm",
        ".local/share/fnm",
        ".volta",
        ".nodenv",
        ".bun/bin",
        ".bun/install/global",
        ".deno/bin",
        ".local/share/pnpm/global",
        ".local/share/pnpm/nodejs",
        ".local/share/pnpm/.tools/*/*",
        ".config/yarn/global",
        ".cache/node/corepack/v1/*/*",
        ".cache/ms-playwright/*",
        ".cache/Cypress/*",
        ".cache/puppeteer/*/*",
    ],
    caches: &[
        ".npm/_cacache",
        ".local/share/pnpm/store",
        ".cache/pnpm",
        ".cache/yarn",
        ".yarn/berry",
        ".bun/install/cache",
        ".cache/deno",
        ".cache/node/corepack",
        ".cache/node-gyp",
        ".cache/ms-playwright",
        ".cache/Cypress",
        ".cache/puppeteer",
        "Library/Caches/Yarn",
    ],
    disposable: &[
        ".npm/_logs",
        ".npm/_update-notifier-last-checked",
        ".local/state/pnpm",
    ],
    settings: &[
        SettingsFile::new(".npmrc", Format::Ini)
            .without(NPM_LOCAL_KEYS)
            .read_from_above(),
        SettingsFile::new(".config/pnpm/rc", Format::Ini).without(NPM_LOCAL_KEYS),
        SettingsFile::new(".yarnrc", Format::Yaml)
            .without(&[
                "cache-folder",
                "global-folder",
                "prefix",
                "yarn-offline-mirror",
            ])
            .read_from_above(),
        SettingsFile::new(".yarnrc.yml", Format::Yaml)
            .without(&["cacheFolder", "globalFolder"])
            .read_from_above(),
        SettingsFile::new(".bunfig.toml", Format::Toml).without(&[
            "dir",
            "globalDir",
            "globalBinDir",
        ]),
        SettingsFile::new(".config/.bunfig.toml", Format::Toml).without(&[
            "dir",
            "globalDir",
            "globalBinDir",
        ]),
        SettingsFile::new(".cache/node/corepack/lastKnownGood.json", Format::Yaml),
        SettingsFile::new("/etc/npmrc", Format::Ini),
        SettingsFile::new("/usr/etc/npmrc", Format::Ini),
        SettingsFile::new("/usr/local/etc/npmrc", Format::Ini),
    ],
    repo_files: &[
        (".npmrc", Format::Ini),
        (".yarnrc", Format::Yaml),
        (".yarnrc.yml", Format::Yaml),
        ("bunfig.toml", Format::Toml),
        ("package-lock.json", Format::Yaml),
        ("npm-shrinkwrap.json", Format::Yaml),
        ("yarn.lock", Format::Yaml),
        ("pnpm-lock.yaml", Format::Yaml),
        ("pnpm-workspace.yaml", Format::Yaml),
    ],
    ..Toolchain::EMPTY
};
