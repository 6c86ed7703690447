/** Finds the nodes that a query means, and sorts them by how well they match. */

import { cell } from "./view.js";

/** @import { View } from "./view.js" */
/** @typedef {{title: string, nodes: number[]}} Tier Nodes that match equally well. */

const TITLES = ["Exact matches", "In this scope", "Partial matches", "Not needed by the run"];
const [EXACT, IN_SCOPE, PARTIAL, UNNEEDED] = TITLES.keys();

/**
 * Returns the node with this name or label. A tensor ("name:0") or control input ("^name") means its node.
 * @param {View} view
 * @param {string} query
 */
export function nodeNamed(view, query) {
  for (const name of [query, withoutPort(query)]) {
    // One scan is quicker than building the view's index of names.
    const node = view.names.indexOf(name);
    if (node >= 0) return node;
    if (view.labels !== view.names && view.labels.includes(name)) return view.labels.indexOf(name);
  }
  return undefined;
}

/** @param {string} name */
function withoutPort(name) {
  return name.replace(/^\^(?=.)|(?<=.):\d+$/g, "");
}

/**
 * Returns the tiers that have any node, best first.
 * @param {View} view
 * @param {string} query
 * @returns {Tier[]}
 */
export function matches(view, query) {
  const escaped = (/** @type {string} */ text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const text = withoutPort(query);
  // A single star is a glob. More could make the pattern take very long.
  const pattern = new RegExp(escaped(text).replace("\\*", ".*"), "i");
  const scope = new RegExp(`(^|/)${escaped(text.replace(/\/\*?$/, ""))}/`, "i");
  const { ops, clusters, kinds } = view.structure;
  const cluster = query.toLowerCase().replace(/^(cluster|ngtf)[ _]?/, "");
  const isCluster = clusters.values.map((id) => id?.toLowerCase().replace(/^cluster_/, "") === cluster);
  const isOp = ops.values.map((op) => op.toLowerCase() === query.toLowerCase());
  const isPartOfOp = ops.values.map((op) => pattern.test(op));
  const named = nodeNamed(view, query);
  const isUnneeded = new Uint8Array(view.names.length);
  for (const { kind, start, end } of view.groups) if (kind === "unneeded") isUnneeded.fill(1, start, end);

  /** @param {number} node */
  const tierOf = (node) => {
    const [name, op] = [view.names[node], ops.rows[node]];
    if (isOp[op] || isCluster[clusters.rows[node]]) return EXACT;
    const label = view.labels[node];
    if (!isPartOfOp[op] && !pattern.test(name) && (label === name || !pattern.test(label))) return undefined;
    return scope.test(name) || scope.test(label) ? IN_SCOPE : PARTIAL;
  };
  // Within a tier, nodes that do work come before constants and plumbing.
  /** @type {number[][][]} */
  const [major, minor] = [0, 1].map(() => TITLES.map(() => []));
  if (named !== undefined) major[EXACT].push(named);
  for (let node = 0; node < view.names.length; node++) {
    const tier = node === named ? undefined : tierOf(node);
    if (tier === undefined) continue;
    const kind = cell(kinds, node);
    const isMinor = kind === "minor" || kind === "gone";
    (isMinor ? minor : major)[isUnneeded[node] ? UNNEEDED : tier].push(node);
  }
  return TITLES.map((title, tier) => ({ title, nodes: major[tier].concat(minor[tier]) })).filter(
    ({ nodes }) => nodes.length,
  );
}
