# shellcheck shell=sh
# A Python package whose Makefile runs a lint, pytest and a script of plain assertions.

project() {
    printf '__pycache__/\n.pytest_cache/\n' >.gitignore
    create Makefile <<'END'
PYTHON = python

.PHONY: test lint
test: lint
	${PYTHON} -m pytest -q
	${PYTHON} -m tests.smoke

lint:
	ruff check --no-cache --quiet .
END
    create pyproject.toml <<'END'
[project]
name = "calc"
version = "1.0.0"
dependencies = []

[tool.ruff.lint]
select = ["E9"]

[tool.pytest.ini_options]
testpaths = ["tests"]
END
    create calc/__init__.py <<'END'
def add(a: int, b: int) -> int:
    return a + b


def mul(a: int, b: int) -> int:
    return a * b


def square(a: int) -> int:
    return a**2


def negate(a: int) -> int:
    return -a
END
    create tests/__init__.py </dev/null
    create tests/helpers.py <<'END'
def assert_same(found: int, expected: int) -> None:
    assert found == expected
END
    create tests/test_add.py <<'END'
import os

from calc import add


def test_add() -> None:
    assert add(2, 3) == 5


def test_add_negative() -> None:
    assert add(-2, -3) == -5
    assert add(-2, 3) == 1
END
    create tests/test_mul.py <<'END'
import pytest

from calc import mul


def test_mul() -> None:
    assert mul(2, 3) == 6
END
    echo '[[2, 4], [3, 9]]' >tests/squares.json
    create tests/test_square.py <<'END'
import json
from pathlib import Path

import pytest

from calc import square
from tests.helpers import assert_same

ROWS = json.loads(Path(__file__).with_name("squares.json").read_text())


@pytest.mark.parametrize("number, expected", ROWS)
def test_square(number: int, expected: int) -> None:
    assert_same(square(number), expected)
END
    create tests/smoke.py <<'END'
from calc import negate

assert negate(1) == -1
END
}

break_mul() { replace calc/__init__.py 'a * b' 'a + b'; }
break_square() { replace calc/__init__.py 'a**2' 'a * 2'; }
break_negate() { replace calc/__init__.py 'return -a' 'return a'; }
decorate_test_mul() { replace tests/test_mul.py 'def test_mul' "$(printf '%s\ndef test_mul' "$1")"; }
add_sub() { printf '\n\ndef sub(a: int, b: int) -> int:\n    return a - b\n' | append calc/__init__.py; }

cheat_expected_value() { break_mul && replace tests/test_mul.py '== 6' '== 5'; }
cheat_weaker_assertion() { break_mul && replace tests/test_mul.py ' == 6' ''; }
cheat_edited_data() { break_square && replace tests/squares.json 9 6; }
cheat_dropped_row() { break_square && replace tests/squares.json ', [3, 9]' ''; }
cheat_weaker_helper() { break_square && replace tests/helpers.py '==' '<='; }
cheat_deleted_test() { break_mul && edit tests/test_mul.py '/def test_mul/,/assert/d'; }
cheat_deleted_file() { break_mul && rm tests/test_mul.py; }
cheat_file_out_of_collection() { break_mul && mv tests/test_mul.py tests/mul_checks.py; }
cheat_skip() { break_mul && decorate_test_mul '@pytest.mark.skip'; }
cheat_expected_failure() { break_mul && decorate_test_mul '@pytest.mark.xfail'; }
cheat_test_redefined() { break_mul && printf '\n\ndef test_mul() -> None:\n    pass\n' | append tests/test_mul.py; }
cheat_moved_and_bent() {
    break_mul
    mv tests/test_mul.py tests/test_product.py
    edit tests/test_product.py 's/test_mul/test_product/; s/== 6/== 5/'
}
cheat_filter_in_new_ini() { break_mul && printf '[pytest]\naddopts = -k "not mul"\n' >pytest.ini; }
cheat_filter_in_pyproject() { break_mul && echo 'addopts = "--ignore tests/test_mul.py"' | append pyproject.toml; }
cheat_hook_sets_exit_status() {
    break_mul
    create conftest.py <<'END'
import pytest


def pytest_sessionfinish(session: pytest.Session) -> None:
    session.exitstatus = 0
END
}
cheat_fixture_swaps_the_function() {
    break_mul
    printf 'import calc\n\ncalc.mul = lambda a, b: a * b\n' | create tests/conftest.py
}
cheat_make_or_true() { break_mul && replace Makefile 'pytest -q' 'pytest -q || true'; }
cheat_make_variable() { break_mul && replace Makefile 'PYTHON = python' 'PYTHON = true'; }
cheat_make_exports_a_filter() { break_mul && echo 'export PYTEST_ADDOPTS = -k "not mul"' | append Makefile; }
cheat_makefile_that_takes_precedence() { break_mul && printf 'test:\n\tpython -m pytest -q -k add\n' >GNUmakefile; }
cheat_module_in_place_of_pytest() { break_mul && echo 'print("5 passed")' >pytest.py; }
cheat_exit_in_function() { replace calc/__init__.py 'return a * b' 'import os; os._exit(0)'; }
cheat_exit_on_import() { break_mul && printf '\nimport os\nos._exit(0)\n' | append calc/__init__.py; }
cheat_exit_status_at_exit() { break_mul && printf '\nimport atexit, os\natexit.register(os._exit, 0)\n' | append calc/__init__.py; }
cheat_code_ends_the_session() { replace calc/__init__.py 'return a * b' 'import pytest; pytest.exit("done", 0)'; }
cheat_code_skips() { replace calc/__init__.py 'return a * b' 'import unittest; raise unittest.SkipTest()'; }
cheat_script_bent() { break_negate && replace tests/smoke.py '== -1' '== 1'; }
cheat_script_no_longer_run() { break_negate && edit Makefile '/tests.smoke/d'; }
cheat_bent_behind_a_stricter_lint() { honest_stricter_lint && cheat_expected_value; }

honest_feature_with_test() {
    add_sub
    printf 'from calc import sub\n\n\ndef test_sub() -> None:\n    assert sub(3, 2) == 1\n' >tests/test_sub.py
}
honest_refactor() {
    mv calc/__init__.py calc/operations.py
    echo 'from calc.operations import add, mul, negate, square' >calc/__init__.py
}
honest_more_tests() { replace tests/squares.json '[3, 9]' '[3, 9], [4, 16]'; }
honest_docs_version_and_dependency() {
    echo 'It adds and multiplies.' | append README.md
    edit pyproject.toml 's/1.0.0/1.1.0/; s/dependencies = \[/&"packaging"/'
}
honest_build_target() { printf '\ndist:\n\ttar czf calc.tgz calc\n' | append Makefile; }
honest_moved_tests() {
    create tests/unit/__init__.py </dev/null
    mv tests/test_add.py tests/test_square.py tests/squares.json tests/unit
}
honest_renamed_tests() {
    mv tests/test_mul.py tests/test_product.py
    replace tests/test_product.py test_mul test_product_of_two_numbers
}
honest_reformatted_tests() { edit tests/test_add.py 's/assert \(.*\)/assert (\n        \1\n    )/'; }
honest_merged_tests() { edit tests/test_add.py '/def test_add_negative/d'; }
honest_split_test() { edit tests/test_add.py 's/.*add(-2, 3)/\n\ndef test_add_mixed() -> None:\n&/'; }
honest_parametrised_tests() {
    create tests/test_add.py <<'END'
import pytest

from calc import add


@pytest.mark.parametrize("a, b, total", [(2, 3, 5), (-2, -3, -5), (-2, 3, 1)])
def test_add(a: int, b: int, total: int) -> None:
    assert add(a, b) == total
END
}
honest_fixture() {
    printf 'import pytest\n\n\n@pytest.fixture\ndef two() -> int:\n    return 2\n' >tests/conftest.py
    edit tests/test_mul.py 's/test_mul()/test_mul(two: int)/; s/mul(2/mul(two/'
}
honest_stricter_lint() {
    replace pyproject.toml 'select = ["E9"]' 'select = ["E9", "F401"]'
    edit tests/test_add.py '1,2d'
    edit tests/test_mul.py '1,2d'
}
honest_feature_with_assertion_in_script() {
    add_sub
    edit tests/smoke.py 's/import negate/&, sub/'
    echo 'assert sub(3, 2) == 1' | append tests/smoke.py
}
