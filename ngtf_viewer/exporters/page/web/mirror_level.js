/** The picture of a selection's counterparts: just those and their neighbours, small enough to be seen whole. */

import { sharedBy } from "./cards.js";
import { READABLE } from "./layout.js";
import { kernelAround } from "./mirror.js";
import { arranged } from "./picture.js";
import { cell } from "./view.js";

/** @import { Colouring } from "./colouring.js" */
/** @import { Picture } from "./picture.js" */
/** @import { Details, Item, Level, Link, Size } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {Picture & {leftOut?: number}} MirrorPicture `leftOut` counts the neighbours that had no room. */

const MAX_BOXES = 32;
// Fewer boxes are not shown, even where the room is small.
const MIN_BOXES = 6;
// How many neighbours to try, until the picture fits.
const NEIGHBOURS = [16, 8, 4, 2];
// Full boxes, brief boxes, and brief boxes with long edges set aside.
const STYLES = [
  [false, false],
  [true, false],
  [true, true],
];
// Down to this scale, a box for each counterpart is better than larger letters.
const LEGIBLE = 0.75;
const HOPELESS = 0.65;

/**
 * @param {View} view
 * @param {number} group
 * @returns {Item}
 */
function groupItem(view, group) {
  return { group, start: view.groups[group].start, end: view.groups[group].end, markers: [] };
}

/**
 * The box of a node: its whole kernel, or itself with what is folded into it.
 * @param {View} view
 * @param {number} node
 * @returns {Item}
 */
function itemOf(view, node) {
  const kernel = kernelAround(view, node);
  if (kernel !== undefined) return groupItem(view, kernel);
  return { start: node, end: view.heads[node] === node ? view.unitEnd(node) : node + 1, markers: [] };
}

/** @param {Item[]} items */
function distinct(items) {
  return [...new Map(items.map((item) => [`${item.group} ${item.start}`, item])).values()];
}

/**
 * A box for each counterpart. Constants and plumbing stay folded if their box is among those.
 * @param {View} view
 * @param {number[]} nodes In rising order.
 */
export function counterpartItems(view, nodes) {
  const all = new Set(nodes);
  const staysFolded = (/** @type {number} */ node) =>
    view.heads[node] !== node && all.has(view.heads[node]) && cell(view.structure.kinds, node) === "minor";
  const own = nodes.filter((node) => !staysFolded(node));
  const unfolded = new Set(own.flatMap((node) => (view.heads[node] === node ? [] : view.heads[node])));
  return distinct(
    own.map((node) => {
      const item = itemOf(view, node);
      return item.group === undefined && unfolded.has(node) ? { ...item, end: node + 1 } : item;
    }),
  );
}

/**
 * Yields ever fewer boxes for the same counterparts: their own, folded, in their groups, and then only the first.
 * @param {View} view
 * @param {Item[]} items
 * @returns {Generator<Item[]>}
 */
function* coarsenings(view, items) {
  yield items;
  const folded = distinct(items.map(({ start }) => itemOf(view, view.heads[start])));
  yield folded;
  const paths = folded.map(({ group, start }) =>
    view.path(group === undefined ? view.parents[start] : view.groups[group].parent),
  );
  let boxes = folded;
  for (let depth = paths.reduce((most, path) => Math.max(most, path.length), 0) - 1; depth > 0; depth--) {
    const isAlone = (/** @type {number} */ at) =>
      [paths[at - 1], paths[at + 1]].every((path) => path?.[depth] !== paths[at][depth]);
    boxes = distinct(
      folded.map((item, at) =>
        depth < paths[at].length && !isAlone(at) ? groupItem(view, paths[at][depth]) : item,
      ),
    );
    yield boxes;
  }
  for (let kept = Math.min(MAX_BOXES, boxes.length) >> 1; kept >= MIN_BOXES; kept >>= 1) {
    const [{ start }, { end }] = [boxes[kept], boxes[boxes.length - 1]];
    const others = items.filter((item) => item.start >= start).length;
    yield [...boxes.slice(0, kept), { start, end, others, markers: [] }];
  }
}

/**
 * The boxes with all that they exchange data with. Edges lead through folded nodes, so a shared weight joins no boxes.
 * @param {View} view
 * @param {Details} details
 * @param {Item[]} own
 * @returns {Level}
 */
function withNeighbours(view, details, own) {
  const items = [...own];
  /** @type {Map<number, number>} */
  const boxOf = new Map();
  const claim = (/** @type {number} */ box) => {
    const { start, end } = items[box];
    for (let node = start; node < end; node++)
      if ((node === start || view.heads[node] === node) && !boxOf.has(node)) boxOf.set(node, box);
  };
  own.forEach((_, box) => claim(box));
  const sourcesOf = (/** @type {number} */ node) =>
    view.inputs(details, node).flatMap(({ source, port }) => (port < 0 ? [] : source));
  const readersOf = (/** @type {number} */ node) =>
    view.consumers(details, node).filter((reader) => sourcesOf(reader).includes(node));
  /** @type {Map<string, Link>} */
  const links = new Map();
  for (const [node, box] of [...boxOf]) {
    for (const next of [sourcesOf, readersOf]) {
      const reached = new Set(next(node));
      for (const near of reached) {
        if (!boxOf.has(near) && view.heads[near] === near)
          claim(items.push({ ...itemOf(view, near), isNeighbour: true }) - 1);
        const other = boxOf.get(near);
        if (other === undefined) next(near).forEach((each) => reached.add(each));
        else if (other !== box) {
          const [source, target] = next === sourcesOf ? [other, box] : [box, other];
          links.set(`${source} ${target}`, { source, target, label: "" });
        }
      }
    }
  }
  return { items, links: [...links.values()] };
}

/**
 * Keeps the neighbours that touch the most counterparts.
 * @param {Level} level
 * @param {number} limit
 * @returns {Level}
 */
function withNearest({ items, links }, limit) {
  const degrees = items.map(() => 0);
  for (const { source, target } of links) for (const box of [source, target]) degrees[box]++;
  const neighbours = [...items.keys()].filter((box) => items[box].isNeighbour);
  const dropped = new Set(neighbours.sort((a, b) => degrees[b] - degrees[a]).slice(limit));
  const kept = [...items.keys()].filter((box) => !dropped.has(box));
  return {
    items: kept.map((box) => items[box]),
    links: links
      .filter(({ source, target }) => !dropped.has(source) && !dropped.has(target))
      .map((link) => ({ ...link, source: kept.indexOf(link.source), target: kept.indexOf(link.target) })),
  };
}

/**
 * The most detailed picture of some counterparts that is legible when all of it is in view.
 * @param {View} view
 * @param {Details} details
 * @param {Item[]} items
 * @param {Colouring} colouring
 * @param {Size} room
 * @param {boolean} hidesChanges
 * @returns {MirrorPicture}
 */
export function mirrorPicture(view, details, items, colouring, room, hidesChanges) {
  const scale = (/** @type {Picture} */ { layout }) =>
    Math.min(room.width / layout.width, room.height / layout.height);
  const largest = (/** @type {Picture[]} */ all) => all.reduce((a, b) => (scale(b) > scale(a) ? b : a));
  /** @type {Picture[]} */
  const tried = [];
  let limit = MAX_BOXES;
  for (const boxes of coarsenings(view, items)) {
    if (boxes.length > limit) continue;
    limit = boxes.length - 1;
    const whole = withNeighbours(view, details, boxes);
    colouring.scaleTo?.(boxes);
    /** @type {(count: number, style: boolean[]) => MirrorPicture} */
    const pictureWith = (count, [isBrief, isStrict]) => {
      const level = withNearest(whole, count);
      const shared = { ...sharedBy(view, level.items), hidesChanges, isBrief };
      const leftOut = whole.items.length - level.items.length;
      return { ...arranged(view, level, colouring, room, shared, isStrict), leftOut };
    };
    // Layouts take time, so the roomier ones are tried only if the tightest comes close to fitting.
    const tightest = pictureWith(Math.min(...NEIGHBOURS), STYLES[STYLES.length - 1]);
    tried.push(tightest);
    if (scale(tightest) < HOPELESS) continue;
    for (const count of new Set(
      NEIGHBOURS.map((most) => Math.min(most, whole.items.length - boxes.length)),
    )) {
      for (const style of STYLES) {
        const picture = pictureWith(count, style);
        if (scale(picture) >= READABLE) return picture;
        tried.push(picture);
      }
    }
    if (scale(largest(tried)) >= LEGIBLE) break;
  }
  return largest(tried);
}
