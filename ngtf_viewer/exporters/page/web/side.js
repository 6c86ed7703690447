/**
 * The second side, which mirrors the place and the selection of the first.
 * A click on it makes it the first: the two swap roles, but not places on the screen.
 */

import { entryFor } from "./arrangement.js";
import { Camera } from "./camera.js";
import { chosenColouring } from "./colouring.js";
import { byId, html } from "./dom.js";
import { draw } from "./draw.js";
import { onToggle } from "./frames.js";
import { countIn, groupLevel } from "./level.js";
import { loadView } from "./locate.js";
import { counterpartsOf, modulesOfSelection, selectionOf } from "./mirror.js";
import { counterpartItems, mirrorPicture } from "./mirror_level.js";
import { openGroups, withClusterFrames, withOpen } from "./opening.js";
import { compose } from "./picture.js";
import { fragmentOf } from "./place.js";
import { manifest } from "./store.js";
import { ownGraphNote } from "./toolbar.js";
import { plural, shorten } from "./words.js";

/** @import { Errors } from "./errors.js" */
/** @import { Located } from "./locate.js" */
/** @import { MirrorPicture } from "./mirror_level.js" */
/** @import { Details, GraphEntry, Item, Place, Size } from "./types.js" */
/** @import { View } from "./view.js" */
/**
 * @typedef {object} Mirrored
 * @property {Located} here
 * @property {number} step
 * @property {View} view
 * @property {Item[]} items The boxes to show among their neighbours. Without any, the overview is shown.
 * @property {Details} [details]
 * @property {boolean} isMarked Whether those boxes are the selection's counterparts.
 * @property {string} note
 * @property {number[]} modules The views of the modules that have counterparts, if this is a module's.
 */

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
  const first = step >= graph.passCount ? [graph.mainView] : step === graph.mainView ? compiled : [];
  return [...first, 0, ...compiled, ...allowed].find((at) => allowed.includes(at));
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

/**
 * The boxes that stand for a selection in another view. Without counterparts, those of its neighbours show where it was.
 * @param {Located} here
 * @param {import("./mirror.js").Shown} there
 */
async function reflection(here, there) {
  const { nodes, isOfKernel } = await counterpartsOf(here, there);
  const items = counterpartItems(there.view, nodes);
  if (items.length) {
    const note = plural(items.length, "counterpart") + (isOfKernel ? " of its kernel" : "");
    return { items, isMarked: true, note };
  }
  const selection = selectionOf(here);
  if (!selection.length) return { items, isMarked: false, note: "" };
  const { view } = here;
  const details = await view.loadDetails();
  const near = selection.flatMap((node) => [
    ...view.inputs(details, node).map(({ source }) => source),
    ...view.consumers(details, node),
  ]);
  const around = counterpartItems(there.view, (await counterpartsOf(here, there, near)).nodes);
  const note = around.length ? "no counterpart; these are its neighbours'" : "no counterpart here";
  return { items: around, isMarked: false, note };
}

export class Side {
  camera = new Camera(byId("other-canvas"));
  /** @type {MirrorPicture | undefined} */
  picture;
  /** @type {Mirrored | undefined} */
  #shown;
  #laidOutFor = "";

  /** @param {(place: Place) => void} go */
  constructor(go) {
    this.go = go;
    onToggle(this.camera.canvas, (group) => {
      if (!this.#shown) return;
      const { view, here, items } = this.#shown;
      const { open } = here.place;
      const text = withOpen(view, open, [group], items.length > 0 || !openGroups(view, open).has(group));
      this.#swap({ group: String(view.groups[group].parent), open: text });
    });
  }

  /**
   * Finds what the second side shows for a place, if there is one.
   * @param {Located} here
   * @returns {Promise<Mirrored | undefined>}
   */
  async find(here) {
    const { graph, place } = here;
    if (!place.side && !manifest.isDiff) return undefined;
    const asked =
      partners(graph, here.step).find((at) => graph.views[at].name === place.side) ?? usualPartner(here);
    if (asked === undefined) return undefined;
    const modules = asked < graph.passCount ? [] : await modulesOfSelection(here, asked);
    const step = modules.includes(asked) ? asked : (modules[0] ?? asked);
    const view = await loadView(entryFor(graph.views[step], place));
    const found = await reflection(here, { step, view });
    const details = found.items.length ? await view.loadDetails() : undefined;
    return { here, step, view, details, modules, ...found };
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
    const { step, modules } = mirrored;
    const name = (/** @type {number} */ at) => shorten(graph.views[at].name, 60) + ownGraphNote(graph, at);
    const option = (/** @type {number} */ at) =>
      html("option", { value: at, selected: at === step ? "" : undefined }, name(at));
    const choices = partners(graph, here.step);
    const menu = html("select", { "aria-label": "The other side" }, ...choices.map(option));
    const beside = (/** @type {number} */ at) => ({
      ...here.place,
      ...here.base,
      side: graph.views[at].name,
    });
    menu.addEventListener("change", async () => {
      const at = Number(/** @type {HTMLSelectElement} */ (menu).value);
      const own = at < graph.passCount ? [] : await modulesOfSelection(here, at);
      // A selection that lies in another module would lead straight back there.
      this.go(own.length && !own.includes(at) ? { ...here.base, side: graph.views[at].name } : beside(at));
    });
    const next = modules[(modules.indexOf(step) + 1) % modules.length];
    const more = plural(modules.length - 1, "more module");
    byId("caption").replaceChildren(html("b", {}, name(here.step)));
    byId("other-caption").replaceChildren(
      choices.length > 1 ? menu : html("b", {}, name(step)),
      html("span", { id: "other-note", class: "muted" }),
      modules.length > 1 ? html("a", { href: fragmentOf(beside(next)) }, more) : "",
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
   * @param {Errors} errors
   * @param {Size} room
   */
  show(errors, room) {
    if (!this.#shown) return;
    const { here, step, view, items, details, isMarked, note } = this.#shown;
    // Kinds of kernel tell counterparts apart. The overview of a model keeps its own colours.
    const isUsual = manifest.isDiff || (!details && view.structure.model);
    const [colour, colouring] = chosenColouring(
      view,
      here.place.colour ?? (isUsual ? undefined : "kernel"),
      errors,
    );
    const starts = items.map(({ start }) => start);
    const { open, by } = here.base;
    const key = [here.graph.id, step, by, colour, here.step, room.width, room.height, open, starts].join();
    if (key !== this.#laidOutFor || !this.picture) {
      const hidesChanges = !manifest.isDiff && here.step !== step - 1;
      const paints = colouring.make(view, errors);
      if (details) this.picture = mirrorPicture(view, details, items, paints, room, hidesChanges);
      else {
        const level = groupLevel(view, 0, openGroups(view, open));
        const framed = withClusterFrames(view, level, step > here.step, open);
        this.picture = compose(view, framed, paints, room, hidesChanges);
      }
      this.#laidOutFor = key;
      this.camera.wasMoved = false;
    }
    const { cards, layout, scope, leftOut } = this.picture;
    const words = [
      note,
      scope && `names leave out ${shorten(scope, 48)}`,
      leftOut && `${plural(leftOut, "neighbour")} not shown`,
    ]
      .filter(Boolean)
      .join(" · ");
    byId("other-note").textContent = byId("other-note").title = words;
    const { root, boxes } = draw(this.picture, ({ item }) => {
      const isSelected = isMarked && !item.isNeighbour;
      const held = isSelected && item.group !== undefined ? countIn(item, starts) : 0;
      return { isSelected, hits: held > 1 ? held : 0 };
    });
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
  }

  /** @returns {import("./save.js").Sheet | undefined} */
  get sheet() {
    if (!this.#shown || !this.picture) return undefined;
    const { picture, camera } = this;
    return { picture, camera, step: this.#shown.step, note: byId("other-note").title };
  }

  /** Fits the picture, unless the reader has moved it. The legend must have taken its room by then. */
  fit() {
    if (this.picture && !this.camera.wasMoved)
      this.camera.fit(this.picture.layout, !this.#shown?.items.length);
  }

  /** @param {Item} item */
  #pick({ group, start }) {
    if (!this.#shown) return;
    this.#swap(group === undefined ? { node: this.#shown.view.names[start] } : { group: String(group) });
  }

  /** @param {Place} place */
  #swap(place) {
    if (!this.#shown) return;
    const { here, step } = this.#shown;
    this.go({ ...here.base, pass: here.graph.views[step].name, side: here.base.pass, ...place });
  }
}
