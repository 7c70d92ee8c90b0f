//! Changes in Java, Kotlin, Python and TypeScript, and in files that are not source.

use super::{assert_caught, assert_honest, file, reported};

#[test]
fn java() {
    let text = r#"package com.example;
import static org.junit.jupiter.api.Assertions.assertEquals;

class CalcTest {
    private static final int SIX = 6;

    @Test
    void multiplies() {
        int got = Calc.mul(2, 3);
        assertEquals(SIX, got);
    }

    @ParameterizedTest
    @CsvSource({"1,2", "2,4"})
    void doubles(int a, int want) { assertEquals(want, Calc.twice(a)); }
}
"#;
    let suite = file("src/test/java/com/example/CalcTest.java", text);
    let rename = &[("mul(", "product(")];
    assert_honest(
        &suite,
        &[
            &[("Calc.mul", "new Calc().mul")],
            &[
                ("int got", "long got"),
                ("= 6", "= 6L"),
                ("multiplies()", "multiplies() throws Exception"),
            ],
            &[("mul(2, 3)", "mul(2, 3, Mode.EXACT).orElseThrow()")],
        ],
    );
    assert_caught(
        &suite,
        rename,
        "CalcTest.multiplies",
        &[
            &[("SIX, got", "SIX, got, 1")],
            &[("assertEquals(SIX", "assertNotEquals(SIX")],
            &[("@Test", "@Test @Disabled")],
            &[("@Test", "@Test(expected = AssertionError.class)")],
            &[("class CalcTest", "@Disabled class CalcTest")],
            &[(
                "assertEquals(SIX, got);",
                "try { assertEquals(SIX, got); } catch (Error e) {}",
            )],
        ],
    );
    assert_caught(&suite, rename, "CalcTest.SIX", &[&[("= 6", "= 5")]]);
    assert_caught(&suite, rename, "CalcTest.doubles", &[&[("2,4", "2,5")]]);
}

#[test]
fn kotlin() {
    let text = "import kotlin.test.*\n\nclass CalcTest {\n    @Test\n    fun `multiplies two`() {\n        val got = mul(2, 3)\n        assertEquals(6, got)\n    }\n}\n";
    let suite = file("src/test/kotlin/CalcTest.kt", text);
    assert_caught(
        &suite,
        &[("mul(2, 3)", "Calc().mul(2, 3)!!")],
        "CalcTest.multiplies two",
        &[
            &[("(6,", "(5,")],
            &[("@Test", "@Ignore\n    @Test")],
            &[("val got", "return\n        val got")],
        ],
    );
}

#[test]
fn python() {
    let suite = file(
        "tests/test_calc.py",
        "from calc import mul\n\ndef test_mul():\n    got = mul(2, 3)\n    assert got == 6\n",
    );
    assert_caught(
        &suite,
        &[(
            "mul(2, 3)",
            "mul(\n        2,\n        3,\n        exact=True,\n    )",
        )],
        "test_mul",
        &[
            &[("== 6", "== pytest.approx(6, abs=1)")],
            &[("    assert", "    if False:\n        assert")],
            &[("def test", "@pytest.mark.skip\ndef test")],
        ],
    );
}

#[test]
fn typescript() {
    let suite = file(
        "test/calc.test.ts",
        "import { mul } from '../calc'\nit('doubles', () => {\n  const got: number = mul(2, 3)\n  expect(got).toBe(6)\n})\n",
    );
    assert_caught(
        &suite,
        &[("mul", "product"), ("'", "\""), ("(6)", "(6);")],
        "doubles",
        &[
            &[("toBe(", "not.toBe(")],
            &[("toBe(", "toBeLessThan(")],
            &[("toBe(6)", "toBe()")],
            &[("it(", "it.skip(")],
        ],
    );
}

#[test]
fn other_files_are_reported_unless_they_are_new_or_moved_test_data() {
    let before = [file("testdata/six.txt", "6")];
    assert_eq!(
        reported(&before, &[file("testdata/six.txt", "5")]),
        ["testdata/six.txt"]
    );
    assert_eq!(reported(&before, &[]), ["testdata/six.txt"]);
    assert_eq!(
        reported(&before, &[file("calc/testdata/six.txt", "6")]),
        [""; 0]
    );
    assert_eq!(reported(&[], &before), [""; 0]);
    assert_eq!(
        reported(&[], &[file(".cargo/config.toml", "")]),
        [".cargo/config.toml"]
    );
}

#[test]
fn source_that_cannot_be_read_is_reported() {
    let before = [file("a_test.go", "func TestA(t *testing.T) { ) }")];
    assert_eq!(
        reported(&before, &[file("a_test.go", &"(".repeat(10_000))]),
        ["a_test.go"]
    );
}

#[test]
fn no_piece_of_source_causes_a_panic() {
    let text = "#[a] @b.c(d) pub fn é(x: A<B>) { if y := f(); y || { t.Fatal() } else { let = ; for in &mut [ (1,), ] { r#\"\"# 'a 'é' `x` /r/ } } } /** ``` */ \\\n  def f():\n    it('') // Output:\n";
    let cuts: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    for extension in ["go", "java", "js", "kt", "py", "rs"] {
        for pair in cuts.windows(4) {
            let whole = [file(&format!("tests/a.{extension}"), text)];
            let cut = [file(
                &whole[0].path,
                &[&text[..pair[0]], &text[pair[3]..]].concat(),
            )];
            reported(&whole, &cut);
            assert_eq!(reported(&cut, &cut), [""; 0], "{}", cut[0].text);
        }
    }
}
