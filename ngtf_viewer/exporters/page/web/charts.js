/** The tabs beside the graph. A chart lies over the graph, which keeps its layout and its zoom. */

import { selectedIn } from "./chart_links.js";
import { byId, html } from "./dom.js";
import { showMemory } from "./memory_view.js";
import { showSource } from "./source_view.js";
import { chunk, manifest } from "./store.js";
import { showTime } from "./time_view.js";
import { printable } from "./words.js";

/** @import { ChartKernel, Selected } from "./chart_links.js" */
/** @import { Located } from "./locate.js" */
/** @import { Curve } from "./memory_view.js" */
/** @import { CodeLine } from "./source_view.js" */
/** @import { PartRow, TimeData } from "./time_view.js" */
/** @import { Key, Place } from "./types.js" */
/**
 * A text says why the dump has no such chart. `files` is a chunk. Each op has its name, then the compiler's.
 * @typedef {{ops: string[][], kernels: ChartKernel[], time: TimeData | string, memory: Curve[] | string, lines: CodeLine[], timeWithoutLine: ?number, files: number}} ChartData
 * @typedef {{name: string, title: string, keys: Key[], notes: string[]}} ChartCaption What a saved chart says.
 * @typedef {{here: Located, ops: string[][], kernels: ChartKernel[], parts: PartRow[], selected: Selected, go: (place: Place) => void}} Context
 */

const NO_COSTS = "A diff has charts if it is of two runs that both show their times or their kernels.";
// The chunk for each graph, or for each side of a diff.
const { charts } = /** @type {{charts?: number[]}} */ (manifest);

const tabs = [...byId("tabs").querySelectorAll("button")];

/** @type {ChartCaption | undefined} */
let caption;
let turn = 0;
let shownFor = "";

/** Returns whether a chart covers the graph. */
export function isChartOpen() {
  return !byId("chart").hidden;
}

/** Returns the caption of the open chart, if it is one that can be saved. */
export function chartCaption() {
  return caption;
}

/** @param {boolean} canSave */
function allowSaving(canSave) {
  for (const id of ["save-svg", "save-png"]) byId(id).toggleAttribute("disabled", !canSave);
}

/** @param {string} tab */
function showTabs(tab) {
  for (const button of tabs) {
    button.ariaSelected = String(button.dataset.tab === tab);
    button.tabIndex = button.dataset.tab === tab ? 0 : -1;
  }
  byId("chart").hidden = !tab;
  byId("colour").toggleAttribute("disabled", !!tab);
  caption = undefined;
  allowSaving(!tab);
}

/**
 * Calls `open` when a tab is chosen. The tabs are one stop for Tab, and the arrow keys move between them.
 * @param {(tab?: string) => void} open
 */
export function onTab(open) {
  tabs.forEach((button, at) => {
    button.addEventListener("click", () => open(button.dataset.tab || undefined));
    button.addEventListener("keydown", (event) => {
      const by = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[event.key];
      if (!by) return;
      event.stopPropagation();
      tabs[(at + by) % tabs.length].focus();
      tabs[(at + by) % tabs.length].click();
    });
  });
}

/**
 * @param {Located} here
 * @param {(place: Place) => void} go
 */
export async function showCharts(here, go) {
  const own = ++turn;
  const tab = tabs.map((each) => each.dataset.tab).find((each) => each === here.place.tab) ?? "";
  const holder = byId("chart");
  showTabs(tab);
  if (!tab) return;
  const lack = (/** @type {string} */ text) => holder.append(html("p", { class: "lack" }, printable(text)));
  const number = charts?.[manifest.isDiff ? here.step : manifest.graphs.indexOf(here.graph)];
  if (number === undefined) {
    holder.replaceChildren();
    return lack(NO_COSTS);
  }
  /** @type {ChartData} */
  const data = await chunk(number);
  const { ops, kernels, time, memory, files } = data;
  const [selected, texts] = await Promise.all([selectedIn(here, data), tab === "source" && chunk(files)]);
  if (own !== turn) return;

  const context = { here, ops, kernels, parts: typeof time === "string" ? [] : time.parts, selected, go };
  const scroller = () => holder.querySelector(".code, .bands");
  const scrolled = shownFor === `${tab} ${number}` ? scroller()?.scrollTop : undefined;
  const focused = holder.querySelector(":focus")?.getAttribute("data-key");
  shownFor = `${tab} ${number}`;
  holder.replaceChildren();
  if (manifest.isDiff)
    holder.append(html("p", { class: "note" }, printable(`${here.base.pass}. [ and ] change the side.`)));
  if (tab === "source") showSource(holder, data, texts, context);
  else if (tab === "time" && typeof time !== "string") caption = showTime(holder, time, context);
  else if (tab === "memory" && typeof memory !== "string") caption = showMemory(holder, memory, context);
  else lack(String(tab === "time" ? time : memory));
  allowSaving(!!caption);
  // A whole file opens at its first line with figures, and not at its imports.
  if (scrolled === undefined) holder.querySelector("tr[aria-current]")?.scrollIntoView({ block: "center" });
  else scroller()?.scrollTo(0, scrolled);
  const again = [...holder.querySelectorAll("[data-key]")].find(
    (e) => e.getAttribute("data-key") === focused,
  );
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
  else holder.querySelector("tr[aria-current='true']")?.scrollIntoView({ block: "center" });
}
