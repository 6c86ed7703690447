/** Links the charts and the graph: what a place selects in a chart, and the place that a click leads to. */

import { cell } from "./view.js";

/** @import { ChartData, Context } from "./charts.js" */
/** @import { Located } from "./locate.js" */
/** @import { Place } from "./types.js" */
/**
 * `view` has the kernel as a node. Without one, `isNode` says whether the final pass has.
 * @typedef {[name: string, view: ?string, isNode: boolean, cluster: ?string, kind: ?string, ops: number[]]} ChartKernel
 */
/**
 * `kernels` are positions in the chart's list. `isKernel` says that those were chosen, and not their ops.
 * @typedef {{names: Set<string>, layers: Set<string>, kernels: Set<number>, isKernel: boolean}} Selected
 */

/**
 * Returns the selected node, or else the nodes of the layer, the cluster or the open group.
 * An instruction stands for the whole kernel around it.
 * @param {Located} here
 */
function selectedNodes({ view, node, members, group }) {
  if (node === undefined && (members.length || !group)) return members;
  const around = view.path(node === undefined ? group : view.parents[node]);
  const kernel = around.find((each) => view.groups[each].kind === "kernel");
  if (node !== undefined && kernel === undefined) return [node];
  const { start, end } = view.groups[kernel ?? group];
  return Array.from({ length: end - start }, (_, at) => start + at);
}

/**
 * @param {Located} here
 * @param {ChartData} data
 * @returns {Promise<Selected>}
 */
export async function selectedIn(here, { ops, kernels }) {
  const { view, graph, step, place } = here;
  const nodes = selectedNodes(here);
  const names = new Set(nodes.map((node) => view.names[node]));
  const own = graph.views[step].name;
  const isKernel = kernels.some(([, shownIn]) => shownIn === own);
  if (view.structure.isModule && !isKernel && nodes.length) {
    const { rows, values } = (await view.loadDetails()).counterparts;
    for (const at of nodes.flatMap((node) => rows[node] ?? [])) names.add(values[at][1]);
  }
  const isSelected = ops.map((own) => own.some((name) => names.has(name)));
  ops.forEach(([name], at) => isSelected[at] && names.add(name));
  const isChosen = (/** @type {ChartKernel} */ [name, shownIn, isNode, cluster, , done]) =>
    isKernel
      ? shownIn === own && names.has(name)
      : done.some((op) => isSelected[op]) ||
        (isNode && !shownIn && names.has(name)) ||
        cluster === place.cluster;
  const column = view.structure.layers;
  return {
    names,
    layers: new Set(nodes.flatMap((node) => (column && cell(column, node)) ?? [])),
    kernels: new Set([...kernels.keys()].filter((at) => isChosen(kernels[at]))),
    isKernel,
  };
}

/**
 * Returns the names of a kernel's ops.
 * @param {Context} context
 * @param {?number} kernel
 */
export function opsIn({ ops, kernels }, kernel) {
  return kernel === null ? [] : kernels[kernel][5].map((op) => ops[op][0]);
}

/**
 * Returns a node's place, in the current pass if that has the node.
 * @param {Located} here
 * @param {string} node
 * @returns {Place}
 */
export function placeOfNode({ base, view, graph, step }, node) {
  const stays = step < graph.passCount && view.find(node) !== undefined;
  return { ...base, pass: stays ? base.pass : undefined, node };
}

/**
 * Returns the kernel itself if the page draws it, or else its first op.
 * @param {Context} context
 * @param {number} kernel
 * @returns {Place | undefined}
 */
export function placeOfKernel(context, kernel) {
  const { here, kernels } = context;
  const [name, shownIn, isNode] = kernels[kernel];
  if (here.graph.views.some((each) => each.name === shownIn))
    return { ...here.base, pass: shownIn ?? undefined, node: name };
  const node = isNode && !shownIn ? name : opsIn(context, kernel)[0];
  return node === undefined ? undefined : placeOfNode(here, node);
}

/**
 * Returns the layer, or in a view without layers the group around its ops.
 * @param {Located} here
 * @param {string} layer
 * @param {string[]} ops
 * @returns {Place | undefined}
 */
export function placeOfScope({ base, view, graph, step }, layer, ops) {
  const isPass = step < graph.passCount;
  if (view.structure.layers || !isPass)
    return { ...base, pass: view.opsOf(layer).length ? base.pass : undefined, layer };
  const nodes = ops.flatMap((op) => view.find(op) ?? []).sort((a, b) => a - b);
  if (!nodes.length) return undefined;
  const group = view.groupAround(nodes[0], nodes[nodes.length - 1]);
  return group ? { ...base, group: String(group) } : { ...base, node: view.names[nodes[0]] };
}
