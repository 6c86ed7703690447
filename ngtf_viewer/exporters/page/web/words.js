/** Numbers and names as text. */

/**
 * A whole number with commas. `toLocaleString` would delay the first picture by loading its tables.
 * @param {number} count
 */
export function grouped(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Cuts the middle, since both ends of a scoped name tell it from its neighbours.
 * @param {string} text
 * @param {number} width
 */
export function shorten(text, width) {
  const letters = [...printable(text)];
  if (letters.length <= width) return letters.join("");
  const head = Math.floor((width - 1) / 3);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - width).join("")}`;
}

/**
 * Spells out what would reorder text, or make a saved SVG invalid.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu, (letter) => {
    const code = letter.charCodeAt(0).toString(16);
    return letter === "\n" ? "\\n" : code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** @param {number} microseconds */
export function duration(microseconds) {
  if (microseconds < 1000) return `${microseconds.toFixed(0)} µs`;
  return microseconds < 1e6
    ? `${(microseconds / 1e3).toFixed(1)} ms`
    : `${(microseconds / 1e6).toFixed(2)} s`;
}

/**
 * The distinct values with their numbers, commonest first.
 * @template T
 * @param {Iterable<T>} values
 * @returns {[T, number][]}
 */
export function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
