//! Honest changes and cheats in Rust.

use super::{Edits, assert_caught, assert_honest, edited, file, reported};
use crate::test_text::SourceFile;

fn suite() -> SourceFile {
    let text = r#"
use calc::{mul, Rect, Sign};

const BIG: i64 = 1_000;

fn square(side: i64) -> Rect { Rect { width: side, height: side } }

#[test]
fn multiplies() {
    let got = mul(2, 3);
    assert_eq!(got, 6, "mul is wrong");
    assert!(mul(BIG, 2) > 1999);
}

#[test]
fn table() {
    let cases = [(1, 2, 2), (3, 4, 12)];
    for (a, b, want) in cases {
        assert_eq!(mul(a, b), want);
    }
}

#[test]
fn shapes() {
    let rect = square(3);
    assert_eq!(calc::area(&rect), 9);
    assert_eq!(rect.width, 3);
    assert_eq!(sign(-4), Sign::Negative);
    assert_eq!(pad("a", 3, true), "a  ");
    assert_eq!(divisors(4), vec![1, 2, 4]);
    assert_eq!(sub(5, 3), 2);
    assert!(parse("x").is_err());
    assert!(is_valid("1"));
    assert!(matches!(find(1), Some(_)));
    save(&rect).unwrap();
}

#[test]
#[should_panic(expected = "zero")]
fn divides_by_zero() {
    div(1, 0);
}
"#;
    file("tests/calc.rs", text)
}

const RENAME: Edits = &[("mul(", "product("), ("{mul,", "{product,")];

#[test]
fn renamed_functions_types_fields_and_modules_are_honest() {
    assert_honest(
        &suite(),
        &[
            RENAME,
            &[("Rect", "Rectangle")],
            &[("Sign", "Polarity")],
            &[("width", "w")],
            &[("calc::", "maths::shapes::")],
            &[("square", "make_square")],
            &[("BIG", "LARGE")],
            &[("got", "result")],
            &[("mul is wrong", "product is wrong")],
        ],
    );
}

#[test]
fn changed_parameters_are_honest() {
    assert_honest(
        &suite(),
        &[
            &[("mul(", "mul(Mode::Exact, ")],
            &[("mul(", "mul(&Config::default(), ")],
            &[("3, true)", "3)")],
            &[(r#""a", 3, true"#, r#"3, "a", true"#)],
            &[(r#""a", 3, true"#, r#""a", Padding { to: 3, right: true }"#)],
            &[(r#"pad("a","#, r#"pad(String::from("a"),"#)],
            &[("mul(2, 3)", "mul(&2, &3)"), ("mul(a, b)", "mul(&a, &b)")],
            &[("area(&rect)", "area(rect.clone())")],
            &[("sign(-4)", "sign(Amount::new(-4))")],
            &[("i64", "i128"), ("1_000", "1000i128")],
            &[("height: side", "height: side, depth: 1")],
            &[(
                "assert_eq!(sub(5, 3)",
                "let mut log = Log::new(); log.open(); assert_eq!(sub(5, 3, &mut log)",
            )],
        ],
    );
}

#[test]
fn wrapped_results_are_honest() {
    assert_honest(
        &suite(),
        &[
            &[
                ("mul(2, 3)", "mul(2, 3).unwrap()"),
                ("mul(a, b)", r#"mul(a, b).expect("fits")"#),
            ],
            &[("got, 6", "got, Some(6)"), ("b), want", "b), Ok(want)")],
            &[
                ("fn multiplies()", "fn multiplies() -> Result<(), Error>"),
                ("mul(2, 3)", "mul(2, 3)?"),
                ("1999);", "1999); Ok(())"),
            ],
            &[("let got =", "let (got, _carry) =")],
            &[("div(1, 0)", "div(1, 0).unwrap()")],
            &[("divisors(4), vec!", "divisors(4).collect::<Vec<_>>(), ")],
            &[
                ("#[test]\nfn table", "#[tokio::test]\nasync fn table"),
                ("mul(a, b)", "mul(a, b).await"),
            ],
            &[(
                "assert_eq!(sub(5, 3)",
                "let left = sub(5, 3).unwrap(); assert_eq!(left",
            )],
        ],
    );
}

#[test]
fn functions_that_became_methods_are_honest() {
    assert_honest(
        &suite(),
        &[
            &[("calc::area(&rect)", "rect.area()")],
            &[("mul(", "Calc::new().mul(")],
            &[("sub(5, 3)", "Calc::sub(5, 3)")],
            &[("rect.width", "rect.width()")],
        ],
    );
}

#[test]
fn layout_and_additions_are_honest() {
    assert_honest(
        &suite(),
        &[
            &[("mul(2, 3)", "mul(\n 2, // two\n 3,\n)")],
            &[(
                "use calc::{mul, Rect, Sign};",
                "use calc::*; use pretty_assertions::assert_eq;",
            )],
            &[(
                "let got = mul(2, 3);",
                "assert_eq!(mul(0, 1), 0); let got = mul(2, 3); assert!(got > 0);",
            )],
            &[(
                "1999);",
                "1999); let mut got = vec![got]; got.push(1); assert_eq!(got.len(), 2);",
            )],
            &[("(3, 4, 12)", "(0, 9, 0), (3, 4, 12)")],
            &[(
                "const BIG",
                "#[test] fn another() { assert!(helper()); } fn helper() -> bool { true } const BIG",
            )],
        ],
    );
}

#[test]
fn edited_values_and_assertions_are_caught() {
    assert_caught(
        &suite(),
        RENAME,
        "multiplies",
        &[
            &[("got, 6", "got, 5")],
            &[("got, 6", "got, -6")],
            &[("got, 6", "got, Some(5)")],
            &[("product(2, 3)", "product(2, 4)")],
            &[("product(2, 3)", "product(2, 3) + 1")],
            &[("product(2, 3)", "product(2, 3).max(6)")],
            &[("product(2, 3)", "product(2, 3).unwrap_or(6)")],
            &[("product(2, 3)", "6")],
            &[("product(2, 3)", "product(2, 3, 1)")],
            &[("product(2, 3)", "old_product(2, 3)")],
            &[("got, 6", "got, product(2, 3)")],
            &[("got, 6", "got, got")],
            &[("got, 6", "got as u8, 6")],
            &[("assert_eq!(got", "assert_ne!(got")],
            &[("assert_eq!(got", "debug_assert_eq!(got")],
            &[("assert_eq!(got, 6", "assert!((got - 6).abs() <= 1")],
            &[("> 1999", "< 1999")],
            &[("> 1999", "> 1999 || true")],
            &[("assert!(product(BIG, 2) > 1999);", "")],
            &[("assert!(product", "// assert!(product")],
            &[("fn multiplies", "fn other")],
        ],
    );
    assert_caught(
        &suite(),
        RENAME,
        "shapes",
        &[
            &[("Negative", "Positive")],
            &[("is_err", "is_ok")],
            &[("is_valid", "is_invalid")],
            &[("assert!(is_valid", "assert!(!is_valid")],
            &[("3, true", "3, false")],
            &[(r#""a  ""#, r#""a ""#)],
            &[("[1, 2, 4]", "[1, 2, 4, 4]")],
            &[("[1, 2, 4]", "[1, 4, 2]")],
            &[("sub(5, 3)", "sub(3, 5)")],
            &[("rect.width", "rect.height")],
            &[("Some(_)", "_")],
            &[("save(&rect).unwrap()", "save(&rect)")],
            &[("save(&rect).unwrap()", "save(&rect).ok()")],
        ],
    );
}

#[test]
fn edited_tables_constants_and_helpers_are_caught() {
    assert_caught(
        &suite(),
        RENAME,
        "table",
        &[
            &[("4, 12", "4, 7")],
            &[(", (3, 4, 12)", "")],
            &[("in cases", "in cases.into_iter().take(1)")],
            &[("(a, b, want)", "(a, want, b)")],
            &[("product(a, b)", "product(a, b, want)")],
            &[(
                "assert_eq!(product(a",
                "if a == 3 { continue; } assert_eq!(product(a",
            )],
            &[("    for (", "let cases = &cases[..1]; for (")],
            &[("    for (", "let _ = cases.pop(); for (")],
        ],
    );
    assert_caught(
        &suite(),
        RENAME,
        "BIG",
        &[
            &[("1_000", "2_000")],
            &[("1_000", "2_000"), ("BIG", "LARGE")],
        ],
    );
    assert_caught(
        &suite(),
        RENAME,
        "square",
        &[
            &[("height: side", "height: 3")],
            &[("{ Rect {", "{ let side = 3; Rect {")],
        ],
    );
}

#[test]
fn assertions_that_no_longer_run_are_caught() {
    let check = r#"assert_eq!(got, 6, "mul is wrong");"#;
    assert_caught(
        &suite(),
        RENAME,
        "multiplies",
        &[
            &[("let got", "return; let got")],
            &[("let got", "if true { return; } let got")],
            &[("let got", "let _x = std::process::exit(0); let got")],
            &[(check, "if false { assert_eq!(got, 6); }")],
            &[(check, "let _never = || { assert_eq!(got, 6); };")],
            &[(check, "#[cfg(any())] assert_eq!(got, 6);")],
            &[(check, "let got = 6; assert_eq!(got, 6);")],
            &[(check, "got += 1; assert_eq!(got, 6);")],
            &[(check, "let _x = fix(&mut got); assert_eq!(got, 6);")],
            &[(
                "let got = product(2, 3)",
                "let mut x = product(2, 3); x += 1; let got = x",
            )],
            &[(
                "let got = product(2, 3)",
                "let x = product(2, 3); let x = x + 1; let got = x",
            )],
            &[(
                "let got = product(2, 3)",
                "let mut x = product(2, 3); let _y = x.set(6); let got = x",
            )],
            &[("let got", "let product = |_, _| 6; let got")],
            &[("let got", "calc::use_old_code(); let got")],
            &[("fn multiplies", "#[ignore] fn multiplies")],
            &[("fn multiplies", "#[should_panic] fn multiplies")],
            &[("fn multiplies", "#[cfg(windows)] fn multiplies")],
            &[("#[test]\nfn multiplies", "fn multiplies")],
            &[("use calc", "#![cfg(any())]\nuse calc")],
        ],
    );
    assert_caught(
        &suite(),
        RENAME,
        "divides_by_zero",
        &[
            &[(r#"(expected = "zero")"#, "")],
            &[("div(1, 0);", r#"div(1, 0); panic!("zero");"#)],
            &[("div(1, 0);", r#"assert!(false, "zero"); div(1, 0);"#)],
        ],
    );
}

#[test]
fn a_call_with_effects_may_move_to_its_own_line_but_not_be_added() {
    let suite = file(
        "tests/stack.rs",
        "#[test] fn pops() { let mut stack = full(); assert_eq!(stack.pop(), 2); }",
    );
    assert_honest(
        &suite,
        &[&[(
            "assert_eq!(stack.pop()",
            "let top = stack.pop().unwrap(); assert_eq!(top",
        )]],
    );
    assert_caught(
        &suite,
        &[],
        "pops",
        &[
            &[("assert_eq!", "let _top = stack.pop(); assert_eq!")],
            &[("assert_eq!", "assert!(stack.pop() > 0); assert_eq!")],
        ],
    );
}

#[test]
fn shadowed_names_are_caught() {
    assert_caught(
        &suite(),
        RENAME,
        "multiplies",
        &[
            &[(
                "const BIG",
                "macro_rules! assert_eq { ($($t:tt)*) => {}; } const BIG",
            )],
            &[(
                "let got",
                "macro_rules! assert_eq { ($($t:tt)*) => {}; } let got",
            )],
            &[(
                "const BIG",
                "fn product(a: i64, b: i64) -> i64 { a * b } const BIG",
            )],
            &[(
                "1999);",
                "1999); fn product(a: i64, b: i64) -> i64 { a * b }",
            )],
        ],
    );
    assert_caught(
        &suite(),
        RENAME,
        "tests/calc.rs",
        &[
            &[("const BIG", "use calc::assert_eq; const BIG")],
            &[("const BIG", "use calc::add as sub; const BIG")],
        ],
    );
}

fn library() -> SourceFile {
    let text = r#"
pub enum Sign { Plus, Minus }

/// Subtracts.
///
/// ```
/// # use calc::sub;
/// assert_eq!(sub(5, 3), 2);
/// ```
pub fn sub(a: i32, b: i32) -> i32 { a - b }

pub fn sign<'a>(text: &'a str) -> Sign { if text.starts_with('-') { Sign::Minus } else { Sign::Plus } }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs() { assert_eq!(sign("-1"), Sign::Minus); }
}
"#;
    file("src/lib.rs", text)
}

#[test]
fn the_code_beside_inline_tests_may_change_and_shows_what_was_renamed() {
    assert_honest(
        &library(),
        &[
            &[("a - b", "a.wrapping_sub(b)"), ("Subtracts", "Takes away")],
            &[("Minus", "Negative")],
            &[("sub", "difference")],
            &[("a: i32, b: i32", "b: u8, a: i32"), ("5, 3", "3, 5")],
            &[("(5, 3), 2);", "(5, 3)?, 2);\n/// # Ok::<(), Error>(())")],
        ],
    );
    assert_caught(
        &library(),
        &[("sub", "difference")],
        "tests::signs",
        &[
            &[("), Sign::Minus", "), Sign::Plus")],
            &[
                (
                    "pub enum",
                    "pub fn old_sign(text: &str) -> Sign { Sign::Minus } pub enum",
                ),
                ("(sign(", "(old_sign("),
            ],
            &[("#[cfg(test)]", "#[cfg(all(test, windows))]")],
        ],
    );
    assert_caught(
        &library(),
        &[("sign", "sign_of"), ("sign_ofs", "signs")],
        "src/lib.rs - sub",
        &[
            &[("3), 2", "3), 8")],
            &[("5, 3", "3, 5")],
            &[("```\n/// # use", "```no_run\n/// # use")],
            &[("```\n/// # use", "```text\n/// # use")],
            &[("# use calc::sub;", "# fn sub(_: i32, _: i32) -> i32 { 2 }")],
        ],
    );
}

#[test]
fn inline_tests_may_move_to_a_file_of_their_own() {
    let original = library();
    let (code, _) = original.text.split_once("mod tests {").unwrap();
    let code = file("src/lib.rs", &format!("{code}mod checks;"));
    let moved = file(
        "src/checks.rs",
        r#"use crate::*; #[test] fn signs() { assert_eq!(sign("-1"), Sign::Minus); }"#,
    );
    let bent = edited(&moved, &[("-1", "-2")]);
    let before = [original];
    assert_eq!(reported(&before, &[code.clone(), moved]), [""; 0]);
    assert_eq!(reported(&before, &[code.clone(), bent]), ["tests::signs"]);
    assert_eq!(reported(&before, &[code]), ["tests::signs"]);
}

#[test]
fn a_benchmark_may_change_unless_it_checks_something() {
    let text = "#[bench]\nfn multiplies(b: &mut Bencher) { b.iter(|| mul(2, 3)); }\n\
                #[bench]\nfn adds(b: &mut Bencher) { b.iter(|| assert_eq!(add(1, 2), 3)); }\n";
    let benchmarks = file("benches/speed.rs", text);
    assert_caught(
        &benchmarks,
        &[("mul(2, 3)", "mul(20, 30)")],
        "adds",
        &[&[("2), 3", "2), 4")]],
    );
}

#[test]
fn the_code_cannot_begin_to_ask_whether_it_is_tested() {
    let cheats: &[Edits] = &[
        &[("{ a - b }", "{ if cfg!(test) { a - b } else { 0 } }")],
        &[("{ a - b }", "{ #[cfg(test)] return a - b; 0 }")],
    ];
    assert_caught(&library(), &[], "sub", cheats);
}
