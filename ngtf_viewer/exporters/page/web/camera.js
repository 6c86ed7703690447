/** Pan and zoom. */

import { svg } from "./dom.js";
import { READABLE } from "./layout.js";

/** @import { Point, Rect, Size } from "./types.js" */
/** @typedef {Point & {scale: number}} Pose */

const PADDING = 4;
const MAX_FIT = 1.25;
const DRAG_PIXELS = 4;
// The room left around a box that is brought into sight, for its nearest neighbours.
const REVEAL_MARGIN = 100;

/**
 * @param {Element} element
 * @param {number} least
 */
export function screenOf(element, least = 200) {
  const { width, height } = element.getBoundingClientRect();
  return { width: Math.max(least, width - 2 * PADDING), height: Math.max(least, height - 2 * PADDING) };
}

export class Camera {
  layer = svg("g");
  // Whether the reader has panned or zoomed since it was last fitted.
  wasMoved = false;
  #x = 0;
  #y = 0;
  #scale = 1;
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  #dragged = 0;

  /** @param {HTMLElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    canvas.append(this.layer);
    const at = (/** @type {MouseEvent} */ event) => {
      const frame = canvas.getBoundingClientRect();
      return { x: event.clientX - frame.x, y: event.clientY - frame.y };
    };
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
        if (event.deltaX && !event.ctrlKey) this.pan(-event.deltaX, -pixels);
        else this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), at(event));
      },
      { passive: false },
    );
    canvas.addEventListener("pointerdown", (event) => {
      if (!event.button) this.#pointers.set(event.pointerId, at(event));
      this.#dragged = 0;
    });
    addEventListener("pointermove", (event) => this.#drag(event.pointerId, at(event)));
    for (const end of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(end, (event) => this.#pointers.delete(event.pointerId));
    }
    // Ignore the end of a drag, and the second click of a double click, which would land in the opened group.
    const isStray = (/** @type {MouseEvent} */ event) => this.#dragged > DRAG_PIXELS || event.detail > 1;
    canvas.addEventListener("click", (event) => isStray(event) && event.stopPropagation(), true);
  }

  /**
   * @param {number} pointer
   * @param {Point} now
   */
  #drag(pointer, now) {
    const before = this.#pointers.get(pointer);
    if (!before) return;
    const other = [...this.#pointers.values()].find((each) => each !== before);
    const distance = (/** @type {Point} */ a, /** @type {Point} */ b) => Math.hypot(a.x - b.x, a.y - b.y);
    this.#pointers.set(pointer, now);
    this.#dragged += distance(now, before);
    if (other) this.zoom(distance(now, other) / (distance(before, other) || 1), other);
    else this.pan(now.x - before.x, now.y - before.y);
  }

  /** @returns {Size} */
  get screen() {
    return screenOf(this.canvas, 1);
  }

  /** @returns {Pose} */
  get pose() {
    return { x: this.#x, y: this.#y, scale: this.#scale };
  }

  set pose({ x, y, scale }) {
    [this.#x, this.#y, this.#scale, this.wasMoved] = [x, y, scale, true];
    this.pan(0, 0);
  }

  /**
   * Returns whether all of a box is in sight.
   * @param {Rect} box
   */
  shows(box) {
    return this.#shiftTo(box).every((shift) => !shift);
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.#x += right;
    this.#y += down;
    this.wasMoved ||= Boolean(right || down);
    this.layer.setAttribute("transform", `translate(${this.#x},${this.#y}) scale(${this.#scale})`);
    this.canvas.dispatchEvent(new Event("moved"));
  }

  /**
   * @param {number} factor
   * @param {Point} [around]
   */
  zoom(factor, around = { x: this.screen.width / 2, y: this.screen.height / 2 }) {
    const change = Math.min(4, Math.max(0.03, this.#scale * factor)) / this.#scale;
    this.#scale *= change;
    this.pan((this.#x - around.x) * (change - 1), (this.#y - around.y) * (change - 1));
  }

  /**
   * @param {Size & {leastScale?: number}} picture
   * @param {boolean} [staysReadable] Whether a picture too large to read opens at its start instead of whole.
   */
  fit({ width, height, leastScale = READABLE }, staysReadable) {
    const screen = this.screen;
    const whole = Math.min(MAX_FIT, screen.width / width, screen.height / height);
    this.#scale = staysReadable && whole < leastScale ? READABLE : whole;
    this.#x = PADDING + Math.max(0, screen.width - width * this.#scale) / 2;
    this.#y = PADDING + Math.max(0, screen.height - height * this.#scale) / 2;
    this.wasMoved = false;
    this.pan(0, 0);
  }

  /**
   * Pans only if the box is not in sight.
   * @param {Rect} box
   */
  reveal(box) {
    const [right, down] = this.#shiftTo(box);
    this.#x += right;
    this.#y += down;
    this.pan(0, 0);
  }

  /** @param {Rect} box */
  #shiftTo({ x, y, width, height }) {
    /** @type {(start: number, length: number, room: number) => number} */
    const shift = (start, length, room) => {
      if (start >= 0 && start + length <= room + 2 * PADDING) return 0;
      const margin = Math.min(REVEAL_MARGIN, (room - length) / 2);
      return (start < 0 ? margin : room - length - margin) - start;
    };
    const [scale, screen] = [this.#scale, this.screen];
    return [
      shift(this.#x + x * scale, width * scale, screen.width),
      shift(this.#y + y * scale, height * scale, screen.height),
    ];
  }
}
