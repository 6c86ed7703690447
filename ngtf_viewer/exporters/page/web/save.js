/** Saves the view, with both its sides, its title and legend, as a file. */

import { groupName, textWidth } from "./cards.js";
import { html, svg } from "./dom.js";
import { legendPicture } from "./legend.js";
import { manifest } from "./store.js";
import { FONT, theme } from "./theme.js";
import { printable } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Camera } from "./camera.js" */
/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */
/** @typedef {{picture: Picture, camera: Camera, step: number, note: string}} Sheet One side, as it is drawn. */

const MARGIN = 16;
const MIN_WIDTH = 420;
const MAX_PIXELS = 16000;
const TITLE_HEIGHT = 28;
// File systems allow 255 bytes, and there are four parts.
const MAX_PART_BYTES = 56;

/**
 * Returns the dump, graph, pass and scope that a view shows.
 * @param {Located} here
 * @param {Sheet[]} sheets
 */
function titleParts({ graph, view, group, node, place }, sheets) {
  const groups = view.path(group).slice(1);
  const scope =
    node !== undefined && Number(place.focus) >= 0
      ? `within ${place.focus} of ${view.labels[node]}`
      : groups.map((each) => groupName(view.groups[each])).join(" › ") || "overview";
  const passes = sheets.map(({ step }) => graph.views[step].name).join(" and ");
  return [manifest.title, graph.id && `graph ${graph.id}`, passes, scope].filter(Boolean).map(printable);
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
 * @param {string} text
 * @param {number} x
 * @param {number} top
 */
function heading(text, x, top) {
  return svg("text", { x, y: top + 13, "font-size": 13, "font-weight": 600, fill: theme.text }, text);
}

/**
 * Puts the sides next to each other. If there are two, each gets a caption, and a rule parts them.
 * @param {Located} here
 * @param {Sheet[]} sheets
 */
function sideBySide({ graph }, sheets) {
  const top = sheets.length > 1 ? TITLE_HEIGHT : 0;
  const height = top + Math.ceil(Math.max(...sheets.map(({ picture }) => picture.layout.height)));
  let width = 0;
  const parts = sheets.map(({ picture, camera, step, note }, at) => {
    const caption = top ? printable([graph.views[step].name, note].filter(Boolean).join(" · ")) : "";
    const left = at ? width + 2 * MARGIN : 0;
    width = left + Math.max(picture.layout.width, textWidth(caption, true));
    return svg(
      "g",
      { transform: `translate(${left},0)` },
      at > 0 && svg("path", { d: `M${-MARGIN},0V${height}`, stroke: theme.rule }),
      caption && heading(caption, 0, 0),
      svg("g", { transform: `translate(0,${top})` }, camera.layer.firstElementChild?.cloneNode(true)),
    );
  });
  return { parts, width, height };
}

/**
 * @param {App} app
 * @param {"svg" | "png"} format
 */
export async function save({ here, picture, camera, side, legend }, format) {
  if (!here || !picture) return;
  const note = picture.scope && `names leave out ${picture.scope}`;
  const sheets = [{ picture, camera, step: here.step, note }, ...(side.sheet ? [side.sheet] : [])];
  sheets.sort((a, b) => a.step - b.step);
  const parts = titleParts(here, sheets);
  const [title, name] = [parts.join(" · "), parts.map(fileNamePart).join("-")];
  const sides = sideBySide(here, sheets);
  const inner = Math.ceil(Math.max(MIN_WIDTH, sides.width, textWidth(title, true)));
  const keys = legendPicture(legend, inner);
  const [width, top] = [inner + 2 * MARGIN, MARGIN + TITLE_HEIGHT];
  const height = top + sides.height + keys.height + 2 * MARGIN;
  const root = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT },
    svg("title", {}, title),
    svg("rect", { width, height, fill: theme.canvas }),
    heading(title, MARGIN, MARGIN),
    svg("g", { transform: `translate(${MARGIN},${top})` }, ...sides.parts),
    svg("g", { transform: `translate(${MARGIN},${top + sides.height + MARGIN})` }, ...keys.entries),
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
