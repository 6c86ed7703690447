/** How much room a picture has. */

import { screenOf } from "./camera.js";
import { byId } from "./dom.js";

// The height of the breadcrumbs and a legend of two lines.
const USUAL_BARS = 90;

/**
 * Returns the room to lay a picture out for. It ignores the panel, breadcrumbs and legend, so that a link
 * gives the same arrangement however it was reached.
 * @param {boolean} isInner Whether it is below the overview, where the panel's column is kept free.
 */
export function roomIn(isInner) {
  const screen = screenOf(byId("stage"));
  const [main, stage] = [byId("stage").parentElement ?? byId("stage"), byId("stage")];
  const [panel, isBeside] = [byId("panel"), main.offsetWidth < document.body.offsetWidth];
  const column = parseFloat(getComputedStyle(document.body).getPropertyValue("--column"));
  const taken = byId("report").hidden || column ? panel.getBoundingClientRect() : { width: 0, height: 0 };
  return {
    width: screen.width + (isBeside ? taken.width : 0) - (isInner ? column : 0),
    height: Math.round(
      screen.height + (isBeside ? 0 : taken.height) + main.offsetHeight - stage.offsetHeight - USUAL_BARS,
    ),
  };
}
