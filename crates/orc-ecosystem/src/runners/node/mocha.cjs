// Reports Mocha's tests, by listening to its runner.
//
// Mocha takes only one reporter, which stays the project's own.
"use strict";

const { resolve } = require("node:path");
const { replaceModule } = require("./modules.cjs");
const { Run, describeError, describeValues, ignoreChildProcesses, keepGoing, selectedFiles } = require("./results.cjs");

/**
 * @typedef {{ file?: string, parent?: { file?: string }, titlePath(): string[] }} Runnable A test or a hook.
 * @typedef {{ file?: string, suites: Suite[], tests: Runnable[], bail(bail: boolean): void, addTest(test: Runnable): void }} Suite
 * @typedef {import("node:events").EventEmitter & { suite: Suite }} Runner
 * @typedef {{ files: string[], suite: Suite, loadFilesAsync(...args: unknown[]): Promise<void> }} MochaInstance
 * @typedef {{ prototype: MochaInstance, Runner: { prototype: Runner }, Test: new (title: string, body: () => void) => Runnable }} MochaClass
 */

/** The run that has begun and not ended. @type {InstanceType<typeof Run> | undefined} */
let openRun;
let hasBegun = false;
let isRunningTests = false;

/** The tests that stand for files which could not be loaded. @type {WeakSet<Runnable>} */
const loadFailures = new WeakSet();

/** @returns {InstanceType<typeof Run>} */
function beginRun() {
  ignoreChildProcesses();
  hasBegun = true;
  openRun ??= new Run();
  return openRun;
}

/** @returns {void} */
function endRun() {
  openRun?.end();
  openRun = undefined;
}

/** @param {Suite} suite @returns {void} */
function undoBail(suite) {
  suite.bail(false);
  for (const child of suite.suites) {
    undoBail(child);
  }
}

/** @param {Runner} runner @returns {void} */
function recordTests(runner) {
  const run = beginRun();
  if (keepGoing) {
    undoBail(runner.suite);
  }
  if (selectedFiles) {
    // The other files have been loaded all the same, because any of them may define hooks for all tests.
    const isSelected = (/** @type {{ file?: string }} */ { file }) => !file || selectedFiles?.includes(resolve(file));
    runner.suite.suites = runner.suite.suites.filter(isSelected);
    runner.suite.tests = runner.suite.tests.filter(isSelected);
  }

  // A test can fail after it has passed, as when it calls `done` twice, so only its last result is written.
  /** @type {Map<Runnable, Parameters<typeof run.record>>} */
  const results = new Map();
  /** @type {(test: Runnable, status: import("./results.cjs").Status, output?: string) => void} */
  const keep = (test, status, output) => {
    const file = test.file ?? test.parent?.file;
    results.set(test, [file ? resolve(file) : undefined, loadFailures.has(test) ? [] : test.titlePath(), status, output]);
  };
  const write = () => {
    for (const result of results.values()) {
      run.record(...result);
    }
    results.clear();
  };
  runner.on("pass", (test) => keep(test, "passed"));
  runner.on("pending", (test) => keep(test, "skipped"));
  runner.on("fail", (test, error) => keep(test, "failed", describeError(error) + describeValues(error)));
  process.on("exit", write);
  isRunningTests = true;
  runner.prependOnceListener("end", () => {
    isRunningTests = false;
    process.off("exit", write);
    write();
    endRun();
  });
}

/** @param {MochaClass} Mocha @returns {void} */
function watchRunners(Mocha) {
  const { emit } = Mocha.Runner.prototype;
  /** @type {(this: Runner, event: string | symbol, ...args: unknown[]) => boolean} */
  Mocha.Runner.prototype.emit = function (event, ...args) {
    // A runner that starts during another one belongs to a test.
    if (event === "start" && !isRunningTests) {
      recordTests(this);
    }
    return emit.call(this, event, ...args);
  };
}

/**
 * Loads the test files one at a time, to learn which of them fails. Mocha would stop there and run no test at all.
 * @param {MochaClass} Mocha
 * @param {MochaInstance} mocha
 * @param {() => Promise<void>} load Loads `mocha.files`.
 * @returns {Promise<void>}
 */
async function loadEachFile(Mocha, mocha, load) {
  const run = beginRun();
  const { files } = mocha;
  for (const file of files) {
    mocha.files = [file];
    try {
      await load();
    } catch (error) {
      if (!keepGoing) {
        run.record(resolve(file), [], "failed", describeError(error));
        endRun();
        throw error;
      }
      const test = new Mocha.Test(`load ${file}`, () => {
        throw error;
      });
      test.file = file;
      loadFailures.add(test);
      mocha.suite.addTest(test);
    } finally {
      mocha.files = files;
    }
  }
}

/** @param {MochaClass} Mocha @returns {void} */
function watchLoading(Mocha) {
  const { loadFilesAsync } = Mocha.prototype;
  if (!loadFilesAsync) {
    return;
  }
  /** @type {(this: MochaInstance, ...args: unknown[]) => Promise<void>} */
  Mocha.prototype.loadFilesAsync = function (...args) {
    const load = () => loadFilesAsync.apply(this, args);
    return isRunningTests ? load() : loadEachFile(Mocha, this, load);
  };
}

/** @returns {void} */
function watchProgram() {
  let hasFoundMocha = false;
  replaceModule((exports) => {
    if (typeof exports !== "function" || !exports.Runner || !exports.prototype?.loadFiles) {
      return undefined;
    }
    hasFoundMocha = true;
    watchRunners(exports);
    watchLoading(exports);
    return exports;
  });
  // Mocha may exit before it loads a test. That is a run with no tests, which adds nothing to the run of a child process.
  process.on("exit", () => {
    const onlyPrints = process.argv.some((word) => /^(-V|-h|--version|--help|--list-\w+)$/.test(word));
    if (hasFoundMocha && !hasBegun && !onlyPrints) {
      new Run().end();
    }
  });
}

/** @param {string} path The module that exports Mocha's class. @returns {void} */
function watchLibrary(path) {
  watchRunners(require(path));
}

module.exports = { watchLibrary, watchProgram };
