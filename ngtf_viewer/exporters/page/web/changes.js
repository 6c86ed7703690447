/** Colours each box by what happened to its nodes. */

import { manifest } from "./store.js";
import { tint } from "./theme.js";
import { cell } from "./view.js";
import { tally } from "./words.js";

/** @import { Colouring } from "./colouring.js" */
/** @import { Item, Key } from "./types.js" */
/** @import { View } from "./view.js" */

export const CHANGE_HUES = new Map(manifest.changeColours);
// The most kinds of change that one badge names.
const MAX_CHANGES = 2;

/** @param {[change: string, count: number][]} changes */
export function badgeText(changes) {
  const named = changes.slice(0, MAX_CHANGES);
  return named.map(([change, count]) => (count ? `${count} ${change}` : change)).join(", ");
}

/**
 * Paints a box of the model by its commonest change, more strongly the more of it changed.
 * @param {View} view
 * @param {Item} item
 * @returns {Key}
 */
function partPaint(view, { part, start, end }) {
  const changes = [];
  for (let node = start; node < end; node++) changes.push(cell(view.changes, node) ?? "");
  const found = changes.filter(Boolean);
  const hue = CHANGE_HUES.get(tally(found)[0]?.[0]);
  const figure = part?.figures[view.structure.model?.measure ?? ""]?.[0];
  const fill = hue && tint(hue, 0.15 + (0.5 * found.length) / changes.length);
  return { hue, fill, text: figure ?? "", isTold: !figure };
}

/**
 * The colouring by change. A closed group that is no box of the model has only a badge, and no colour.
 * @param {View} view
 * @returns {Colouring}
 */
export function byChange(view) {
  return {
    paint(item) {
      if (item.part) return partPaint(view, item);
      const { group, start } = item;
      const change = group === undefined && cell(view.changes, start);
      return change ? { hue: CHANGE_HUES.get(change), text: change, isTold: true } : undefined;
    },
    legend(shown) {
      const measure = view.structure.model?.measure;
      const { hue, fill } = shown.find((key) => key.fill) ?? {};
      return [
        ...(fill ? [{ hue, fill, text: "stronger: more of its nodes differ" }] : []),
        ...(measure && shown.some((key) => !key.isTold)
          ? [{ glyph: "%", text: `of the run's ${measure}` }]
          : []),
      ];
    },
  };
}
