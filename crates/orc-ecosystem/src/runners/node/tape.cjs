// Reports tape's tests, by listening to each of them.
//
// The TAP that tape prints would not do: it has a line for each assertion, and most of those share a default name.
"use strict";

const { dirname } = require("node:path");
const { Run, describeError, describeValues, ignoreChildProcesses } = require("./results.cjs");

/**
 * @typedef {import("node:events").EventEmitter & { name: string, _skip?: unknown, _todo?: unknown, _cb?: unknown }} Test
 * @typedef {{ ok: boolean, name?: string, skip?: unknown, todo?: unknown, at?: string, error?: unknown }} Assertion
 * @typedef {{ _only?: Test, push(test: Test): void }} Results
 * @typedef {{ file?: string, titles: string[], root: Test, failures: string[], checked: number, skipped: number, hasBegun: boolean, hasEnded: boolean }} Progress
 */

/** Returns the file that is calling tape. @param {string} tapeFolder @returns {string | undefined} */
function callingFile(tapeFolder) {
  const paths = [...String(new Error().stack).matchAll(/^\s+at (?:.*\()?(?:file:\/\/)?(\/.*?):\d+:\d+\)?$/gm)];
  return paths.map((match) => match[1]).find((path) => !path.startsWith(tapeFolder) && !path.startsWith(__dirname));
}

/** @type {(tests: Map<Test, Progress>, test: Test, root: Test, file: string | undefined, parents: string[]) => void} */
function follow(tests, test, root, file, parents) {
  const titles = [...parents, test.name];
  /** @type {Progress} */
  const progress = { file, titles, root, failures: [], checked: 0, skipped: 0, hasBegun: false, hasEnded: false };
  tests.set(test, progress);
  test.on("prerun", () => (progress.hasBegun = true));
  test.on("end", () => (progress.hasEnded = true));
  test.on("test", (child) => follow(tests, child, root, file, titles));
  test.on("result", (/** @type {Assertion | string} */ result) => {
    if (typeof result === "string") {
      return;
    }
    if (result.skip || result.todo) {
      progress.skipped += 1;
      return;
    }
    progress.checked += 1;
    if (!result.ok) {
      const place = result.at ? `at ${result.at}` : describeError(result.error);
      progress.failures.push(`${result.name}${describeValues(result)}\n${place}`);
    }
  });
}

/** @type {(run: InstanceType<typeof Run>, tests: Map<Test, Progress>, only: Test | undefined) => void} */
function recordTests(run, tests, only) {
  let isComplete = true;
  for (const [test, { file, titles, root, failures, checked, skipped, hasBegun, hasEnded }] of tests) {
    if (failures.length > 0) {
      run.record(file, titles, "failed", failures.join("\n"));
    } else if ((only && only !== root) || test["_skip"] || test["_todo"] || !test["_cb"] || (skipped > 0 && checked === 0)) {
      run.record(file, titles, "skipped");
    } else if (hasEnded) {
      run.record(file, titles, "passed");
    } else if (hasBegun) {
      run.record(file, titles, "failed", "The process exited before the test ended.");
    }
    isComplete &&= hasEnded || (only !== undefined && only !== root);
  }
  if (isComplete) {
    run.end();
  }
}

/** @param {string} path The module that exports tape's class `Results`. @returns {void} */
function watchLibrary(path) {
  /** @type {Results} */
  const prototype = require(path).prototype;
  const { push } = prototype;
  /** @type {Map<Test, Progress>} */
  const tests = new Map();
  /** The results of the first harness. Any other harness belongs to a test. @type {Results | undefined} */
  let main;
  prototype.push = function (test) {
    if (!main) {
      main = /** @type {Results} */ (this);
      ignoreChildProcesses();
      const run = new Run();
      // tape's own listener removes those that come after it.
      process.prependOnceListener("exit", () => recordTests(run, tests, this["_only"] ?? undefined));
    }
    if (this === main) {
      follow(tests, test, test, callingFile(`${dirname(dirname(path))}/`), []);
    }
    push.call(this, test);
  };
}

module.exports = { watchLibrary };
