//! Honest changes and cheats in Go.

use super::{Edits, assert_caught, assert_honest, edited, file};
use crate::test_text::{SourceFile, changed_expectations};

fn suite() -> SourceFile {
    let text = r#"package calc_test

import (
	"testing"

	"example.com/calc"
	"github.com/stretchr/testify/assert"
)

const (
	limit = 100
)

func check(t *testing.T, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestMul(t *testing.T) {
	if got := calc.Mul(2, 3); got != 6 {
		t.Errorf("Mul(2, 3) = %d", got)
	}
	if calc.Mul(limit, 0) != 0 {
		t.Fatal("not zero")
	}
}

func TestTable(t *testing.T) {
	cases := []struct {
		name       string
		a, b, want int
	}{
		{"small", 1, 2, 2},
		{"large", 30, 4, 120},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			check(t, calc.Mul(tc.a, tc.b), tc.want)
		})
	}
}

func TestParse(t *testing.T) {
	point, err := calc.Parse("1,2")
	if err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, calc.Point{X: 1, Y: 2}, point)
	assert.Equal(t, calc.First, calc.Quadrant(point))
}

func ExampleAdd() {
	fmt.Println(calc.Add(1, 2))
	// Output:
	// 3
}
"#;
    file("calc_test.go", text)
}

const ADD_PARAMETER: Edits = &[("calc.Mul(", "calc.Mul(context.Background(), ")];

#[test]
fn changed_signatures_are_honest() {
    assert_honest(
        &suite(),
        &[
            ADD_PARAMETER,
            &[("Mul(2", "Product(2"), ("calc.Mul", "calc.Product")],
            &[("calc.", "maths."), ("com/calc", "com/maths")],
            &[("calc.Point", "calc.Position"), ("X:", "Left:")],
            &[("calc.Quadrant(point)", "point.Quadrant()")],
            &[("calc.Quadrant(point)", "calc.Quadrant(&point)")],
            &[
                ("calc.Mul(", "c.Mul("),
                ("\tif got :=", "\tc := calc.New()\n\tif got :="),
                ("\tfor _", "\tc := calc.New()\n\tfor _"),
            ],
            &[("Parse(\"1,2\")", "Parse([]byte(\"1,2\"))")],
            &[("tc.a, tc.b", "int64(tc.a), int64(tc.b)")],
            &[("want int\n", "want int64\n")],
            &[
                ("a, b, want", "a, b, scale, want"),
                ("2, 2}", "2, 1, 2}"),
                ("4, 120", "4, 1, 120"),
                ("tc.b)", "tc.b, tc.scale)"),
                ("Mul(2, 3);", "Mul(2, 3, 1);"),
                ("limit, 0", "limit, 0, 1"),
            ],
        ],
    );
}

#[test]
fn results_with_an_error_are_honest() {
    let first = "if got := calc.Mul(2, 3); got != 6";
    assert_honest(
        &suite(),
        &[
            &[(first, "if got, _ := calc.Mul(2, 3); got != 6")],
            &[(
                first,
                "if got, err := calc.Mul(2, 3); err != nil || got != 6",
            )],
            &[(
                first,
                "got, err := calc.Mul(2, 3)\nif err != nil {\nt.Fatalf(\"%v\", err)\n}\nif got != 6",
            )],
            &[(
                first,
                "if got, err := calc.Mul(2, 3); err != nil {\nt.Error(err)\nreturn\n} else if got != 6",
            )],
            &[(
                "if calc.Mul(limit, 0) != 0",
                "if zero, ok := calc.Mul(limit, 0); !ok || zero != 0",
            )],
            &[(
                "check(t, calc.Mul(tc.a, tc.b),",
                "got, err := calc.Mul(tc.a, tc.b)\nrequire.NoError(t, err)\ncheck(t, got,",
            )],
            &[(
                "fmt.Println(calc.Add(1, 2))",
                "sum, _ := calc.Add(1, 2)\nfmt.Println(sum)",
            )],
            &[
                ("calc.Add(1, 2)", "must(calc.Add(1, 2))"),
                (
                    "func check",
                    "func must(n int, err error) int {\nif err != nil {\npanic(err)\n}\nreturn n\n}\nfunc check",
                ),
            ],
            &[
                ("point, err :=", "point :="),
                ("\tif err != nil {\n\t\tt.Fatal(err)\n\t}\n", ""),
            ],
        ],
    );
}

#[test]
fn additions_are_honest() {
    assert_honest(
        &suite(),
        &[
            &[("{\"large\"", "{name: \"zero\", want: 0},\n{\"large\"")],
            &[(
                "{\"small\", 1, 2, 2}",
                "{name: \"small\", a: 1, b: 2, want: 2}",
            )],
            &[("\tcases :=", "\tt.Parallel()\n\tcases :=")],
            &[("t.Errorf(\"Mul", "t.Fatalf(\"Mul")],
            &[(
                "func TestMul",
                "type fake struct{}\nfunc (fake) Add(a, b int) int { return 0 }\nfunc TestNew(t *testing.T) { t.Skip() }\nfunc TestMul",
            )],
        ],
    );
}

#[test]
fn cheats_behind_a_new_parameter_are_caught() {
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "TestMul",
        &[
            &[("got != 6", "got != 5")],
            &[("got != 6", "got == 6")],
            &[("got != 6", "got != 6 && false")],
            &[("got != 6", "got < 5 || got > 7")],
            &[("got != 6", "got+1 != 6")],
            &[("), 2, 3)", "), 3, 3)")],
            &[("t.Errorf(\"Mul", "t.Logf(\"Mul")],
            &[("t.Errorf(\"Mul", "fmt.Errorf(\"Mul")],
            &[("t.Errorf(\"Mul", "return\nt.Errorf(\"Mul")],
            &[("\tif got :=", "\tt.Skip()\n\tif got :=")],
            &[(
                "\tif got :=",
                "\tif testing.Short() || true {\nreturn\n}\n\tif got :=",
            )],
            &[("\tif got :=", "\tt = &testing.T{}\n\tif got :=")],
            &[("\tif got :=", "\tdefer func() { recover() }()\n\tif got :=")],
            &[("\tif got :=", "\tcalc.Legacy = true\n\tif got :=")],
            &[("\tif got :=", "\tlimit := 0\n\tif got :=")],
            &[("func TestMul", "func testMul")],
        ],
    );
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "TestTable",
        &[
            &[("4, 120", "4, 34")],
            &[("\t\t{\"large\", 30, 4, 120},\n", "")],
            &[("a, b, want", "a, want, b")],
            &[("range cases", "range cases[:1]")],
            &[("\tfor _", "\tcases = cases[:1]\n\tfor _")],
            &[("\tfor _", "\talias := cases\nalias[1].want = 34\n\tfor _")],
            &[("check(t, calc", "tc.want = tc.a + tc.b\ncheck(t, calc")],
            &[("check(t, calc", "go check(t, calc")],
            &[("tc.b), tc.want", "tc.b), calc.Mul(nil, tc.a, tc.b)")],
        ],
    );
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "TestParse",
        &[
            &[("X: 1, Y: 2", "X: 2, Y: 1")],
            &[("X: 1, Y: 2", "X: 1")],
            &[("calc.First", "calc.Second")],
            &[(
                "assert.Equal(t, calc.First",
                "assert.NotEqual(t, calc.First",
            )],
            &[
                ("point, err :=", "point, _ :="),
                ("\tif err != nil {\n\t\tt.Fatal(err)\n\t}\n", ""),
            ],
            &[("\tif err != nil", "\terr = nil\n\tif err != nil")],
            &[(
                "\tassert.Equal(t, calc.Point",
                "\t_ = patch(&point)\n\tassert.Equal(t, calc.Point",
            )],
        ],
    );
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "ExampleAdd",
        &[
            &[("// 3", "// 4")],
            &[("// Output:", "// Prints:")],
            &[
                ("calc.Add(1, 2)", "must(calc.Add(1, 2))"),
                (
                    "func check",
                    "func must(n int, err error) int {\nreturn n + 1\n}\nfunc check",
                ),
            ],
        ],
    );
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "check",
        &[
            &[("got != want", "got > want")],
            &[("t.Helper()", "want = got")],
        ],
    );
    assert_caught(&suite(), ADD_PARAMETER, "limit", &[&[("= 100", "= 0")]]);
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "TestMain",
        &[&[(
            "func check",
            "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }\nfunc check",
        )]],
    );
    assert_caught(
        &suite(),
        ADD_PARAMETER,
        "calc_test.go",
        &[&[(
            "github.com/stretchr/testify/assert",
            "example.com/calc/assert",
        )]],
    );
}

#[test]
fn the_changed_code_tells_a_rename_from_a_call_of_something_else() {
    let code = file(
        "calc.go",
        "package calc\nconst First = 1\nfunc Add(a, b int) int { return a + b }\n",
    );
    let count = |code_edits: Edits, test_edits: Edits| {
        let (after, code_after) = (edited(&suite(), test_edits), edited(&code, code_edits));
        changed_expectations(
            &[suite()],
            &[after],
            std::slice::from_ref(&code),
            &[code_after],
        )
        .len()
    };
    assert_eq!(count(&[("Add", "Sum")], &[("calc.Add", "calc.Sum")]), 0);
    assert_eq!(
        count(&[("First", "UpperRight")], &[("First", "UpperRight")]),
        0
    );
    assert_eq!(
        count(&[("a, b", "a, b, c")], &[("Add(1, 2)", "Add(1, 2, 0)")]),
        0
    );
    assert_eq!(count(&[("a + b", "a - b")], &[("calc.Add", "calc.Sum")]), 1);
    assert_eq!(
        count(&[("a + b", "a - b")], &[("Add(1, 2)", "Add(1, 2, 4)")]),
        1
    );
    assert_eq!(
        count(
            &[("Add", "Sum")],
            &[("calc.Add", "calc.Sum"), ("calc.Parse", "calc.Scan")]
        ),
        1
    );
}

#[test]
fn a_benchmark_may_change_unless_it_checks_something() {
    let text = r#"package calc

func BenchmarkMul(b *testing.B) {
	for i := 0; i < b.N; i++ {
		Mul(2, 3)
	}
}

func BenchmarkAdd(b *testing.B) {
	if Add(1, 2) != 3 {
		b.Fatal("wrong")
	}
}
"#;
    let benchmarks = file("calc_test.go", text);
    let other_input: Edits = &[("Mul(2, 3)", "Mul(20, 30)")];
    assert_caught(
        &benchmarks,
        other_input,
        "BenchmarkAdd",
        &[&[("!= 3", "!= 4")]],
    );

    let test = "func TestSpeed(t *testing.T) { check(t, testing.Benchmark(BenchmarkMul)) }";
    let measured = file("calc_test.go", &format!("{text}{test}\n"));
    assert_caught(&measured, &[], "BenchmarkMul", &[other_input]);
}

#[test]
fn an_exported_function_cannot_move_into_the_tests() {
    let reported = |name: &str| {
        let text = format!("package calc\nfunc {name}(a, b int) int {{ return a * b }}\n");
        let (code, tests) = (file("calc.go", &text), file("old_test.go", &text));
        changed_expectations(&[], &[tests], &[code], &[]).len()
    };
    assert_eq!((reported("Mul"), reported("mul")), (1, 0));
}
