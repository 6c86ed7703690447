/** Which nodes of one view do the work of which in another. One can have many, both ways. */

import { loadView } from "./locate.js";
import { chunk } from "./store.js";

/** @import { Located } from "./locate.js" */
/** @import { GraphEntry } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {{step: number, view: View}} Shown */
/** @typedef {Map<number, number[]>} Pairs For each node of one view that has any, its counterparts in another. */

/** @type {Map<View, Map<View, Promise<Pairs>>>} */
const knownPairs = new Map();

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
 * The user's graph.
 * @param {GraphEntry} graph
 * @returns {Promise<Shown>}
 */
async function mainOf({ mainView, views }) {
  return { step: mainView, view: await loadView(views[mainView]) };
}

/**
 * @param {Pairs} pairs
 * @param {number[]} nodes
 */
function mapped(pairs, nodes) {
  return [...new Set(nodes.flatMap((node) => pairs.get(node) ?? []))].sort((a, b) => a - b);
}

/**
 * @param {GraphEntry} graph
 * @param {Shown} from
 * @param {Shown} to
 * @returns {Promise<Pairs>}
 */
async function findPairs(graph, from, to) {
  const [early, late] = from.step < to.step ? [from, to] : [to, from];
  const isModule = late.step >= graph.passCount;
  // A module is linked only to the user's graph and the final pass, so the other views go through the former.
  if (isModule && ![graph.mainView, graph.finalView].includes(early.step)) {
    const main = await mainOf(graph);
    const [first, second] = await Promise.all([pairsOf(graph, from, main), pairsOf(graph, main, to)]);
    return new Map([...first].map(([node, ops]) => [node, mapped(second, ops)]));
  }
  const pairs = isModule
    ? await kernelPairs(early.view, late.view, graph.views[late.step].name)
    : await passPairs(graph, early, late);
  /** @type {Pairs} */
  const found = new Map();
  for (const pair of pairs) {
    if (from === late) pair.reverse();
    const [own, other] = [from.view.find(pair[0]), to.view.find(pair[1])];
    if (own === undefined || other === undefined) continue;
    if (!found.get(own)?.push(other)) found.set(own, [other]);
  }
  return found;
}

/**
 * @param {GraphEntry} graph
 * @param {Shown} from
 * @param {Shown} to
 */
function pairsOf(graph, from, to) {
  const known = knownPairs.get(from.view) ?? new Map();
  /** @type {Promise<Pairs>} */
  const pairs = known.get(to.view) ?? findPairs(graph, from, to);
  knownPairs.set(from.view, known.set(to.view, pairs));
  return pairs;
}

/**
 * The group of the outermost kernel that a node is, or is an instruction of.
 * @param {View} view
 * @param {number} node
 */
export function kernelAround(view, node) {
  const kernel = view.path(view.parents[node]).find((group) => view.groups[group].kind === "kernel");
  // The group ends with what is folded into the kernel's box, such as its parameters.
  return kernel === undefined || node > kernelNode(view, kernel) ? undefined : kernel;
}

/**
 * The node that stands for all of a kernel's group.
 * @param {View} view
 * @param {number} group
 */
export function kernelNode(view, group) {
  return view.heads[view.groups[group].end - 1];
}

/**
 * The selected node, or the nodes of the chosen layer or cluster, or else those of the open group.
 * @param {Located} here
 */
export function selectionOf({ view, node, members, group }) {
  if (node !== undefined) return [node];
  const { start, end } = view.groups[group];
  return members.length || !group ? members : Array.from({ length: end - start }, (_, at) => start + at);
}

/**
 * The counterparts of a selection, in rising order. Instructions that name no op have those of their kernel.
 * @param {Located} here
 * @param {Shown} to
 * @param {number[]} selection
 */
export async function counterpartsOf(here, to, selection = selectionOf(here)) {
  if (!selection.length) return { nodes: [], isOfKernel: false };
  const pairs = await pairsOf(here.graph, here, to);
  const nodes = mapped(pairs, selection);
  const kernel = kernelAround(here.view, selection[0]);
  if (
    nodes.length ||
    kernel === undefined ||
    selection.some((node) => kernelAround(here.view, node) !== kernel)
  )
    return { nodes, isOfKernel: false };
  return { nodes: mapped(pairs, [kernelNode(here.view, kernel)]), isOfKernel: true };
}

/**
 * What the names of one module's views start with. With a single module, that is nothing.
 * @param {GraphEntry} graph
 * @param {number} step
 */
export function moduleOf({ views, modules }, step) {
  const { name } = views[step];
  return modules.length ? name.slice(0, name.lastIndexOf("/") + 1) : name;
}

/**
 * The views of the modules that the selection was compiled into, at the same stage as `like` where they have it.
 * @param {Located} here
 * @param {number} like
 */
export async function modulesOfSelection(here, like) {
  const { graph } = here;
  const main = here.step === graph.mainView ? here : await mainOf(graph);
  const ops = main === here ? selectionOf(here) : (await counterpartsOf(here, main)).nodes;
  const clusters = new Set(ops.map((op) => main.view.clusterOf(op)?.id));
  const stepOf = (/** @type {string} */ wanted) => graph.views.findIndex(({ name }) => name === wanted);
  const stage = graph.views[like].name.slice(moduleOf(graph, like).length);
  return graph.modules
    .flatMap(([cluster, name]) => (clusters.has(cluster) && stepOf(name) >= 0 ? stepOf(name) : []))
    .map(
      (last) => [stepOf(moduleOf(graph, last) + stage), last].find((step) => step >= graph.passCount) ?? last,
    );
}
