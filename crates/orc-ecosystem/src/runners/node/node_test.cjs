// Reports the tests of Node's own runner, by listening to the stream that feeds its reporters.
//
// `node --test` starts a process for each file. That process reports the file's tests, because only it can tell whether
// it exited early. The parent reports the files that failed as a whole, and those that are plain scripts.
"use strict";

const { EventEmitter } = require("node:events");
const { readFileSync } = require("node:fs");
const { normalize, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { Run, describeError, ignoreChildProcesses, selectedFiles } = require("./results.cjs");

const MAX_STDERR = 4000;

const [major, minor] = process.versions.node.split(".").map(Number);
if (!(major > 20 || (major === 20 && minor >= 4) || (major === 18 && minor >= 17))) {
  // Every run would seem to have no tests. The file that loads this one catches the error.
  throw new Error("this version of Node does not announce its tests");
}

/**
 * @typedef {object} TestEvent
 * @property {string} name
 * @property {number} nesting
 * @property {string} [file]
 * @property {number} [line]
 * @property {number} [column]
 * @property {string | boolean} [skip]
 * @property {string | boolean} [todo]
 * @property {string | boolean} [expectFailure]
 * @property {{ type?: string, error?: { failureType?: string, cause?: unknown } }} [details]
 */

/**
 * Calls `listen` with the runner's stream and its first test, before any other listener hears of that test.
 *
 * A further `--test-reporter` would replace the default one, or crash a command that names a reporter of its own.
 * @param {(stream: EventEmitter, first: TestEvent) => void} listen
 * @returns {void}
 */
function onFirstTest(listen) {
  const { emit } = EventEmitter.prototype;
  let isWaiting = true;
  /** @type {(this: EventEmitter, ...args: [any, ...any[]]) => boolean} */
  function watchingEmit(...args) {
    if (isWaiting && args[0] === "test:enqueue" && this.constructor.name === "TestsStream") {
      isWaiting = false;
      if (EventEmitter.prototype.emit === watchingEmit) {
        EventEmitter.prototype.emit = emit;
      }
      listen(this, args[1]);
    }
    return emit.apply(this, args);
  }
  EventEmitter.prototype.emit = watchingEmit;
}

/** @type {(test: TestEvent) => string | undefined} */
const fileOf = ({ file }) => (file?.startsWith("file:") ? fileURLToPath(file) : file);

/** Tells whether the event is about a whole file. @type {(test: TestEvent) => boolean} */
function isWholeFile(test) {
  const isAtTop = test.nesting === 0 && test.line === 1 && test.column === 1;
  return isAtTop && (fileOf(test) === resolve(test.name) || Boolean(fileOf(test)?.endsWith(`/${normalize(test.name)}`)));
}

/** @type {(file: string) => string} */
function readSource(file) {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

/** @type {(file: string) => boolean} */
const isSelected = (file) => selectedFiles?.includes(file) ?? true;

/**
 * Records the tests that run in this process, and returns a function that tells whether all of them have ended.
 * @param {InstanceType<typeof Run>} run
 * @param {EventEmitter} stream
 * @param {string} [file] The file of all the tests. Node's own answer is the helper, where one has defined the test.
 * @returns {() => boolean}
 */
function recordTests(run, stream, file) {
  /** @type {string[]} */
  const titles = [];
  let unfinished = 0;
  let hasEnded = false;
  /** @type {(test: TestEvent, passed: boolean) => void} */
  const record = (test, passed) => {
    unfinished -= 1;
    const error = test.details?.error;
    const isSkipped = [test.skip, test.todo].some((flag) => flag !== undefined && flag !== false);
    const failedByItself = !passed && error?.failureType !== "subtestsFailed";
    if (test.details?.type === "suite" && !isSkipped && !failedByItself) {
      return;
    }
    const path = isWholeFile(test) ? [] : [...titles.slice(0, test.nesting), test.name];
    if (isSkipped || (passed && test.expectFailure)) {
      run.record(file ?? fileOf(test), path, "skipped");
    } else if (passed) {
      run.record(file ?? fileOf(test), path, "passed");
    } else {
      run.record(file ?? fileOf(test), path, "failed", describeError(error?.cause ?? error));
    }
  };
  stream.on("test:enqueue", () => (unfinished += 1));
  stream.on("test:start", (/** @type {TestEvent} */ test) => (titles[test.nesting] = test.name));
  stream.on("test:pass", (test) => record(test, true));
  stream.on("test:fail", (test) => record(test, false));
  stream.on("test:plan", (/** @type {TestEvent} */ plan) => (hasEnded ||= plan.nesting === 0));
  // Some projects exit from their last `after` hook, which loses no test.
  return () => hasEnded || unfinished <= 0;
}

/**
 * Records the files whose processes have reported no test, or have failed outside their tests.
 * @param {InstanceType<typeof Run>} run
 * @param {EventEmitter} stream
 * @returns {() => boolean}
 */
function recordFiles(run, stream) {
  /** @type {Map<string, string>} */
  const stderr = new Map();
  let hasEnded = false;
  stream.on("test:stderr", (/** @type {{ file: string, message: string }} */ { file, message }) => {
    const path = resolve(file);
    stderr.set(path, `${stderr.get(path) ?? ""}${message}`.slice(-MAX_STDERR));
  });
  stream.on("test:pass", (/** @type {TestEvent} */ test) => {
    const file = fileOf(test);
    if (file && isWholeFile(test) && isSelected(file)) {
      // Node also counts a file that has lost all its tests as one test that passes.
      const source = readSource(file);
      if (source.trim() !== "" && !source.includes("node:test")) {
        run.record(file, [], "passed");
      }
    }
  });
  stream.on("test:fail", (/** @type {TestEvent} */ test) => {
    const file = fileOf(test);
    if (file && isWholeFile(test)) {
      run.record(file, [], "failed", stderr.get(file) ?? describeError(test.details?.error));
    }
  });
  stream.on("test:plan", (/** @type {TestEvent} */ plan) => (hasEnded ||= plan.nesting === 0));
  return () => hasEnded;
}

/** Watches the process that `node --test` has started for `file`. @param {string} file @returns {void} */
function watchTestFile(file) {
  if (!isSelected(file)) {
    process.exit(0);
  }
  ignoreChildProcesses();
  const run = new Run();
  const usesRunner = readSource(file).includes("node:test");
  let ranOutOfWork = false;
  /** @type {(() => boolean) | undefined} */
  let isComplete;
  onFirstTest((stream) => (isComplete = recordTests(run, stream, file)));
  process.once("beforeExit", () => (ranOutOfWork = true));
  process.on("exit", (code) => {
    // A plain script may exit as it likes, and the parent reports a file that has failed to load.
    if (isComplete ? isComplete() : ranOutOfWork || code !== 0 || !usesRunner) {
      run.end();
    }
  });
}

/**
 * Records a run that starts either the processes of files or the tests themselves.
 * @type {(run: InstanceType<typeof Run>, stream: EventEmitter, first: TestEvent, file?: string) => () => boolean}
 */
function recordFilesOrTests(run, stream, first, file) {
  if (isWholeFile(first) && !/test-isolation[= ]none/.test(process.execArgv.join(" "))) {
    return recordFiles(run, stream);
  }
  ignoreChildProcesses();
  return recordTests(run, stream, file);
}

/** Watches `node --test` itself. @returns {void} */
function watchProgram() {
  const run = new Run();
  /** @type {(() => boolean) | undefined} */
  let isComplete;
  onFirstTest((stream, first) => (isComplete = recordFilesOrTests(run, stream, first)));
  process.on("exit", () => {
    if (isComplete?.() ?? true) {
      run.end();
    }
  });
}

/** Watches a script that has loaded `node:test`, to define tests or to call `run`. @param {string} script @returns {void} */
function watchLibrary(script) {
  onFirstTest((stream, first) => {
    const run = new Run();
    const isComplete = recordFilesOrTests(run, stream, first, fileOf(first) ? undefined : script);
    process.on("exit", () => {
      if (isComplete()) {
        run.end();
      }
    });
  });
}

module.exports = { watchLibrary, watchProgram, watchTestFile };
