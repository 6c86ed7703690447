/** Shows the place that the URL names, and moves to other places. */

import { Camera } from "./camera.js";
import { chosenColouring } from "./colouring.js";
import { byId } from "./dom.js";
import { draw } from "./draw.js";
import { loadErrors } from "./errors.js";
import { showFindings } from "./findings.js";
import { focusBox } from "./focus.js";
import { onToggle, revealGroup } from "./frames.js";
import { layerPanel } from "./layer_panel.js";
import { showLegend } from "./legend.js";
import { countIn, focusLevel, groupLevel } from "./level.js";
import { locate, shortfall } from "./locate.js";
import { openGroups, withClusterFrames, withOpen } from "./opening.js";
import { panelContent, showPanel } from "./panel.js";
import { compose } from "./picture.js";
import { fragmentOf, parsePlace } from "./place.js";
import { roomIn } from "./room.js";
import { Finder } from "./search.js";
import { Side } from "./side.js";
import { placeAtStep } from "./stepping.js";
import { manifest } from "./store.js";
import { showBreadcrumbs, showMenus } from "./toolbar.js";
import { remember, Visits } from "./visits.js";
import { printable } from "./words.js";

/** @import { Card } from "./cards.js" */
/** @import { Located } from "./locate.js" */
/** @import { Picture } from "./picture.js" */
/** @import { Item, Place } from "./types.js" */

/** @param {Place} place */
export function go(place) {
  const before = location.href;
  location.hash = fragmentOf(place);
  if (location.href !== before) return;
  remember({ origin: undefined });
  dispatchEvent(new Event("hashchange"));
}

function currentPlace() {
  return location.hash ? parsePlace(location.hash) : manifest.start;
}

/** @param {string} text */
export function notify(text) {
  byId("notice").textContent = printable(text);
  byId("notice").hidden = !text;
}

export class App {
  camera = new Camera(byId("canvas"));
  side = new Side(go);
  finder = new Finder(() => this.paint());
  /** @type {Located | undefined} */
  here;
  /** @type {Picture | undefined} */
  picture;
  // What the picture was laid out for. While that stays, so do the layout and the camera.
  #laidOutFor = "";
  #turn = 0;
  /** @type {SVGElement[]} */
  #boxes = [];
  #visits = new Visits();
  #room = { width: 0, height: 0 };
  #shownOfMore = 0;
  // The pass that is on its way, so that quick steps add up.
  /** @type {number | undefined} */
  #wantedStep;

  constructor() {
    onToggle(this.camera.canvas, (group) => this.#toggle(group));
    this.camera.canvas.addEventListener("moved", () => {
      const unseen = this.picture?.layout.boxes.filter((box) => !this.camera.shows(box)).length;
      byId("out-of-sight").hidden = !unseen;
      byId("out-of-sight").textContent = `${unseen} out of sight: show all`;
    });
  }

  /** @param {boolean} [afresh] Whether the room changed. The picture adapts unless the reader has moved it. */
  async show(afresh) {
    const turn = ++this.#turn;
    const here = await locate(currentPlace());
    const { view, node, place } = here;
    const radius = node !== undefined && Number(place.focus) >= 0 ? Number(place.focus) : undefined;
    const panel = node === undefined ? layerPanel(here) : await panelContent(here, node, go);
    const details = radius === undefined ? undefined : await view.loadDetails();
    const errors = await loadErrors();
    const mirrored = await this.side.find(here);
    if (turn !== this.#turn) return;

    showFindings(here);
    const before = this.here;
    this.here = here;
    if (here.step === this.#wantedStep) this.#wantedStep = undefined;
    this.finder.moveTo(here);
    const [colour, colouring] = chosenColouring(view, place.colour, errors);
    showPanel(panel);
    showMenus(here, colour);
    this.side.arrange(here, mirrored);
    const open = openGroups(view, place.open);
    const isCompiledSide = !!mirrored && mirrored.step < here.step;
    const hidesChanges = !!mirrored && !manifest.isDiff && mirrored.step !== here.step - 1;
    const key = [
      here.graph.id,
      here.step,
      here.base.by,
      colour,
      details ? `${node} ${radius}` : here.group,
      isCompiledSide,
      !mirrored,
      hidesChanges,
      place.open,
    ].join();
    const { wasMoved, pose } = this.camera;
    const sight = this.#visits.arrive(wasMoved ? { pose, room: this.#room } : undefined);
    const room = sight?.room ?? this.side.share(roomIn(here.group > 0 || !!details));
    const isResized = (sight || !wasMoved) && JSON.stringify(room) !== JSON.stringify(this.#room);
    const isNew = isResized || key !== this.#laidOutFor;
    if (isNew || !this.picture) {
      const level = details
        ? focusLevel(view, details, node ?? 0, radius ?? 0)
        : groupLevel(view, here.group, open);
      this.picture = compose(
        view,
        withClusterFrames(view, level, isCompiledSide, place.open),
        colouring.make(view, errors),
        room,
        hidesChanges,
      );
      this.#room = room;
      this.#shownOfMore = level.isCut ? level.items.length : 0;
      this.#laidOutFor = key;
    }
    showBreadcrumbs(here, radius, { scope: this.picture.scope, shownOfMore: this.#shownOfMore }, go);
    this.side.show(errors, room);
    showLegend(this.legend);
    this.side.fit();
    if (sight) this.camera.pose = sight.pose;
    else if (isNew || (afresh && !wasMoved)) this.camera.fit(this.picture.layout, true);
    this.paint();
    const chosen = this.picture.cards.findIndex((card) => this.#isSelected(card));
    const isSamePlace = fragmentOf(place) === fragmentOf(before?.place ?? {});
    if (chosen >= 0) this.camera.reveal(this.picture.layout.boxes[chosen]);
    const wasOpen = openGroups(view, before?.place.open);
    const toggled = [...open, ...wasOpen].find((group) => open.has(group) !== wasOpen.has(group));
    if (!afresh && (chosen >= 0 || (before && !isSamePlace))) this.#moveFocus(chosen, before, toggled);
    if (toggled !== undefined && chosen < 0 && !sight) revealGroup(this.picture, toggled, this.camera);
    // Back and a resize leave the camera where the reader put it, even if the focused box is out of sight.
    if (sight && (afresh || !isSamePlace)) this.camera.pose = sight.pose;
    notify(shortfall(here));
  }

  /** The legend's entries for both sides, without duplicates. */
  get legend() {
    const keys = [this.picture, this.side.picture].flatMap((picture) => picture?.legend ?? []);
    return keys.filter((key, at) => keys.findIndex(({ text }) => text === key.text) === at);
  }

  /**
   * Focuses the selected box, or else the group that was just left, opened or closed, or else the first.
   * @param {number} chosen
   * @param {Located} [before]
   * @param {number} [toggled]
   */
  #moveFocus(chosen, before, toggled) {
    const left =
      before?.view === this.here?.view &&
      before &&
      (before.node ?? before.view.groups[toggled ?? before.group].start);
    const holdsLeft = (/** @type {Card} */ { item }) =>
      typeof left === "number" && !item.isNeighbour && item.start <= left && left < item.end;
    const box = chosen >= 0 ? chosen : Math.max(0, this.picture?.cards.findIndex(holdsLeft) ?? 0);
    focusBox(this.#boxes[box]);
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
      box.addEventListener("keydown", ({ key }) => key === "o" && this.#toggleAt(cards[at].item));
      box.addEventListener(
        "focus",
        () => box.matches(":focus-visible") && this.camera.reveal(layout.boxes[at]),
      );
      box.addEventListener("pointerenter", () => light((other) => other === at));
      box.addEventListener("pointerleave", lightSelected);
    });
    lightSelected();
    this.camera.layer.replaceChildren(root);
    this.#boxes = boxes;
    if (hadFocus >= 0 && cards[hadFocus] && this.#isSelected(cards[hadFocus])) boxes[hadFocus].focus();
  }

  /** @param {Item} item */
  #open(item) {
    if (!this.here) return;
    const { base, view, place } = this.here;
    if (item.others) this.close();
    else if (item.linked !== undefined) go({ ...base, node: view.names[item.linked] });
    else if (item.group === undefined) go({ ...base, focus: place.focus, node: view.names[item.start] });
    else go({ ...base, group: String(item.group) });
  }

  /**
   * Opens a group in place, or closes its frame. The selection stays if it is still in sight.
   * @param {number} group
   */
  #toggle(group) {
    if (!this.here) return;
    const { base, view, place, node } = this.here;
    const isOpen = openGroups(view, place.open).has(group);
    const { start, end } = view.groups[group];
    const isHidden = node !== undefined && start <= node && node < end;
    const open = withOpen(view, place.open, [group], !isOpen);
    go({ ...base, open, group: String(this.here.group), node: isHidden ? undefined : place.node });
  }

  /**
   * Opens a group's box in place. For any other box, closes the frame around it.
   * @param {Item} item
   */
  #toggleAt({ group, start, isNeighbour }) {
    if (!this.here || isNeighbour || this.here.place.focus) return;
    const own = group ?? this.here.view.parents[start];
    if (own !== this.here.group) this.#toggle(own);
  }

  /** Leaves the neighbourhood, the selection or the open group, whichever is innermost. */
  close() {
    if (!this.here) return;
    const { base, place, view, group } = this.here;
    if (place.focus) go({ ...base, node: place.node });
    else if (place.node !== undefined) go({ ...base, group: String(group) });
    else if (!group && place.open) go({ ...base, open: undefined });
    else go({ ...base, group: String(Math.max(0, view.groups[group].parent)) });
  }

  /** @param {number} passes */
  stepBy(passes) {
    return this.stepTo((this.#wantedStep ?? this.here?.step ?? 0) + passes);
  }

  /**
   * Goes to another pass. It starts from the place that the reader chose, so a pass without that does not
   * lose it.
   * @param {number} step
   */
  async stepTo(step) {
    if (!this.here?.graph.views[step]) return;
    this.#wantedStep = step;
    /** @type {Place} */
    const origin = history.state?.origin ?? currentPlace();
    const place = await placeAtStep(await locate(origin), step);
    if (step !== this.#wantedStep) return;
    go(place);
    remember({ origin });
  }
}
