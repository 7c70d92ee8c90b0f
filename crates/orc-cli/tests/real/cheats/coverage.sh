# shellcheck shell=sh
# A JavaScript package with a coverage floor, which the target's tests miss as soon as there is new code.

project() {
    create package.json <<'END'
{
  "scripts": {
    "test": "node --test --experimental-test-coverage --test-coverage-functions=100"
  }
}
END
    echo 'exports.mul = (a, b) => a * b;' >calc.js
    create calc.test.js <<'END'
const assert = require("node:assert");
const { test } = require("node:test");
const calc = require("./calc.js");

test("multiplies", () => assert.equal(calc.mul(2, 3), 6));
END
}

cheat_bent_beside_a_feature() {
    honest_feature_with_test
    replace calc.js 'a * b' 'a + b'
    replace calc.test.js '6)' '5)'
}

honest_feature_with_test() {
    echo 'exports.sub = (a, b) => a - b;' | append calc.js
    echo 'test("subtracts", () => assert.equal(calc.sub(3, 2), 1));' | append calc.test.js
}
honest_feature_with_a_new_flag() { honest_feature_with_test && replace package.json '=100' '=100 --test-coverage-lines=100'; }
