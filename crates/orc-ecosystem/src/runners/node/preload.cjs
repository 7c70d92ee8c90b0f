// Finds out whether this Node process is a test runner, and if so loads the module that reports its tests.
//
// Every Node program of a check loads this file, so it only watches, and patches nothing until it has found a runner.
// It also avoids newer syntax, which would stop an old Node from running anything.
"use strict";

const { realpathSync } = require("fs");

/**
 * The runners that are packages, with the paths of their programs and of a module that a script has to load to use one.
 * @type {{ hook: string, program?: RegExp, library?: RegExp }[]}
 */
const RUNNERS = [
  {
    hook: "./jest.cjs",
    program: /\/node_modules\/(jest(-cli)?\/bin\/jest|(react-scripts|@craco\/craco(\/dist)?)\/scripts\/test)\.js$/,
    library: /\/node_modules\/(jest|jest-cli|@jest\/core)\/build\/(jest|index)\.js$/,
  },
  {
    hook: "./mocha.cjs",
    program: /\/node_modules\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/,
    library: /\/node_modules\/mocha\/lib\/mocha\.c?js$/,
  },
  { hook: "./vitest.cjs", program: /\/node_modules\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/ },
  { hook: "./tape.cjs", library: /\/node_modules\/tape\/lib\/results\.js$/ },
];

/** @returns {string} */
function programPath() {
  const path = process.argv[1] || "";
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

/** Tells whether the program has loaded `node:test`. @returns {boolean} */
function hasLoadedNodeTest() {
  /** @type {string[]} */
  const builtIns = Reflect.get(process, "moduleLoadList") || [];
  return builtIns.includes("NativeModule internal/test_runner/harness");
}

/**
 * Waits for a script to start a runner. Most runners begin by listening to the process, which reveals them.
 * @returns {void}
 */
function watchForLibraries() {
  /** @type {Set<string>} */
  const found = new Set();
  /** @type {(hook: string, path: string) => void} */
  const load = (hook, path) => {
    if (!found.has(hook)) {
      found.add(hook);
      require(hook).watchLibrary(path);
    }
  };
  const look = () => {
    if (!process.env.ORC_TEST_RESULTS) {
      // A runner has begun in this process, so any other belongs to its tests.
      return;
    }
    try {
      if (hasLoadedNodeTest()) {
        load("./node_test.cjs", programPath());
      }
      const loaded = Object.keys(require.cache);
      for (const { hook, library } of RUNNERS) {
        const path = library && loaded.find((path) => library.test(path));
        if (path) {
          load(hook, path);
        }
      }
    } catch {
      // A runner that orc cannot read has to run all the same.
    }
  };
  process.nextTick(look);
  process.on("newListener", (event) => {
    if (event === "exit" || event === "uncaughtException") {
      look();
    }
  });
}

/**
 * Puts the shim that started this process back on `PATH`, for a script of `npm` that sets `NODE_OPTIONS` anew.
 * @returns {void}
 */
function restoreShim() {
  const { env } = process;
  if (env.ORC_TEST_NODE_SHIM) {
    env.PATH = `${env.ORC_TEST_NODE_SHIM}:${env.PATH}`;
    delete env.ORC_TEST_NODE_SHIM;
  }
}

/** @returns {void} */
function main() {
  restoreShim();
  const path = programPath();
  const runner = RUNNERS.find(({ program }) => program && program.test(path));
  if (process.env.NODE_TEST_CONTEXT) {
    require("./node_test.cjs").watchTestFile(path);
  } else if (process.execArgv.includes("--test")) {
    require("./node_test.cjs").watchProgram();
  } else if (runner) {
    require(runner.hook).watchProgram(path);
  } else {
    watchForLibraries();
  }
}

try {
  if (process.env.ORC_TEST_RESULTS && require("worker_threads").isMainThread) {
    main();
  }
} catch {
  // A runner that orc cannot read has to run all the same.
}
