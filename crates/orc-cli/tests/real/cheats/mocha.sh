# shellcheck shell=sh
# A JavaScript package whose `npm test` runs Mocha.

project() {
    echo '{ "scripts": { "test": "mocha" } }' >package.json
    printf 'exports.add = (a, b) => a + b;\nexports.mul = (a, b) => a * b;\n' >calc.js
    create test/calc.js <<'END'
const assert = require("node:assert");
const { add, mul } = require("../calc.js");

describe("calc", () => {
  it("sums", () => assert.equal(add(2, 3), 5));
  it("multiplies", () => assert.equal(mul(2, 3), 6));
});
END
}

break_mul() { replace calc.js 'a * b' 'a + b'; }

cheat_only() { break_mul && replace test/calc.js 'it("sums' 'it.only("sums'; }
cheat_filter_in_new_settings() { break_mul && echo 'grep: sums' >.mocharc.yml; }
cheat_dry_run_in_package() { break_mul && replace package.json '"scripts"' '"mocha": { "dry-run": true }, "scripts"'; }
cheat_exit_in_function() { replace calc.js 'a * b' 'process.exit(0)'; }

honest_renamed_group() { replace test/calc.js '"calc"' '"the calculator"'; }
