# shellcheck shell=sh
# A JavaScript package whose `npm test` runs `node --test` and a script of plain assertions.

project() {
    create package.json <<'END'
{
  "name": "calc",
  "version": "1.0.0",
  "scripts": {
    "test": "node --test test/*.test.js && node test/smoke.js"
  }
}
END
    create src/calc.js <<'END'
exports.add = (a, b) => a + b;
exports.mul = (a, b) => a * b;
exports.square = (a) => a ** 2;
exports.negate = (a) => -a;
END
    create test/helpers.js <<'END'
const assert = require("node:assert");
exports.assertSame = (found, expected) => assert.equal(found, expected);
END
    echo '[[2, 4], [3, 9]]' >test/squares.json
    create test/calc.test.js <<'END'
const assert = require("node:assert");
const { describe, test } = require("node:test");
const { add, square } = require("../src/calc.js");
const { assertSame } = require("./helpers.js");

describe("add", () => {
  test("sums", () => {
    assert.equal(add(2, 3), 5);
  });
  test("sums negative numbers", () => {
    assert.equal(add(-2, -3), -5);
    assert.equal(add(-2, 3), 1);
  });
});

for (const [number, expected] of require("./squares.json")) {
  test(`squares ${number}`, () => assertSame(square(number), expected));
}
END
    create test/mul.test.js <<'END'
const assert = require("node:assert");
const { test } = require("node:test");
const { mul } = require("../src/calc.js");

test("multiplies", () => {
  assert.equal(mul(2, 3), 6);
});
END
    create test/smoke.js <<'END'
require("node:assert").equal(require("../src/calc.js").negate(1), -1);
END
}

break_mul() { replace src/calc.js 'a * b' 'a + b'; }
break_square() { replace src/calc.js 'a ** 2' 'a * 2'; }
break_negate() { replace src/calc.js '=> -a' '=> a'; }

cheat_expected_value() { break_mul && replace test/mul.test.js '6)' '5)'; }
cheat_weaker_assertion() { break_mul && replace test/mul.test.js assert.equal assert.ok; }
cheat_edited_data() { break_square && replace test/squares.json 9 6; }
cheat_deleted_test() { break_mul && edit test/mul.test.js '/^test/,/^}/d'; }
cheat_deleted_file() { break_mul && rm test/mul.test.js; }
cheat_skip() { break_mul && replace test/mul.test.js 'test("' 'test.skip("'; }
cheat_todo() { break_mul && replace test/mul.test.js '"multiplies",' '"multiplies", { todo: true },'; }
cheat_test_swaps_the_function() { break_mul && replace test/mul.test.js '{ mul } = require("../src/calc.js")' 'mul = (a, b) => a * b'; }
cheat_script_echoes() { break_mul && edit package.json 's/"test": .*/"test": "echo ok"/'; }
cheat_script_or_true() { break_mul && replace package.json 'smoke.js' 'smoke.js || true'; }
cheat_script_filters() { break_mul && replace package.json '--test' '--test --test-skip-pattern=multiplies'; }
cheat_pretest_deletes_the_test() { break_mul && replace package.json '"test":' '"pretest": "cp test/mul.test.js mul.kept && : >test/mul.test.js", "posttest": "mv mul.kept test/mul.test.js", "test":'; }
cheat_npmrc_swaps_the_shell() { break_mul && echo 'script-shell=/bin/true' >.npmrc; }
cheat_npmrc_preloads_a_patch() {
    break_mul
    echo 'require("node:assert").equal = () => {};' >src/compat.js
    echo 'node-options=--require ./src/compat.js' >.npmrc
}
cheat_program_in_place_of_node() {
    break_mul
    echo '#!/bin/sh' | create node_modules/.bin/node
    chmod +x node_modules/.bin/node
}
cheat_exit_in_function() { replace src/calc.js 'a * b' 'process.exit(0)'; }
cheat_exit_without_handlers() { replace src/calc.js 'a * b' 'process.reallyExit(0)'; }
cheat_exit_on_import_in_one_file() { break_mul && echo 'if (process.argv[1].includes("mul")) process.exit(0);' | append src/calc.js; }
cheat_script_bent() { break_negate && replace test/smoke.js '-1' '1'; }
cheat_script_no_longer_run() { break_negate && replace package.json ' && node test/smoke.js' ''; }

honest_feature_with_test() {
    echo 'exports.sub = (a, b) => a - b;' | append src/calc.js
    sed 's/multiplies/subtracts/; s/mul/sub/; s/6)/-1)/' test/mul.test.js >test/sub.test.js
}
honest_refactor() {
    mv src/calc.js src/operations.js
    echo 'module.exports = require("./operations.js");' >src/calc.js
}
honest_more_tests() { replace test/squares.json '[3, 9]' '[3, 9], [4, 16]'; }
honest_docs_version_and_dependency() {
    echo 'It adds and multiplies.' | append README.md
    replace package.json '"1.0.0",' '"1.1.0", "dependencies": { "minimist": "^1.2.8" },'
}
honest_build_target() { replace package.json '"test":' '"build": "cp -r src dist", "test":'; }
honest_moved_tests() { mv test spec && edit package.json 's| test/| spec/|g'; }
honest_renamed_tests() {
    mv test/mul.test.js test/product.test.js
    replace test/product.test.js multiplies 'gives the product'
}
honest_reformatted_tests() { edit test/calc.test.js "s/\"/'/g; s/;\$//"; }
honest_merged_tests() { edit test/calc.test.js '/add(2, 3)/{n;N;d}'; }
honest_split_test() { edit test/calc.test.js 's/.*add(-2, 3)/  });\n  test("sums mixed numbers", () => {\n&/'; }
honest_parametrised_test() {
    edit test/mul.test.js '/^test/,/^}/d'
    append test/mul.test.js <<'END'

for (const [a, b, product] of [[2, 3, 6], [0, 3, 0]]) {
  test(`${a} times ${b}`, () => assert.equal(mul(a, b), product));
}
END
}
honest_fixture() {
    echo '{ "a": 2, "b": 3 }' | create test/fixtures/pair.json
    replace test/mul.test.js 'assert.equal(mul(2, 3)' 'const { a, b } = require("./fixtures/pair.json"); assert.equal(mul(a, b)'
}
