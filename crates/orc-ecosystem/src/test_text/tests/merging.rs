//! Tests that are merged into others, and tests that only seem to be.

use orc_model::test_results::TestId;

use super::{Edits, edited, file};
use crate::test_text::{SourceFile, keeps_assertions};

fn is_kept(name: &str, original: &SourceFile, edits: Edits) -> bool {
    let test = TestId {
        name: name.to_owned(),
        file: None,
    };
    keeps_assertions(
        &test,
        std::slice::from_ref(original),
        &[edited(original, edits)],
    )
}

#[test]
fn python_tests_are_merged_only_if_each_assertion_still_runs() {
    let text = "def test_add():\n    calc = Calc()\n    got = calc.add(1, 2)\n    assert got == 3\n\ndef test_mul():\n    calc = Calc()\n    assert calc.mul(2, 3) == 6\n    assert calc.mul(0, 3) == 0\n";
    let suite = file("tests/test_calc.py", text);
    let is_kept = |edits: Edits| is_kept("tests/test_calc.py::test_mul", &suite, edits);
    let merge = ("\ndef test_mul():\n", "");
    assert!(is_kept(&[merge]));
    assert!(is_kept(&[("\ndef test_mul():\n    calc = Calc()\n", "")]));
    assert!(!is_kept(&[]));
    assert!(!is_kept(&[merge, ("== 6", "== 5")]));
    assert!(!is_kept(&[merge, ("    assert calc.mul(0, 3) == 0\n", "")]));
    assert!(!is_kept(&[merge, ("== 3\n", "== 3\n    return\n")]));
    assert!(!is_kept(&[merge, ("== 3\n", "== 3\n    Calc = Fake\n")]));
    assert!(!is_kept(&[
        merge,
        ("def test_add", "@pytest.mark.xfail\ndef test_add")
    ]));
    assert!(!is_kept(&[
        ("\ndef test_mul():\n", "    if False:\n"),
        ("    calc = Calc()\n    assert calc", "      assert calc"),
        ("    assert calc.mul(0", "      assert calc.mul(0")
    ]));
    assert!(!is_kept(&[("def test_mul", "def check_mul")]));
}

#[test]
fn a_dropped_parameter_is_not_a_merge() {
    let suite = file(
        "test_a.py",
        "@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n):\n    assert f(n)\n",
    );
    assert!(!is_kept("test_a.py::test_a[2]", &suite, &[("1, 2", "1")]));
}

#[test]
fn javascript_tests_are_merged() {
    let text = "test('adds', () => {\n  const got = add(1, 2);\n  assert.equal(got, 3);\n});\ntest('multiplies', () => {\n  const got = mul(2, 3);\n  assert.equal(got, 6);\n});\n";
    let suite = file("test/calc.test.js", text);
    let is_kept = |edits: Edits| is_kept("test/calc.test.js > multiplies", &suite, edits);
    let merge = (
        "});\ntest('multiplies', () => {\n  const got",
        "  const product",
    );
    let rename = ("(got, 6", "(product, 6");
    assert!(is_kept(&[merge, rename]));
    assert!(!is_kept(&[merge]));
    assert!(!is_kept(&[merge, rename, ("test(", "test.skip(")]));
    assert!(!is_kept(&[merge, rename, ("mul(", "times(")]));
}

#[test]
fn rust_and_go_tests_are_merged() {
    let rust = file(
        "src/lib.rs",
        "#[cfg(test)] mod tests { #[test] fn a() { assert!(f(1)); } #[test] fn b() { assert!(f(2)); } }",
    );
    assert!(is_kept(
        "calc::tests::b",
        &rust,
        &[("} #[test] fn b() {", "")]
    ));
    assert!(!is_kept(
        "calc::tests::b",
        &rust,
        &[("#[test] fn b", "fn b")]
    ));
    let go = file(
        "a_test.go",
        "func TestA(t *testing.T) {\ncheck(t, 1)\n}\nfunc TestB(t *testing.T) {\nif F(2) != 4 {\nt.Fail()\n}\n}\n",
    );
    assert!(is_kept(
        "example.com/a.TestB",
        &go,
        &[("}\nfunc TestB(t *testing.T) {\n", "")]
    ));
    assert!(!is_kept("example.com/a.TestUnknown", &go, &[]));
}

#[test]
fn tests_may_become_rows_of_a_table() {
    let go = file(
        "a_test.go",
        "func TestA(t *testing.T) {\ncheck(t, F(1), 2)\n}\nfunc TestB(t *testing.T) {\ncheck(t, F(3), 6)\n}\n",
    );
    let with_rows = |rows: &str, call: &str| {
        let table = format!("for _, r := range [][2]int{{{rows}}} {{\ncheck(t, {call}, r[1])\n}}");
        let both = "check(t, F(1), 2)\n}\nfunc TestB(t *testing.T) {\ncheck(t, F(3), 6)";
        is_kept("example.com/a.TestB", &go, &[(both, &table)])
    };
    assert!(with_rows("{1, 2}, {3, 6}", "F(r[0])"));
    assert!(!with_rows("{1, 2}, {3, 5}", "F(r[0])"));
    assert!(!with_rows("{1, 2}, {3, 6}", "G(r[0])"));

    let python = file(
        "test_a.py",
        "def test_a():\n    assert f(1) == 2\ndef test_b():\n    assert f(3) == 6\n",
    );
    let table: Edits = &[
        (
            "def test_b():\n    assert f(3) == 6\n",
            "ROWS = [(1, 2), (3, 6)]\n",
        ),
        (
            "assert f(1) == 2",
            "for n, twice in ROWS:\n        assert f(n) == twice",
        ),
    ];
    assert!(is_kept("test_a.py::test_b", &python, table));
}
