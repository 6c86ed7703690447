/** The boxes of the model's layers, which views/layers has chosen and worded. */

/** @import { Item, Link } from "./types.js" */
/**
 * @typedef {object} Part It is a group, or one node with those that are folded into it.
 * @property {number} [group]
 * @property {number} [node]
 * @property {string} name
 * @property {string[]} title
 * @property {string[]} plain What it says where the colour gives no figure.
 * @property {Record<string, [text: string, share: number] | undefined>} figures By measure.
 * @property {string[]} notes
 * @property {string[]} markers
 * @property {[finding: number, text: string][]} pins
 * @property {string} mark
 * @property {(?string)[]} places Where its ops run: clusters, and null for outside them.
 * @property {boolean} isMinor
 * @property {boolean} isInput
 * @property {[string, string][]} facts
 */
/**
 * @typedef {object} Model
 * @property {Part[]} parts
 * @property {[group: number, scope: string][]} scopes What the titles in a group leave out.
 * @property {[source: number, target: number][]} flow The links to draw where either end is a part.
 * @property {?string} measure What the view opens coloured by, unless that is placement.
 * @property {string} timeCaveat
 * @property {boolean} hasGradients
 * @property {[text: string, remedy: string][]} findings
 */

/**
 * Returns pairs of boxes that no link joins, of which the second belongs below the first.
 * They keep the inputs at the top.
 * @param {Item[]} items
 * @param {Link[]} links
 */
export function orderHints(items, links) {
  return items.flatMap((item, box) => {
    if (!box || item.isNeighbour || links.some((link) => link.target === box)) return [];
    if (!links.some((link) => link.source === box)) return { source: box - 1, target: box };
    return items[0].part?.isInput ? { source: 0, target: box } : [];
  });
}
