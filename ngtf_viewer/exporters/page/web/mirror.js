/** Which nodes of one view do the work of which in another. One can have many, both ways. */

import { chunk } from "./store.js";

/** @import { GraphEntry } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {{step: number, view: View}} Shown */

/**
 * Pairs of an op and an instruction or kernel that does its work.
 * @param {View} ops
 * @param {View} module
 * @param {string} moduleName
 */
async function kernelPairs(ops, module, moduleName) {
  /** @type {(view: View, wanted: ?string) => Promise<string[][]>} */
  const stated = async (view, wanted) => {
    const { rows, values } = (await view.loadDetails()).counterparts;
    return rows.flatMap((row, node) =>
      row.filter((at) => values[at][0] === wanted).map((at) => [view.names[node], values[at][1]]),
    );
  };
  return [...(await stated(ops, moduleName)), ...(await stated(module, null)).map((pair) => pair.reverse())];
}

/**
 * Pairs of a node and what it has become in a later pass.
 * @param {GraphEntry} graph
 * @param {Shown} early
 * @param {Shown} late
 */
async function passPairs(graph, early, late) {
  if (graph.traced !== null && early.step === 0 && late.step === graph.finalView) {
    /** @type {Map<string, string[]>} */
    const targets = new Map(await chunk(graph.traced));
    return early.view.names.flatMap((name) => (targets.get(name) ?? [name]).map((each) => [name, each]));
  }
  /** @type {[string, string][][]} */
  const renames = await chunk(graph.renames);
  const steps = renames.slice(early.step + 1, late.step + 1).map((each) => new Map(each));
  return early.view.names.map((name) => [name, steps.reduce((now, each) => each.get(now) ?? now, name)]);
}

/**
 * For each node of `from` that has any, its counterparts in `to`.
 * @param {GraphEntry} graph
 * @param {Shown} from
 * @param {Shown} to
 */
export async function counterpartsOf(graph, from, to) {
  const [early, late] = from.step < to.step ? [from, to] : [to, from];
  const pairs =
    late.step < graph.passCount
      ? await passPairs(graph, early, late)
      : await kernelPairs(early.view, late.view, graph.views[late.step].name);
  /** @type {Map<number, number[]>} */
  const found = new Map();
  for (const pair of pairs) {
    if (from === late) pair.reverse();
    const [own, other] = [from.view.find(pair[0]), to.view.find(pair[1])];
    if (own === undefined || other === undefined) continue;
    if (!found.get(own)?.push(other)) found.set(own, [other]);
  }
  return found;
}
