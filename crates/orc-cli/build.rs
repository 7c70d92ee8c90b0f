//! Links the program at a fixed address on Linux.
//!
//! orc starts itself as the supervisor of every worker and check. A position-independent program
//! would have to patch about a megabyte of addresses at each start, and keep a private copy of it.

#![allow(clippy::disallowed_methods, clippy::print_stdout)]

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let links_dynamically = !target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && links_dynamically {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
