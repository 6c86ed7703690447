/** The Memory view: live bytes at each step, stacked by layer, and a table of the layers. */

import { opsIn, placeOfScope } from "./chart_links.js";
import { acting, byteSize, note, swatch } from "./chart_parts.js";
import { html, svg } from "./dom.js";
import { theme, tint } from "./theme.js";
import { grouped, printable } from "./words.js";

/** @import { ChartCaption, Context } from "./charts.js" */
/**
 * Each band has a size for each of `steps`. `peak` is a position in those.
 * @typedef {[name: string, hue: ?string, sizes: number[]]} Band
 * @typedef {object} Curve
 * @property {string} cluster
 * @property {string} title
 * @property {string[]} notes
 * @property {number} allocated
 * @property {number} length The number of all steps.
 * @property {number[]} steps
 * @property {number} peak
 * @property {string} peakWords
 * @property {Band[]} bands
 * @property {[text: string, hue: ?string][]} keys The legend of a saved chart.
 * @property {[step: number, kernel: number][]} kernels
 */

const [LEFT, RIGHT, TOP, BOTTOM, LINE] = [62, 8, 28, 22, 16];

/** @type {Curve | undefined} */
let wanted;

/**
 * Returns up to six round numbers from 0.
 * @param {number} most
 */
function ticks(most) {
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(most / 6)));
  const gap = unit * ([1, 2, 5].find((digit) => digit * unit * 6 > most) ?? 10);
  return Array.from({ length: Math.floor(most / gap) + 1 }, (_, at) => at * gap);
}

/**
 * @param {Band} band
 * @param {number} at
 */
function fillOf([, hue], at) {
  return hue ? tint(hue, 0.8) : tint(theme.edge, at % 2 ? 0.25 : 0.45);
}

/**
 * @param {Curve} curve
 * @param {HTMLElement} plot
 * @param {Set<string>} marked
 * @param {Context} context
 * @param {(layer: string) => void} choose
 */
function drawCurve(
  { steps, length, bands, allocated, peak, peakWords, kernels },
  plot,
  marked,
  context,
  choose,
) {
  const [right, bottom] = [plot.clientWidth - RIGHT, plot.clientHeight - BOTTOM];
  const levels = [steps.map(() => 0)];
  for (const [, , sizes] of bands) levels.push(sizes.map((size, at) => size + levels[levels.length - 1][at]));
  const most = Math.max(1, allocated, ...levels[bands.length]);
  const x = (/** @type {number} */ step) => LEFT + ((right - LEFT) * step) / length;
  const y = (/** @type {number} */ size) => bottom - ((bottom - TOP) * size) / most;
  const edges = [0, ...steps.slice(1), length].map(x);
  const outline = (/** @type {number[]} */ sizes) =>
    sizes.flatMap((size, at) => [
      ...(size === sizes[at - 1] ? [] : [`${edges[at]},${y(size)}`]),
      ...(size === sizes[at + 1] ? [] : [`${edges[at + 1]},${y(size)}`]),
    ]);
  const across = (/** @type {number} */ size, /** @type {string} */ name) =>
    svg("path", { class: name, d: `M${LEFT},${y(size)}H${right}` });
  const areas = bands.map((band, at) => {
    const points = [...outline(levels[at + 1]), ...outline(levels[at]).reverse()].join(" ");
    const look = { class: "band", fill: fillOf(band, at), "aria-current": String(marked.has(band[0])) };
    const area = svg(
      "polygon",
      { points, ...look, "data-name": band[0] },
      svg("title", {}, printable(band[0])),
    );
    area.addEventListener("click", () => choose(band[0]));
    return area;
  });
  const middle = (edges[peak] + edges[peak + 1]) / 2;
  const place = middle > right / 2 ? { x: middle - 5, "text-anchor": "end" } : { x: middle + 5 };
  const running = kernels.filter(([, kernel]) => context.selected.kernels.has(kernel));
  const runs = running.map(
    ([step]) => `M${x(step)},${bottom + 2}h${Math.max(2, x(step + 1) - x(step))}v5H${x(step)}z`,
  );
  plot.classList.toggle(
    "has-mark",
    bands.some(([name]) => marked.has(name)),
  );
  plot.append(
    svg(
      "svg",
      { role: "img", "aria-label": "Memory in use at each step" },
      ...ticks(most).flatMap((size) => [
        across(size, "grid"),
        svg("text", { x: LEFT - 6, y: y(size) + 4, "text-anchor": "end" }, size ? byteSize(size) : "0"),
      ]),
      ...ticks(length - 1).map((step) =>
        svg("text", { x: x(step), y: bottom + 19 }, step ? grouped(step) : "step 0"),
      ),
      ...areas,
      across(allocated, "allocated"),
      svg("path", { class: "peak", d: `M${middle},${LINE - 10}V${y(levels[bands.length][peak])}` }),
      svg("text", { class: "peak", y: LINE, ...place }, peakWords),
      runs.length > 0 &&
        svg("path", { class: "running", d: runs.join("") }, svg("title", {}, "The selection runs here")),
    ),
  );
}

/**
 * Returns each band with its position. The largest have the colours, so those come first.
 * @param {Band[]} bands
 */
function largestFirst(bands) {
  const mosts = bands.map(([, , sizes]) => Math.max(...sizes));
  return [...bands.entries()].sort(([a], [b]) => mosts[b] - mosts[a]);
}

/**
 * @param {Curve} curve
 * @param {Set<string>} marked
 * @param {(layer: string) => void} choose
 */
function bandTable({ bands, peak }, marked, choose) {
  const rows = largestFirst(bands).map(([at, band]) => {
    const [name, , sizes] = band;
    const figures = [sizes[peak], Math.max(...sizes)];
    const row = html(
      "tr",
      { "aria-current": String(marked.has(name)), "data-name": name },
      html("td", {}, swatch(fillOf(band, at)), printable(name)),
      ...figures.map((size) => html("td", {}, size ? byteSize(size) : "")),
    );
    return acting(row, name, () => choose(name));
  });
  const titles = ["Layer", "Peak", "Its most"];
  const head = html("thead", {}, html("tr", {}, ...titles.map((title) => html("th", {}, title))));
  return html("div", { class: "bands" }, html("table", {}, head, html("tbody", {}, ...rows)));
}

/**
 * Shows the cluster of the selection, or else the one that the reader chose, or else the largest.
 * @param {HTMLElement} holder
 * @param {Curve[]} curves
 * @param {Context} context
 * @returns {ChartCaption}
 */
export function showMemory(holder, curves, context) {
  const { here, selected, parts, go } = context;
  const own = curves.filter((each) => each.kernels.some(([, kernel]) => selected.kernels.has(kernel)));
  const allowed = own.length ? own : curves;
  const curve = (wanted = allowed.find((each) => each === wanted) ?? allowed[0]);
  const ofKernels = parts.filter(([, , , , , kernel]) => kernel !== null && selected.kernels.has(kernel));
  const marked = selected.layers.size ? selected.layers : new Set(ofKernels.flatMap((part) => part[3] ?? []));
  const choose = (/** @type {string} */ layer) => {
    const ops = parts.flatMap(([, , , own, , at]) => (own === layer ? opsIn(context, at) : []));
    const isLayer = ops.length > 0 || here.view.opsOf(layer).length > 0;
    go((isLayer && placeOfScope(here, layer, ops)) || here.base);
  };
  const option = (/** @type {Curve} */ each) =>
    html("option", { selected: each === curve ? "" : undefined }, printable(each.cluster));
  const menu = html("select", { "aria-label": "Cluster", "data-key": "cluster" }, ...curves.map(option));
  menu.addEventListener("change", () => {
    wanted = curves[/** @type {HTMLSelectElement} */ (menu).selectedIndex];
    go(here.base);
  });
  const plot = html("div", { class: "plot" });
  holder.append(
    html(
      "div",
      { class: "controls" },
      curves.length > 1 && menu,
      html("b", {}, curve.title),
      html("span", { class: "muted" }, "(the dashed line)"),
    ),
    plot,
    bandTable(curve, marked, choose),
    note(curve.notes.join(" ")),
  );
  drawCurve(curve, plot, marked, context, choose);
  const keys = curve.keys.map(([text, hue]) => ({ text, fill: fillOf([text, hue, []], 0) }));
  const subject = curves.length > 1 ? ` in ${curve.cluster}` : "";
  const title = `Memory in use by layer${subject}: ${curve.title} (the dashed line)`;
  return { name: "memory", title, keys, notes: curve.notes };
}
