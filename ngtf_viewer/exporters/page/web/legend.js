/** The legend, under the picture and in a saved one. */

import { BAR_HEIGHT, barColour } from "./bars.js";
import { textWidth } from "./cards.js";
import { byId, html, svg } from "./dom.js";
import { ink, theme, tint } from "./theme.js";
import { shorten } from "./words.js";

/** @import { Key } from "./types.js" */

const LINE = 22;

/** @param {Key} key */
function swatch({ hue, glyph, isDashed, bar }) {
  if (bar) return [svg("rect", { y: 5, width: 14, height: BAR_HEIGHT, fill: barColour(bar) })];
  if (glyph)
    return [
      svg(
        "text",
        { x: 7, y: 11.5, "font-size": 13, "text-anchor": "middle", fill: hue ?? theme.muted },
        glyph,
      ),
    ];
  const look = {
    fill: hue ? tint(hue, 0.34) : isDashed ? "none" : theme.surface,
    stroke: hue ? ink(hue) : theme.edge,
  };
  return [
    svg("rect", {
      x: 0.5,
      y: 0.5,
      width: 13,
      height: 13,
      rx: 3,
      ...look,
      "stroke-dasharray": isDashed ? "3 2" : undefined,
    }),
  ];
}

/** @param {Key[]} keys */
export function showLegend(keys) {
  const entry = (/** @type {Key} */ key) =>
    html("span", {}, svg("svg", { width: 14, height: 14 }, ...swatch(key)), shorten(key.text, 48));
  byId("legend").replaceChildren(...keys.map(entry));
}

/**
 * @param {Key[]} keys
 * @param {number} width
 */
export function legendPicture(keys, width) {
  let [x, y] = [0, 0];
  const entries = keys.map((key) => {
    const text = shorten(key.text, 48);
    const length = textWidth(text) + 34;
    if (x && x + length > width) [x, y] = [0, y + LINE];
    const transform = `translate(${(x += length) - length},${y})`;
    return svg(
      "g",
      { transform },
      ...swatch(key),
      svg("text", { x: 19, y: 11, "font-size": 12, fill: theme.muted }, text),
    );
  });
  return { entries, height: y + LINE };
}
