/** Colours by a share of the time or of the arithmetic. The costliest box of a level is the strongest. */

import { manifest } from "./store.js";
import { mix, theme } from "./theme.js";
import { cell } from "./view.js";
import { duration } from "./words.js";

/** @import { Colouring } from "./colouring.js" */
/** @import { Cluster, Item } from "./types.js" */
/** @import { View } from "./view.js" */
/** @typedef {[text: string, share: number]} Figure */

/**
 * @param {number} share
 * @param {number} most The largest share in sight.
 */
function heatFill(share, most) {
  const { ramp, hotShare, curve } = manifest.heat;
  const heat = Math.min(1, share / Math.max(most, hotShare)) ** curve;
  const step = Math.min(Math.floor(heat * (ramp.length - 1)), ramp.length - 2);
  const colour = mix(ramp[step + 1], ramp[step], heat * (ramp.length - 1) - step);
  // Light text needs a dark fill, which gets brighter with the heat.
  return theme.isDark ? mix(mix("#d9480f", colour, 0.7), theme.surface, 0.06 + 0.8 * heat) : colour;
}

/** @param {number} share */
function percent(share) {
  return share && share < 0.005 ? "under 1%" : `${(100 * share).toFixed(0)}%`;
}

/**
 * @param {View} view
 * @param {string} measure
 * @param {(item: Item) => Figure | undefined} figureOfOps For a box that is not one of the model's.
 * @returns {Colouring}
 */
export function byHeat(view, measure, figureOfOps) {
  const figureOf = (/** @type {Item} */ item) => (item.part ? item.part.figures[measure] : figureOfOps(item));
  let [most, hasUnknown] = [0, false];
  return {
    scaleTo(items) {
      const working = items.filter(
        ({ part, group }) => !part?.isInput && view.groups[group ?? 0].kind !== "unneeded",
      );
      most = Math.max(0, ...working.map((item) => figureOf(item)?.[1] ?? 0));
      hasUnknown = !working.every(figureOf);
    },
    paint(item) {
      const figure = figureOf(item);
      const mark = (view.structure.model?.measure === measure && item.part?.mark) || undefined;
      return figure && { fill: heatFill(figure[1], most), text: figure[0], mark };
    },
    legend: () => [
      ...(most ? [0, most / 2, most] : []).map((share, at) => ({
        fill: heatFill(share, most),
        text: percent(share) + (at === 2 ? ` of the ${measure}` : ""),
      })),
      ...(hasUnknown ? [{ text: `${measure} unknown` }] : []),
    ],
  };
}

/**
 * @param {View} view
 * @returns {Colouring}
 */
export function byTime(view) {
  const { times, clusters, totalTime, unattributedTime, model } = view.structure;
  const total = totalTime || 1;
  const timed = new Set(view.names.map((_, node) => cell(times, node) !== null && cell(clusters, node)));
  const timeWords = (/** @type {number} */ time) => `${duration(time)} · ${percent(time / total)}`;
  /** @type {(item: Item) => Figure | undefined} */
  const figureOf = ({ group: number, start, end }) => {
    const group = number === undefined ? undefined : view.groups[number];
    let own = group?.time;
    /** @type {Cluster | undefined} */
    let whole;
    for (let node = start; node < end; node++) {
      const [time, cluster] = [cell(times, node), view.clusterOf(node)];
      if (!group && time !== null) own = (own ?? 0) + time;
      if (cluster?.time && !timed.has(cluster.id) && cluster.time > (whole?.time ?? 0)) whole = cluster;
    }
    // What lies in a cluster that is timed only as a whole has that cluster's colour.
    if (whole?.time && whole.time > (own ?? 0))
      return [`all of ${whole.title}: ${timeWords(whole.time)}`, whole.time / total];
    if (own === undefined) return undefined;
    // A group's own lines give its time, and say if that is only a part.
    const isInLines = group && group.kind !== "cluster";
    return [isInLines ? `${percent(own / total)} of the time` : timeWords(own), own / total];
  };
  const colouring = byHeat(view, "time", figureOf);
  const wholes = [...view.clusters.values()].filter(({ id }) => !timed.has(id));
  const rest = wholes.reduce((left, { time }) => left - (time ?? 0), unattributedTime);
  const sum =
    `${duration(total)} in all` + (rest >= 0.5 ? `, ${duration(rest)} not attributed to a node` : "");
  const caveat = model?.timeCaveat;
  const keys = [{ glyph: "Σ", text: sum }, ...(caveat ? [{ glyph: "!", text: caveat }] : [])];
  return { ...colouring, legend: (shown) => [...colouring.legend(shown), ...keys] };
}
