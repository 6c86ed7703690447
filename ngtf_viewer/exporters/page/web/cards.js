/** What each box says, and how large that makes it. */

import { BAR_HEIGHT, barOf, barWords } from "./bars.js";
import { badgeText } from "./changes.js";
import { valuesIn } from "./colouring.js";
import { FONT } from "./theme.js";
import { cell } from "./view.js";
import { duration, plural, printable, shorten, tally } from "./words.js";

/** @import { Bar } from "./bars.js" */
/** @import { Colouring } from "./colouring.js" */
/** @import { Group, Item, Key, Size } from "./types.js" */
/** @import { Part } from "./parts.js" */
/** @import { View } from "./view.js" */
/**
 * @typedef {object} Content
 * @property {Item} item
 * @property {string} name
 * @property {string} kind
 * @property {string[]} lines
 * @property {number} titleLines How many of those are the title.
 * @property {string} mark The line that says why it stands out, if it does.
 * @property {[number, string][]} pins The findings about it. They follow the lines.
 * @property {string[]} more The lines that a brief box leaves out.
 * @property {Key | undefined} paint
 * @property {[string, number][]} changes The count is 0 for a node's own change.
 * @property {Bar} bar
 * @property {string} trouble The mark or line that says that something went wrong in it, if anything did.
 * @property {boolean} isFused
 * @property {boolean} differs Whether it is unlike the repeated blocks beside it.
 */
/** @typedef {Content & Size} Card */
/** @typedef {{scope: string, cluster?: string, hidesChanges?: boolean, isBrief?: boolean}} Shared What holds for all boxes. */

export const TEXT = { title: 13, line: 12, leading: 14, padX: 7, padY: 4 };
// The room that a pin's number takes, both ways.
export const PIN = 18;
const MAX_LETTERS = 38;
const SHORT_LINE = 22;
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/**
 * @param {string} text
 * @param {boolean} [isTitle]
 */
export function textWidth(text, isTitle) {
  ruler.font = isTitle ? `600 ${TEXT.title}px ${FONT}` : `${TEXT.line}px ${FONT}`;
  return ruler.measureText(text).width;
}

/** @param {Group} group */
export function groupName(group) {
  return group.until ? `${group.title} to ${group.until}` : group.title;
}

/**
 * A group's size, in the same words as on its box.
 * @param {Group} group
 */
export function groupSize({ lines, parent, start, end }) {
  const stated = parent >= 0 && lines.find((line) => /^(in all )?[\d,]+ (node|instruction)/.test(line));
  return stated || plural(end - start, "node");
}

/**
 * Returns what all the boxes have in common, such as their scope, so that none repeats it.
 * @param {View} view
 * @param {Item[]} items
 * @returns {Shared}
 */
export function sharedBy(view, items) {
  const inside = items.filter((item) => !item.isNeighbour);
  if (inside.some((item) => item.part)) {
    const around = view.path(view.groupAround(inside[0].start, inside[inside.length - 1].start));
    const level = around.findLast((group) => inside.every((item) => item.group !== group));
    return { scope: view.scopes.get(level ?? 0) ?? "" };
  }
  const names = inside.flatMap(({ group, start }) =>
    group === undefined
      ? view.labels[start]
      : [view.groups[group].title, view.groups[group].until || []].flat(),
  );
  let scope = names.length > 1 ? names[0].slice(0, names[0].lastIndexOf("/") + 1) : "";
  while (!names.every((name) => name.startsWith(scope))) scope = scope.replace(/[^/]*\/$/, "");
  const around = inside.length
    ? view.path(view.groupAround(inside[0].start, inside[inside.length - 1].start))
    : [];
  // A layer's gradient ops have its name further on.
  const layer = around.map((group) => view.groupParts.get(group)).findLast(Boolean)?.name + "/";
  if (!scope && names.filter((name) => name.includes(layer)).length > names.length / 2) scope = layer;
  const isOpen = (/** @type {number} */ group) => inside.every((item) => item.group !== group);
  const cluster = around
    .filter(isOpen)
    .map((group) => view.groups[group])
    .find((group) => group.kind === "cluster");
  return { scope, cluster: items.some((item) => item.isNeighbour) ? cluster?.title : undefined };
}

/**
 * Removes a scope from a name. In the middle it leaves "…", or the rest would read as another scope.
 * @param {string} name
 * @param {string} scope
 */
function withoutScope(name, scope) {
  return name.startsWith(scope) ? name.slice(scope.length) : name.replace(`/${scope}`, "/…/");
}

/**
 * Breaks a long list of fused ops into two lines, so that it need not be cut.
 * @param {string} note
 */
function wrapped(note) {
  const end = note.length > MAX_LETTERS ? note.lastIndexOf(" + ", MAX_LETTERS - 2) : -1;
  return end < 0 ? [note] : [note.slice(0, end), note.slice(end + 1)];
}

/**
 * Breaks a sentence between its words. The panel has what does not fit in three lines.
 * @param {string} text
 */
function inLines(text) {
  const lines = text.match(new RegExp(`\\S.{0,${MAX_LETTERS - 2}}(?=\\s|$)|\\S+`, "g")) ?? [];
  return lines.length > 3 ? [...lines.slice(0, 2), `${lines[2]}…`] : lines;
}

/**
 * @param {View} view
 * @param {Item} item
 * @param {(name: string) => string} local
 */
function nodeLines(view, { start, end, isNeighbour }, local) {
  const [name, op] = [view.labels[start], cell(view.structure.ops, start)];
  const notes = cell(view.structure.notes, start);
  const [title, folded] = [local(name), end - start > 1 ? ` ${cell(view.structure.folded, start)}` : ""];
  // Most nodes are named after their op, so a long name can run on into the op's line.
  if (title.endsWith(`/${op}`) && title.length > SHORT_LINE && !isNeighbour) {
    return [title.slice(0, -op.length), op + folded, ...notes.flatMap(wrapped)];
  }
  const isTold =
    `/${name.replace(/ \(\w+\)$/, "")}`.endsWith(`/${op}`) ||
    notes.some((note) => note.startsWith("fused: ") && note.includes(op));
  return isNeighbour ? [title] : [title, ((isTold ? "" : op) + folded).trim(), ...notes.flatMap(wrapped)];
}

/**
 * A node's own change, and then the other kinds of change in what its box holds.
 * @param {View} view
 * @param {Item} item
 * @returns {[string, number][]}
 */
function changesIn(view, item) {
  const own = item.group === undefined ? cell(view.changes, item.start) : null;
  const all = tally(valuesIn(item, (node) => cell(view.changes, node)));
  return own ? [[own, 0], ...all.filter(([change]) => change !== own)] : all;
}

/**
 * A reason without the producer's own words, which follow a colon. The panel has those.
 * One word before the colon is a provider's name.
 * @param {string} reason
 */
function brief(reason) {
  const worded = reason.replace(/^(host: )?([A-Z]\w*): /, "$1refused by $2: ");
  return /^(host: )?[^:]*/.exec(worded)?.[0] ?? reason;
}

/**
 * @param {View} view
 * @param {Item} item
 * @param {Bar} bar
 */
function troubleIn(view, { start, end, group }, bar) {
  // Such a group's own lines say what went wrong.
  if (group !== undefined && view.groups[group].isTroubled) return "✕";
  const { failedNode } = view.structure;
  if (failedNode !== null && start <= failedNode && failedNode < end) return "✕ the run failed here";
  if (!bar.some(([placement]) => placement === "fell_back")) return "";
  return bar.length > 1 ? "✕ part of it fell back" : "✕ fell back to the host";
}

/**
 * @param {View} view
 * @param {Item} item
 * @param {Colouring} colouring
 * @param {Shared} shared
 * @returns {Card}
 */
export function makeCard(view, item, colouring, shared) {
  if (item.part) return partCard(view, item, item.part, colouring, shared);
  const local = (/** @type {string} */ name) => (item.isNeighbour ? name : withoutScope(name, shared.scope));
  const group = item.group === undefined ? undefined : view.groups[item.group];
  const paint = item.others ? undefined : colouring.paint(item);
  const name = group ? groupName(group) : view.labels[item.start];
  const time = group?.kind === "cluster" ? view.clusters.get(group.cluster ?? "")?.time : null;
  let lines = group
    ? [
        local(group.title),
        group.until && `to ${local(group.until)}`,
        ...(item.isNeighbour ? [] : group.lines),
      ]
    : nodeLines(view, item, local);
  if (paint?.text === lines[0]) lines[0] += time ? ` · ${duration(time)}` : "";
  else if (paint?.text && !paint.isTold && (paint.text !== shared.cluster || item.isNeighbour)) {
    const fitsBeside = !group && lines[1] && lines[1].length + paint.text.length < SHORT_LINE;
    if (fitsBeside) lines[1] += ` · ${paint.text}`;
    else if (view.structure.isTraced && !group) lines.push(...inLines(paint.text));
    else lines.push(paint.text.length > MAX_LETTERS ? brief(paint.text) : paint.text);
  }
  /** @type {string[]} */
  let more = [];
  const placed = item.isNeighbour || item.others ? [] : barOf(view, item);
  const bar = group ? placed : [];
  const trouble = item.others ? "" : shorten(troubleIn(view, item, placed), MAX_LETTERS);
  if (bar.length > 1) lines.push(...barWords(bar).split(bar.length > 2 ? ", " : "\n"));
  if (trouble === "✕") lines[0] = `✕ ${lines[0]}`;
  else lines.push(trouble);
  if (shared.isBrief) {
    // The title, and what the colour alone cannot say. The rest is in the tooltip.
    const reason = paint?.text.startsWith(`${view.structure.hostWord}: `) ? inLines(paint.text) : [];
    const isKept = (/** @type {string} */ line) =>
      line === trouble ||
      line.startsWith("host: ") ||
      reason.includes(line) ||
      (!colouring.isByCluster && line === paint?.text);
    more = lines.slice(1).filter((line) => line && !isKept(line));
    const isRunOn = !group && lines[0].endsWith("/");
    lines = [isRunOn ? local(name) : lines[0], ...lines.slice(1).filter(isKept)];
  }
  if (paint?.mark) lines.push(paint.mark);
  if (item.others) lines = [plural(item.others, item.isNeighbour ? "more neighbour" : "more counterpart")];
  lines = [...lines.filter(Boolean), ...item.markers].map((line) => shorten(line, MAX_LETTERS));
  return measured({
    item,
    name,
    kind: group ? group.kind : cell(view.structure.kinds, item.start),
    lines,
    titleLines: 1,
    mark: paint?.mark ?? "",
    pins: [],
    more,
    paint,
    changes: item.isNeighbour || shared.hidesChanges ? [] : changesIn(view, item),
    bar,
    trouble,
    isFused: !group && view.fused.has(item.start),
    differs: !!group?.differs && !item.isNeighbour,
  });
}

/**
 * A box of the model: its name, the figure that its colour stands for, and what is wrong with it.
 * @param {View} view
 * @param {Item} item
 * @param {Part} part
 * @param {Colouring} colouring
 * @param {Shared} shared
 */
function partCard(view, item, part, colouring, shared) {
  const group = item.group === undefined ? undefined : view.groups[item.group];
  const paint = part.isInput ? undefined : colouring.paint(item);
  const placed = barOf(view, item);
  const trouble = troubleIn(view, item, placed);
  const figure = paint && !paint.isTold && !colouring.isByCluster ? inLines(paint.text) : part.plain;
  const mark = paint?.mark ?? "";
  const lines = [...part.title, ...figure, ...part.notes, trouble, ...part.markers, ...item.markers, mark];
  return measured({
    item,
    name: part.name,
    kind: part.isInput ? "terminal" : group?.kind === "unneeded" ? group.kind : part.isMinor ? "minor" : "op",
    lines: lines.filter(Boolean).map(printable),
    titleLines: part.title.length,
    mark,
    pins: part.pins.map(([number, text]) => [number, printable(text)]),
    more: [],
    paint,
    changes: shared.hidesChanges ? [] : changesIn(view, item),
    bar: colouring.isByCluster && placed.length > 1 ? placed : [],
    trouble,
    isFused: !group && !!colouring.isByCluster && view.fused.has(item.start),
    differs: false,
  });
}

/**
 * @param {Content} content
 * @returns {Card}
 */
function measured(content) {
  const { lines, titleLines, mark, pins, bar } = content;
  const widths = [
    ...lines.map((line, at) => textWidth(line, at < titleLines || line === mark)),
    ...pins.map(([, text]) => PIN + textWidth(text, true)),
    // A layer's badge must end before the button on its corner.
    content.item.part ? textWidth(badgeText(content.changes)) : 0,
  ];
  return {
    ...content,
    width: Math.ceil(Math.max(60, ...widths)) + 2 * TEXT.padX,
    height:
      lines.length * TEXT.leading + pins.length * PIN + 2 * TEXT.padY + (bar.length ? BAR_HEIGHT + 3 : 0),
  };
}
