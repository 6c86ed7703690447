/** Search by name, op or cluster. */

import { byId, html } from "./dom.js";
import { fragmentOf } from "./place.js";
import { cell } from "./view.js";
import { plural, printable } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { View } from "./view.js" */

const MAX_LISTED = 40;

/**
 * The nodes that match, in the view's order, and the best of them for the list.
 * @param {View} view
 * @param {string} query
 */
function search(view, query) {
  const source = query.replace(/[.+?^${}()|[\]\\]/g, "\\$&");
  // A single star is a glob. More could make the pattern take very long.
  const pattern = new RegExp(source.replaceAll("*", "\\*").replace("\\*", ".*"), "i");
  const { ops, clusters } = view.structure;
  const wanted = query.toLowerCase().replace(/^(cluster|ngtf)[ _]?/, "");
  const isCluster = clusters.values.map((id) => id?.toLowerCase().replace(/^cluster_/, "") === wanted);
  const isOp = ops.values.map((op) => pattern.test(op));
  /** @type {number[]} */
  const hits = [];
  /** @type {number[][]} */
  const [exact, heads, others] = [[], [], []];
  view.names.forEach((name, node) => {
    if (isOp[ops.rows[node]] || isCluster[clusters.rows[node]] || pattern.test(name)) {
      hits.push(node);
      const list = name === query ? exact : view.heads[node] === node ? heads : others;
      if (list.length < MAX_LISTED) list.push(node);
    }
  });
  return { hits, best: [...exact, ...heads, ...others].slice(0, MAX_LISTED) };
}

export class Finder {
  /** @type {number[]} */
  hits = [];
  input = /** @type {HTMLInputElement} */ (byId("search"));
  #list = byId("hits");
  #chosen = 0;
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
  }

  /** @param {Located} here */
  moveTo(here) {
    const isElsewhere = here.view !== this.#here?.view;
    this.#here = here;
    if (isElsewhere) this.#refresh();
  }

  #refresh() {
    if (!this.#here) return;
    const { view, base } = this.#here;
    const query = this.input.value.trim();
    const { hits, best } = query ? search(view, query) : { hits: [], best: [] };
    const rows = best.map((node) => {
      const note = [cell(view.structure.ops, node), view.clusterOf(node)?.title].filter(Boolean).join(", ");
      const href = fragmentOf({ ...base, node: view.names[node] });
      return html(
        "a",
        { href, role: "option", tabindex: -1 },
        printable(view.labels[node]),
        html("span", { class: "muted" }, printable(note)),
      );
    });
    const count = hits.length ? plural(hits.length, "node") : "No node in this pass matches";
    this.hits = hits;
    this.#list.replaceChildren(
      html("p", { class: "muted" }, count + (hits.length > best.length ? `; the first ${best.length}` : "")),
      ...rows,
    );
    this.#list.hidden = !query || document.activeElement !== this.input;
    this.#choose(0);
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
