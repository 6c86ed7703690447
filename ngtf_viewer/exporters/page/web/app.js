/** Shows the place that the URL names, and moves to other places. */

import { Camera } from "./camera.js";
import { COLOURINGS } from "./colouring.js";
import { byId } from "./dom.js";
import { draw } from "./draw.js";
import { loadErrors } from "./errors.js";
import { showFindings } from "./findings.js";
import { showLegend } from "./legend.js";
import { focusLevel, groupLevel } from "./level.js";
import { locate, placeAtStep, shortfall } from "./locate.js";
import { panelContent, showPanel } from "./panel.js";
import { compose } from "./picture.js";
import { fragmentOf, parsePlace } from "./place.js";
import { Finder } from "./search.js";
import { manifest } from "./store.js";
import { showBreadcrumbs, showMenus } from "./toolbar.js";
import { printable } from "./words.js";

/** @import { Card } from "./cards.js" */
/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */
/** @import { Item, Place } from "./types.js" */

/** @param {Place} place */
export function go(place) {
  location.hash = fragmentOf(place);
}

/** @param {string} text */
export function notify(text) {
  byId("notice").textContent = printable(text);
  byId("notice").hidden = !text;
}

/**
 * How many of some nodes, in rising order, an item holds.
 * @param {Item} item
 * @param {number[]} nodes
 */
function countIn({ start, end }, nodes) {
  const before = (/** @type {number} */ limit) => {
    let [low, high] = [0, nodes.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (nodes[middle] < limit) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return before(end) - before(start);
}

export class App {
  camera = new Camera(byId("canvas"));
  finder = new Finder(() => this.paint());
  /** @type {Located | undefined} */
  here;
  /** @type {Picture | undefined} */
  picture;
  // What the picture was laid out for. While that stays, so do the layout and the camera.
  #laidOutFor = "";
  /** @type {{name: string, step: number} | undefined} */
  #selected;
  /** @type {string | undefined} */
  #steppingTo;
  #turn = 0;
  // The pass that is on its way, so that quick steps add up.
  /** @type {number | undefined} */
  #wantedStep;

  /** @param {boolean} [afresh] Whether to lay the picture out again in any case. */
  async show(afresh) {
    const turn = ++this.#turn;
    const isStep = location.hash === this.#steppingTo;
    const here = await locate(location.hash ? parsePlace(location.hash) : manifest.start);
    const { view, node, place } = here;
    const radius = node !== undefined && Number(place.focus) >= 0 ? Number(place.focus) : undefined;
    const panel = node === undefined ? [] : await panelContent(here, node, go);
    const details = radius === undefined ? undefined : await view.loadDetails();
    const errors = await loadErrors();
    if (turn !== this.#turn) return;

    if (!isStep)
      this.#selected = place.node === undefined ? undefined : { name: place.node, step: here.step };
    showFindings(here);
    this.here = here;
    if (here.step === this.#wantedStep) this.#wantedStep = undefined;
    this.finder.moveTo(here);
    const { isModule, isOneFunction } = view.structure;
    const usual = errors.size ? "error" : isModule || isOneFunction ? "kernel" : "";
    const [colour, colouring] =
      COLOURINGS.find(([name, each]) => name === (place.colour ?? usual) && each.applies(view)) ??
      COLOURINGS[0];
    const hadPanel = !byId("panel").hidden;
    showPanel(panel);
    showMenus(here, colour);
    const key = [here.graph.id, here.step, colour, details ? `${node} ${radius}` : here.group].join();
    const isNew = afresh || key !== this.#laidOutFor || !this.picture;
    if (isNew || !this.picture) {
      const level = details
        ? focusLevel(view, details, node ?? 0, radius ?? 0)
        : groupLevel(view, here.group);
      this.picture = compose(view, level, colouring.make(view, errors), this.camera.screen);
      this.#laidOutFor = key;
    }
    showBreadcrumbs(here, radius, this.picture.scope, go);
    showLegend(this.picture.legend);
    if (isNew || (hadPanel !== panel.length > 0 && !this.camera.wasMoved))
      this.camera.fit(this.picture.layout, true);
    this.paint();
    const chosen = this.picture.cards.findIndex((card) => this.#isSelected(card));
    if (chosen >= 0) this.camera.reveal(this.picture.layout.boxes[chosen]);
    notify(shortfall(here));
  }

  /** @param {Card} card */
  #isSelected({ item }) {
    if (!this.here || item.isNeighbour) return false;
    const { node, members, view, group } = this.here;
    if (node !== undefined) return item.start <= node && node < item.end;
    return (
      (this.here.place.layer !== undefined || view.groups[group].cluster === null) &&
      countIn(item, members) > 0
    );
  }

  /** Draws the picture again, in the layout that it has. */
  paint() {
    if (!this.picture) return;
    const { cards, links, layout } = this.picture;
    const hadFocus = [...this.camera.layer.querySelectorAll(".box")].findIndex(
      (box) => box === document.activeElement,
    );
    const state = (/** @type {Card} */ card) => ({
      isSelected: this.#isSelected(card),
      hits: countIn(card.item, this.finder.hits),
    });
    const { root, boxes, paths } = draw(this.picture, state);
    const light = (/** @type {(box: number) => boolean} */ isLit) =>
      links.forEach((link, at) =>
        paths[at].classList.toggle("lit", isLit(link.source) || isLit(link.target)),
      );
    const lightSelected = () => light((box) => this.here?.node !== undefined && this.#isSelected(cards[box]));
    boxes.forEach((box, at) => {
      box.addEventListener("click", () => this.#open(cards[at].item));
      box.addEventListener(
        "keydown",
        (event) => ["Enter", " "].includes(event.key) && this.#open(cards[at].item),
      );
      box.addEventListener(
        "focus",
        () => box.matches(":focus-visible") && this.camera.reveal(layout.boxes[at]),
      );
      box.addEventListener("pointerenter", () => light((other) => other === at));
      box.addEventListener("pointerleave", lightSelected);
    });
    lightSelected();
    this.camera.layer.replaceChildren(root);
    if (hadFocus >= 0 && cards[hadFocus] && this.#isSelected(cards[hadFocus])) boxes[hadFocus].focus();
  }

  /** @param {Item} item */
  #open(item) {
    if (!this.here) return;
    const { base, view, place } = this.here;
    if (item.others) this.close();
    else if (item.group === undefined) go({ ...base, focus: place.focus, node: view.names[item.start] });
    else go({ ...base, group: String(item.group) });
  }

  /** Leaves the neighbourhood, the selection or the open group, whichever is innermost. */
  close() {
    if (!this.here) return;
    const { base, place, view, group } = this.here;
    if (place.focus) go({ ...base, node: place.node });
    else if (place.node !== undefined) go({ ...base, group: String(group) });
    else go({ ...base, group: String(Math.max(0, view.groups[group].parent)) });
  }

  /** @param {number} passes */
  stepBy(passes) {
    return this.stepTo((this.#wantedStep ?? this.here?.step ?? 0) + passes);
  }

  /** @param {number} step */
  async stepTo(step) {
    if (!this.here?.graph.views[step]) return;
    this.#wantedStep = step;
    const place = await placeAtStep(this.here, step, this.#selected);
    if (step !== this.#wantedStep) return;
    this.#steppingTo = new URL(fragmentOf(place), location.href).hash;
    go(place);
  }
}
