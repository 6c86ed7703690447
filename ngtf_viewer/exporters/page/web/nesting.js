/** Lays out boxes inside frames. Each frame is laid out alone, and is then one box of the level around it. */

import { layout } from "./layout.js";
import { rank } from "./ranking.js";

/** @import { Layout, Point, Rect, Size } from "./types.js" */
/** @import { Edge } from "./ranking.js" */
/** @typedef {{boxes: number[], titleWidth: number}} Outline A frame's boxes, and the room that its title needs. */
/** @typedef {{edge: number, isTop: boolean, isLeaving: boolean}} Crossing Where an edge passes through a frame's border. */
/** @typedef {Size & {boxes: Map<number, Rect>, frames: Map<number, Rect>, routes: Map<number, Layout["routes"][0]>}} Part */

const TITLE_HEIGHT = 26;
const PORT_HEIGHT = 10;
const PADDING = 4;
// The part of the screen that a frame tries to fit, which leaves room for its neighbours.
const SHARE = 0.8;

/**
 * @param {Size[]} sizes
 * @param {Edge[]} edges
 * @param {Outline[]} frames Outermost first.
 * @param {Size} screen
 * @returns {Layout}
 */
export function nestedLayout(sizes, edges, frames, screen) {
  if (!frames.length) return layout(sizes, edges, screen);
  /** The frames around each box. */
  const paths = sizes.map((_, box) => [...frames.keys()].filter((at) => frames[at].boxes.includes(box)));

  /** @type {(boxes: number[], depth: number, crossings: Crossing[]) => Part} */
  const arrange = (boxes, depth, crossings) => {
    // A child is a box, or the complement of a frame's number.
    const childOf = (/** @type {number} */ box) => (depth < paths[box].length ? ~paths[box][depth] : box);
    const children = [...new Set(boxes.map(childOf))];
    const places = new Map(boxes.map((box) => [box, children.indexOf(childOf(box))]));
    const ports = new Map(crossings.map(({ edge }, at) => [edge, children.length + at]));
    const links = edges.flatMap((ends, edge) => {
      const [source, target] = [ends.source, ends.target].map((box) => places.get(box) ?? ports.get(edge));
      return source === undefined || target === undefined || source === target
        ? []
        : { edge, source, target };
    });
    // An edge from outside starts at a port: a box without width, which reaches below the title.
    const own = [...children.map(() => 0), ...crossings.map(({ isTop }) => (isTop ? PORT_HEIGHT : 0))].map(
      (height) => ({ width: 0, height }),
    );
    const pins = new Map(crossings.map(({ isTop }, at) => [children.length + at, isTop]));
    const inner = links.filter((link) => !ports.has(link.edge));
    const ranks = rank(own.slice(0, children.length), inner);
    const height = (/** @type {number} */ at) => ranks[at] ?? (pins.get(at) ? -Infinity : Infinity);
    const parts = children.map((child, at) => {
      if (child >= 0) return undefined;
      const through = links
        .filter(({ source, target }) => source === at || target === at)
        .map(({ edge, source, target }) => ({
          edge,
          isTop: height(source + target - at) < height(at),
          isLeaving: source === at,
        }));
      return framed(arrange(frames[~child].boxes, depth + 1, through), frames[~child], through);
    });
    children.forEach((child, at) => {
      const { width, height } = parts[at] ?? sizes[child];
      own[at] = { width, height };
    });
    const anchored = links.map((link) => ({
      ...link,
      sourceX: parts[link.source]?.routes.get(link.edge)?.at(-1)?.x,
      targetX: parts[link.target]?.routes.get(link.edge)?.[0].x,
    }));
    const room = { width: screen.width * SHARE ** depth, height: screen.height * SHARE ** depth };
    const placed = layout(own, anchored, room, pins);
    /** @type {Part} */
    const whole = { ...placed, boxes: new Map(), frames: new Map(), routes: new Map() };
    const moved = parts.map((part, at) => part && shifted(part, placed.boxes[at]));
    children.forEach((child, at) => {
      if (child >= 0) whole.boxes.set(child, placed.boxes[at]);
      else whole.frames.set(~child, placed.boxes[at]);
      moved[at]?.boxes.forEach((rect, box) => whole.boxes.set(box, rect));
      moved[at]?.frames.forEach((rect, frame) => whole.frames.set(frame, rect));
      moved[at]?.routes.forEach((route, edge) => whole.routes.set(edge, route));
    });
    links.forEach(({ edge, source, target }, at) => {
      const [before, after] = [source, target].map((end) => moved[end]?.routes.get(edge) ?? []);
      whole.routes.set(edge, [...before.slice(0, -1), ...placed.routes[at], ...after.slice(1)]);
    });
    return whole;
  };

  const whole = arrange([...sizes.keys()], 0, []);
  /** @type {<T>(found: Map<number, T>) => T[]} */
  const inOrder = (found) => [...found].sort(([a], [b]) => a - b).map(([, value]) => value);
  const { width, height } = whole;
  return {
    width,
    height,
    boxes: inOrder(whole.boxes),
    routes: inOrder(whole.routes),
    frames: inOrder(whole.frames),
  };
}

/**
 * @param {Part} part
 * @param {Point} by
 * @returns {Part}
 */
function shifted(part, by) {
  /** @type {<T extends Point>(point: T) => T} */
  const move = (point) => ({ ...point, x: point.x + by.x, y: point.y + by.y });
  const moveAll = (/** @type {Map<number, Rect>} */ rects) =>
    new Map([...rects].map(([key, rect]) => [key, move(rect)]));
  const routes = new Map([...part.routes].map(([edge, route]) => [edge, route.map(move)]));
  return { ...part, boxes: moveAll(part.boxes), frames: moveAll(part.frames), routes };
}

/**
 * Adds room for the title, left of every edge that passes it, and draws those edges on to the border.
 * @param {Part} part
 * @param {Outline} frame
 * @param {Crossing[]} crossings
 * @returns {Part}
 */
function framed(part, { titleWidth }, crossings) {
  const ends = crossings.map((each) => ({
    ...each,
    x: part.routes.get(each.edge)?.at(each.isLeaving ? -1 : 0)?.x ?? 0,
  }));
  const left = Math.max(PADDING, ...ends.filter((end) => end.isTop).map((end) => titleWidth - end.x));
  const top = ends.some((end) => end.isTop) ? PADDING : TITLE_HEIGHT - PADDING;
  const moved = shifted(part, { x: left, y: top });
  const [width, height] = [Math.max(titleWidth, left + part.width + PADDING), top + part.height];
  for (const { edge, isTop, isLeaving, x } of ends) {
    moved.routes.get(edge)?.[isLeaving ? "push" : "unshift"]({ x: x + left, y: isTop ? 0 : height });
  }
  return { ...moved, width, height };
}
