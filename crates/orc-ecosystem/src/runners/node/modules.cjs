// Lets a hook see and replace a CommonJS module at the moment when the runner asks for it.
"use strict";

/** @type {{ _load: (request: string, parent?: { filename?: string }, ...rest: unknown[]) => unknown }} */
const loader = /** @type {any} */ (require("node:module"));

/**
 * Shows each module that is loaded to `replace`, until that returns the exports to use in place of the module's own.
 * @param {(exports: any, request: string, parentPath: string) => unknown} replace
 * @returns {void}
 */
function replaceModule(replace) {
  const load = loader["_load"];
  let isWaiting = true;
  /** @type {typeof load} */
  const watchingLoad = (request, parent, ...rest) => {
    const exports = load.call(loader, request, parent, ...rest);
    const replacement = isWaiting ? replace(exports, request, parent?.filename ?? "") : undefined;
    if (replacement === undefined) {
      return exports;
    }
    isWaiting = false;
    if (loader["_load"] === watchingLoad) {
      loader["_load"] = load;
    }
    return replacement;
  };
  loader["_load"] = watchingLoad;
}

module.exports = { replaceModule };
