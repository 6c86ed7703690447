/** Chooses the boxes and links to show: those of an open group, or those around a node. */

import { framesOf } from "./opening.js";
import { cell } from "./view.js";
import { grouped, plural } from "./words.js";

/** @import { Details, Item, Level, Link } from "./types.js" */
/** @import { View } from "./view.js" */

const MAX_NEIGHBOURS = 5;
const MAX_FOCUSED = 100;
const MAX_PER_NODE = 24;
// A constant is followed back through this many reads and casts.
const MAX_SUPPLY_DEPTH = 4;

/**
 * The child of a group that holds a node.
 * @param {View} view
 * @param {number} group
 * @param {number} node
 * @returns {Item}
 */
function childHolding(view, group, node) {
  let inner = view.parents[node];
  const start = view.heads[node];
  if (inner === group)
    return { start, end: view.unitEnd(start), markers: [], part: view.nodeParts.get(start) };
  while (view.groups[inner].parent !== group) inner = view.groups[inner].parent;
  const { start: first, end } = view.groups[inner];
  return { group: inner, start: first, end, markers: [], part: view.groupParts.get(inner) };
}

/**
 * Adds an edge to the one link between two boxes. Edges with different labels leave it unlabelled.
 * @param {Map<number, Link>} links
 * @param {number} source
 * @param {number} target
 * @param {?string} label
 */
function addLink(links, source, target, label) {
  const key = source * 2 ** 24 + target;
  const known = links.get(key);
  if (!known) links.set(key, { source, target, label });
  else if (label !== null && label !== known.label) known.label = known.label === null ? label : "";
}

/**
 * The children of a group, and its neighbours as they appear from where the two part.
 * @param {View} view
 * @param {number} group
 * @param {Set<number>} open The groups whose children are shown in a frame.
 * @returns {Level}
 */
export function groupLevel(view, group, open) {
  const framed = new Set();
  const { start, end } = view.groups[group];
  /** @type {Item[]} */
  const items = [];
  const boxOf = new Int32Array(view.names.length).fill(-1);
  for (let node = start; node < end; node = items[items.length - 1].end) {
    let item = childHolding(view, group, node);
    while (item.group !== undefined && open.has(item.group)) {
      framed.add(item.group);
      item = childHolding(view, item.group, node);
    }
    boxOf.fill(items.push(item) - 1, item.start, item.end);
  }
  const path = view.path(group);
  const isSpare = (/** @type {Item} */ item) => view.groups[item.group ?? 0].kind === "unneeded";
  // A neighbour on both sides gets two boxes, so that the flow stays one way.
  const sides = [boxOf.slice(), boxOf.slice()];
  const box = (/** @type {number} */ side, /** @type {number} */ node) => {
    if (sides[side][node] < 0) {
      const around = path.findLast((each) => view.groups[each].start <= node && node < view.groups[each].end);
      const item = {
        ...childHolding(view, around ?? 0, node),
        isNeighbour: true,
        linked: node,
        part: undefined,
      };
      sides[side].fill(items.push(item) - 1, item.start, item.end);
    }
    return sides[side][node];
  };
  /** @type {Map<number, Link>} */
  const links = new Map();
  // A closed layer has only its forward edges.
  const isPart = (/** @type {number} */ node) => boxOf[node] >= 0 && !!items[boxOf[node]].part;
  for (let link = 0; link < view.linkTargets.length; link++) {
    const [source, target] = [view.linkSources[link], view.linkTargets[link]];
    // A node that only waits for others lies in some layer, which itself does not wait for them.
    const isOrderingLayers =
      view.structure.model &&
      Math.min(boxOf[source], boxOf[target]) < 0 &&
      cell(view.structure.linkLabels, link) === null;
    if (boxOf[source] !== boxOf[target] && !isPart(source) && !isPart(target) && !isOrderingLayers) {
      addLink(links, box(0, source), box(1, target), cell(view.structure.linkLabels, link));
    }
  }
  for (const [source, target] of view.structure.model?.flow ?? []) {
    if (boxOf[source] !== boxOf[target] && (isPart(source) || isPart(target)))
      addLink(links, box(0, source), box(1, target), "");
  }
  // Nearly every box feeds something that is not needed, so those edges are only counted.
  const kept = [...links.values()].filter(
    (link) => !isSpare(items[link.source]) && !isSpare(items[link.target]),
  );
  const spare = items.find(isSpare);
  if (spare && links.size > kept.length)
    spare.markers.push(`» ${plural(links.size - kept.length, "edge")} not drawn`);
  const level = withFewNeighbours({ items, links: kept });
  return { ...level, frames: framesOf(view, level.items, [...framed]) };
}

/**
 * Keeps the nearest neighbours on each side, and counts the rest in one box.
 * @param {Level} level
 * @returns {Level}
 */
function withFewNeighbours(level) {
  const items = level.items.filter((item) => !item.isNeighbour);
  const boxOf = level.items.map((item) => items.indexOf(item));
  for (const side of /** @type {const} */ (["source", "target"])) {
    const outside = [...new Set(level.links.map((link) => link[side]))].filter((box) => boxOf[box] < 0);
    const distance = (/** @type {number} */ box) => Math.abs(level.items[box].start - items[0].start);
    outside.sort((a, b) => distance(a) - distance(b));
    const rest = outside.length > MAX_NEIGHBOURS ? outside.splice(MAX_NEIGHBOURS - 1) : [];
    for (const box of outside) boxOf[box] = items.push(level.items[box]) - 1;
    if (rest.length) items.push({ ...level.items[rest[0]], others: rest.length, markers: [] });
    for (const box of rest) boxOf[box] = items.length - 1;
  }
  const links = new Map();
  for (const link of level.links) addLink(links, boxOf[link.source], boxOf[link.target], link.label);
  return { items, links: [...links.values()] };
}

/**
 * Returns whether a node only supplies a constant or a variable's value.
 * @param {View} view
 * @param {Details} details
 * @param {number} node
 * @returns {boolean}
 */
function isSupply(view, details, node, depth = MAX_SUPPLY_DEPTH) {
  const isMinor = view.heads[node] !== node || cell(view.structure.kinds, node) === "minor";
  if (!isMinor || !depth) return false;
  const inputs = view.inputs(details, node);
  return inputs.every(({ source, port }) => port < 0 || isSupply(view, details, source, depth - 1));
}

/**
 * Counts the boxes at the far end of edges that are not drawn.
 * @param {string} direction "from" or "to"
 * @param {number} count
 */
export function moreWords(direction, count) {
  return direction === "from" ? plural(count, "more input") : `feeds ${grouped(count)} more`;
}

/**
 * The nodes within some edges of one, nearest first, as far as there is room. Constants are only counted.
 * @param {View} view
 * @param {Details} details
 * @param {number} centre
 * @param {number} radius
 * @returns {Level}
 */
export function focusLevel(view, details, centre, radius) {
  const sourcesOf = (/** @type {number} */ node) => [
    ...new Set(view.inputs(details, node).map((input) => input.source)),
  ];
  const hidesSupplies = !isSupply(view, details, centre);
  const isShown = (/** @type {number} */ node) => !hidesSupplies || !isSupply(view, details, node);
  const sides = (/** @type {number} */ node) => [
    sourcesOf(node).filter(isShown),
    view.consumers(details, node).filter(isShown),
  ];
  const distances = new Map([[centre, 0]]);
  const met = new Set([centre]);
  for (const [node, distance] of distances) {
    for (const side of distance < radius ? sides(node) : []) {
      side.forEach((near, at) => {
        met.add(near);
        const hasRoom = at < MAX_PER_NODE && distances.size < MAX_FOCUSED;
        if (hasRoom && !distances.has(near)) distances.set(near, distance + 1);
      });
    }
  }
  const nodes = [...distances.keys()].sort((a, b) => a - b);
  const links = new Map();
  const items = nodes.map((node, box) => {
    for (const { source, port } of view.inputs(details, node)) {
      const label = port < 0 ? null : (cell(details.shapes, source)[port] ?? "");
      if (distances.has(source)) addLink(links, nodes.indexOf(source), box, label);
    }
    const [inputs, readers] = [sourcesOf(node), sides(node)[1]].map(
      (side) => side.filter((near) => !distances.has(near)).length,
    );
    const markers = [inputs && moreWords("from", inputs), readers && moreWords("to", readers)].flatMap(
      (words) => (words ? `» ${words}` : []),
    );
    return { start: node, end: node + 1, markers };
  });
  return { items, links: [...links.values()], isCut: met.size > distances.size };
}

/**
 * How many of some nodes, in rising order, an item holds.
 * @param {Item} item
 * @param {number[]} nodes
 */
export function countIn({ start, end }, nodes) {
  const before = (/** @type {number} */ limit) => {
    let [low, high] = [0, nodes.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (nodes[middle] < limit) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return before(end) - before(start);
}
