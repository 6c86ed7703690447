/** The data inside the page, unpacked when first needed. */

import { byId } from "./dom.js";

/** @type {import("./types.js").Manifest} */
export const manifest = JSON.parse(byId("manifest").textContent ?? "");

/** @type {Map<number, Promise<any>>} */
const chunks = new Map();

const wholePage = new Promise((done) => addEventListener("DOMContentLoaded", done));

/** @param {number} number */
async function unpack(number) {
  // The first picture is drawn while the browser still reads the data that it does not need.
  if (document.readyState === "loading" && !manifest.firstChunks.includes(number)) await wholePage;
  const packed = atob(byId(`chunk${number}`).textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * @param {number} number
 * @returns {Promise<any>}
 */
export function chunk(number) {
  const unpacked = chunks.get(number) ?? unpack(number);
  chunks.set(number, unpacked);
  return unpacked;
}
