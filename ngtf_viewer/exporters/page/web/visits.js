/** Remembers how each entry of the browser's history was last seen, so that Back returns to the same view. */

/** @import { Pose } from "./camera.js" */
/** @import { Size } from "./types.js" */
/** @typedef {{pose: Pose, room: Size}} Sight The camera, and the room that the picture was laid out for. */

export class Visits {
  /** @type {Map<number, Sight | undefined>} */
  #sights = new Map();
  #current = NaN;

  /**
   * Records the entry that is being left, and returns the record of the one that is now open.
   * @param {Sight} [left]
   */
  arrive(left) {
    this.#sights.set(this.#current, left);
    if (!history.state) history.replaceState({ visit: Math.random() }, "");
    this.#current = history.state.visit;
    return this.#sights.get(this.#current);
  }
}
