/** The panel about the open layer. */

/** @import { Located } from "./locate.js" */

/**
 * @param {Located} here
 * @returns {HTMLElement[]}
 */
export function layerPanel(here) {
  return here.group ? [] : [];
}
