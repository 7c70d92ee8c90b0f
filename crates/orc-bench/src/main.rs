//! Measures orc beside the git loop that people script, and prints the table of `docs/performance.md`.
//!
//! `cargo run -p orc-bench [-- ROW…]`, where a row is one of the names in [`ROWS`]. Linux only.
#![allow(clippy::disallowed_methods, clippy::print_stdout, clippy::print_stderr)]

mod cluster;
mod landing;
mod row;
mod sandbox;
mod scale;
mod scratch;
mod timing;
mod usage;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::row::Row;

type Measure = fn(&Path) -> Vec<Row>;

const ROWS: [(&str, Measure); 10] = [
    ("large", landing::large),
    ("small", landing::small),
    ("build", landing::real_build),
    ("parallel", landing::parallel),
    ("status", scale::status),
    ("backlog", scale::backlog),
    ("start", scale::start),
    ("memory", scale::memory),
    ("sandbox", sandbox::sandbox),
    ("nomad", cluster::nomad),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let known = ROWS.map(|(name, _)| name);
    for name in &wanted {
        if !known.contains(&name.as_str()) {
            eprintln!(
                "there is no row `{name}`; choose among {}",
                known.join(", ")
            );
            return ExitCode::from(2);
        }
    }
    let orc = match std::env::var_os("ORC") {
        Some(path) => PathBuf::from(path),
        None => release_build(),
    };
    println!("{}", row::HEADER);
    for (name, measure) in ROWS {
        if wanted.is_empty() || wanted.contains(&name.to_string()) {
            for row in measure(&orc) {
                println!("{row}");
            }
        }
    }
    ExitCode::SUCCESS
}

/// Builds orc in release mode, and returns the path of the binary.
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
