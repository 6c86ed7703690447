/** Puts boxes in rows, and finds the links that would tangle them. */

/** @import { Size } from "./types.js" */
/**
 * `sourceX` and `targetX` fix where an edge meets a box, from the box's left.
 * @typedef {{source: number, target: number, sourceX?: number, targetX?: number}} Edge
 */

const MAX_FAN = 8;
const STRICT_FAN = 3;
const MAX_SPAN = 16;

/**
 * The boxes, each after its inputs. Walking forward from the earliest cuts a cycle where it turns back.
 * @param {number[][]} targets
 */
function flowOrder(targets) {
  const seen = new Set();
  const finished = [];
  for (const start of targets.keys()) {
    const stack = seen.has(start) ? [] : [start];
    while (stack.length) {
      const box = stack[stack.length - 1];
      seen.add(box);
      const next = targets[box].find((target) => !seen.has(target));
      if (next !== undefined) stack.push(next);
      else finished.push(stack.pop() ?? box);
    }
  }
  return finished.reverse();
}

/**
 * Assigns each box a row below its inputs. One that does not fit in its row goes to the next.
 * @param {Size[]} sizes
 * @param {Edge[]} edges
 * @param {number} [maxWidth]
 */
export function rank(sizes, edges, maxWidth = Infinity) {
  /** @type {number[][][]} */
  const [targets, above, below] = [0, 1, 2].map(() => sizes.map(() => []));
  for (const { source, target } of edges) targets[source].push(target);
  const order = flowOrder(targets);
  for (const { source, target } of edges.filter((edge) => edge.source !== edge.target)) {
    const [upper, lower] =
      order.indexOf(source) < order.indexOf(target) ? [source, target] : [target, source];
    above[lower].push(upper);
    below[upper].push(lower);
  }
  const ranks = sizes.map(() => -1);
  /** @type {number[]} */
  const widths = [];
  const fits = (/** @type {number} */ box, /** @type {number} */ row) =>
    !widths[row] || widths[row] + sizes[box].width <= maxWidth;
  const put = (/** @type {number} */ box, /** @type {number} */ row) => {
    if (ranks[box] >= 0) widths[ranks[box]] -= sizes[box].width;
    widths[row] = (widths[row] ?? 0) + sizes[box].width;
    ranks[box] = row;
  };
  // Boxes without inputs wait, so that they take no room from the main flow.
  const isLoose = (/** @type {number} */ box) => !above[box].length;
  const top = Number.isFinite(maxWidth) ? sizes.length : 1;
  for (const box of order.filter((each) => !isLoose(each))) {
    let row = Math.max(top, ...above[box].map((upper) => ranks[upper] + 1));
    while (!fits(box, row)) row++;
    put(box, row);
  }
  for (const box of order.toReversed().filter((each) => below[each].length > above[each].length)) {
    let row = Math.min(...below[box].map((lower) => ranks[lower])) - 1;
    while (row > ranks[box] && !fits(box, row)) row--;
    if (row > ranks[box]) put(box, row);
  }
  const first = Math.max(0, widths.findIndex(Boolean));
  for (const box of [...sizes.keys()].filter((each) => ranks[each] < 0)) {
    let row = first;
    while (!fits(box, row)) row++;
    put(box, row);
  }
  const used = [...new Set(ranks)].sort((a, b) => a - b);
  return ranks.map((row) => used.indexOf(row));
}

/**
 * The links worth drawing. A hub keeps only its shortest, which shows where it belongs.
 * @template {Edge} E
 * @param {Size[]} sizes
 * @param {E[]} edges
 * @param {boolean} [isStrict] Whether a few edges already make a hub. That one keeps all its short edges.
 */
export function untangle(sizes, edges, isStrict) {
  const ranks = rank(sizes, edges);
  const span = (/** @type {E} */ edge) => Math.abs(ranks[edge.source] - ranks[edge.target]);
  let kept = edges.toSorted((a, b) => span(a) - span(b));
  for (const end of /** @type {const} */ (["source", "target"])) {
    /** @type {E[][]} */
    const fans = sizes.map(() => []);
    for (const edge of kept) fans[edge[end]].push(edge);
    kept = kept.filter((edge) => fans[edge[end]].length <= MAX_FAN || fans[edge[end]][0] === edge);
  }
  const fanIn = (/** @type {E} */ { target }) => kept.filter((edge) => edge.target === target);
  const fanOut = (/** @type {E} */ { source }) => kept.filter((edge) => edge.source === source);
  const isDetour = (/** @type {E} */ edge) =>
    span(edge) > 1 && [fanIn(edge), fanOut(edge)].some((fan) => fan.length > STRICT_FAN && fan[0] !== edge);
  return kept.filter((edge) => span(edge) <= MAX_SPAN && !(isStrict && isDetour(edge)));
}
