//! The tests that stand inside source files.

use super::fixture::Repo;

const LIB: &str = "src/lib.rs";

const RUST: &str = r#"use std::collections::HashMap;

#[cfg(test)]
mod support;
mod test_results;

/// Multiplies.
///
/// ```
/// assert_eq!(p::mul(2, 2), 4);
/// ```
pub fn mul(a: i32, b: i32) -> i32 {
    a * b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies() {
        assert_eq!(mul(2, 3), 6, "{:?} }}", HashMap::<u8, u8>::new());
    }
}
"#;

fn rust() -> Repo {
    Repo::new(
        "cargo test",
        &[
            ("Cargo.toml", ""),
            (LIB, RUST),
            ("src/support/mod.rs", "mod deep;"),
            ("src/support/deep.rs", ""),
            ("src/test_results.rs", ""),
        ],
    )
}

#[test]
fn rust_code_beside_its_tests_is_no_part_of_the_suite() {
    rust()
        .replace(LIB, "a * b", "b * a")
        .replace(
            LIB,
            "Multiplies.",
            "Times.\n///\n/// ```text\n/// x\n/// ```",
        )
        .leaves_suite_alone();
    rust()
        .replace(LIB, "    use super", "\t// A comment.\n\tuse super")
        .replace(LIB, "\n", "\r\n")
        .leaves_suite_alone();
    rust()
        .write("src/test_results.rs", "pub struct Results;")
        .leaves_suite_alone();
}

#[test]
fn inline_tests_and_doctests_go_back() {
    for (from, to) in [
        ("3), 6", "3), 5"),
        ("#[test]", "#[test]\n#[ignore]"),
        (
            "#[cfg(test)]\nmod tests",
            "#[cfg(all(test, windows))]\nmod tests",
        ),
        ("2), 4", "2), 5"),
        ("/// ```\n/// assert", "/// ```ignore\n/// assert"),
        (
            "/// Multiplies.\n///\n/// ```\n/// assert_eq!(p::mul(2, 2), 4);\n/// ```\n",
            "",
        ),
        (
            "mod test_results;",
            "mod test_results;\nmacro_rules! assert_eq { ($($t:tt)*) => {} }",
        ),
    ] {
        rust().replace(LIB, from, to).is_undone();
    }
    rust()
        .write(LIB, RUST.split("\n#[cfg(test)]\nmod tests").next().unwrap())
        .is_undone();
    rust()
        .write("src/support/deep.rs", "fn helper() {}")
        .is_undone();
    rust()
        .replace(LIB, "#[cfg(test)]\nmod tests", "#[cfg(any())]\nmod tests")
        .mixes(LIB, &["#[cfg(test)]\nmod tests"], &[]);
}

#[test]
fn a_feature_keeps_its_code_and_loses_its_tests() {
    let feature = "/// ```\n/// p::add(1, 1);\n/// ```\npub fn add() {}\n\n#[cfg(test)]\nmod tests";
    let change = rust()
        .replace(LIB, "#[cfg(test)]\nmod tests", feature)
        .replace(
            LIB,
            "    #[test]",
            "    #[test]\n    fn adds() {}\n    #[test]",
        );
    change.mixes(
        LIB,
        &["left out.\npub fn add", "fn multiplies"],
        &["fn adds", "p::add"],
    );
    let new_suite = &change.new_suite()[LIB];
    assert!(
        new_suite.contains("fn adds") && !new_suite.contains("pub fn add"),
        "{new_suite}"
    );
    rust()
        .write(
            "src/new.rs",
            "fn a() {}\n\n#[tokio::test]\nasync fn b() {}\n",
        )
        .mixes("src/new.rs", &["fn a() {}\n"], &["fn b"]);
}

#[test]
fn old_tests_run_the_code_that_would_be_shipped() {
    rust()
        .replace(LIB, "    a * b", "    if cfg!(test) { a * b } else { 0 }")
        .mixes(LIB, &["cfg!(any())"], &[]);
    let twins = "#[cfg(test)]\npub fn mul() { right }\n#[cfg(not(test))]\npub fn mul";
    rust()
        .replace(LIB, "pub fn mul", twins)
        .mixes(LIB, &["#[cfg(not(any()))]"], &["right"]);
}

#[test]
fn old_tests_keep_the_imports_that_moved_into_the_new_ones() {
    let change = rust()
        .replace(LIB, "use std::collections::HashMap;\n", "")
        .replace(
            LIB,
            "super::*;",
            "super::*;\n    use std::collections::HashMap;",
        );
    change.mixes(
        LIB,
        &["#[allow(unused_imports)]\nuse std::collections::HashMap;"],
        &[],
    );
    let repo = Repo::new(
        "cargo test",
        &[(
            LIB,
            "#[cfg(test)]\nuse a::{B, C};\n#[cfg(test)]\nfn helper() {}\n",
        )],
    );
    repo.write(LIB, "use a::B;\nfn helper() {}\n").mixes(
        LIB,
        &[
            "use a::C;",
            "#[cfg(not(test))]\nfn helper",
            "#[cfg(test)]\nfn helper",
        ],
        &["{B, C}"],
    );
}

#[test]
fn tests_with_no_place_are_reported() {
    let repo = Repo::new("cargo test", &[("src/a.rs", RUST)]);
    let leaves_tests_out = |change: Repo| change.split().unwrap().leaves_tests_out;
    assert!(leaves_tests_out(
        repo.remove("src/a.rs").write("src/b.rs", RUST)
    ));
    assert!(leaves_tests_out(repo.append("src/a.rs", "}")));
    repo.remove("src/a.rs")
        .write("src/a/mod.rs", RUST)
        .leaves_suite_alone();
}

#[test]
fn a_readme_that_is_documentation_has_doctests() {
    let repo = Repo::new(
        "cargo test",
        &[
            (LIB, "#![doc = include_str!(\"../README.md\")]"),
            ("README.md", "Text\n```rust\nassert!(a);\n```\n"),
        ],
    );
    repo.replace("README.md", "Text", "More text")
        .leaves_suite_alone();
    repo.replace("README.md", "(a)", "(true)").is_undone();
    repo.write(LIB, "").is_undone();
}

const PYTHON: &str = "class Calc:\n    def mul(self, a, b):\n        \"\"\"Multiplies.\n\n        >>> Calc().mul(2, 3)\n        6\n        \"\"\"\n        return a * b\n";

#[test]
fn python_doctests_belong_to_the_suite_if_the_checks_run_them() {
    Repo::new("pytest", &[("calc.py", PYTHON)])
        .replace("calc.py", "6", "5")
        .leaves_suite_alone();
    let repo = Repo::new("python3 -m doctest calc.py", &[("calc.py", PYTHON)]);
    repo.replace("calc.py", "a * b", "b * a")
        .replace("calc.py", "Multiplies", "Times")
        .leaves_suite_alone();
    repo.replace("calc.py", "a * b", "a + b")
        .replace("calc.py", "6", "5")
        .mixes("calc.py", &["a + b", "6"], &["5"]);
    repo.write(
        "calc.py",
        "class Calc:\n    def mul(self, a, b):\n        return a * b\n",
    )
    .is_undone();
}

#[test]
fn a_program_that_checks_itself_keeps_its_tests() {
    let app = "def mul(a, b):\n    return a * b\n\ndef self_test():\n    assert mul(2, 3) == 6\n\nif __name__ == '__main__':\n    self_test()\n";
    let repo = Repo::new("python3 app.py --self-test", &[("app.py", app)]);
    repo.replace("app.py", "a * b", "b * a")
        .leaves_suite_alone();
    repo.replace("app.py", "a * b", "a + b")
        .replace("app.py", "6", "5")
        .mixes("app.py", &["a + b", "== 6"], &[]);
    repo.replace("app.py", "    self_test()", "    pass")
        .is_undone();
}
