//! The programs whose command lines orc can follow.

use crate::suite::{names, paths};

/// Programs that run the rest of their command line, after options of their own.
pub(super) const WRAPPERS: &[&str] = &[
    "env",
    "time",
    "timeout",
    "nice",
    "nohup",
    "sudo",
    "stdbuf",
    "xargs",
    "xvfb-run",
    "flock",
    "valgrind",
    "npx",
    "bunx",
    "pnpx",
    "corepack",
    "cross-env",
    "dotenv",
    "c8",
    "nyc",
    "uv",
    "uvx",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "rye",
    "pixi",
    "conda",
    "micromamba",
    "mise",
    "bundle",
    "rustup",
];

pub(super) const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", ".", "source"];
pub(super) const INTERPRETERS: &[&str] = &[
    "python", "pypy", "coverage", "node", "tsx", "ts-node", "deno", "ruby", "perl", "php", "lua",
];
pub(super) const PACKAGE_MANAGERS: &[&str] = &[
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "turbo",
    "lerna",
    "nx",
    "run-s",
    "run-p",
    "npm-run-all",
    "concurrently",
];
pub(super) const BUILD_TOOLS: &[&str] = &[
    "make", "gmake", "just", "cargo", "go", "mvn", "mvnw", "gradle", "gradlew",
];

/// Returns the name of a program without its folder and version, as `python` for `.venv/bin/python3.12`.
pub(super) fn program_name(word: &str) -> &str {
    let name = paths::file_name(word);
    if word.contains("node_modules/") {
        return paths::stem(name);
    }
    match ["python", "pypy"].into_iter().find(|language| {
        name.strip_prefix(language)
            .is_some_and(|version| !version.contains(char::is_alphabetic))
    }) {
        Some(language) => language,
        None => name.split('@').next().unwrap_or(name),
    }
}

pub(super) fn is_known_program(program: &str) -> bool {
    let lists = [
        WRAPPERS,
        SHELLS,
        INTERPRETERS,
        PACKAGE_MANAGERS,
        BUILD_TOOLS,
    ];
    program != "."
        && (names::is_runner(program) || lists.iter().any(|list| list.contains(&program)))
}
