/** The table of the user's layers. A row leads to its layer, and the picture marks its rows. */

import { barColour, barWords } from "./bars.js";
import { flopCount } from "./chart_parts.js";
import { button, html } from "./dom.js";
import { fragmentOf } from "./place.js";
import { cell } from "./view.js";
import { duration, plural, printable } from "./words.js";

/** @import { Bar } from "./bars.js" */
/** @import { Located } from "./locate.js" */
/** @import { Layer, Layers, Place } from "./types.js" */
/**
 * Rows are sorted by `rank`, lowest first.
 * @typedef {{title: string, rank: (layer: Layer) => number, content: (layer: Layer) => (Node | string)[]}} LayerColumn
 */

const ROWS_AT_ONCE = 100;
const MOST_CLUSTERS = 2;

/** @param {[colour: string, share: number][]} parts */
function barElement(parts) {
  const part = (/** @type {[string, number]} */ [colour, share]) =>
    html("i", { style: `background:${colour};width:${100 * share}%` });
  return html("span", { class: "bar" }, ...parts.map(part));
}

/**
 * @param {Layer} layer
 * @param {string} placed
 * @param {string} outside
 */
function shareContent([, ops, accelerated, lost, , , , notRun], placed, outside) {
  if (!ops) return [];
  /** @type {Bar} */
  const bar = [
    [placed, accelerated - notRun],
    ["not_run", notRun],
    ["fell_back", lost],
    [outside, ops - accelerated - lost],
  ];
  const drawn = barElement(bar.slice(0, -1).map(([placement, count]) => [barColour(placement), count / ops]));
  const title = barWords(bar.filter(([, count]) => count)).replace("fallen back", "fallen back or failed");
  return [html("span", { title }, `${accelerated} of ${ops}`, drawn)];
}

/**
 * Returns the table's columns, without those for which the dump says nothing.
 * @param {Layers} layers
 * @param {Place} base
 * @returns {LayerColumn[]}
 */
function columnsOf({ rows, placed, outside }, base) {
  const slowest = rows.reduce((most, row) => Math.max(most, row[6] ?? 0), 0);
  const largest = rows.reduce((most, row) => Math.max(most, row[8] ?? 0), 0);
  const link = (/** @type {string} */ text, /** @type {Place} */ place) =>
    html("a", { href: fragmentOf({ ...base, ...place }) }, printable(text));
  /** @type {(LayerColumn | false)[]} */
  const columns = [
    { title: "Layer", rank: () => 0, content: ([name, ops]) => [ops ? link(name, { layer: name }) : name] },
    placed
      ? {
          title: placed === "clustered" ? "Clustered" : "Accelerated",
          rank: ([, ops, accelerated]) => (ops ? accelerated / ops : 2),
          content: (layer) => shareContent(layer, placed, outside),
        }
      : { title: "Ops", rank: ([, ops]) => -ops, content: ([, ops]) => [ops ? String(ops) : ""] },
    !!placed &&
      rows.some((row) => row[4].length) && {
        title: "Clusters",
        rank: ([, , , , ids]) => (ids.length > 1 ? -ids.length : Number(ids[0]?.match(/\d+$/)?.[0] ?? 1e9)),
        content: ([, , , , ids]) => {
          const links = ids.flatMap((id, at) => [at ? ", " : "", link(id, { cluster: id })]);
          if (ids.length <= MOST_CLUSTERS) return links;
          return [html("details", {}, html("summary", {}, `${ids.length} in all`), ...links)];
        },
      },
    rows.some((row) => row[5]) && {
      title: "Kernels",
      rank: (row) => -row[5],
      content: (row) => [row[5] ? String(row[5]) : ""],
    },
    slowest > 0 && {
      title: "Time",
      rank: (row) => -(row[6] ?? -1),
      content: ([, , , , , , time]) =>
        time === null ? [] : [duration(time), barElement([["#e69f00", time / slowest]])],
    },
    // There is room for one cost. Its unit is in the title, to keep the column narrow.
    !slowest &&
      largest > 0 && {
        title: "FLOP",
        rank: (row) => -(row[8] ?? -1),
        content: ([, , , , , , , , flops]) =>
          flops ? [flopCount(flops).replace(/ ?FLOP$/, ""), barElement([["#e69f00", flops / largest]])] : [],
      },
  ];
  return columns.filter((column) => !!column);
}

export class LayerTable {
  #head = html("tr");
  #body = html("tbody");
  #scroller = html(
    "div",
    { class: "scroller" },
    html("table", {}, html("thead", {}, this.#head), this.#body),
  );
  /** @type {Map<Layer, HTMLElement>} */
  #shown = new Map();
  /** @type {Layer[]} */
  #sorted = [];
  #more = button("", () => this.#showUpTo(this.#shown.size + ROWS_AT_ONCE), { class: "more" });
  #below = button("", () => this.#scroller.scrollBy(0, 0.8 * this.#scroller.clientHeight), {
    class: "more below",
    hidden: "",
  });
  /** @type {Located | undefined} */
  #here;

  /**
   * @param {Layers} layers
   * @param {Place} base
   * @param {{title?: string, isReversed?: boolean}} order Kept up to date, so that the next table can take it over.
   */
  constructor(layers, base, order) {
    this.rows = layers.rows;
    this.order = order;
    this.columns = columnsOf(layers, base);
    this.#scroller.append(this.#more);
    this.#scroller.addEventListener("scroll", () => this.#countBelow());
    new ResizeObserver(() => this.#countBelow()).observe(this.#scroller);
    const count = this.rows.filter(([, ops]) => ops).length;
    const heading = html("h3", {}, plural(count, "layer"));
    this.element = html(
      "section",
      { id: "layers", "aria-label": "Layers" },
      heading,
      this.#scroller,
      this.#below,
      ...layers.notes.map((note) => html("p", { class: "note" }, note)),
    );
    // Until the reader chooses, what went wrong comes first, or else what is costly.
    const isPartial = layers.placed && this.rows.some(([, ops, accelerated]) => accelerated < ops);
    const usual = this.columns.find((each) => ["Time", "FLOP"].includes(each.title)) ?? this.columns[0];
    const chosen = this.columns.find((each) => each.title === order.title);
    for (const column of this.columns) {
      const sort = () => {
        const isSorted = header.getAttribute("aria-sort") !== "none";
        Object.assign(order, { title: column.title, isReversed: isSorted && !order.isReversed });
        this.#sortBy(column, !!order.isReversed);
      };
      const title = column === this.columns[0] ? "Sort in the model's order" : "Sort";
      const header = html("th", { scope: "col" }, button(column.title, sort, { title }));
      this.#head.append(header);
    }
    this.#sortBy(chosen ?? (isPartial ? this.columns[1] : usual), !!(chosen && order.isReversed));
  }

  /**
   * @param {LayerColumn} column
   * @param {boolean} isReversed
   */
  #sortBy(column, isReversed) {
    this.#sorted = this.rows.toSorted((a, b) => column.rank(a) - column.rank(b));
    if (isReversed) this.#sorted.reverse();
    const isFalling = ["Ops", "Kernels", "Time", "FLOP"].includes(column.title) !== isReversed;
    [...this.#head.children].forEach((header, at) =>
      header.setAttribute(
        "aria-sort",
        this.columns[at] !== column ? "none" : isFalling ? "descending" : "ascending",
      ),
    );
    this.#shown.clear();
    this.#body.replaceChildren();
    this.#showUpTo(ROWS_AT_ONCE);
    this.#scroller.scrollTop = 0;
  }

  /** @param {number} count */
  #showUpTo(count) {
    for (const layer of this.#sorted.slice(this.#shown.size, count)) {
      const cells = this.columns.map((column) => html("td", {}, ...column.content(layer)));
      this.#shown.set(layer, this.#body.appendChild(html("tr", {}, ...cells)));
    }
    const left = this.#sorted.length - this.#shown.size;
    this.#more.hidden = !left;
    this.#more.textContent = `and ${plural(left, "more layer")}`;
    this.#mark();
  }

  /** Says how many rows are out of sight, since many systems hide their scroll bars. */
  #countBelow() {
    const { scrollTop, clientHeight, scrollHeight } = this.#scroller;
    const seen = [...this.#shown.values()].filter(
      (row) => row.offsetTop + row.offsetHeight / 2 < scrollTop + clientHeight,
    );
    const count = this.#sorted.length - seen.length;
    this.#below.hidden = scrollHeight <= clientHeight;
    this.#below.style.visibility = count ? "" : "hidden";
    this.#below.textContent = `▾ ${plural(count, "row")} below`;
  }

  /** The selected layer, or else those in the open group. */
  #current() {
    if (!this.#here) return new Set();
    const { view, node, group, place } = this.#here;
    const { layers, fusedLayers } = view.structure;
    if (node === undefined && place.layer !== undefined) return new Set([place.layer]);
    if (!layers || (node === undefined && !group)) return new Set();
    if (node !== undefined) {
      const fused = (fusedLayers ?? []).filter(([, nodes]) => nodes.includes(node)).map(([name]) => name);
      return new Set([cell(layers, node) ?? cell(layers, view.heads[node]), ...fused]);
    }
    const { start, end } = view.groups[group];
    return new Set(layers.rows.slice(start, end).map((row) => layers.values[row]));
  }

  #mark() {
    const current = this.#current();
    for (const [[name], row] of this.#shown) row.setAttribute("aria-current", String(current.has(name)));
  }

  /**
   * Marks the rows of what the picture shows, and scrolls to the first.
   * @param {Located} here
   */
  follow(here) {
    this.#here = here;
    const current = this.#current();
    const first = this.#sorted.findIndex(([name]) => current.has(name));
    this.#showUpTo(first + 1);
    const row = this.#shown.get(this.#sorted[first]);
    if (!row) return;
    const top = row.offsetTop - this.#head.offsetHeight;
    const { scrollTop, clientHeight } = this.#scroller;
    if (top < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight)
      this.#scroller.scrollTop = top;
    // The panel can leave the report short. A reader who has scrolled it keeps their place.
    if (!this.element.parentElement?.scrollTop) row.scrollIntoView({ block: "nearest" });
  }
}
