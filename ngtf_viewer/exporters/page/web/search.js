/** The search box and its list of hits. */

import { byId, html } from "./dom.js";
import { loadView } from "./locate.js";
import { matches, nodeNamed } from "./matches.js";
import { fragmentOf } from "./place.js";
import { manifest } from "./store.js";
import { cell } from "./view.js";
import { plural, printable } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { Tier } from "./matches.js" */
/** @import { Place } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {{view: View, base: Place, tiers: Tier[]}} Found */

// The list grows by this many rows whenever its end comes near.
const BATCH = 60;

/**
 * The matches in the nearest other pass that has the very name, or else in the nearest that has any.
 * Other graphs are searched only if this one has none.
 * @param {Located} here
 * @param {string} query
 * @param {() => boolean} isWanted
 * @returns {Promise<Found | undefined>}
 */
async function matchesElsewhere(here, query, isWanted) {
  for (const graph of new Set([here.graph, ...manifest.graphs])) {
    const from = graph === here.graph ? here.step : graph.mainView;
    /** @type {Found | undefined} */
    let found;
    for (const step of [...graph.views.keys()].sort((a, b) => Math.abs(a - from) - Math.abs(b - from))) {
      const view = await loadView(graph.views[step]);
      if (!isWanted()) return undefined;
      const hasName = nodeNamed(view, query) !== undefined;
      if (found && !hasName) continue;
      const pass = graph.views[step].name;
      const where = printable(graph === here.graph ? pass : `graph ${graph.id}, ${pass}`);
      const tiers = matches(view, query).map(({ title, nodes }) => ({
        title: `In ${where} · ${title}`,
        nodes,
      }));
      if (tiers.length)
        found = { view, base: { ...here.base, graph: here.base.graph && graph.id, pass }, tiers };
      if (hasName) break;
    }
    if (found) return found;
  }
  return undefined;
}

/** @param {Found} found */
function* rowsOf({ view, base, tiers }) {
  for (const { title, nodes } of tiers) {
    yield html("p", { class: "muted" }, `${title}: ${plural(nodes.length, "node")}`);
    for (const node of nodes) {
      const note = [cell(view.structure.ops, node), view.clusterOf(node)?.title].filter(Boolean).join(", ");
      yield html(
        "a",
        { href: fragmentOf({ ...base, node: view.names[node] }), role: "option", tabindex: -1 },
        html("span", {}, printable(view.labels[node])),
        html("span", { class: "muted" }, printable(note)),
      );
    }
  }
}

export class Finder {
  /** @type {number[]} The best matches, in rising order. The picture marks them. */
  hits = [];
  input = /** @type {HTMLInputElement} */ (byId("search"));
  #list = byId("hits");
  #chosen = 0;
  /** @type {Iterator<HTMLElement>} */
  #unlisted = [].values();
  /** @type {Located | undefined} */
  #here;

  /** @param {() => void} onHits */
  constructor(onHits) {
    this.input.addEventListener("input", () => {
      this.#refresh();
      onHits();
    });
    this.input.addEventListener("focus", () => this.#refresh());
    this.input.addEventListener("blur", () => (this.#list.hidden = true));
    this.input.addEventListener("keydown", (event) => this.#press(event));
    // Losing the focus would hide the list before the click lands.
    this.#list.addEventListener("mousedown", (event) => event.preventDefault());
    this.#list.addEventListener("click", () => this.input.blur());
    this.#list.addEventListener("scroll", () => {
      const { scrollTop, clientHeight, scrollHeight } = this.#list;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#listMore();
    });
  }

  /** @param {Located} here */
  moveTo(here) {
    const isElsewhere = here.view !== this.#here?.view;
    this.#here = here;
    if (isElsewhere) this.#refresh();
  }

  #refresh() {
    if (!this.#here) return;
    const query = this.input.value.trim();
    const tiers = query ? matches(this.#here.view, query) : [];
    this.hits = tiers[0]?.nodes.toSorted((a, b) => a - b) ?? [];
    const rows = (this.#unlisted = rowsOf({ ...this.#here, tiers }));
    this.#list.replaceChildren();
    this.#listMore();
    this.#list.hidden = !query || document.activeElement !== this.input;
    this.#list.scrollTop = 0;
    this.#choose(0);
    if (tiers.length || this.#list.hidden) return;
    this.#list.append(html("p", { class: "muted" }, "No node in this pass matches"));
    this.#lookElsewhere(this.#here, query, () => rows === this.#unlisted);
  }

  /**
   * @param {Located} here
   * @param {string} query
   * @param {() => boolean} isWanted Whether the query is still the latest.
   */
  async #lookElsewhere(here, query, isWanted) {
    const found = await matchesElsewhere(here, query, isWanted);
    if (!found || !isWanted()) return;
    this.#unlisted = rowsOf(found);
    this.#listMore();
    this.#choose(0);
  }

  #listMore() {
    for (let count = 0; count < BATCH; count++) {
      const row = this.#unlisted.next();
      if (!row.done) this.#list.append(row.value);
    }
  }

  /** @param {number} index */
  #choose(index) {
    const rows = this.#list.querySelectorAll("a");
    this.#chosen = Math.max(0, Math.min(index, rows.length - 1));
    rows.forEach((row, at) => row.setAttribute("aria-selected", String(at === this.#chosen)));
    rows[this.#chosen]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Enter") this.#list.querySelectorAll("a")[this.#chosen]?.click();
    else if (event.key === "ArrowDown") this.#choose(this.#chosen + 1);
    else if (event.key === "ArrowUp") this.#choose(this.#chosen - 1);
    else if (event.key === "Escape" && !this.input.value) this.input.blur();
    else return;
    event.preventDefault();
  }
}
