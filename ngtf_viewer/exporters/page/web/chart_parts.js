/** Figures and small elements that the charts share. */

import { html } from "./dom.js";
import { plural, printable } from "./words.js";

/**
 * @param {number} count
 * @param {string} unit
 */
function withPrefix(count, unit) {
  const power = [5, 4, 3, 2, 1].find((each) => count >= 1000 ** each);
  return power && `${(count / 1000 ** power).toFixed(1)} ${"kMGTP"[power - 1]}${unit}`;
}

/** @param {number} count */
export function byteSize(count) {
  return withPrefix(count, "B") || plural(Math.round(count), "byte");
}

/** @param {number} count */
export function flopCount(count) {
  return withPrefix(count, "FLOP") || `${count.toFixed(0)} FLOP`;
}

/** @param {string} text */
export function note(text) {
  return html("p", { class: "note" }, printable(text));
}

/** @param {string} colour */
export function swatch(colour) {
  return html("i", { class: "swatch", style: `background:${colour}` });
}

/**
 * Makes an element act on a click or on Enter. Its `key` keeps the focus on it when the chart is redrawn.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {string} key
 * @param {() => void} action
 */
export function acting(element, key, action) {
  element.dataset.key = key;
  element.addEventListener("click", action);
  if (element instanceof HTMLTableRowElement) {
    element.tabIndex = 0;
    element.addEventListener("keydown", (event) => event.key === "Enter" && action());
  }
  return element;
}
