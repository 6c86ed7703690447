/** The Time view: an icicle chart with the outermost scopes on the left, and kernels on the right. */

import { opsIn, placeOfKernel, placeOfScope } from "./chart_links.js";
import { acting, byteSize, flopCount, note, swatch } from "./chart_parts.js";
import { html } from "./dom.js";
import { manifest } from "./store.js";
import { theme, tint } from "./theme.js";
import { duration, grouped, printable, shorten } from "./words.js";

/** @import { ChartCaption, Context } from "./charts.js" */
/**
 * Costs are time, arithmetic and bytes. In a diff, `changes` has each part's before and after.
 * @typedef {[name: string, kind: string, parent: number, layer: ?string, cluster: ?string, kernel: ?number, costs: number[]]} PartRow
 * @typedef {{parts: PartRow[], notes: string[][], changes: ?(?number)[][][]}} TimeData
 * @typedef {{id: string, name: string, kind: string, layer: ?string, cluster: ?string, kernel: ?number, cost: number, change?: (?number)[], parts: Part[]}} Part
 */

const MEASURES = [
  { title: "Time", words: duration },
  { title: "Arithmetic", words: flopCount },
  { title: "Bytes", words: byteSize },
];
const LEAST_COLUMN = 150;
// In pixels: smaller parts are drawn together, and parts get one line of text, then two.
const [LEAST, ONE_LINE, TWO_LINES] = [5, 12, 38];
const MOST_TOGETHER = 40;
// The least share of the chart that a selection is left at.
const LEAST_SELECTED = 0.02;
// A change of this share has the full colour, and one below the second has none.
const [LARGE_CHANGE, NO_CHANGE] = [0.5, 0.02];

let wantedMeasure = 0;
/** @type {{data?: TimeData, path: Part[], measure?: number}} */
const zoom = { path: [] };

/**
 * Returns the root, with the parts of each scope largest first.
 * @param {TimeData} data
 * @param {number} measure
 */
function treeOf({ parts, changes }, measure) {
  /** @type {Part[]} */
  const all = parts.map(([name, kind, , layer, cluster, kernel, costs], at) => {
    const change = changes?.[at].map((side) => side[measure]);
    return { id: String(at), name, kind, layer, cluster, kernel, cost: costs[measure], change, parts: [] };
  });
  parts.forEach(([, , parent], at) => all[at].cost && all[parent]?.parts.push(all[at]));
  for (const part of all) part.parts.sort((a, b) => b.cost - a.cost);
  return all[0];
}

/**
 * Returns a scope's parts, with those that are too small to see joined in runs that can be zoomed into.
 * @param {Part} scope
 * @param {number} scale
 * @returns {Part[]}
 */
function visibleParts({ parts }, scale) {
  const small = parts.findIndex((part) => part.cost * scale < LEAST);
  if (small < 0 || small === parts.length - 1) return parts;
  const shown = parts.slice(0, small);
  const length = Math.max(MOST_TOGETHER, Math.ceil((parts.length - small) / MOST_TOGETHER));
  for (let at = small; at < parts.length; at += length) {
    const run = parts.slice(at, at + length);
    const cost = run.reduce((sum, part) => sum + part.cost, 0);
    const [id, name] = [`${run[0].id}+${run.length}`, `${grouped(run.length)} smaller`];
    shown.push({ id, name, kind: "run", layer: null, cluster: null, kernel: null, cost, parts: run });
  }
  return shown;
}

/**
 * @param {Part} part
 * @returns {Part[]}
 */
function withAllParts(part) {
  const all = [part];
  for (const each of all) for (const inner of each.parts) all.push(inner);
  return all;
}

/**
 * Returns a part's entry in the legend, its hue and that hue's strength.
 * @param {Part} part
 * @param {number} share
 * @param {Context} context
 * @returns {[string, string, number]}
 */
function lookOf({ kind, kernel, change }, share, { kernels }) {
  if (kind === "run") return ["smaller parts together", theme.edge, 0.2];
  if (change) {
    const [before, after] = change;
    if (before === null || after === null) return ["unknown in the other run", theme.edge, 0.45];
    if (!before || !after) return ["only in this run", manifest.fusedColour, 0.4];
    const rise = (after - before) / Math.min(before, after);
    if (Math.abs(rise) < NO_CHANGE) return [`within ${100 * NO_CHANGE}%`, theme.edge, 0.2];
    const strength = 0.15 + 0.5 * Math.min(1, Math.abs(rise) / LARGE_CHANGE);
    return rise > 0 ? ["more after", theme.bad, strength] : ["less after", manifest.hues[5], strength];
  }
  if (kernel !== null) {
    const name = kernels[kernel][4];
    return [name ?? "kernel", new Map(manifest.kernelColours).get(name ?? "") ?? manifest.hues[0], 0.4];
  }
  if (kind === "unattributed" || kind === "cluster") return ["not attributed to a layer", theme.edge, 0.45];
  return ["layer or scope, stronger if costlier", manifest.hues[6], 0.14 + 0.46 * share];
}

/** @param {Part} part */
function changeWords({ change: [before, after] = [] }) {
  if (!before || !after) return "";
  const rise = after / before - 1;
  return rise >= 1
    ? `×${(rise + 1).toFixed(1)}`
    : `${rise < 0 ? "−" : "+"}${Math.abs(100 * rise).toFixed(0)}%`;
}

/**
 * @param {Part} part
 * @param {Context} context
 */
function isMarked({ kind, kernel, layer, cluster }, { selected: { kernels, layers }, here }) {
  if (kernel !== null) return kernels.has(kernel) && (layer === null || !layers.size || layers.has(layer));
  return kind === "layer" ? layers.has(layer ?? "") : cluster === here.place.cluster;
}

/**
 * Returns how the names of the layers in a scope start, with the separator.
 * @param {Part} scope
 */
function scopeName(scope) {
  const names = withAllParts(scope)
    .flatMap(({ kind, layer }) => (kind === "layer" && layer) || [])
    .sort();
  const last = names[names.length - 1];
  const first = names[0] + (last.includes("/") ? "/" : ".");
  let length = 0;
  while (length < first.length && first[length] === last[length]) length++;
  return first.slice(0, length).replace(/[^/.]*$/, "") || names[0];
}

/**
 * Selects a part, and zooms to the end of `path`.
 * @param {Part} part
 * @param {Part[]} path
 * @param {Context} context
 */
function choose(part, path, context) {
  const { here, go } = context;
  zoom.path = path;
  const ops = () => withAllParts(part).flatMap(({ kernel }) => opsIn(context, kernel));
  let place;
  if (part.kernel !== null) place = placeOfKernel(context, part.kernel);
  else if (part.cluster !== null) place = { ...here.base, pass: undefined, cluster: part.cluster };
  else if (part.id !== "0" && ["scope", "layer"].includes(part.kind))
    place = placeOfScope(here, part.layer ?? scopeName(part), ops());
  go(place ?? (part.kernel === null ? here.base : here.place));
}

/**
 * Fills the plot with the parts of the zoomed scope, and returns the legend's entries.
 * @param {HTMLElement} plot
 * @param {(cost: number) => string} words
 * @param {Context} context
 */
function drawParts(plot, words, context) {
  const [total, zoomed] = [zoom.path[0].cost, zoom.path[zoom.path.length - 1]];
  const [scale, most] = [plot.clientHeight / zoomed.cost, Math.max(2, plot.clientWidth / LEAST_COLUMN)];
  const cells = [{ path: zoom.path, part: zoomed, top: 0, depth: -1 }];
  for (const { path, part, top: start, depth } of cells) {
    if (depth >= 0 && (part.kind === "run" || depth + 2 > most)) continue;
    let top = start;
    for (const inner of visibleParts(part, scale)) {
      cells.push({ path: [...path, inner], part: inner, top, depth: depth + 1 });
      top += inner.cost * scale;
    }
  }
  const columns = cells[cells.length - 1].depth + 1;
  const holdsMark = (/** @type {Part} */ part) => withAllParts(part).some((each) => isMarked(each, context));
  plot.classList.toggle("has-mark", holdsMark(zoomed));
  const keys = new Map();
  for (const { path, part, top, depth } of cells.slice(1)) {
    const [height, share] = [part.cost * scale, part.cost / total];
    const [key, hue, strength] = lookOf(part, share, context);
    const stripes = `repeating-linear-gradient(135deg, transparent 0 3px, ${theme.surface} 0 5px) `;
    const fill = (/** @type {number} */ own) => (part.kind === "run" ? stripes : "") + tint(hue, own);
    const usual = hue === theme.edge ? strength : 0.4;
    keys.set(key, { background: fill(usual), fill: tint(hue, usual) });
    const span = part.parts.length && part.kind !== "run" ? 1 : columns - depth;
    const figures = [
      words(part.cost),
      zoom.data?.changes ? changeWords(part) : `${(100 * share).toFixed(0)}%`,
    ]
      .filter(Boolean)
      .join(", ");
    const [before, after] = part.change ?? [];
    const moved = before && after ? `\n${words(before)} before, ${words(after)} after` : "";
    const isOwn = isMarked(part, context) || (part.kind === "run" && holdsMark(part));
    const size = height >= TWO_LINES ? "tall" : height >= ONE_LINE ? "short" : "thin";
    const attributes = {
      class: `part ${part.kind} ${size}${holdsMark(part) ? " holds-mark" : ""}`,
      title: `${printable(part.name)}: ${figures}${moved}`,
      "data-name": part.name,
      "aria-current": String(isOwn),
      style:
        `top:${top}px;height:${Math.max(isOwn ? 3 : 1, height - 1)}px;background:${fill(strength)};` +
        `left:${(100 * depth) / columns}%;width:calc(${(100 * span) / columns}% - 2px)`,
    };
    const texts = [html("b", {}, printable(part.name)), html("small", {}, figures)];
    const action = () => choose(part, part.parts.length ? path : zoom.path, context);
    plot.append(acting(html("button", attributes, ...texts), part.id, action));
  }
  return keys;
}

/**
 * Zooms out until the selection is in view, and then in while it is too small to read.
 * @param {Context} context
 */
function keepSelectionInView(context) {
  const markedCost = (/** @type {Part} */ part) =>
    withAllParts(part).reduce(
      (sum, each) => sum + (!each.parts.length && isMarked(each, context) ? each.cost : 0),
      0,
    );
  const holder = zoom.path.findLastIndex(markedCost);
  if (holder < 0) return;
  zoom.path = zoom.path.slice(0, holder + 1);
  let part = zoom.path[holder];
  const cost = markedCost(part);
  while (cost < LEAST_SELECTED * part.cost) {
    const [only, other] = part.parts.filter(markedCost);
    if (other || !only.parts.length) return;
    zoom.path.push((part = only));
  }
}

/**
 * @param {HTMLElement} holder
 * @param {TimeData} data
 * @param {Context} context
 * @returns {ChartCaption}
 */
export function showTime(holder, data, context) {
  const totals = data.parts[0][6];
  const measure = totals[wantedMeasure] ? wantedMeasure : totals.findIndex(Boolean);
  if (zoom.data !== data || zoom.measure !== measure)
    Object.assign(zoom, { data, measure, path: [treeOf(data, measure)] });
  keepSelectionInView(context);
  const { words } = MEASURES[measure];
  const choices = MEASURES.map(({ title }, at) => {
    const lack = totals[at] ? {} : { disabled: "", title: "The dump does not show this" };
    return acting(html("button", { "aria-pressed": String(at === measure), ...lack }, title), title, () => {
      wantedMeasure = at;
      context.go(context.here.place);
    });
  });
  const trail = zoom.path.flatMap((part, at) => {
    const figures = [words(part.cost), changeWords(part)].filter(Boolean).join(", ");
    const crumb = html(
      "button",
      { class: "crumb" },
      `${at ? shorten(part.name, 32) : "One run"}: ${figures}`,
    );
    return [at > 0 && "›", acting(crumb, part.id, () => choose(part, zoom.path.slice(0, at + 1), context))];
  });
  const [plot, legend] = [html("div", { class: "plot" }), html("div", { class: "keys" })];
  const hints = [...data.notes[measure], ...(totals[0] ? [] : data.notes[0])];
  holder.append(
    html("div", { class: "controls" }, html("div", { class: "joined" }, ...choices), ...trail),
    plot,
    legend,
    note([...hints, data.changes ? "Kernels with the same ops are compared together." : ""].join(" ")),
  );
  // The legend takes room from the plot, so the plot is drawn again once that is known.
  for (const [key, { background }] of drawParts(plot, words, context))
    legend.append(html("span", {}, swatch(background), key));
  plot.replaceChildren();
  const keys = [...drawParts(plot, words, context)].map(([text, { fill }]) => ({ text, fill }));
  const { title } = MEASURES[measure];
  const zoomed = zoom.path[zoom.path.length - 1];
  const scope =
    zoom.path
      .slice(1)
      .map(({ name }) => name)
      .join(" › ") || "one run";
  const figures = [words(zoomed.cost), changeWords(zoomed)].filter(Boolean).join(", ");
  return { name: title.toLowerCase(), title: `${title} of ${scope}: ${figures}`, keys, notes: hints };
}
