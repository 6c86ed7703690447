/** A layered layout that fits a screen: wide rows are stacked, and a tall graph is wrapped into columns. */

import { rank } from "./ranking.js";
import { order, pack, space } from "./rows.js";

/** @import { Layout, Size } from "./types.js" */
/** @import { Edge } from "./ranking.js" */
/** @import { Slot } from "./rows.js" */
/** @typedef {{shift: number, top: number, gap: number}} Band A row's place, and the gap beside its column. */

const ROW_GAP = 19;
const COLUMN_GAP = 26;
const LANE = 7;
const MARGIN = 10;
const MAX_WRAPPED_LINKS = 4;
const MAX_COLUMNS = 8;
// A layout must fit this much better than a plainer one to be worth its detours.
const MIN_GAIN = 1.07;
// The least scale at which a picture opens. It shows 12 px labels at 11 px.
export const READABLE = 0.92;

/**
 * @param {Size[]} sizes
 * @param {Edge[]} edges
 * @param {Size} screen
 * @param {Map<number, boolean>} [pins] The last boxes, which get a row at the top if true, or else at the bottom.
 * @param {Edge[]} [hints] They order boxes as edges do, but get no route.
 * @returns {Layout}
 */
export function layout(sizes, edges, screen, pins = new Map(), hints = []) {
  const scale = (/** @type {Size} */ { width, height }) =>
    Math.min(screen.width / width, screen.height / height);
  /** @type {ReturnType<Layers["place"]>[]} */
  const tooLarge = [];
  for (const placed of arrangements(sizes, edges, screen, pins, hints)) {
    if (scale(placed) >= READABLE) return placed;
    tooLarge.push(placed);
  }
  // Panning one way is easier than two, so extra width costs more than extra height.
  // Each link that wraps beside another makes both harder to follow.
  const cost = (/** @type {(typeof tooLarge)[0]} */ { width, height, lanes }) =>
    Math.max(1, (READABLE * width) / screen.width) ** 2 *
    Math.max(1, (READABLE * height) / screen.height) *
    1.04 ** Math.max(0, lanes - 1);
  return tooLarge.reduce((best, each) => (MIN_GAIN * cost(each) < cost(best) ? each : best));
}

/**
 * Yields ways to arrange the boxes, the plainest first.
 * @param {Size[]} sizes
 * @param {Edge[]} edges
 * @param {Size} screen
 * @param {Map<number, boolean>} pins
 * @param {Edge[]} hints
 */
function* arrangements(sizes, edges, screen, pins, hints) {
  const free = sizes.slice(0, sizes.length - pins.size);
  const between = [...edges, ...hints].filter(({ source, target }) => !pins.has(source) && !pins.has(target));
  const firstRow = Number([...pins.values()].includes(true));
  /** @type {Map<string, Layers>} */
  const tried = new Map();
  for (const share of [Infinity, 1, 0.85, 0.55, 0.4, 0.3, 0.22]) {
    const ranks = rank(free, between, share * screen.width).map((row) => row + firstRow);
    const lastRow = Math.max(...ranks) + 1;
    for (const isTop of pins.values()) ranks.push(isTop ? 0 : lastRow);
    if (tried.has(String(ranks))) continue;
    const layers = new Layers(sizes, edges, ranks);
    tried.set(String(ranks), layers);
    yield* layers.wrappings();
  }
  for (const layers of tried.values()) {
    pack(layers.rows);
    layers.extraGap = 0;
    yield* layers.wrappings();
  }
}

class Layers {
  // The most that a gap between rows grows for links that run far sideways.
  extraGap = ROW_GAP;

  /**
   * @param {Size[]} sizes
   * @param {Edge[]} edges
   * @param {number[]} ranks
   */
  constructor(sizes, edges, ranks) {
    /** @type {Slot[][]} */
    const rows = Array.from({ length: Math.max(0, ...ranks) + 1 }, () => []);
    /** @type {(row: number, width: number) => Slot} */
    const slot = (row, width) => rows[row][rows[row].push({ row, width, x: 0, above: [], below: [] }) - 1];
    this.sizes = sizes;
    this.edges = edges;
    this.boxes = sizes.map((size, box) => slot(ranks[box], size.width));
    /** For each edge, its slots from top to bottom. */
    this.chains = edges.map(({ source, target }) => {
      const [upper, lower] = [this.boxes[source], this.boxes[target]].sort((a, b) => a.row - b.row);
      const chain = [upper];
      for (let row = upper.row + 1; row <= lower.row; row++) {
        const [last, next] = [chain[chain.length - 1], row < lower.row ? slot(row, 0) : lower];
        last.below.push(next);
        next.above.push(last);
        chain.push(next);
      }
      return chain;
    });
    this.rows = order(rows);
    space(this.rows);
    this.heights = rows.map((_, row) =>
      Math.max(0, ...sizes.map((size, box) => (ranks[box] === row ? size.height : 0))),
    );
  }

  *wrappings() {
    for (let columns = 1; columns <= MAX_COLUMNS; columns++) {
      const cuts = this.cuts(columns);
      if (cuts) yield this.place(cuts);
    }
  }

  /**
   * The first row of each column, and the end; or nothing if too many links would have to wrap.
   * @param {number} columns
   */
  cuts(columns) {
    let total = 0;
    const tops = [0, ...this.heights.map((height) => (total += height + ROW_GAP))];
    const cuts = [0];
    for (let left = columns; left > 1; left--) {
      const start = cuts[cuts.length - 1];
      const even = (total - tops[start]) / left;
      const cost = (/** @type {number} */ row) => {
        const [links, miss] = [this.#linksInto(row), Math.abs((tops[row] - tops[start]) / even - 1)];
        return links > MAX_WRAPPED_LINKS || miss > 0.5 ? Infinity : links + 10 * miss;
      };
      const [row] = [...this.rows.keys()]
        .slice(start + 1)
        .filter((each) => cost(each) < Infinity)
        .sort((a, b) => cost(a) - cost(b));
      if (row === undefined) return undefined;
      cuts.push(row);
    }
    return [...cuts, this.rows.length];
  }

  /** @param {number} row */
  #linksInto(row) {
    return this.rows[row].reduce((sum, slot) => sum + slot.above.length, 0);
  }

  /**
   * @param {number[]} cuts
   */
  place(cuts) {
    const lanes = Math.max(0, ...cuts.slice(1, -1).map((row) => this.#linksInto(row)));
    const margin = MARGIN + (lanes && ROW_GAP / 2 + lanes * LANE);
    /** @type {Band[]} */
    const bands = [];
    let [x, height] = [MARGIN, 0];
    for (let column = 1; column < cuts.length; column++) {
      const slots = this.rows.slice(cuts[column - 1], cuts[column]).flat();
      const left = Math.min(...slots.map((slot) => slot.x - slot.width / 2));
      const width = slots.length ? Math.max(...slots.map((slot) => slot.x + slot.width / 2)) - left : 0;
      let top = margin;
      for (let row = cuts[column - 1]; row < cuts[column]; row++) {
        bands.push({ shift: x - left, top, gap: x + width + COLUMN_GAP / 2 });
        // Links that run far sideways need a deeper gap.
        const reach = Math.max(
          0,
          ...this.rows[row].flatMap((slot) => slot.below.map((each) => Math.abs(each.x - slot.x))),
        );
        height = Math.max(height, top + this.heights[row] + margin);
        top += this.heights[row] + ROW_GAP + Math.min(this.extraGap, reach / 30);
      }
      x += width + (column < cuts.length - 1 ? COLUMN_GAP + (lanes - 1) * LANE : MARGIN);
    }
    const boxes = this.boxes.map(({ x, row, width }, box) => ({
      x: x + bands[row].shift - width / 2,
      y: bands[row].top + (this.heights[row] - this.sizes[box].height) / 2,
      ...this.sizes[box],
    }));
    return { width: x, height, lanes, boxes, routes: this.#routes(bands, boxes, cuts) };
  }

  /**
   * Routes each link. They run straight through the rows and bend only between them, so none crosses a box.
   * @param {Band[]} bands
   * @param {Layout["boxes"]} boxes
   * @param {number[]} cuts
   */
  #routes(bands, boxes, cuts) {
    /** @type {(slot: Slot, near: Slot[], other: Slot) => number} */
    const port = (slot, near, other) => {
      const place = near.filter((each) => each.x < other.x).length - (near.length - 1) / 2;
      return slot.x + bands[slot.row].shift + place * Math.min(14, (0.8 * slot.width) / near.length);
    };
    const lanesTaken = this.rows.map(() => 0);
    return this.chains.map((chain, index) => {
      const { source, target, sourceX, targetX } = this.edges[index];
      const isDown = chain[0] === this.boxes[source];
      const [upper, lower] = isDown ? [boxes[source], boxes[target]] : [boxes[target], boxes[source]];
      const [upperX, lowerX] = isDown ? [sourceX, targetX] : [targetX, sourceX];
      /** @type {Layout["routes"][0]} */
      const route = [];
      chain.slice(1).forEach((next, at) => {
        const last = chain[at];
        const from = { x: port(last, last.below, next), y: bands[last.row].top + this.heights[last.row] };
        const to = { x: port(next, next.above, last), y: bands[next.row].top };
        if (!at && upperX !== undefined) from.x = upper.x + upperX;
        if (at === chain.length - 2 && lowerX !== undefined) to.x = lower.x + lowerX;
        if (!at) route.push({ x: from.x, y: upper.y + upper.height });
        route.push(from);
        if (cuts.includes(next.row)) {
          const lane = LANE * lanesTaken[next.row]++;
          const [below, gap, above] = [
            from.y + ROW_GAP / 2 + lane,
            bands[last.row].gap + lane,
            to.y - ROW_GAP / 1.2 - lane,
          ];
          const corners = [
            [from.x, below],
            [gap, below],
            [gap, above],
            [to.x, above],
          ];
          route.push(...corners.map(([x, y]) => ({ x, y, isCorner: true })));
        }
        route.push(to);
        if (at === chain.length - 2) route.push({ x: to.x, y: lower.y });
      });
      // An arrow takes its direction from the last step, which therefore needs a length.
      const steps = route.filter(
        (point, at) => !at || point.x !== route[at - 1].x || point.y !== route[at - 1].y,
      );
      return isDown ? steps : steps.reverse();
    });
  }
}
