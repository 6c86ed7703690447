/** Finds the graph, the pass and the node that a place means. */

import { arrangementFor, entryFor } from "./arrangement.js";
import { nodeNamed } from "./matches.js";
import { levelAround, openGroups } from "./opening.js";
import { chunk, manifest } from "./store.js";
import { View } from "./view.js";

/** @import { GraphEntry, Place, ViewEntry } from "./types.js" */
/**
 * `base` is the place of the overview. `members` are the nodes of the cluster or layer that was asked for.
 * @typedef {{place: Place, base: Place, graph: GraphEntry, step: number, view: View, group: number, node?: number, members: number[]}} Located
 */

/** @type {Map<ViewEntry, Promise<View>>} */
const views = new Map();

/** @param {ViewEntry} entry */
export function loadView(entry) {
  const parts = () => Promise.all([chunk(entry.structure), chunk(entry.changes)]);
  const view =
    views.get(entry) ?? parts().then(([structure, changes]) => new View(entry, structure, changes));
  views.set(entry, view);
  return view;
}

/**
 * @param {string} id
 * @param {string} [wanted]
 */
function isSameId(id, wanted) {
  return id.replace(/^0+/, "") === wanted?.replace(/^0+/, "");
}

/**
 * Returns a notice if something that the URL names was not found or the graph is empty, and else "".
 * @param {Located} here
 */
export function shortfall({ place, base, graph, view, node, members }) {
  if (place.graph !== undefined && !isSameId(graph.id, place.graph))
    return `There is no graph ${place.graph}.`;
  const isOriginal = place.pass === "original";
  if (place.pass && !isOriginal && !base.pass?.includes(place.pass)) return `There is no pass ${place.pass}.`;
  if (place.node !== undefined && node === undefined) return `${place.node} is not in ${base.pass}.`;
  if (place.cluster !== undefined && !members.length)
    return `Cluster ${place.cluster} is not in ${base.pass}.`;
  if (place.layer !== undefined && !members.length) return `Layer ${place.layer} is not in ${base.pass}.`;
  return view.names.length ? "" : "This graph has no nodes.";
}

/**
 * The views that the place allows, likeliest first.
 * @param {Place} place
 */
function candidates(place) {
  const named = manifest.graphs.filter((graph) => isSameId(graph.id, place.graph));
  const isMain = (/** @type {GraphEntry} */ graph) => Number(graph.id === manifest.mainGraph);
  const graphs = named.length ? named : manifest.graphs.toSorted((a, b) => isMain(b) - isMain(a));
  const all = graphs.flatMap((graph) =>
    [...new Set([graph.mainView, graph.finalView, ...graph.views.keys()])].map((step) => ({ graph, step })),
  );
  const ofPass = all.filter(({ graph, step }) => graph.views[step].name === place.pass);
  const ofPart = all.filter(({ graph, step }) => place.pass && graph.views[step].name.includes(place.pass));
  return ofPass.length ? ofPass : ofPart.length ? ofPart : all;
}

/**
 * @param {Place} place
 * @returns {Promise<Located>}
 */
export async function locate(place) {
  const allowed = candidates(place);
  const wanted = (/** @type {View} */ view) =>
    place.node === undefined
      ? place.cluster === undefined
        ? place.layer === undefined || view.opsOf(place.layer).length > 0
        : view.clusters.has(place.cluster)
      : nodeNamed(view, place.node) !== undefined;
  let { graph, step } = allowed[0];
  for (const each of allowed) {
    if (wanted(await loadView(each.graph.views[each.step]))) {
      ({ graph, step } = each);
      break;
    }
  }
  const view = await loadView(entryFor(graph.views[step], place));
  const node = place.node === undefined ? undefined : nodeNamed(view, place.node);
  const members = place.cluster === undefined ? view.opsOf(place.layer) : view.membersOf(place.cluster);
  let group = Number(place.group);
  if (!view.groups[group]) {
    const [first, last] = node === undefined ? [members[0], members[members.length - 1]] : [node, node];
    group = first === undefined ? 0 : view.groupAround(first, last);
  }
  group = levelAround(view, group, openGroups(view, place.open));
  const base = {
    graph: manifest.graphs.length > 1 ? graph.id : undefined,
    pass: graph.views[step].name,
    colour: place.colour,
    open: place.open,
    side: place.side,
    tab: place.tab,
    by: arrangementFor(place),
  };
  return { place, base, graph, step, view, group, node, members };
}

/**
 * Returns the place in another graph, keeping the pass and the node as far as that graph has them.
 * @param {Located} here
 * @param {string} graph
 * @returns {Promise<Place>}
 */
export async function placeInGraph({ base, place }, graph) {
  const there = await locate({ ...base, graph, node: place.node });
  if (there.node === undefined) return there.base;
  return { ...there.base, node: place.node, focus: place.focus };
}
