/** Carries a place from one pass to another. */

import { entryFor } from "./arrangement.js";
import { countIn } from "./level.js";
import { loadView } from "./locate.js";
import { nodeNamed } from "./matches.js";
import { counterpartsOf, kernelAround, kernelNode, moduleOf, selectionOf } from "./mirror.js";
import { chunk } from "./store.js";
import { cell } from "./view.js";
import { tally } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { Shown } from "./mirror.js" */
/** @import { GraphEntry, Place } from "./types.js" */
/** @import { View } from "./view.js" */

/**
 * The name that a node of one pass has in another.
 * @param {GraphEntry} graph
 * @param {string} name
 * @param {number} from
 * @param {number} to
 */
async function follow(graph, name, from, to) {
  /** @type {[string, string][][]} */
  const renames = await chunk(graph.renames);
  let now = name;
  for (let step = from + 1; step <= to; step++) now = renames[step].find(([old]) => old === now)?.[1] ?? now;
  for (let step = from; step > to; step--) {
    const earlier = await loadView(graph.views[step - 1]);
    const stays = earlier.find(now) !== undefined && !renames[step].some(([old]) => old === now);
    if (!stays) now = renames[step].findLast(([, later]) => later === now)?.[0] ?? now;
  }
  return now;
}

/**
 * Of several counterparts, the one with the same op, or else the slowest, or else the first that computes.
 * @param {View} view
 * @param {number[]} nodes
 * @param {string} op
 * @returns {number | undefined}
 */
function likeliest({ structure: { ops, times, kinds } }, nodes, op) {
  const working = nodes.filter((node) => cell(kinds, node) !== "minor");
  working.sort((a, b) => (cell(times, b) ?? 0) - (cell(times, a) ?? 0));
  return working.find((node) => cell(ops, node).toLowerCase() === op.toLowerCase()) ?? working[0] ?? nodes[0];
}

/**
 * Leaves out the kernels in which the selected op does no work, unless it has no others.
 * @param {Located} from
 * @param {View} view
 * @param {number[]} nodes Its counterparts in that view.
 */
async function withoutIdle(from, view, nodes) {
  if (from.node === undefined) return nodes;
  const { rows, values } = (await from.view.loadDetails()).counterparts;
  const idle = new Set((rows[from.node] ?? []).flatMap((at) => (values[at][4] ? values[at][1] : [])));
  const working = nodes.filter((node) => {
    const kernel = kernelAround(view, node);
    return !idle.has(view.names[kernel === undefined ? node : kernelNode(view, kernel)]);
  });
  return working.length ? working : nodes;
}

/**
 * The name to select in another view. A node without a counterpart keeps its name, for the "not found"
 * notice.
 * @param {Located} from
 * @param {string} name
 * @param {Shown} to
 */
async function nameThere(from, name, to) {
  const { graph } = from;
  const [first, last] = [Math.min(from.step, to.step), Math.max(from.step, to.step)];
  if (last < graph.passCount) return follow(graph, name, from.step, to.step);
  const isOneModule = first >= graph.passCount && moduleOf(graph, first) === moduleOf(graph, last);
  if (isOneModule && to.view.find(name) !== undefined) return name;
  const { nodes } = await counterpartsOf(from, to);
  const op = from.node === undefined ? "" : cell(from.view.structure.ops, from.node);
  const node = likeliest(to.view, await withoutIdle(from, to.view, nodes), op);
  if (node !== undefined) {
    const kernel = kernelAround(to.view, node);
    return to.view.names[kernel === undefined ? node : kernelNode(to.view, kernel)];
  }
  // Modules reuse names, so a namesake is another node.
  return nodeNamed(to.view, name) === undefined ? name : undefined;
}

/**
 * The cluster that has most of the work of another view's cluster. Passes may renumber them.
 * @param {View} view
 * @param {number[]} nodes The counterparts of that cluster's nodes.
 * @param {string} own Its id.
 */
function matchingCluster(view, nodes, own) {
  const working = nodes.filter((node) => view.heads[node] === node);
  // A pass that lacks the members may still have one node for their cluster.
  if (!working.length) return view.clusters.get(own)?.id;
  const [id, count] = tally(working.flatMap((node) => view.clusterOf(node)?.id ?? []))[0] ?? [];
  return 2 * count > working.length ? id : undefined;
}

/**
 * The group that overlaps some nodes best: it has the most of them and the least else.
 * @param {View} view
 * @param {number[]} nodes
 */
function closestGroup(view, nodes) {
  const overlaps = view.groups.map(({ start, end }) => {
    const shared = countIn({ start, end, markers: [] }, nodes);
    return shared && shared / (nodes.length + end - start - shared);
  });
  return overlaps.reduce((best, overlap, group) => (overlap > overlaps[best] ? group : best), 0);
}

/**
 * The layer that the open group is, if it is all of one.
 * @param {Located} here
 */
function wholeLayer(here) {
  const { layers } = here.view.structure;
  const found = tally(selectionOf(here).flatMap((node) => (layers && cell(layers, node)) ?? []));
  return found.length === 1 && here.view.opsOf(found[0][0]).length === found[0][1] ? found[0][0] : undefined;
}

/**
 * The place in another view that is most like this one.
 * @param {Located} from
 * @param {number} step
 * @returns {Promise<Place>}
 */
export async function placeAtStep(from, step) {
  const { graph, place } = from;
  const base = { ...from.base, pass: graph.views[step].name };
  if (step === from.step) return { ...place, ...base };
  if (place.node === undefined && !selectionOf(from).length) return base;
  const view = await loadView(entryFor(graph.views[step], base));
  if (place.node !== undefined) {
    const name = from.node === undefined ? place.node : from.view.names[from.node];
    return { ...base, focus: place.focus, node: await nameThere(from, name, { step, view }) };
  }
  const { kind, cluster: id } = from.view.groups[from.group];
  const own = place.cluster ?? (kind === "cluster" ? id : null);
  const layer = place.layer ?? (own === null ? wholeLayer(from) : undefined);
  if (view.opsOf(layer).length) return { ...base, layer };
  const { nodes } = await counterpartsOf(from, { step, view });
  const cluster = own === null ? undefined : matchingCluster(view, nodes, own);
  return cluster === undefined ? { ...base, group: String(closestGroup(view, nodes)) } : { ...base, cluster };
}
