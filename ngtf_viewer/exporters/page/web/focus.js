/** Keeps the keyboard's focus on the selection, one Tab away from the panel. */

import { byId } from "./dom.js";

/**
 * Focuses a box, unless the reader is working a control, such as the pass menu.
 * @param {SVGElement | undefined} box
 */
export function focusBox(box) {
  if (!document.activeElement?.closest("button, select, input, summary, dialog"))
    box?.focus({ preventScroll: true });
}

/** Focuses the selected box, or else the first of the graph or the chart that is shown. */
export function skipToPicture() {
  const picture = byId(byId("chart").hidden ? "canvas" : "chart");
  const first =
    picture.querySelector(".selected[tabindex]") ?? picture.querySelector("[tabindex], a, button");
  if (first instanceof HTMLElement || first instanceof SVGElement) first.focus();
}

/**
 * Makes Tab lead from the selected box to the panel, and Shift+Tab back.
 * @param {KeyboardEvent} event
 */
export function tabToPanel(event) {
  if (event.key !== "Tab" || byId("panel").hidden) return;
  const ends = [byId("canvas").querySelector(".box.selected"), byId("panel").querySelector("a, button")];
  const [from, to] = event.shiftKey ? ends.reverse() : ends;
  if (event.target !== from || !(to instanceof HTMLElement || to instanceof SVGElement)) return;
  event.preventDefault();
  to.focus();
}
