/**
 * The second side, which mirrors the place and the selection of the first.
 * A click on it makes it the first: the two swap roles, but not places on the screen.
 */

import { Camera } from "./camera.js";
import { COLOURINGS } from "./colouring.js";
import { byId, html } from "./dom.js";
import { draw } from "./draw.js";
import { onToggle } from "./frames.js";
import { groupLevel } from "./level.js";
import { loadView } from "./locate.js";
import { counterpartsOf } from "./mirror.js";
import { levelAround, openGroups, withClusterFrames, withOpen } from "./opening.js";
import { compose } from "./picture.js";
import { manifest } from "./store.js";
import { ownGraphNote } from "./toolbar.js";
import { plural, shorten } from "./words.js";

/** @import { Errors } from "./errors.js" */
/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */
/** @import { GraphEntry, Item, Place, Size } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {{here: Located, step: number, view: View, group: number, open: Set<number>, nodes: number[]}} Mirrored */

// With counterparts in more groups than this, the groups stay closed and are marked themselves.
const MAX_OPENED = 4;
const CAPTION = 30;
const GUTTER = 10;
const MIN_HEIGHT = 200;

/**
 * The views that can stand beside one: any other pass, or a module beside a pass.
 * @param {GraphEntry} graph
 * @param {number} step
 */
function partners(graph, step) {
  const isPass = (/** @type {number} */ at) => at < graph.passCount;
  const isLinked = (/** @type {number} */ at) => isPass(at) || graph.modules.length > 0;
  return [...graph.views.keys()].filter(
    (at) => at !== step && isLinked(at) && isLinked(step) && (isPass(at) || isPass(step)),
  );
}

/**
 * What is shown beside a view at first: the compiled graph beside the user's, and the user's beside any other.
 * @param {Located} here
 */
function usualPartner({ graph, step, view }) {
  const kernels = graph.views.findIndex(({ name }) => name === graph.modules[0]?.[1]);
  const compiled = view.structure.isOneFunction ? [kernels, graph.finalView] : [graph.finalView, kernels];
  const allowed = partners(graph, step);
  return [...(step >= graph.passCount ? [graph.mainView] : []), 0, ...compiled, ...allowed].find((at) =>
    allowed.includes(at),
  );
}

/**
 * The place with the second side shown or hidden.
 * @param {Located} here
 * @returns {Place}
 */
export function withSideToggled(here) {
  const side = here.place.side ? undefined : here.graph.views[usualPartner(here) ?? -1]?.name;
  return { ...here.place, ...here.base, side };
}

export class Side {
  camera = new Camera(byId("other-canvas"));
  /** @type {Picture | undefined} */
  picture;
  /** @type {Mirrored | undefined} */
  #shown;
  #laidOutFor = "";
  #pairsFor = "";
  /** @type {Promise<Map<number, number[]>>} */
  #pairs = Promise.resolve(new Map());

  /** @param {(place: Place) => void} go */
  constructor(go) {
    this.go = go;
    onToggle(this.camera.canvas, (group) => {
      if (!this.#shown) return;
      const { view, open, here } = this.#shown;
      const text = withOpen(view, withOpen(view, here.place.open, open, true), [group], !open.has(group));
      this.#swap({ group: String(this.#shown.group), open: text });
    });
  }

  /**
   * Finds what the second side shows for a place, if there is one.
   * @param {Located} here
   * @returns {Promise<Mirrored | undefined>}
   */
  async find(here) {
    const { graph, place, node } = here;
    if (!place.side && !manifest.isDiff) return undefined;
    const step =
      partners(graph, here.step).find((at) => graph.views[at].name === place.side) ?? usualPartner(here);
    if (step === undefined) return undefined;
    const view = await loadView(graph.views[step]);
    const key = [graph.id, here.step, step].join();
    if (key !== this.#pairsFor) this.#pairs = counterpartsOf(graph, here, { step, view });
    this.#pairsFor = key;
    const pairs = await this.#pairs;
    const mirror = (/** @type {number[]} */ own) =>
      [...new Set(own.flatMap((each) => pairs.get(each) ?? []))].sort((a, b) => a - b);
    const nodes = mirror(node === undefined ? here.members : [node]);
    const { start, end } = here.view.groups[here.group];
    const inLevel = here.group ? [...pairs.keys()].filter((own) => start <= own && own < end) : [];
    const around = nodes.length ? nodes : mirror(inLevel.filter((own) => here.view.heads[own] === own));
    const open = openGroups(view, place.open);
    // A kernel is marked whole, among its neighbours.
    const holders = (/** @type {number} */ group) => {
      const path = view.path(group);
      const kernel = path.findIndex((each) => view.groups[each].kind === "kernel");
      return kernel < 0 ? path : path.slice(0, kernel);
    };
    const innermost = around.length ? view.groupAround(around[0], around[around.length - 1]) : 0;
    const group = levelAround(view, holders(innermost).at(-1) ?? 0, open);
    const closed = new Set(nodes.flatMap((each) => holders(view.parents[each]).filter((at) => at > group)));
    if (closed.size <= MAX_OPENED) for (const each of closed) open.add(each);
    return { here, step, view, group, open, nodes };
  }

  /**
   * Divides the stage. The first side must be measured after this.
   * @param {Located} here
   * @param {Mirrored | undefined} mirrored
   */
  arrange(here, mirrored) {
    this.#shown = mirrored;
    byId("sides").hidden = Boolean(manifest.isDiff) || usualPartner(here) === undefined;
    byId("sides").setAttribute("aria-pressed", String(Boolean(mirrored)));
    byId("stage").dataset.first = !mirrored ? "" : here.step < mirrored.step ? "earlier" : "later";
    byId("caption").hidden = byId("other").hidden = !mirrored;
    if (!mirrored) {
      this.camera.layer.replaceChildren();
      this.picture = undefined;
      return;
    }
    const { graph } = here;
    const { step, view, group, nodes } = mirrored;
    const name = (/** @type {number} */ at) => shorten(graph.views[at].name, 60) + ownGraphNote(graph, at);
    const option = (/** @type {number} */ at) =>
      html("option", { value: at, selected: at === step ? "" : undefined }, name(at));
    const choices = partners(graph, here.step);
    const menu = html("select", { "aria-label": "The other side" }, ...choices.map(option));
    menu.addEventListener("change", () => {
      const side = graph.views[Number(/** @type {HTMLSelectElement} */ (menu).value)].name;
      this.go({ ...here.place, ...here.base, side });
    });
    const notes = [
      here.node !== undefined && (nodes.length ? plural(nodes.length, "counterpart") : "no counterpart here"),
      group && `in ${shorten(view.groups[group].title, 40)}`,
    ];
    byId("caption").replaceChildren(html("b", {}, name(here.step)));
    byId("other-caption").replaceChildren(
      choices.length > 1 ? menu : html("b", {}, name(step)),
      html("span", { class: "muted" }, notes.filter(Boolean).join(" ")),
    );
  }

  /**
   * Returns one side's part of the stage's room.
   * @param {Size} room
   */
  share({ width, height }) {
    if (!this.#shown) return { width, height };
    const isStacked = byId("other").offsetWidth === byId("stage").offsetWidth;
    return isStacked
      ? { width, height: Math.max(MIN_HEIGHT, height / 2 - CAPTION) }
      : { width: width / 2 - GUTTER, height: height - CAPTION };
  }

  /**
   * @param {string} colour
   * @param {Errors} errors
   * @param {Size} room
   */
  show(colour, errors, room) {
    if (!this.#shown) return;
    const { here, step, view, group, open, nodes } = this.#shown;
    const [, colouring] =
      COLOURINGS.find(([name, each]) => name === colour && each.applies(view)) ?? COLOURINGS[0];
    const key = [here.graph.id, step, colour, here.step, room.width, room.height, group, ...open].join();
    const isNew = key !== this.#laidOutFor || !this.picture;
    if (isNew || !this.picture) {
      const level = groupLevel(view, group, open);
      const framed = step > here.step ? withClusterFrames(view, level) : level;
      const hidesChanges = !manifest.isDiff && here.step !== step - 1;
      this.picture = compose(view, framed, colouring.make(view, errors), room, hidesChanges);
      this.#laidOutFor = key;
    }
    const { cards, layout } = this.picture;
    const holds = (/** @type {Item} */ { start, end, isNeighbour }) =>
      !isNeighbour && nodes.some((node) => start <= node && node < end);
    const { root, boxes } = draw(this.picture, ({ item }) => ({ isSelected: holds(item), hits: 0 }));
    boxes.forEach((box, at) => {
      const pick = () => this.#pick(cards[at].item);
      box.addEventListener("click", pick);
      box.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && pick());
      box.addEventListener(
        "focus",
        () => box.matches(":focus-visible") && this.camera.reveal(layout.boxes[at]),
      );
    });
    this.camera.layer.replaceChildren(root);
    if (isNew) this.camera.fit(layout, true);
    const first = cards.findIndex(({ item }) => holds(item));
    if (first >= 0) this.camera.reveal(layout.boxes[first]);
  }

  /** @param {Item} item */
  #pick({ group, start }) {
    if (!this.#shown) return;
    const { view, open, here } = this.#shown;
    const target = group === undefined ? { node: view.names[start] } : { group: String(group) };
    this.#swap({ ...target, open: withOpen(view, here.place.open, open, true) });
  }

  /** @param {Place} place */
  #swap(place) {
    if (!this.#shown) return;
    const { here, step } = this.#shown;
    this.go({ ...here.base, pass: here.graph.views[step].name, side: here.base.pass, ...place });
  }
}
