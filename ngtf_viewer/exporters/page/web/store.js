/** The data inside the page, unpacked when first needed. */

import { byId } from "./dom.js";

/** @type {import("./types.js").Manifest} */
export const manifest = JSON.parse(byId("manifest").textContent ?? "");

const FIRST_DIGIT = "#".charCodeAt(0);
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
  const value = await new Response(
    new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip")),
  ).json();
  expandRows(value);
  return value;
}

/**
 * Turns the rows of each column that are written as one text into numbers.
 * @param {any} value
 */
function expandRows(value) {
  if (!value || typeof value !== "object" || Array.isArray(value)) return;
  const text = value.rows;
  if (typeof text !== "string") return Object.values(value).forEach(expandRows);
  value.rows = new Array(text.length);
  for (let row = 0; row < text.length; row++) value.rows[row] = text.charCodeAt(row) - FIRST_DIGIT;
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
