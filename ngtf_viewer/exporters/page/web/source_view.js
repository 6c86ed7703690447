/** The Source view: the user's lines, with time, kernels, breaks and recompiles in the margin. */

import { opsIn, placeOfKernel, placeOfNode } from "./chart_links.js";
import { acting, flopCount, note } from "./chart_parts.js";
import { html } from "./dom.js";
import { manifest } from "./store.js";
import { tint } from "./theme.js";
import { duration, grouped, printable } from "./words.js";

/** @import { ChartData, Context } from "./charts.js" */
/**
 * `origin` is the file's path in `--source`, if the page has it whole. `problem` says why it could not.
 * @typedef {{name: string, origin: ?string, problem: ?string, isQuoted: boolean, texts: [number, string][]}} CodeFile
 * @typedef {{file: string, number: number, time: ?number, flops: ?number, kernels: number[], nodes: string[], remarks: [kind: string, text: string][]}} CodeLine
 * @typedef {{title: string, value: (line: CodeLine) => ?number, words: (value: number) => string}} Margin
 */

/** @type {Margin[]} */
const MARGINS = [
  { title: "Time", value: (line) => line.time, words: duration },
  { title: "Arithmetic", value: (line) => line.flops, words: flopCount },
  { title: "Kernels", value: (line) => line.kernels.length, words: grouped },
];
const NO_LINES =
  "This graph names no line of your code. A dump has lines only if the compiler keeps Python's stack frames " +
  "with each op, which it cannot do for a model that was saved or converted first.";
const UNCHECKED = "The dump quotes none of this file, so an edit since the run may go unnoticed.";
const HOW_TO_ADD = "This page has only the text that the dump quotes. `view --source DIR` adds whole files.";

/**
 * @param {CodeLine} line
 * @param {Context} context
 */
function isMarked({ nodes, kernels }, { selected }) {
  const hasKernel = () => kernels.some((kernel) => selected.kernels.has(kernel));
  return selected.isKernel ? hasKernel() : nodes.some((node) => selected.names.has(node));
}

/**
 * Selects a line's break, or else its op in its costliest kernel.
 * @param {CodeLine} line
 * @param {Context} context
 */
function choose({ nodes, kernels: own, remarks }, context) {
  const { here, parts, go } = context;
  const measure = parts[0]?.[6].findIndex(Boolean);
  const [ours, ops] = [new Set(own), new Set(nodes)];
  const ranked = parts
    .filter((part) => ours.has(part[5] ?? -1))
    .sort((a, b) => b[6][measure] - a[6][measure]);
  const costliest = ranked.flatMap((part) => opsIn(context, part[5])).find((op) => ops.has(op));
  const node = remarks[0]?.[0] === "break" ? nodes[0] : (costliest ?? nodes[0]);
  const place = node === undefined ? placeOfKernel(context, own[0]) : placeOfNode(here, node);
  if (place) go(place);
}

/**
 * @param {CodeFile} file
 * @param {CodeLine[]} lines
 * @param {(line?: CodeLine) => HTMLElement[]} marginOf
 * @param {Context} context
 */
function fileRows({ name, origin, problem, isQuoted, texts }, lines, marginOf, context) {
  const [byNumber, textOf] = [new Map(lines.map((line) => [line.number, line])), new Map(texts)];
  const numbers = [...new Set([...byNumber.keys(), ...(origin ? textOf.keys() : [])])].sort((a, b) => a - b);
  const warning =
    problem && html("span", { class: "problem" }, printable(`Not shown whole, since ${problem}.`));
  const doubt = origin && !isQuoted && html("span", { class: "note" }, UNCHECKED);
  const title = html("th", { colspan: marginOf().length + 2 }, printable(origin ?? name), warning, doubt);
  const body = html("tbody", {}, html("tr", {}, title));
  for (const number of numbers) {
    const [line, text, place] = [byNumber.get(number), textOf.get(number), `${name}:${number}`];
    const remarks = (line?.remarks ?? []).map(([kind, words]) =>
      html("div", { class: "remark" }, html("b", {}, kind), " ", printable(words)),
    );
    const shown = printable((text ?? place).replaceAll("\t", "    "));
    const row = html(
      "tr",
      { "data-name": place, "aria-current": line && String(isMarked(line, context)) },
      ...marginOf(line),
      html("td", { class: "number" }, String(number)),
      html("td", {}, html("code", { class: text === undefined ? "muted" : undefined }, shown), ...remarks),
    );
    const isLink = line && line.nodes.length + line.kernels.length > 0;
    body.append(isLink ? acting(row, place, () => choose(line, context)) : row);
  }
  return body;
}

/**
 * Shows the source files: those with breaks or recompiles first, and then the costliest.
 * @param {HTMLElement} holder
 * @param {ChartData} data
 * @param {CodeFile[]} files
 * @param {Context} context
 */
export function showSource(holder, { lines, timeWithoutLine }, files, context) {
  if (!lines.length) return holder.append(html("p", { class: "lack" }, NO_LINES));
  const margins = MARGINS.filter(({ value }) => lines.some(value));
  const heat = (/** @type {CodeLine} */ line) => margins[0]?.value(line) ?? 0;
  const most = lines.reduce((found, line) => Math.max(found, heat(line)), 0);
  const marginOf = (/** @type {CodeLine | undefined} */ line) =>
    margins.map(({ value, words }, at) => {
      const figure = line && value(line);
      const style =
        figure && !at ? `background:${tint(manifest.hues[6], 0.06 + (0.54 * figure) / most)}` : undefined;
      return html("td", { class: "figure", style }, figure ? words(figure) : "");
    });
  const byFile = Map.groupBy(lines, (line) => line.file);
  const costOf = (/** @type {CodeFile} */ { name }) =>
    byFile.get(name)?.reduce((sum, line) => sum + heat(line), 0) ?? 0;
  const isCut = (/** @type {CodeFile} */ { name }) =>
    Number(byFile.get(name)?.some((line) => line.remarks.length));
  const shown = files
    .filter(({ name }) => byFile.has(name))
    .sort((a, b) => isCut(b) - isCut(a) || costOf(b) - costOf(a));
  const titles = [...margins.map(({ title }) => title), "Line", ""].map((title) => html("th", {}, title));
  const bodies = shown.map((file) => fileRows(file, byFile.get(file.name) ?? [], marginOf, context));
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...titles)), ...bodies);
  holder.append(html("div", { class: "code" }, table));
  if (lines.some((line) => line.kernels.length))
    holder.append(note("A kernel counts on each of its lines, which share its cost."));
  if (timeWithoutLine)
    holder.append(note(`Kernels that name no line took a further ${duration(timeWithoutLine)}.`));
  if (!manifest.isDiff && shown.some(({ origin, problem }) => !origin && !problem))
    holder.append(note(HOW_TO_ADD));
}
