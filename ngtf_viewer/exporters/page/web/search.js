/** The search box and its list of hits. */

import { byId, html } from "./dom.js";
import { matches } from "./matches.js";
import { fragmentOf } from "./place.js";
import { cell } from "./view.js";
import { plural, printable } from "./words.js";

/** @import { Located } from "./locate.js" */

// The list grows by this many rows whenever its end comes near.
const BATCH = 60;

/**
 * @param {Located} here
 * @param {import("./matches.js").Tier[]} tiers
 */
function* rowsOf({ view, base }, tiers) {
  if (!tiers.length) yield html("p", { class: "muted" }, "No node in this pass matches");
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
    this.#unlisted = rowsOf(this.#here, tiers);
    this.#list.replaceChildren();
    this.#listMore();
    this.#list.hidden = !query || document.activeElement !== this.input;
    this.#list.scrollTop = 0;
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
