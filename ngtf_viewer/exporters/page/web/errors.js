/** How each node's tensor compares between two runs. */

import { chunk, manifest } from "./store.js";

/**
 * `error` is relative, and null if it has no finite size. `facts` are for the panel.
 * @typedef {Map<string, {error: ?number, agrees: boolean, isFirst: boolean, facts: [string, string][]}>} Errors
 */

/** @type {Promise<Errors> | undefined} */
let errors;

/** @returns {Promise<Errors>} */
export async function loadErrors() {
  if (manifest.errors === null) return new Map();
  return (errors ??= chunk(manifest.errors).then((rows) => new Map(rows)));
}
