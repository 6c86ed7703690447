/** Draws the frames of open groups, and the buttons that open and close them. */

import { textWidth } from "./cards.js";
import { svg } from "./dom.js";
import { ink, theme, tint } from "./theme.js";
import { printable, shorten } from "./words.js";

/** @import { Camera } from "./camera.js" */
/** @import { Picture } from "./picture.js" */
/** @import { Frame, Point } from "./types.js" */

const MAX_LETTERS = 38;
const INDENT = 14;

/** @param {Frame} frame */
export function titleWidth(frame) {
  return textWidth(shorten(frame.title, MAX_LETTERS), true) + 2 * INDENT;
}

/**
 * The round button that opens or closes a group. Only an open one's is a stop for Tab, since a box has a key.
 * @param {number} group
 * @param {string} name
 * @param {Point} corner
 * @param {boolean} isOpen
 */
function opener(group, name, { x, y }, isOpen) {
  const label = isOpen ? `Close ${printable(name)}` : `Open ${printable(name)} in place`;
  return svg(
    "g",
    {
      class: "opener",
      transform: `translate(${x - 1},${y - 1})`,
      role: "button",
      tabindex: isOpen ? 0 : undefined,
      "aria-label": label,
      "data-toggle": group,
    },
    svg("title", {}, label),
    svg("circle", { r: 12, fill: "transparent" }),
    svg("circle", { r: 7.5, fill: theme.surface, stroke: theme.edge }),
    svg("path", { d: isOpen ? "M-4,0H4" : "M-4,0H4M0,-4V4", stroke: theme.text, "stroke-width": 1.5 }),
  );
}

/** @param {Picture} picture */
export function drawFrames({ frames, layout }) {
  return (layout.frames ?? []).map(({ x, y, width, height }, at) => {
    const { title, hue } = frames[at];
    const look = { fill: hue ? tint(hue, 0.09) : theme.canvas, stroke: hue ? ink(hue) : theme.edge };
    return svg(
      "g",
      { class: "frame", transform: `translate(${x},${y})`, "data-name": printable(title) },
      svg("rect", { width, height, rx: 8, ...look, "stroke-width": 1.5 }),
      svg(
        "text",
        { x: INDENT, y: 18, "font-size": 13, "font-weight": 600, fill: theme.text },
        shorten(title, MAX_LETTERS),
      ),
    );
  });
}

/** @param {Picture} picture */
export function drawOpeners({ cards, frames, layout }) {
  return [
    ...cards.map(
      ({ item, name }, box) =>
        item.group !== undefined && !item.isNeighbour && opener(item.group, name, layout.boxes[box], false),
    ),
    ...(layout.frames ?? []).map((rect, at) => {
      const { group, title } = frames[at];
      return group !== undefined && opener(group, title, rect, true);
    }),
  ];
}

/**
 * Calls back with the group whose button is pressed.
 * @param {Element} canvas
 * @param {(group: number) => void} toggle
 */
export function onToggle(canvas, toggle) {
  const press = (/** @type {Event} */ { target }) => {
    const group = target instanceof Element && target.closest(".opener")?.getAttribute("data-toggle");
    if (group) toggle(Number(group));
  };
  canvas.addEventListener("click", press);
  canvas.addEventListener(
    "keydown",
    (event) => ["Enter", " "].includes(/** @type {KeyboardEvent} */ (event).key) && press(event),
  );
}

/**
 * Brings a group's box into sight, or as much of its frame as fits, from the title on.
 * @param {Picture} picture
 * @param {number} group
 * @param {Camera} camera
 */
export function revealGroup({ cards, frames, layout }, group, camera) {
  const rect =
    layout.frames?.[frames.findIndex((frame) => frame.group === group)] ??
    layout.boxes[cards.findIndex(({ item }) => item.group === group && !item.isNeighbour)];
  if (!rect) return;
  const [screen, { scale }] = [camera.screen, camera.pose];
  const width = Math.min(rect.width, screen.width / scale);
  camera.reveal({ ...rect, width, height: Math.min(rect.height, screen.height / scale) });
}
