/** The report's lines as links and tables, in which each "and N more" opens. */

import { button, html } from "./dom.js";
import { chunk } from "./store.js";
import { printable } from "./words.js";

/** @import { Line } from "./types.js" */
/** @typedef {(line: Line) => string | undefined} Linker Gives the address of a line's place. */

/**
 * Puts a button in the place of what a text leaves out.
 * @param {string} text
 * @param {() => void} open
 */
function withButtons(text, open) {
  const parts = printable(text).split(/(and [\d,]+ more(?: [a-z]+(?: of op)?$)?|(?<=, )…(?!\/))/);
  if (parts.length === 1) parts.push("…");
  return parts.map((part, at) => (at % 2 ? button(part, open, { class: "more" }) : html("span", {}, part)));
}

/**
 * A line's text, whose first words lead to its place.
 * @param {Line} line
 * @param {string} text
 * @param {string | undefined} href
 * @param {Linker} linker
 */
function textElement(line, text, href, linker) {
  const element = html(line.style === "heading" ? "h3" : "p", {
    class: line.cells.length ? "detail" : line.style,
  });
  const openRest = async () => element.replaceWith(...lineElements(await chunk(line.rest ?? 0), linker));
  const fill = (/** @type {string} */ shown, /** @type {boolean} */ isCut) => {
    const [, lead = "", rest = shown] = (href && /^(.*?)((?:: |, with | \(| and \d).*)?$/s.exec(shown)) || [];
    const open = line.rest === null ? () => fill(line.longer ?? "", false) : openRest;
    const after = lead === shown ? "" : rest;
    element.replaceChildren(
      lead && html("a", { href }, printable(lead)),
      ...(isCut ? withButtons(after, open) : [html("span", {}, printable(after))]),
    );
  };
  fill(text, line.longer !== null || line.rest !== null);
  return element;
}

/**
 * @param {Line} line
 * @param {Linker} linker
 */
function rowElement(line, linker) {
  const [first, ...others] = line.cells.map(([, text]) => printable(text));
  const href = linker(line);
  const cells = [href ? html("a", { href }, first) : first, ...others];
  return html("tr", {}, ...cells.map((content) => html("td", {}, content)));
}

/**
 * Adds a line to a table: its cells as a row, and other text across all columns.
 * @param {HTMLElement} table
 * @param {Line} line
 * @param {Linker} linker
 */
function addToTable(table, line, linker) {
  const across = (/** @type {HTMLElement} */ content) =>
    html("tr", { class: "across" }, html("td", { colspan: table.querySelectorAll("th").length }, content));
  if (line.cells.length) {
    table.append(html("tbody", {}, rowElement(line, linker)));
    if (line.caption)
      table.lastElementChild?.append(across(textElement(line, line.caption, undefined, linker)));
  } else if (line.style === "note" && line.rest !== null) {
    const open = async () => {
      more.remove();
      for (const each of await chunk(line.rest ?? 0)) addToTable(table, each, linker);
    };
    const more = html("tbody", {}, across(button(line.text, open, { class: "more" })));
    table.append(more);
  } else table.lastElementChild?.append(across(textElement(line, line.text, linker(line), linker)));
}

/**
 * Lines with cells make a table, which lasts until the next heading or plain item.
 * @param {Line[]} lines
 * @param {Linker} linker
 */
export function lineElements(lines, linker) {
  /** @type {HTMLElement[]} */
  const elements = [];
  /** @type {HTMLElement | undefined} */
  let table;
  for (const line of lines) {
    if (line.cells.length && !table) {
      const titles = line.cells.map(([title]) => html("th", { scope: "col" }, title));
      elements.push((table = html("table", {}, html("thead", {}, html("tr", {}, ...titles)))));
    } else if (!line.cells.length && !["detail", "note"].includes(line.style)) table = undefined;
    if (table) addToTable(table, line, linker);
    else
      elements.push(
        textElement(line, line.text, line.style === "heading" ? undefined : linker(line), linker),
      );
  }
  return elements;
}
