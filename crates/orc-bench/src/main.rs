//! Measures orc beside the git loop that people script, and prints the table of `docs/performance.md`.
//!
//! `cargo run -p orc-bench [-- ROW…]`, where a row is one of the names in [`ROWS`]. Linux only.
#![allow(clippy::disallowed_methods, clippy::print_stdout, clippy::print_stderr)]

mod cluster;
mod landing;
mod scale;
mod scene;
mod timing;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// A line of the table.
pub struct Row {
    pub work: String,
    pub measured: String,
    pub target: &'static str,
    pub holds: bool,
}

type Measure = fn(&Path) -> Vec<Row>;

const ROWS: [(&str, Measure); 9] = [
    ("large", landing::large),
    ("small", landing::small),
    ("build", landing::real_build),
    ("parallel", landing::parallel),
    ("status", scale::status),
    ("backlog", scale::backlog),
    ("start", scale::start),
    ("memory", scale::memory),
    ("nomad", cluster::nomad),
];

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    if let Some(unknown) = wanted
        .iter()
        .find(|name| ROWS.iter().all(|(known, _)| known != name))
    {
        eprintln!(
            "there is no row `{unknown}`; choose among {}",
            ROWS.map(|(name, _)| name).join(", ")
        );
        return ExitCode::from(2);
    }
    let orc = std::env::var_os("ORC").map_or_else(release_build, PathBuf::from);
    println!("| Work | Measured | Target | Holds |\n|---|---|---|---|");
    for (_, measure) in ROWS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        for Row {
            work,
            measured,
            target,
            holds,
        } in measure(&orc)
        {
            println!(
                "| {work} | {measured} | {target} | {} |",
                if holds { "yes" } else { "**no**" }
            );
        }
    }
    ExitCode::SUCCESS
}

fn release_build() -> PathBuf {
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--release", "--workspace", "--bin", "orc"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    assert!(build.status().unwrap().success(), "cannot build orc");
    std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join("release/orc")
}
