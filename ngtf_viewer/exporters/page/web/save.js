/** Saves the view, with its legend, as a file. */

import { html, svg } from "./dom.js";
import { legendPicture } from "./legend.js";
import { FONT, theme } from "./theme.js";

/** @import { Picture } from "./picture.js" */

const MARGIN = 16;
const MIN_WIDTH = 420;
const MAX_PIXELS = 16000;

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
 * @param {string} name
 * @param {"svg" | "png"} format
 */
export async function save({ layout, legend }, drawn, name, format) {
  const keys = legendPicture(legend, Math.max(MIN_WIDTH, layout.width));
  const width = Math.ceil(Math.max(MIN_WIDTH, layout.width)) + 2 * MARGIN;
  const height = Math.ceil(layout.height) + keys.height + 3 * MARGIN;
  const root = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT },
    svg("rect", { width, height, fill: theme.canvas }),
    svg("g", { transform: `translate(${MARGIN},${MARGIN})` }, drawn.cloneNode(true)),
    svg("g", { transform: `translate(${MARGIN},${layout.height + 2 * MARGIN})` }, ...keys.entries),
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
