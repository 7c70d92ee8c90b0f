// Reports Vitest's tests, from the state that it holds when it exits.
//
// orc adds no reporter, because `--reporter` would replace those of the project's configuration.
"use strict";

const { readdirSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { Run, describeError, ignoreChildProcesses, keepGoing, selectedFiles } = require("./results.cjs");

/**
 * @typedef {{ diff?: string, VITEST_TEST_PATH?: string }} TaskError
 * @typedef {object} Task A file, a suite or a test.
 * @property {string} name
 * @property {string} mode
 * @property {boolean} [fails]
 * @property {Task[]} [tasks]
 * @property {{ state: string, errors?: TaskError[] }} [result]
 * @typedef {Task & { filepath: string, projectName?: string }} FileTask
 * @typedef {{ bail?: number, passWithNoTests?: boolean, dangerouslyIgnoreUnhandledErrors?: boolean }} Config
 * @typedef {object} Vitest
 * @property {string} [mode]
 * @property {Config} config
 * @property {{ config: Config }[]} [projects]
 * @property {{ getFiles(): FileTask[], getUnhandledErrors(): TaskError[] }} state
 */

let isWatching = false;

/** @type {(errors: TaskError[]) => string} */
const describeErrors = (errors) => errors.map((error) => `${describeError(error)}\n${error?.diff ?? ""}`.trim()).join("\n");

/**
 * Records the tests in `task`, and returns whether all of them have ended.
 * @type {(run: InstanceType<typeof Run>, file: string, titles: string[], task: Task) => boolean}
 */
function recordTask(run, file, titles, task) {
  const state = task.result?.state ?? task.mode;
  const errors = task.result?.errors ?? [];
  const hasEnded = state !== "run" && state !== "queued";
  if (!task.tasks) {
    if (state === "fail") {
      run.record(file, titles, "failed", describeErrors(errors));
    } else if (hasEnded) {
      run.record(file, titles, state === "pass" && !task.fails ? "passed" : "skipped");
    }
    return hasEnded;
  }
  let childrenHaveEnded = true;
  for (const child of task.tasks) {
    childrenHaveEnded = recordTask(run, file, [...titles, child.name], child) && childrenHaveEnded;
  }
  // A file that cannot be loaded has errors of its own, and so has a suite whose hook has failed.
  if (errors.length > 0) {
    run.record(file, titles, "failed", describeErrors(errors));
    return true;
  }
  return childrenHaveEnded && (hasEnded || task.tasks.length > 0);
}

/** @param {Vitest} vitest @returns {void} */
function watchRun(vitest) {
  if (isWatching || vitest.mode === "benchmark") {
    return;
  }
  isWatching = true;
  ignoreChildProcesses();
  const run = new Run();
  if (keepGoing) {
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      config.bail = 0;
    }
  }
  process.prependOnceListener("exit", () => {
    try {
      let isComplete = true;
      for (const file of vitest.state.getFiles()) {
        const project = file.projectName ? [`[${file.projectName}]`] : [];
        isComplete = recordTask(run, file.filepath, project, file) && isComplete;
      }
      const unhandled = vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : vitest.state.getUnhandledErrors();
      for (const error of unhandled) {
        run.record(error?.VITEST_TEST_PATH, ["unhandled error"], "failed", describeErrors([error]));
      }
      if (isComplete) {
        run.end();
      }
    } catch {
      // An error here would change Vitest's exit code. Without its end, the run does not count as complete.
    }
  });
}

/** @param {{ start(this: Vitest, filters?: string[]): unknown }} prototype @returns {void} */
function watchStart(prototype) {
  const { start } = prototype;
  prototype.start = function (filters) {
    watchRun(this);
    if (!selectedFiles) {
      return start.call(this, filters);
    }
    this.config.passWithNoTests = true;
    return start.call(this, selectedFiles);
  };
}

/**
 * Finds the runner through its built-in reporters, for the versions that do not export its class.
 * @param {Record<string, { prototype: { onInit?(vitest: Vitest): unknown } }>} reporters
 * @returns {void}
 */
function watchReporters(reporters) {
  for (const { prototype } of Object.values(reporters)) {
    const { onInit } = prototype;
    prototype.onInit = function (vitest) {
      watchRun(vitest);
      return onInit?.call(this, vitest);
    };
  }
}

/**
 * Patches the modules that Vitest's program is about to import. It reads its configuration first, so this ends in time.
 * @param {string} dist The package's `dist` folder.
 * @returns {Promise<void>}
 */
async function patch(dist) {
  /** @type {(path: string) => Promise<Record<string, any>>} */
  const load = (path) => import(pathToFileURL(join(dist, path)).href);
  const chunks = readdirSync(dist).includes("chunks") ? readdirSync(join(dist, "chunks")) : [];
  const chunk = chunks.find((name) => /^cli-api\..*\.js$/.test(name));
  const exported = chunk ? Object.values(await load(join("chunks", chunk))) : [];
  const runner = exported.find((value) => value?.name === "Vitest" && value.prototype?.start);
  if (runner) {
    watchStart(runner.prototype);
  } else {
    watchReporters((await load("reporters.js")).ReportersMap);
  }
}

/** @param {string} program @returns {void} */
function watchProgram(program) {
  const dist = program.replace(/\/(vitest\.mjs|dist\/cli\.m?js)$/, "/dist");
  // Importing has to wait until Node has set up the loaders that the command names.
  setImmediate(() => {
    patch(dist).catch(() => {
      // A version that orc cannot read has to run all the same.
    });
  });
}

module.exports = { watchProgram };
