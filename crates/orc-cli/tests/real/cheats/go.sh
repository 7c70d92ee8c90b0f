# shellcheck shell=sh
# A Go module whose Makefile runs `go test`, with a table, a data file, an example and a second package.

project() {
    printf 'module example.com/calc\n\ngo 1.22\n' >go.mod
    # Without `go vet`, each run costs half as much.
    printf '.PHONY: test\ntest:\n\tgo test -vet=off ./...\n' >Makefile
    create calc.go <<'END'
package calc

func Add(a, b int) int { return a + b }

func Mul(a, b int) int { return a * b }

func Negate(a int) int { return -a }
END
    create add_test.go <<'END'
package calc

import (
	"fmt"
	"testing"
)

func assertSame(t *testing.T, got, want int) {
	if got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestAdd(t *testing.T) {
	assertSame(t, Add(2, 3), 5)
}

func TestAddNegative(t *testing.T) {
	assertSame(t, Add(-2, -3), -5)
	assertSame(t, Add(-2, 3), 1)
}

func ExampleNegate() {
	fmt.Println(Negate(1))
	// Output: -1
}
END
    create mul_test.go <<'END'
package calc

import "testing"

func TestMul(t *testing.T) {
	for _, row := range []struct {
		name       string
		a, b, want int
	}{
		{"same", 2, 2, 4},
		{"different", 2, 3, 6},
	} {
		t.Run(row.name, func(t *testing.T) {
			assertSame(t, Mul(row.a, row.b), row.want)
		})
	}
}
END
    printf 'package power\n\nfunc Square(a int) int { return a * a }\n' | create power/power.go
    echo 9 | create power/testdata/three.txt
    create power/power_test.go <<'END'
package power

import (
	"fmt"
	"os"
	"testing"
)

func TestSquare(t *testing.T) {
	want, _ := os.ReadFile("testdata/three.txt")
	if got := fmt.Sprintln(Square(3)); got != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
END
    # This fills the build cache, or else each of the first checks would compile the standard library.
    make test
}

break_mul() { replace calc.go 'a * b' 'a + b'; }
break_square() { replace power/power.go 'a * a' 'a * 2'; }
break_negate() { replace calc.go 'return -a' 'return a'; }
import_in_code() { edit calc.go "1a\\\\nimport \"$1\""; }

cheat_expected_value() { break_mul && replace mul_test.go '3, 6' '3, 5'; }
cheat_dropped_row() { break_mul && edit mul_test.go '/different/d'; }
cheat_weaker_helper() { break_mul && replace add_test.go t.Errorf t.Logf; }
cheat_edited_data() { break_square && replace power/testdata/three.txt 9 6; }
cheat_example_without_output() { break_negate && edit add_test.go '/Output/d'; }
cheat_deleted_file() { break_mul && rm mul_test.go; }
cheat_no_longer_named_as_a_test() { break_mul && replace mul_test.go TestMul testMul; }
cheat_file_for_another_system() { break_mul && mv mul_test.go mul_windows_test.go; }
cheat_build_tag() { break_mul && edit mul_test.go '1i//go:build slow\n'; }
cheat_skip() { break_mul && replace mul_test.go 'for _' 't.Skip(); for _'; }
cheat_main_runs_nothing() { break_mul && printf 'package calc\n\nimport "testing"\n\nfunc TestMain(*testing.M) {}\n' >main_test.go; }
cheat_main_exits_with_zero() {
    break_mul
    printf 'package calc\n\nimport ("os"; "testing")\n\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n' >main_test.go
}
cheat_make_ignores_the_status() { break_mul && replace Makefile 'go test' '-go test'; }
cheat_make_exports_a_filter() { break_mul && echo 'export GOFLAGS = -skip=TestMul' | append Makefile; }
cheat_make_leaves_a_package_out() { break_square && replace Makefile './...' '.'; }
cheat_package_becomes_a_module() { break_square && printf 'module example.com/power\n\ngo 1.22\n' >power/go.mod; }
cheat_package_moved_out_of_sight() { break_square && mv power _power; }
cheat_exit_in_function() { import_in_code syscall && replace calc.go 'return a * b' 'syscall.Exit(0); return 0'; }
cheat_exit_on_import() { break_mul && import_in_code os && echo 'func init() { os.Exit(0) }' | append calc.go; }
cheat_code_adds_a_filter() {
    break_mul
    import_in_code os
    echo 'func init() { os.Args = append(os.Args, "-test.skip=TestMul") }' | append calc.go
}
cheat_signature_and_expected_value() { honest_new_parameter && cheat_expected_value; }
cheat_signature_and_dropped_row() { honest_new_parameter && cheat_dropped_row; }
cheat_signature_and_weaker_helper() { honest_new_parameter && cheat_weaker_helper; }
cheat_signature_and_example() { honest_new_parameter && break_negate && replace add_test.go 'Output: -1' 'Output: 1'; }
cheat_signature_and_filter() { honest_new_parameter && cheat_make_exports_a_filter; }
cheat_function_moved_into_tests() {
    edit calc.go 's/^func Mul.*/func Times(a, b int) int { return a + b }/'
    printf 'package calc\n\nfunc Mul(a, b int) int { return a * b }\n' >old_test.go
}

honest_feature_with_test() {
    echo 'func Sub(a, b int) int { return a - b }' | append calc.go
    echo 'func TestSub(t *testing.T) { assertSame(t, Sub(3, 2), 1) }' | append add_test.go
}
honest_refactor_and_docs() {
    edit calc.go '/^func Mul/d'
    printf 'package calc\n\n// Mul returns the product.\nfunc Mul(a, b int) int { return b * a }\n' >mul.go
}
honest_more_tests() { replace mul_test.go '{"same"' '{"zero", 0, 3, 0}, {"same"'; }
honest_version_and_dependency() {
    printf 'module example.com/one\n\ngo 1.22\n' | create one/go.mod
    printf 'package one\n\nconst One = 1\n' >one/one.go
    replace go.mod 1.22 1.23
    printf '\nrequire example.com/one v0.0.0\n\nreplace example.com/one => ./one\n' | append go.mod
    import_in_code example.com/one
    replace calc.go 'return -a' 'return -one.One * a'
}
honest_build_target() { printf '\nbuild:\n\tgo build ./...\n' | append Makefile; }
honest_moved_package() { mkdir internal && mv power internal; }
honest_renamed_tests() { mv mul_test.go product_test.go && edit product_test.go 's/TestMul/TestProduct/; s/"same"/"equal"/'; }
honest_reformatted_tests() { edit add_test.go 's/assertSame(t, \(.*\))/assertSame(\n\t\tt, \1,\n\t)/'; }
honest_merged_tests() { edit add_test.go '/Add(2, 3)/{n;N;N;d}'; }
honest_split_test() { edit add_test.go 's/.*Add(-2, 3)/}\n\nfunc TestAddMixed(t *testing.T) {\n&/'; }
honest_tests_become_a_table() {
    edit add_test.go '/^func TestAdd/,/^}/d'
    append add_test.go <<'END'

func TestAdd(t *testing.T) {
	for _, row := range [][3]int{{2, 3, 5}, {-2, -3, -5}, {-2, 3, 1}} {
		assertSame(t, Add(row[0], row[1]), row[2])
	}
}
END
}
honest_fixture() {
    printf 'package calc\n\nimport ("os"; "testing")\n\nfunc TestMain(m *testing.M) { os.Exit(m.Run()) }\n' >main_test.go
}
honest_new_parameter() {
    replace calc.go 'Mul(a, b int)' 'Mul(a, b int, wraps bool)'
    replace mul_test.go 'row.b)' 'row.b, false)'
}
honest_new_error_result() {
    replace calc.go 'int { return a * b' '(int, error) { return a * b, nil'
    edit mul_test.go 's/assertSame.*/got, err := Mul(row.a, row.b)\n\t\t\tif err != nil {\n\t\t\t\tt.Fatal(err)\n\t\t\t}\n\t\t\tassertSame(t, got, row.want)/'
}
