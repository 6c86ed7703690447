/** The legend, under the picture and in a saved one. */

import { BAR_HEIGHT, barColour } from "./bars.js";
import { textWidth } from "./cards.js";
import { byId, html, svg } from "./dom.js";
import { ink, theme, tint } from "./theme.js";
import { printable, shorten } from "./words.js";

/** @import { Key } from "./types.js" */

const LINE = 22;
const WIDTH = 48;

/** @param {Key} key */
function swatch({ hue, fill, glyph, isDashed, bar }) {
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
    fill: fill ?? (hue ? tint(hue, 0.34) : isDashed ? "none" : theme.surface),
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

/**
 * Each key's text, shortened. Texts that would then be equal keep the part in which they differ.
 * @param {Key[]} keys
 */
function shortTexts(keys) {
  const texts = keys.map(({ text }) => printable(text));
  const short = texts.map((text) => shorten(text, WIDTH));
  return texts.map((text, at) => {
    const alike = texts.filter((other, place) => other !== text && short[place] === short[at]);
    if (!alike.length) return short[at];
    const ends = alike.map((other) => text.split("").findIndex((letter, place) => letter !== other[place]));
    // Start at the word in which the first of them differs, and go on to the end of the last one's.
    const start = text.lastIndexOf(" ", Math.min(...ends)) + 1;
    const end = `${text} `.indexOf(" ", Math.max(...ends, start + WIDTH / 2));
    const head = start > WIDTH / 2 ? `${text.slice(0, WIDTH / 3)}…` : text.slice(0, start);
    return head + (end < 0 || end === text.length ? text.slice(start) : `${text.slice(start, end)}…`);
  });
}

/** @param {Key[]} keys */
export function showLegend(keys) {
  const texts = shortTexts(keys);
  const entry = (/** @type {Key} */ key, /** @type {number} */ at) =>
    html(
      "span",
      { title: printable(key.text) },
      svg("svg", { width: 14, height: 14 }, ...swatch(key)),
      texts[at],
    );
  byId("legend").replaceChildren(...keys.map(entry));
}

/**
 * @param {Key[]} keys
 * @param {number} width
 * @param {string[]} texts
 */
export function legendPicture(keys, width, texts = shortTexts(keys)) {
  let [x, y] = [0, 0];
  const entries = keys.map((key, at) => {
    const text = texts[at];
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
