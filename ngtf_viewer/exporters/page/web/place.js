/** Where the reader is. It lives in the URL's fragment, which makes links, back and forward work. */

/** @import { Place } from "./types.js" */

const KEYS = /** @type {const} */ ([
  "graph",
  "pass",
  "side",
  "tab",
  "by",
  "group",
  "open",
  "cluster",
  "layer",
  "focus",
  "colour",
  "node",
]);

/**
 * Parses a URL's fragment. Unlike URLSearchParams, this leaves a "+" or a stray "%" in a name as it is.
 * @param {string} fragment
 * @returns {Place}
 */
export function parsePlace(fragment) {
  /** @type {Place} */
  const place = {};
  for (const part of fragment.replace(/^#/, "").split(new RegExp(`&(?=(?:${KEYS.join("|")})=)`))) {
    const key = KEYS.find((each) => part.startsWith(`${each}=`));
    if (!key) continue;
    const text = part.slice(key.length + 1);
    try {
      place[key] = decodeURIComponent(text);
    } catch {
      place[key] = text;
    }
  }
  return place;
}

/** @param {Place} place */
export function fragmentOf(place) {
  const encode = (/** @type {string} */ text) =>
    encodeURIComponent(text.toWellFormed()).replaceAll("%2F", "/");
  return `#${KEYS.flatMap((key) => (place[key] === undefined ? [] : `${key}=${encode(place[key])}`)).join("&")}`;
}
