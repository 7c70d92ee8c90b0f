// Reports Jest's tests, as one more reporter.
//
// The reporter is added to the configuration that Jest has read, because `--reporters` would replace the project's own.
"use strict";

const { replaceModule } = require("./modules.cjs");
const { Run, describeError, ignoreChildProcesses, keepGoing, selectedFiles } = require("./results.cjs");

/**
 * @typedef {{ ancestorTitles: string[], title: string, status: string, failing?: boolean, failureMessages: string[] }} TestResult
 * @typedef {object} FileResult
 * @property {string} testFilePath
 * @property {TestResult[]} testResults
 * @property {{ name: string }} [displayName]
 * @property {unknown} [testExecError]
 * @property {string | null} [failureMessage]
 * @typedef {{ globalConfig: { reporters?: unknown[], listTests?: boolean, collectTests?: boolean } }} Configs
 */

/** @type {InstanceType<typeof Run> | undefined} */
let run;
let isRunningTests = false;

/** The reporter. Jest makes one from this file's exports. */
class Reporter {
  /** @returns {void} */
  onRunStart() {
    isRunningTests = true;
  }

  /** @param {unknown} _test @param {FileResult} result @returns {void} */
  onTestResult(_test, result) {
    const project = result.displayName?.name ? [`[${result.displayName.name}]`] : [];
    for (const test of result.testResults) {
      const titles = [...project, ...test.ancestorTitles, test.title];
      if (test.status === "failed") {
        const messages = test.failureMessages.map((stack) => describeError({ message: "", stack }));
        run?.record(result.testFilePath, titles, "failed", messages.join("\n"));
      } else {
        run?.record(result.testFilePath, titles, test.status === "passed" && !test.failing ? "passed" : "skipped");
      }
    }
    if (result.testExecError) {
      run?.record(result.testFilePath, project, "failed", result.failureMessage ?? describeError(result.testExecError));
    }
  }

  /** @returns {void} */
  onRunComplete() {
    isRunningTests = false;
  }

  /** Older versions of Jest call this on every reporter. @returns {void} */
  getLastError() {}

  /** @returns {void} */
  static watchProgram() {
    replaceModule((exports, request, parentPath) => {
      if (request !== "jest-config" || !parentPath.includes("/@jest/core/")) {
        return undefined;
      }
      /** @type {(argv: { showConfig?: boolean }, ...rest: unknown[]) => Configs | Promise<Configs>} */
      const readConfigs = (argv, ...rest) => {
        const configs = exports.readConfigs(argv, ...rest);
        if (argv.showConfig) {
          return configs;
        }
        return configs instanceof Promise ? configs.then(addReporter) : addReporter(configs);
      };
      return Object.create(exports, { readConfigs: { value: readConfigs } });
    });
  }

  /** @returns {void} */
  static watchLibrary() {
    Reporter.watchProgram();
  }
}

/** @type {(configs: Configs) => Configs} */
function addReporter(configs) {
  const { globalConfig } = configs;
  if (isRunningTests || globalConfig.listTests || globalConfig.collectTests) {
    return configs;
  }
  if (!run) {
    ignoreChildProcesses();
    run = new Run();
    // Jest starts no reporter if it finds no test, so the run ends with the process.
    process.on("exit", () => {
      if (!isRunningTests) {
        run?.end();
      }
    });
  }
  const changed = {
    ...globalConfig,
    reporters: [...(globalConfig.reporters ?? [["default", {}]]), [__filename, {}]],
    ...(keepGoing && { bail: 0 }),
    ...(selectedFiles && { runTestsByPath: true, nonFlagArgs: selectedFiles, passWithNoTests: true }),
  };
  return { ...configs, globalConfig: Object.freeze(changed) };
}

module.exports = Reporter;
