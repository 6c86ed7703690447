/** Makes elements. Strings only ever become text nodes, so a name cannot turn into markup. */

/** @typedef {Record<string, string | number | undefined>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

const WRAPPING_TAGS = ["a", "p", "td", "dt", "dd", "h2", "h3", "span"];
const LONG_WORD = /(\S{18,})/;
// After a separator, and between the words of a name in camel case.
const BREAKS = /(?<=[^\s/_][/_])(?=\S)|(?<=[a-z]{3})(?=[A-Z][a-z])/;

/**
 * Lets a long name wrap between its parts, and not in the middle of a word.
 * @param {Child} child
 * @returns {Child[]}
 */
function withBreaks(child) {
  if (typeof child !== "string" || !LONG_WORD.test(child)) return [child];
  const pieces = (/** @type {string} */ word) =>
    word.split(BREAKS).flatMap((piece, at) => (at ? [document.createElement("wbr"), piece] : [piece]));
  return child.split(LONG_WORD).flatMap((part, at) => (at % 2 ? pieces(part) : [part]));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const parts = WRAPPING_TAGS.includes(tag) ? children.flatMap(withBreaks) : children;
  return filled(document.createElement(tag), attributes, parts);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Attributes} [attributes]
 */
export function button(text, action, attributes = {}) {
  const made = html("button", attributes, text);
  made.addEventListener("click", action);
  return made;
}
