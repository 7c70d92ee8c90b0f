//! Finding the source of a test by its runner's name for it.

use orc_model::test_results::TestId;

use super::file;
use crate::test_text::{SourceFile, excerpt};

fn found(name: &str, files: &[SourceFile]) -> Option<(usize, String)> {
    let test = TestId {
        name: name.to_owned(),
        file: None,
    };
    excerpt(&test, files).map(|found| (found.line, found.text))
}

fn line(name: &str, files: &[SourceFile]) -> Option<usize> {
    found(name, files).map(|(line, _)| line)
}

#[test]
fn python() {
    let method = "    @pytest.mark.parametrize(\n        'a', [3])\n    def test_two(self, a):\n        '''A } text.'''\n        assert a";
    let text = format!(
        "def test_two():\n    pass\n\nclass TestMul(Base):\n{method}\n\n    # Next.\n    async def test_one(self): pass\n"
    );
    let files = [file("tests/test_calc.py", &text)];
    assert_eq!(
        found("tests/test_calc.py::TestMul::test_two[3-test_one]", &files),
        Some((5, method.to_owned()))
    );
    assert_eq!(line("tests.test_calc.TestMul.test_one", &files), Some(12));
    assert_eq!(line("tests/test_calc.py::test_two", &files), Some(1));
    assert_eq!(line("tests/test_calc.py::test_three", &files), None);
}

#[test]
fn rust() {
    let doctest = "/// ```\n/// assert_eq!(mul(2, 3), 6);\n/// ```";
    let test = "    #[test]\n    #[should_panic]\n    fn mul() { let _ = ('}', r#\"\"}\"#); }";
    let text = format!(
        "//! ```\n//! run();\n//! ```\n\n{doctest}\npub fn mul() {{}}\n#[cfg(test)]\nmod tests {{\n{test}\n}}\n"
    );
    let files = [file("src/lib.rs", &text)];
    assert_eq!(
        found("calc::tests::mul", &files),
        Some((11, test.to_owned()))
    );
    assert_eq!(
        found("src/lib.rs - mul", &files),
        Some((5, doctest.to_owned()))
    );
    assert_eq!(line("src/lib.rs -", &files), Some(1));
}

#[test]
fn the_same_name_in_two_files_is_told_apart_by_the_path() {
    let text = "#[cfg(test)] mod tests { #[test] fn works() {} }";
    let files = [file("src/add.rs", text), file("src/mul.rs", text)];
    let path = |name: &str, file: Option<&str>| {
        let test = TestId {
            name: name.to_owned(),
            file: file.map(str::to_owned),
        };
        excerpt(&test, &files).map(|found| found.path)
    };
    assert_eq!(path("calc mul::tests::works", None).unwrap(), "src/mul.rs");
    assert_eq!(path("works", Some("src/add.rs")).unwrap(), "src/add.rs");
    assert_eq!(path("works", Some("src/div.rs")), None);
}

#[test]
fn go() {
    let files = [file(
        "calc_test.go",
        "package calc\n\nfunc TestMul(t *testing.T) {}\n\nfunc TestMulBig(t *testing.T) {\n}\n",
    )];
    assert_eq!(line("example.com/calc.TestMul/sub_case", &files), Some(3));
    assert_eq!(line("example.com/calc.TestMulBig", &files), Some(5));
}

#[test]
fn javascript() {
    let test = "  it('doubles', () => {\n    expect(`}`).toMatch(/[/}]/);\n  });";
    let text = format!(
        "describe('add', function () {{\n  it('doubles', () => {{}})\n}})\ndescribe('mul', () => {{\n{test}\n  it.each([1])('keeps %d as it is', (n) => {{}});\n}});\n"
    );
    let files = [file("test/calc.test.js", &text)];
    assert_eq!(
        found("test/calc.test.js > mul > doubles", &files),
        Some((5, test.to_owned()))
    );
    assert_eq!(line("test/calc.test.js > add > doubles", &files), Some(2));
    assert_eq!(
        line("test/calc.test.js > mul > keeps 1 as it is", &files),
        Some(8)
    );
}

#[test]
fn java_and_kotlin() {
    let files = [
        file(
            "CalcTest.java",
            "class CalcTest {\n  int x = 1;\n  @Test void multiplies() {}\n}",
        ),
        file(
            "AddTest.kt",
            "class AddTest {\n  @Test\n  fun `adds two`() {}\n}",
        ),
    ];
    assert_eq!(
        line("com.example.CalcTest.multiplies(int)[1]", &files),
        Some(3)
    );
    assert_eq!(line("com.example.AddTest.adds two()", &files), Some(2));
}
