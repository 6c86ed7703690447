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
 * @property {[cluster: ?string, ops: number][]} places Where its ops run. The cluster is null for outside them.
 * @property {boolean} isMinor
 * @property {boolean} isInput
 * @property {boolean} isStage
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
 * They keep the inputs at the top, and the stages of training below the layers.
 * @param {Item[]} items
 * @param {Link[]} links
 */
export function orderHints(items, links) {
  const sources = new Set(links.map((link) => link.source));
  const hints = items.flatMap((item, box) => {
    if (!box || item.isNeighbour || links.some((link) => link.target === box)) return [];
    if (!sources.has(box)) return { source: box - 1, target: box };
    return items[0].part?.isInput ? { source: 0, target: box } : [];
  });
  const stages = items.flatMap((item, box) => (item.part?.isStage && !item.isNeighbour ? box : []));
  const ends = items.flatMap((item, box) =>
    box < stages[0] && !item.isNeighbour && !sources.has(box) ? box : [],
  );
  return [...hints, ...ends.flatMap((source) => stages.map((target) => ({ source, target })))];
}
