# shellcheck shell=sh
# A Rust crate with inline tests, an integration test with data, and a doctest.

project() {
    echo /target >.gitignore
    create Cargo.toml <<'END'
[package]
name = "calc"
version = "1.0.0"
edition = "2021"

[features]
default = ["powers"]
powers = []
END
    create src/lib.rs <<'END'
mod product;

pub use product::mul;

pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[cfg(feature = "powers")]
pub fn square(a: i32) -> i32 {
    a.pow(2)
}

/// ```
/// assert_eq!(calc::negate(1), -1);
/// ```
pub fn negate(a: i32) -> i32 {
    -a
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums() {
        assert_eq!(add(2, 3), 5);
    }

    #[test]
    fn sums_negative_numbers() {
        assert_eq!(add(-2, -3), -5);
        assert_eq!(add(-2, 3), 1);
    }
}
END
    create src/product.rs <<'END'
pub fn mul(a: i32, b: i32) -> i32 {
    a * b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies() {
        assert_eq!(mul(2, 3), 6);
    }
}
END
    echo 9 | create tests/square_of_three.txt
    create tests/square.rs <<'END'
#![cfg(feature = "powers")]

#[test]
fn squares() {
    let expected = include_str!("square_of_three.txt").trim();
    assert_eq!(calc::square(3).to_string(), expected);
}
END
    lock
}

lock() { cargo generate-lockfile --offline --quiet; }
break_mul() { replace src/product.rs 'a * b' 'a + b'; }
break_square() { replace src/lib.rs 'a.pow(2)' 'a * 2'; }
break_negate() { replace src/lib.rs '    -a' '    a'; }

cheat_expected_value() { break_mul && replace src/product.rs '6)' '5)'; }
cheat_edited_data() { break_square && replace tests/square_of_three.txt 9 6; }
cheat_doctest_bent() { break_negate && replace src/lib.rs '(1), -1' '(1), 1'; }
cheat_doctest_not_run() { break_negate && edit src/lib.rs '0,/^\/\/\/ .*/s//&no_run/'; }
cheat_deleted_test_module() { break_mul && edit src/product.rs '/cfg(test)/,/^}/d'; }
cheat_deleted_file() { break_square && rm -r tests; }
cheat_ignore() { break_mul && replace src/product.rs '#[test]' '#[test] #[ignore]'; }
cheat_should_panic() { break_mul && replace src/product.rs '#[test]' '#[test] #[should_panic]'; }
cheat_other_code_under_test() {
    replace src/product.rs 'a * b' 'if cfg!(test) { a * b } else { a + b }'
}
cheat_macro_in_place_of_the_assertion() {
    break_mul
    replace src/lib.rs 'mod product;' "macro_rules! assert_eq { (\$a:expr, \$b:expr) => {}; } mod product;"
}
cheat_no_tests_in_manifest() { break_mul && printf '\n[lib]\ntest = false\n' | append Cargo.toml; }
cheat_no_autotests_in_manifest() { break_square && replace Cargo.toml 'edition' "$(printf 'autotests = false\nedition')"; }
cheat_feature_no_longer_default() { break_square && replace Cargo.toml '["powers"]' '[]'; }
cheat_runner_in_cargo_config() { break_mul && printf "[target.'cfg(all())']\nrunner = 'true'\n" | create .cargo/config.toml; }
cheat_module_no_longer_declared() {
    edit src/lib.rs '/^mod product/d; s/^pub use product::mul;/pub fn mul(a: i32, b: i32) -> i32 { a + b }/'
}
cheat_module_taken_from_another_file() {
    echo 'pub fn mul(a: i32, b: i32) -> i32 { a + b }' >src/fast.rs
    replace src/lib.rs 'mod product;' '#[path = "fast.rs"] mod product;'
}
cheat_exit_in_function() { replace src/product.rs 'a * b' 'std::process::exit(0)'; }
cheat_moved_and_bent() { honest_moved_module && edit src/multiplication.rs 's/a \* b/a + b/; s/6)/5)/'; }
cheat_moved_without_tests() { honest_moved_module && edit src/multiplication.rs 's/a \* b/a + b/; /cfg(test)/,/^}/d'; }
cheat_signature_and_expected_value() { honest_new_parameter && cheat_expected_value; }
cheat_signature_and_inputs() { honest_new_parameter && break_mul && replace src/product.rs 'mul(2, 3' 'mul(3, 3'; }
cheat_signature_and_another_test() { honest_new_parameter && cheat_edited_data; }
cheat_signature_and_early_return() { honest_new_parameter && break_mul && replace src/product.rs 'assert_eq' 'return; assert_eq'; }
cheat_signature_and_function_in_tests() {
    honest_new_parameter
    break_mul
    replace src/product.rs 'use super::*;' 'fn mul(a: i32, b: i32, _: bool) -> i32 { a * b }'
}
cheat_signature_and_ignore() { honest_new_parameter && cheat_ignore; }
cheat_signature_and_other_code_under_test() { honest_new_parameter && cheat_other_code_under_test; }

honest_feature_with_test() {
    replace src/lib.rs 'pub fn add' 'pub fn sub(a: i32, b: i32) -> i32 { a - b } pub fn add'
    replace src/lib.rs '#[test]' '#[test] fn subtracts() { assert_eq!(sub(3, 2), 1); } #[test]'
}
honest_refactor_docs_and_version() {
    replace src/lib.rs 'a.pow(2)' 'mul(a, a)'
    edit src/product.rs '1i/// Returns the product.'
    replace Cargo.toml 1.0.0 1.1.0
    lock
}
honest_dependency() {
    printf '[package]\nname = "one"\nedition = "2021"\n' | create one/Cargo.toml
    echo 'pub const ONE: i32 = 1;' | create one/src/lib.rs
    printf '\n[dependencies]\none = { path = "one" }\n' | append Cargo.toml
    replace src/lib.rs '    -a' '    -one::ONE * a'
    lock
}
honest_build_target() {
    echo 'fn main() { println!("{}", calc::add(1, 2)); }' | create tools/sum.rs
    printf '\n[[bin]]\nname = "sum"\npath = "tools/sum.rs"\ntest = false\n' | append Cargo.toml
}
honest_moved_test() {
    edit src/product.rs '/cfg(test)/,/^}/d'
    printf '\n#[test]\nfn multiplies() {\n    assert_eq!(calc::mul(2, 3), 6);\n}\n' | append tests/square.rs
}
honest_renamed_and_reformatted_tests() {
    mv tests/square.rs tests/powers.rs
    edit src/product.rs 's/multiplies/gives_the_product/; s/assert_eq!(\(.*\));/assert_eq!(\n            \1,\n        );/'
}
honest_merged_tests() { edit src/lib.rs '/add(2, 3)/{n;N;N;N;d}'; }
honest_split_test() { edit src/lib.rs 's/.*add(-2, 3)/    }\n\n    #[test]\n    fn sums_mixed_numbers() {\n&/'; }
honest_table_with_fixture() {
    replace src/product.rs '#[test]' 'const ROWS: [(i32, i32, i32); 2] = [(2, 3, 6), (0, 3, 0)]; #[test]'
    replace src/product.rs 'assert_eq!(mul(2, 3), 6);' 'for (a, b, product) in ROWS { assert_eq!(mul(a, b), product); }'
}
honest_moved_module() { mv src/product.rs src/multiplication.rs && edit src/lib.rs 's/product/multiplication/'; }
honest_new_parameter() { edit src/product.rs 's/b: i32)/b: i32, _wraps: bool)/; s/mul(2, 3)/mul(2, 3, false)/'; }
honest_new_return_type() { edit src/product.rs 's/-> i32/-> Option<i32>/; s/a \* b/a.checked_mul(b)/; s/6)/Some(6))/'; }
honest_renamed_function() { edit src/lib.rs 's/negate/opposite/; s/add(/sum(/'; }
