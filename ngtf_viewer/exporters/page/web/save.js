/** Saves the view, with its title and legend, as a file. */

import { groupName, textWidth } from "./cards.js";
import { html, svg } from "./dom.js";
import { legendPicture } from "./legend.js";
import { manifest } from "./store.js";
import { FONT, theme } from "./theme.js";
import { printable } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */

const MARGIN = 16;
const MIN_WIDTH = 420;
const MAX_PIXELS = 16000;
const TITLE_HEIGHT = 28;
// File systems allow 255 bytes, and there are four parts.
const MAX_PART_BYTES = 56;

/**
 * Returns the dump, graph, pass and scope that a view shows.
 * @param {Located} here
 */
function titleParts({ graph, step, view, group, node, place }) {
  const groups = view.path(group).slice(1);
  const scope =
    node !== undefined && Number(place.focus) >= 0
      ? `within ${place.focus} of ${view.labels[node]}`
      : groups.map((each) => groupName(view.groups[each])).join(" › ") || "overview";
  return [manifest.title, `graph ${graph.id}`, graph.views[step].name, scope].map(printable);
}

/**
 * Returns a part of the title as a part of a file name. A long one keeps its end, which is the most specific.
 * @param {string} text
 */
function fileNamePart(text) {
  const letters = [...text.replace(/[^\p{L}\p{N}_.-]+/gu, "_")];
  while (new Blob(letters).size > MAX_PART_BYTES) letters.shift();
  return letters.join("").replace(/^\.+/, "");
}

/**
 * @param {Blob} content
 * @param {string} name
 */
function download(content, name) {
  const href = URL.createObjectURL(content);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {Picture} picture
 * @param {Element} drawn
 * @param {Located} here
 * @param {"svg" | "png"} format
 */
export async function save({ layout, legend }, drawn, here, format) {
  const parts = titleParts(here);
  const [title, name] = [parts.join(" · "), parts.map(fileNamePart).join("-")];
  const inner = Math.ceil(Math.max(MIN_WIDTH, layout.width, textWidth(title, true)));
  const keys = legendPicture(legend, inner);
  const [width, top] = [inner + 2 * MARGIN, MARGIN + TITLE_HEIGHT];
  const height = top + Math.ceil(layout.height) + keys.height + 2 * MARGIN;
  const root = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT },
    svg("title", {}, title),
    svg("rect", { width, height, fill: theme.canvas }),
    svg("text", { x: MARGIN, y: MARGIN + 13, "font-size": 13, "font-weight": 600, fill: theme.text }, title),
    svg("g", { transform: `translate(${MARGIN},${top})` }, drawn.cloneNode(true)),
    svg("g", { transform: `translate(${MARGIN},${top + layout.height + MARGIN})` }, ...keys.entries),
  );
  const text = new XMLSerializer().serializeToString(root);
  if (format === "svg") return download(new Blob([text], { type: "image/svg+xml" }), `${name}.svg`);
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(text)}`;
  await image.decode();
  const scale = Math.min(2, MAX_PIXELS / Math.max(width, height));
  const canvas = new OffscreenCanvas(width * scale, height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  download(await canvas.convertToBlob(), `${name}.png`);
}
