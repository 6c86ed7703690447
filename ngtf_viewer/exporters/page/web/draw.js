/** A picture as SVG. */

import { BAR_HEIGHT, barColour, barWords } from "./bars.js";
import { PIN, TEXT, textWidth } from "./cards.js";
import { badgeText, CHANGE_HUES } from "./changes.js";
import { svg } from "./dom.js";
import { drawFrames, drawOpeners } from "./frames.js";
import { isGone } from "./picture.js";
import { manifest } from "./store.js";
import { FONT, ink, theme, tint } from "./theme.js";
import { printable, shorten } from "./words.js";

/** @import { Card } from "./cards.js" */
/** @import { Picture } from "./picture.js" */
/** @import { Layout, Rect } from "./types.js" */

// How far the second sheet of a group shows behind the first.
const STACK = 3;
// How far a badge reaches above its box.
const BADGE_RISE = 10;

/** @param {Layout["routes"][0]} route */
function pathOf(route) {
  const steps = route.slice(1).map((to, at) => {
    const [from, next] = [route[at], route[at + 2]];
    if (to.isCorner) {
      const near = (/** @type {{x: number, y: number}} */ other) =>
        [other.x - to.x, other.y - to.y].map(
          (gap, axis) => (axis ? to.y : to.x) + Math.sign(gap) * Math.min(6, Math.abs(gap) / 2),
        );
      return `L${near(from)}Q${to.x},${to.y} ${near(next)}`;
    }
    if (from.isCorner || Math.abs(from.x - to.x) < 0.01) return `L${to.x},${to.y}`;
    // The straight end keeps the arrow pointing at its box.
    const end = to.y - Math.sign(to.y - from.y) * 6;
    const middle = (from.y + end) / 2;
    return `C${from.x},${middle} ${to.x},${middle} ${to.x},${end}V${to.y}`;
  });
  return `M${route[0].x},${route[0].y}${steps.join("")}`;
}

/**
 * A pill on a box's upper edge.
 * @param {string} text
 * @param {string} hue
 * @param {number} right
 * @param {number} y
 */
function badge(text, hue, right, y) {
  const width = textWidth(text) + 10;
  return svg(
    "g",
    { class: "badge", transform: `translate(${right - width},${y})` },
    svg("rect", { width, height: 14, rx: 7, fill: tint(hue, 0.45), stroke: hue }),
    svg(
      "text",
      { x: width / 2, y: 11, "font-size": TEXT.line, "text-anchor": "middle", fill: theme.text },
      text,
    ),
  );
}

/**
 * The bar along the foot of a closed group. Even one op in a thousand gets a part that can be seen.
 * @param {Card} card
 */
function barElement({ bar, width, height }) {
  const least = 4;
  const total = bar.reduce((sum, [, ops]) => sum + ops, 0);
  const room = width - 2 * TEXT.padX - least * bar.length;
  let x = TEXT.padX;
  const parts = bar.map(([placement, ops]) => {
    const length = least + (room * ops) / total;
    const place = {
      x: (x += length) - length,
      y: height - TEXT.padY - BAR_HEIGHT,
      width: length,
      height: BAR_HEIGHT,
    };
    return svg("rect", { ...place, fill: barColour(placement) });
  });
  return svg("g", { class: "bar" }, svg("title", {}, barWords(bar)), ...parts);
}

/**
 * A finding, under the number that it has in the report.
 * @param {[number, string]} pin
 * @param {number} top
 */
function pinElement([number, text], top) {
  const font = { y: 13, "font-size": TEXT.line, "font-weight": 600 };
  return svg(
    "g",
    { class: "pin", transform: `translate(${TEXT.padX},${top})` },
    svg("circle", { cx: 7, cy: 9, r: 7.5, fill: theme.accent }),
    svg("text", { ...font, x: 7, "text-anchor": "middle", fill: theme.surface }, String(number)),
    svg("text", { ...font, x: PIN, fill: theme.text }, text),
  );
}

/**
 * @param {Card} card
 * @param {Rect} rect
 * @param {{isSelected: boolean, hits: number}} state
 */
function boxElement(card, { x, y, width, height }, state) {
  const { item, paint } = card;
  const isGroup = item.group !== undefined;
  const isFaint = item.isNeighbour || isGone(card);
  const strength = item.isNeighbour ? 0.1 : card.kind === "minor" ? 0.16 : 0.34;
  const [plain, border] = [isFaint ? theme.canvas : theme.surface, paint?.hue ? ink(paint.hue) : theme.edge];
  const look = {
    width,
    height,
    rx: card.kind === "terminal" ? Math.min(14, height / 2) : 5,
    fill: (!isFaint && paint?.fill) || (paint?.hue ? tint(paint.hue, strength) : plain),
    stroke: card.differs || card.trouble ? manifest.differsColour : card.mark ? theme.text : border,
    "stroke-dasharray": isFaint ? "4 3" : undefined,
  };
  const texts = card.lines.map((line, at) => {
    const isTitle = at < card.titleLines;
    const isQuiet = (!isTitle && line !== card.trouble && !paint?.fill) || isFaint;
    const font = isTitle
      ? { "font-size": TEXT.title, "font-weight": card.kind === "minor" ? 400 : 600 }
      : { "font-size": TEXT.line, "font-weight": line === card.mark ? 600 : undefined };
    return svg(
      "text",
      {
        x: TEXT.padX,
        y: TEXT.padY + TEXT.leading * at + 11.5,
        ...font,
        fill: isQuiet ? theme.muted : theme.text,
      },
      line,
    );
  });
  const { changes } = card;
  const halo = {
    x: -4,
    y: -4,
    width: width + 8 + STACK * +isGroup,
    height: height + 8 + STACK * +isGroup,
    rx: look.rx + 4,
  };
  return svg(
    "g",
    {
      class: [
        "box",
        isGroup ? "group" : "node",
        item.isNeighbour && "neighbour",
        state.isSelected && "selected",
        card.mark && "marked",
      ]
        .filter(Boolean)
        .join(" "),
      transform: `translate(${x},${y})`,
      role: "button",
      tabindex: 0,
      "data-name": printable(card.name),
    },
    svg("title", {}, [card.name, ...card.more].map(printable).join("\n")),
    state.isSelected && svg("rect", { ...halo, fill: "none", stroke: theme.accent, "stroke-width": 2.5 }),
    isGroup && svg("rect", { ...look, x: STACK, y: STACK }),
    svg("rect", {
      ...look,
      class: "outline",
      "stroke-width": card.isFused || card.mark ? 3 : card.differs || card.trouble ? 2.5 : 1,
    }),
    ...texts,
    ...card.pins.map((pin, at) => pinElement(pin, TEXT.padY + TEXT.leading * texts.length + PIN * at)),
    card.bar.length > 0 && barElement(card),
    changes.length > 0 &&
      badge(badgeText(changes), CHANGE_HUES.get(changes[0][0]) ?? theme.edge, width + 5, -BADGE_RISE),
    state.hits > 0 && badge(isGroup ? `${state.hits} found` : "found", theme.accent, width + 5, height - 4),
  );
}

/**
 * The shape on a link, where there is room for it beside the start.
 * @param {Picture} picture
 * @param {number} index
 */
function linkLabel({ cards, links, layout }, index) {
  const { label, source } = links[index];
  const [start, next] = layout.routes[index];
  if (!label || links.some((link, other) => link.source === source && layout.routes[other][0].x > start.x))
    return false;
  const text = shorten(label, 24);
  const [left, right] = [start.x + 5, start.x + 5 + textWidth(text)];
  const isCovered = layout.boxes.some(({ x, y, width, height }, box) => {
    const top = cards[box].changes.length ? y - BADGE_RISE : y;
    return x < right && left < x + width && top < start.y + 12 && start.y + 4 < y + height;
  });
  if (isCovered) return false;
  const look = {
    "font-size": TEXT.line,
    fill: theme.muted,
    stroke: theme.canvas,
    "stroke-width": 3,
    "paint-order": "stroke",
  };
  return next.y >= start.y && svg("text", { x: left, y: start.y + 12, ...look }, text);
}

/**
 * @param {Picture} picture
 * @param {(card: Card) => {isSelected: boolean, hits: number}} stateOf
 */
export function draw(picture, stateOf) {
  const { cards, links, layout } = picture;
  const arrow = {
    id: "arrow",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 7,
    markerHeight: 7,
    orient: "auto",
  };
  const boxes = cards.map((card, box) => boxElement(card, layout.boxes[box], stateOf(card)));
  const paths = links.map((link, index) =>
    svg("path", {
      class: "link",
      d: pathOf(layout.routes[index]),
      "stroke-dasharray": link.label === null ? "4 4" : undefined,
    }),
  );
  const root = svg(
    "g",
    { "font-family": FONT },
    svg(
      "marker",
      { ...arrow, markerUnits: "userSpaceOnUse" },
      svg("path", { d: "M0,0L8,4L0,8Z", fill: theme.edge }),
    ),
    ...drawFrames(picture),
    svg(
      "g",
      { fill: "none", stroke: theme.edge, "stroke-width": 1.2, "marker-end": "url(#arrow)" },
      ...paths,
    ),
    ...links.map((_, index) => linkLabel(picture, index)),
    ...boxes,
    ...drawOpeners(picture),
  );
  return { root, boxes, paths };
}
