/** Colours each box by what happened to its nodes. */

import { manifest } from "./store.js";
import { cell } from "./view.js";

/** @import { Colouring } from "./colouring.js" */
/** @import { View } from "./view.js" */

export const CHANGE_HUES = new Map(manifest.changeColours);

/**
 * A box takes the colour of its own node. A closed group has none: its badge counts what is inside.
 * @param {View} view
 * @returns {Colouring}
 */
export function byChange(view) {
  return {
    paint({ group, start }) {
      const change = group === undefined && cell(view.changes, start);
      return change ? { hue: CHANGE_HUES.get(change), text: change, isTold: true } : undefined;
    },
    legend: () => [],
  };
}
