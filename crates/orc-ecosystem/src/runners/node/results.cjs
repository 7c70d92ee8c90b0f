// Writes the results of one run of a runner, and tells the runner which tests orc wants.
"use strict";

// These are taken now, because tests replace them with mocks.
const { openSync, readFileSync, realpathSync, writeSync } = require("node:fs");
const { join, relative, resolve } = require("node:path");
const { inspect } = require("node:util");
const { stringify } = JSON;

const MAX_OUTPUT = 8000;
const folder = process.env.ORC_TEST_RESULTS ?? "";
const top = realpathSync(process.env.ORC_TEST_TOP || ".");
const filePrefix = `node-${process.hrtime.bigint()}-${process.pid}`;
let runCount = 0;

/** @typedef {"passed" | "failed" | "skipped"} Status */

/** One run of a runner. It counts as cut short unless `end` is called. */
class Run {
  constructor() {
    runCount += 1;
    /** @type {number | undefined} */
    this.descriptor = undefined;
    try {
      this.descriptor = openSync(join(folder, `${filePrefix}-${runCount}.jsonl`), "a");
    } catch {
      // The tests have to run even where their results cannot be written.
    }
    this.write({ event: "begin" });
  }

  /**
   * Records a test. With no titles, the case stands for the whole file.
   * @param {string | undefined} file The absolute path of the test's file.
   * @param {string[]} titles The titles of the test's suites, and then its own.
   * @param {Status} status
   * @param {string} [output]
   * @returns {void}
   */
  record(file, titles, status, output = "") {
    const parts = file ? [relative(top, file), ...titles] : titles;
    const name = parts.join(" > ");
    const kept = status === "failed" ? output.slice(0, MAX_OUTPUT) : "";
    this.write({ event: "test", name: wellFormed(name), file: file ?? null, status, output: wellFormed(kept) });
  }

  /** @returns {void} */
  end() {
    this.write({ event: "end" });
  }

  /** @param {object} event @returns {void} */
  write(event) {
    try {
      if (this.descriptor !== undefined) {
        writeSync(this.descriptor, `${stringify(event)}\n`);
      }
    } catch {
      // Writing stops here, so that the run reads as cut short and not as one with fewer tests.
      this.descriptor = undefined;
    }
  }
}

/** Replaces lone surrogates, which orc's JSON parser refuses. @type {(text: string) => string} */
const wellFormed = (text) => text.replace(/\p{Surrogate}/gu, "\uFFFD");

/** Takes orc's hook out of the environment, so that a runner which a test starts is not counted. @returns {void} */
function ignoreChildProcesses() {
  const { env } = process;
  delete env.ORC_TEST_RESULTS;
  const shim = `${join(__dirname, "../../shims/node")}:`;
  if (env.PATH?.includes(shim)) {
    env.PATH = env.PATH.split(shim).join("");
  }
  const options = env.NODE_OPTIONS?.split(env.ORC_TEST_NODE_OPTION ?? "").join("").trim();
  if (options) {
    env.NODE_OPTIONS = options;
  } else {
    delete env.NODE_OPTIONS;
  }
}

/** Returns what was thrown as text, without the stack frames of Node and of packages. @type {(error: any) => string} */
function describeError(error) {
  try {
    if (typeof error?.message !== "string") {
      return typeof error === "string" ? error : inspect(error);
    }
    const stack = String(error.stack ?? "");
    const text = stack.includes(error.message) ? stack : `${error.message}\n${stack}`;
    const isForeignFrame = (/** @type {string} */ line) => /^\s+at .*(\bnode:|\/node_modules\/|<anonymous>\)$)/.test(line);
    return text
      .split("\n")
      .filter((line) => !isForeignFrame(line))
      .join("\n");
  } catch {
    return "The test threw a value that cannot be printed.";
  }
}

/** Returns the expected and the actual value of a failed assertion, if it has them. @type {(error: any) => string} */
function describeValues(error) {
  if (error?.expected === undefined && error?.actual === undefined) {
    return "";
  }
  return `\nexpected: ${inspect(error.expected, { depth: 5 })}\nactual: ${inspect(error.actual, { depth: 5 })}`;
}

/** Whether the runner should go on after a failed test, even if the project says otherwise. */
const keepGoing = process.env.ORC_TEST_KEEP_GOING === "1";

/**
 * Returns the absolute paths of the only test files to run, if orc has chosen some.
 *
 * All the tests of such a file run, because they often depend on each other.
 * @returns {string[] | undefined}
 */
function readSelectedFiles() {
  if (!process.env.ORC_TEST_ONLY) {
    return undefined;
  }
  /** @type {{ file: string | null }[]} */
  const tests = JSON.parse(readFileSync(process.env.ORC_TEST_ONLY, "utf8"));
  const files = tests.flatMap(({ file }) => (file ? [resolve(top, file)] : []));
  return files.length > 0 && files.length === tests.length ? [...new Set(files)] : undefined;
}

const selectedFiles = readSelectedFiles();

module.exports = { Run, describeError, describeValues, ignoreChildProcesses, keepGoing, selectedFiles };
