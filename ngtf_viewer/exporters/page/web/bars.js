/** The bar that shows where the ops of a group or a layer ran. */

import { theme } from "./theme.js";
import { grouped, plural } from "./words.js";

/** @import { Item, Key } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {[placement: string, ops: number][]} Bar */

export const BAR_HEIGHT = 5;

/** @type {Map<string, {text: string, colour: "good" | "accent" | "muted" | "bad" | "edge"}>} */
const PLACEMENTS = new Map([
  ["accelerated", { text: "accelerated", colour: "good" }],
  ["clustered", { text: "clustered", colour: "accent" }],
  ["not_run", { text: "in a cluster that did not run", colour: "muted" }],
  ["fell_back", { text: "fallen back", colour: "bad" }],
  ["failed", { text: "in a failed cluster", colour: "bad" }],
  ["host", { text: "on the host", colour: "edge" }],
  ["no_cluster", { text: "in no cluster", colour: "edge" }],
]);

/** @param {string} placement */
export function barColour(placement) {
  return theme[PLACEMENTS.get(placement)?.colour ?? "edge"];
}

/**
 * Counts a box's ops by where they ran: the user's ops for a layer. Empty if there is no host, or no op runs.
 * @param {View} view
 * @param {Item} item
 * @returns {Bar}
 */
export function barOf({ structure: { placements } }, { start, end, part }) {
  if (!placements) return [];
  const counts = new Map([...PLACEMENTS.keys()].map((each) => [each, 0]));
  const add = (/** @type {?string} */ placement, /** @type {number} */ ops) =>
    placement && counts.set(placement, (counts.get(placement) ?? 0) + ops);
  if (part) {
    const ofCluster = new Map(placements.ofClusters);
    for (const [cluster, ops] of part.places) add(ofCluster.get(cluster) ?? "clustered", ops);
  } else for (let node = start; node < end; node++) add(placements.values[placements.rows[node]], 1);
  return [...counts].filter(([, ops]) => ops);
}

/**
 * As in "4 ops accelerated, 1 on the host".
 * @param {Bar} bar
 */
export function barWords(bar) {
  const count = (/** @type {number} */ ops, /** @type {number} */ at) =>
    at ? grouped(ops) : plural(ops, "op");
  return bar.map(([each, ops], at) => `${count(ops, at)} ${PLACEMENTS.get(each)?.text}`).join(", ");
}

/**
 * @param {Bar[]} bars
 * @returns {Key[]}
 */
export function barKeys(bars) {
  const shown = new Set(bars.flat().map(([placement]) => placement));
  return [...PLACEMENTS]
    .filter(([placement]) => shown.has(placement))
    .map(([placement, { text }]) => ({ bar: placement, text: `ops ${text}` }));
}
