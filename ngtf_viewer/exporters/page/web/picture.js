/** A level made ready to draw: its cards, the links that remain, their layout and a legend. */

import { barKeys } from "./bars.js";
import { makeCard, sharedBy } from "./cards.js";
import { CHANGE_HUES } from "./changes.js";
import { titleWidth } from "./frames.js";
import { layout, READABLE } from "./layout.js";
import { moreWords } from "./level.js";
import { nestedLayout } from "./nesting.js";
import { orderHints } from "./parts.js";
import { untangle } from "./ranking.js";
import { manifest } from "./store.js";
import { theme } from "./theme.js";
import { shorten } from "./words.js";

/** @import { Card } from "./cards.js" */
/** @import { Colouring } from "./colouring.js" */
/** @import { Frame, Key, Layout, Level, Link, Size } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {{cards: Card[], links: Link[], frames: (Frame & {hue?: string})[], layout: Layout, scope: string, legend: Key[]}} Picture */

const MARKER_LINE = 30;
// A picture must fit this much better to be worth the edges that it leaves out.
const MIN_GAIN = 1.3;
// In less room, a reader expects to pan, and is better served by boxes that say all.
const MIN_WIDTH_FOR_BRIEF = 800;
// In a diff, the colours show where to zoom in, so a change must not be out of sight.
const LEAST_SCALE_IN_DIFF = 0.3;
// The first picture is worth seeing whole, with labels down to 8 px.
const LEAST_SCALE_OF_MODEL = 2 / 3;

/**
 * @param {View} view
 * @param {Level} level
 * @param {Colouring} colouring
 * @param {Size} screen
 * @param {boolean} hidesChanges Badges compare with the pass before, and would mislead beside another one.
 * @returns {Picture}
 */
export function compose(view, level, colouring, screen, hidesChanges) {
  const shared = { ...sharedBy(view, level.items), hidesChanges };
  colouring.scaleTo?.(level.items.filter((item) => !item.isNeighbour));
  if (!level.frames?.length && level.items.every((item) => item.part || item.isNeighbour))
    return ofLayers(view, level, colouring, screen, shared);
  const scale = (/** @type {Picture} */ { layout }) =>
    Math.min(screen.width / layout.width, screen.height / layout.height);
  const usual = arranged(view, level, colouring, screen, shared, false);
  if (scale(usual) >= READABLE || level.frames?.length) return usual;
  // Long edges, such as those of each layer to the optimiser, can keep a picture from wrapping into columns.
  const strict = arranged(view, level, colouring, screen, shared, true);
  if (scale(strict) < READABLE && screen.width >= MIN_WIDTH_FOR_BRIEF) {
    for (const isStrict of [false, true]) {
      const brief = arranged(view, level, colouring, screen, { ...shared, isBrief: true }, isStrict);
      if (scale(brief) >= READABLE) return brief;
    }
  }
  return scale(strict) >= Math.min(READABLE, MIN_GAIN * scale(usual)) ? strict : usual;
}

/**
 * Lays out a level of the model, which needs no pruning: it has few boxes and untangled links.
 * @param {View} view
 * @param {Level} level
 * @param {Colouring} colouring
 * @param {Size} screen
 * @param {import("./cards.js").Shared} shared
 * @returns {Picture}
 */
function ofLayers(view, { items, links }, colouring, screen, shared) {
  const cards = items.map((item) => makeCard(view, item, colouring, shared));
  const placed = layout(cards, links, screen, undefined, orderHints(items, links));
  const note = view.structure.model?.hasGradients
    ? [{ glyph: "↓", text: "backward work counts in its layer" }]
    : [];
  const leastScale = items.some((item) => item.isNeighbour) ? READABLE : LEAST_SCALE_OF_MODEL;
  return {
    cards,
    links,
    frames: [],
    layout: { ...placed, leastScale: manifest.isDiff ? LEAST_SCALE_IN_DIFF : leastScale },
    scope: shared.scope,
    legend: [...legendOf(cards, links, colouring), ...note],
  };
}

/**
 * @param {View} view
 * @param {Level} level
 * @param {Colouring} colouring
 * @param {Size} screen
 * @param {import("./cards.js").Shared} shared
 * @param {boolean} isStrict Whether to set more edges aside.
 * @returns {Picture}
 */
export function arranged(view, level, colouring, screen, shared, isStrict) {
  const plain = level.items.map((item) => makeCard(view, item, colouring, shared));
  const links = untangle(
    plain,
    level.links.filter((link) => link.source !== link.target),
    isStrict,
  );
  const drawn = new Set(links);
  const aside = level.links.filter((link) => !drawn.has(link));
  const cards = plain.map((card, box) => {
    const sources = aside.filter((link) => link.target === box).map((link) => link.source);
    const targets = aside.filter((link) => link.source === box).map((link) => link.target);
    /** @type {(word: string, ends: number[]) => string} */
    const marker = (word, ends) => {
      if (ends.length === 1) return `${word} ${shorten(plain[ends[0]].lines[0], 22)}`;
      return ends.length ? moreWords(word, ends.length) : "";
    };
    const texts = [marker("from", sources), marker("to", targets)].filter(Boolean);
    const lines = texts.join().length < MARKER_LINE ? [texts.join(", ")] : texts;
    const markers = [...card.item.markers, ...lines.map((line) => `» ${line}`)];
    return texts.length ? makeCard(view, { ...card.item, markers }, colouring, shared) : card;
  });
  const frames = (level.frames ?? []).map((frame) => ({
    ...frame,
    titleWidth: titleWidth(frame),
    hue: colouring.isByCluster ? view.clusters.get(frame.cluster ?? "")?.hue : undefined,
  }));
  return {
    cards,
    links,
    frames,
    layout: nestedLayout(cards, links, frames, screen),
    scope: shared.scope,
    legend: legendOf(cards, links, colouring),
  };
}

/**
 * @param {Card[]} cards
 * @param {Link[]} links
 * @param {Colouring} colouring
 */
function legendOf(cards, links, colouring) {
  const changes = new Set(cards.flatMap((card) => card.changes.map(([change]) => change)));
  /** @type {[boolean, Key][]} */
  const optional = [
    [
      cards.some((card) => card.item.group !== undefined),
      { glyph: "❐", text: "group: click to enter, + opens it in place" },
    ],
    [
      cards.some((card) => card.trouble),
      { glyph: "✕", hue: manifest.differsColour, text: "failed, fell back or did not run" },
    ],
    [
      cards.some((card) => card.isFused && card.paint?.text !== "fused"),
      { glyph: "▣", text: "thick border: fused" },
    ],
    [cards.some((card) => card.item.isNeighbour), { isDashed: true, text: "neighbour" }],
    [cards.some(isGone), { isDashed: true, text: "does not run" }],
    [links.some((link) => link.label === null), { glyph: "┄", text: "control edge" }],
    [
      cards.some((card) => card.item.markers.length || card.item.part?.markers.length),
      { glyph: "»", text: "edges set aside" },
    ],
    [cards.some((card) => card.pins.length), { glyph: "❶", hue: theme.accent, text: "what to change first" }],
  ];
  return [
    ...colouring.legend(cards.flatMap((card) => card.paint ?? [])),
    ...barKeys(cards.map((card) => card.bar)),
    ...[...changes].map((change) => ({
      hue: CHANGE_HUES.get(change),
      glyph: "●",
      text: manifest.isDiff ? change : `${change} by this pass`,
    })),
    ...optional.filter(([isShown]) => isShown).map(([, key]) => key),
  ];
}

/** @param {Card} card */
export function isGone(card) {
  return ["gone", "stub", "unneeded"].includes(card.kind);
}
