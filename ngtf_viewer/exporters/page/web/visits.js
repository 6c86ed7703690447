/** Remembers how each entry of the browser's history was last seen, so that Back returns to the same view. */

/** @import { Pose } from "./camera.js" */
/** @import { Place, Size } from "./types.js" */
/** @typedef {{pose: Pose, room: Size}} Sight The camera, and the room that the picture was laid out for. */

/**
 * Adds to what the current entry of the history holds.
 * @param {{visit?: number, origin?: Place}} facts `origin` is where the steps that led here began.
 */
export function remember(facts) {
  history.replaceState({ ...history.state, ...facts }, "");
}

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
    if (!history.state?.visit) remember({ visit: Math.random() });
    this.#current = history.state.visit;
    return this.#sights.get(this.#current);
  }
}
