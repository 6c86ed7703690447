/** The panel about the open layer: all that its box leaves out. */

import { groupName } from "./cards.js";
import { html } from "./dom.js";
import { printable } from "./words.js";

/** @import { Located } from "./locate.js" */

/**
 * @param {Located} here
 * @returns {HTMLElement[]}
 */
export function layerPanel({ view, group, place }) {
  const part = view.groupParts.get(group);
  if (!part?.facts.length || place.focus) return [];
  const findings = part.pins.map(([number]) => {
    const [text, remedy] = view.structure.model?.findings[number - 1] ?? [];
    const cure = html("p", { class: "muted" }, printable(remedy ?? ""));
    return html("div", {}, html("p", {}, html("b", {}, `${number}. `), printable(text ?? "")), cure);
  });
  const cells = part.facts.flatMap(([key, value]) => [
    html("dt", {}, printable(key)),
    html("dd", {}, printable(value)),
  ]);
  return [
    html("h2", {}, printable(groupName(view.groups[group]))),
    html("section", { "aria-label": "This layer" }, html("dl", {}, ...cells)),
    ...(findings.length ? [html("section", {}, html("h3", {}, "What to change"), ...findings)] : []),
  ];
}
