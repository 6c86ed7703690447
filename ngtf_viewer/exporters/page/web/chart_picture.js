/** A chart's plot as it is on the screen, in SVG that needs no style sheet. */

import { svg } from "./dom.js";
import { theme } from "./theme.js";

const STYLES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "opacity", "font-size", "font-weight"];

/** @param {Element} shape */
function withStyles(shape) {
  const [copy, style] = [/** @type {Element} */ (shape.cloneNode(true)), getComputedStyle(shape)];
  for (const name of STYLES) copy.setAttribute(name, style.getPropertyValue(name));
  return copy;
}

/**
 * A label, cut where the screen cuts it.
 * @param {Element} label
 * @param {DOMRect} origin
 */
function labelPicture(label, origin) {
  const { x, y, width, height } = label.getBoundingClientRect();
  const { fontSize, fontWeight } = getComputedStyle(label);
  const letters = [...(label.textContent ?? "")];
  const kept = Math.floor((letters.length * label.clientWidth) / label.scrollWidth) - 2;
  const text =
    label.scrollWidth > label.clientWidth
      ? `${letters.slice(0, Math.max(0, kept)).join("")}…`
      : letters.join("");
  const place = { x: x - origin.x, y: y - origin.y + height / 2 + 0.35 * parseFloat(fontSize) };
  return (
    width > 0 &&
    svg("text", { ...place, "font-size": fontSize, "font-weight": fontWeight, fill: theme.text }, text)
  );
}

/**
 * @param {Element} part
 * @param {DOMRect} origin
 */
function partPicture(part, origin) {
  const { x, y, width, height } = part.getBoundingClientRect();
  const { backgroundColor, opacity } = getComputedStyle(part);
  const stroke = part.ariaCurrent === "true" ? theme.accent : undefined;
  return svg(
    "g",
    { opacity },
    svg("title", {}, part.getAttribute("title") ?? ""),
    svg("rect", { x: x - origin.x, y: y - origin.y, width, height, rx: 2, fill: backgroundColor, stroke }),
    ...[...part.children].map((label) => labelPicture(label, origin)),
  );
}

/** @param {HTMLElement} plot */
export function plotPicture(plot) {
  const origin = plot.getBoundingClientRect();
  const parts = [
    ...[...plot.querySelectorAll("svg > *")].map(withStyles),
    ...[...plot.querySelectorAll(".part")].map((part) => partPicture(part, origin)),
  ];
  return { parts, width: plot.clientWidth, height: plot.clientHeight };
}
