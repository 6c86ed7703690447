/** Saves the view, with both its sides or its chart, its title and legend, as a file. */

import { groupName, textWidth } from "./cards.js";
import { plotPicture } from "./chart_picture.js";
import { chartCaption } from "./charts.js";
import { byId, html, svg } from "./dom.js";
import { legendPicture } from "./legend.js";
import { manifest } from "./store.js";
import { FONT, theme } from "./theme.js";
import { printable } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Camera } from "./camera.js" */
/** @import { ChartCaption } from "./charts.js" */
/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */
/** @typedef {{picture: Picture, camera: Camera, step: number, note: string}} Sheet One side, as it is drawn. */
/**
 * What a file shows. `names` make its name.
 * @typedef {{parts: Node[], width: number, height: number, names: string[], title: string, legend: (width: number) => ReturnType<typeof legendPicture>, notes: string[]}} Figure
 */

const MARGIN = 16;
const MIN_WIDTH = 420;
const MAX_PIXELS = 16000;
const TITLE_HEIGHT = 28;
const NOTE_HEIGHT = 18;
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
 * @param {Located} here
 * @param {Picture} picture
 * @returns {Figure}
 */
function graphFigure({ camera, side, legend }, here, picture) {
  const note = picture.scope && `names leave out ${picture.scope}`;
  const sheets = [{ picture, camera, step: here.step, note }, ...(side.sheet ? [side.sheet] : [])];
  sheets.sort((a, b) => a.step - b.step);
  const names = titleParts(here, sheets);
  const { summary } = /** @type {{summary?: string}} */ (manifest);
  // A diff's sides have their names as captions, so its title says what changed.
  const title = summary ? printable(`${names[0]} · ${names.at(-1)} · ${summary}`) : names.join(" · ");
  return {
    ...sideBySide(here, sheets),
    names,
    title,
    legend: (width) => legendPicture(legend, width),
    notes: [],
  };
}

/**
 * @param {Located} here
 * @param {ChartCaption} caption
 * @returns {Figure}
 */
function chartFigure({ graph, step }, { name, title, keys, notes }) {
  const subject = [manifest.title, manifest.isDiff ? graph.views[step].name : `graph ${graph.id}`];
  const texts = keys.map(({ text }) => printable(text));
  return {
    ...plotPicture(/** @type {HTMLElement} */ (byId("chart").querySelector(".plot"))),
    names: [...subject, name].map(printable),
    title: printable([...subject, title].join(" · ")),
    legend: (width) => legendPicture(keys, width, texts),
    notes: notes.map(printable),
  };
}

/**
 * @param {App} app
 * @param {"svg" | "png"} format
 */
export async function save(app, format) {
  const [{ here, picture }, caption] = [app, chartCaption()];
  if (!here || !picture) return;
  const figure = caption ? chartFigure(here, caption) : graphFigure(app, here, picture);
  const { title, notes } = figure;
  const name = figure.names.map(fileNamePart).join("-");
  const widths = [MIN_WIDTH, figure.width, textWidth(title, true), ...notes.map((note) => textWidth(note))];
  const inner = Math.ceil(Math.max(...widths));
  const keys = figure.legend(inner);
  const [width, top] = [inner + 2 * MARGIN, MARGIN + TITLE_HEIGHT];
  const height = top + figure.height + keys.height + notes.length * NOTE_HEIGHT + 2 * MARGIN;
  const noteLines = notes.map((note, at) =>
    svg("text", { y: keys.height + at * NOTE_HEIGHT + 11, "font-size": 12, fill: theme.muted }, note),
  );
  const root = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT },
    svg("title", {}, title),
    svg("rect", { width, height, fill: theme.canvas }),
    heading(title, MARGIN, MARGIN),
    svg("g", { transform: `translate(${MARGIN},${top})` }, ...figure.parts),
    svg(
      "g",
      { transform: `translate(${MARGIN},${top + figure.height + MARGIN})` },
      ...keys.entries,
      ...noteLines,
    ),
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
