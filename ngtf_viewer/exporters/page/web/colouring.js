/** What colour stands for. Every coloured box also says its value in words. */

import { byChange } from "./changes.js";
import { byHeat, byTime } from "./heat.js";
import { manifest } from "./store.js";
import { tint } from "./theme.js";
import { cell } from "./view.js";
import { tally } from "./words.js";

/** @import { Item, Key } from "./types.js" */
/** @import { View } from "./view.js" */
/** @import { Errors } from "./errors.js" */
/**
 * `scaleTo` gets the boxes of a level before they are painted.
 * @typedef {{paint: (item: Item) => Key | undefined, legend: (shown: Key[]) => Key[], scaleTo?: (items: Item[]) => void, isByCluster?: boolean}} Colouring
 */

const SEVERAL_CLUSTERS = "#8c7ae6";
const MAX_KEYS = 8;

/**
 * The values of an item's nodes, other than the empty ones.
 * @template T
 * @param {Item} item
 * @param {(node: number) => T | null | undefined} valueOf
 */
export function valuesIn(item, valueOf) {
  const values = [];
  for (let node = item.start; node < item.end; node++) {
    const value = valueOf(node);
    if (value !== null && value !== undefined) values.push(value);
  }
  return values;
}

/**
 * @param {View} view
 * @param {Item} item
 */
function clusterOf(view, item) {
  if (item.group === undefined) return view.clusterOf(item.start);
  return view.clusters.get(view.groups[item.group].cluster ?? "");
}

/**
 * @param {View} view
 * @returns {Colouring}
 */
function byCluster(view) {
  const { hasHost, hostWord, outside, reasons, clusters } = view.structure;
  const fused = { hue: manifest.fusedColour, text: "fused", isTold: true };
  const several = { hue: SEVERAL_CLUSTERS, text: "a group with clusters in it", isTold: true };
  return {
    isByCluster: true,
    paint(item) {
      if (item.part && item.part.places.length > 1) return several;
      const cluster = item.part ? view.clusters.get(item.part.places[0]?.[0] ?? "") : clusterOf(view, item);
      if (cluster) return { hue: cluster.hue, text: cluster.title };
      if (item.group !== undefined) {
        const isMixed =
          !item.part &&
          view.groups[item.group].isMixed &&
          valuesIn(item, (node) => cell(clusters, node)).length;
        return isMixed ? several : undefined;
      }
      const reason = cell(reasons, item.start);
      // Where the compiler only fuses, that is what there is to see.
      return reason
        ? { text: `${hostWord}: ${reason}` }
        : !hasHost && view.fused.has(item.start)
          ? fused
          : undefined;
    },
    legend(shown) {
      const named = shown.filter((key) => key.hue && !key.isTold);
      const titles = [...new Set(named.map((key) => key.text))];
      // Clusters that share a colour share its key.
      const keys = [...new Set(named.map((key) => key.hue))].map((hue) => ({
        hue,
        text: [...new Set(named.filter((key) => key.hue === hue).map((key) => key.text))].join(", "),
      }));
      return [
        ...(titles.length > MAX_KEYS ? [{ hue: keys[0].hue, text: "each strong colour: a cluster" }] : keys),
        ...[several, fused].filter((key) => shown.includes(key)),
        { text: hasHost ? outside : "node" },
      ];
    },
  };
}

/**
 * @param {View} view
 * @returns {Colouring}
 */
function byKernel(view) {
  const kinds = view.structure.kernelKinds;
  const hues = new Map(manifest.kernelColours);
  return {
    paint(item) {
      const isOne = item.group === undefined || view.groups[item.group].kind === "kernel";
      const kind = kinds && isOne && cell(kinds, item.start);
      return kind ? { hue: hues.get(kind), text: kind, isTold: true } : undefined;
    },
    legend: () => [
      ...[...hues].filter(([kind]) => kinds?.values.includes(kind)).map(([text, hue]) => ({ hue, text })),
      { text: "a group, or in no kernel" },
    ],
  };
}

/**
 * @param {View} view
 * @returns {Colouring}
 */
function byReason(view) {
  const reasons = view.structure.reasons.values
    .filter((each) => each !== null)
    .sort()
    .reverse();
  const hueOf = (/** @type {string} */ reason) =>
    manifest.hues[(1 + reasons.indexOf(reason)) % manifest.hues.length];
  return {
    paint(item) {
      const [first, ...rest] = tally(valuesIn(item, (node) => cell(view.structure.reasons, node)));
      const other = item.group === undefined && cell(view.structure.otherReasons, item.start);
      if (!first) return other ? { text: `${view.structure.hostWord}: ${other}` } : undefined;
      const count = item.group === undefined ? "" : `${first[1]} × `;
      return { hue: hueOf(first[0]), text: `${count}${first[0]}${rest.length ? ", and more" : ""}` };
    },
    legend: () => [
      ...reasons.map((text) => ({ hue: hueOf(text), text })),
      { text: view.structure.isTraced ? "no break" : "no compute op on the host" },
    ],
  };
}

/**
 * @param {View} view
 * @returns {Colouring}
 */
function byArithmetic(view) {
  // Only layers have a figure here. Their ops show what kind of kernel runs them.
  const [layers, ops] = [byHeat(view, "arithmetic", () => undefined), byKernel(view)];
  let shown = [layers];
  return {
    scaleTo(items) {
      layers.scaleTo?.(items.filter((item) => item.part));
      shown = items.every((item) => item.part) ? [layers] : [layers, ops];
    },
    paint: (item) => (item.part ? layers : ops).paint(item),
    legend: (keys) => shown.flatMap((each) => each.legend(keys)),
  };
}

/**
 * @param {View} view
 * @param {Errors} errors
 * @returns {Colouring}
 */
function byError(view, errors) {
  const [agreeing, differing] = [manifest.hues[0], manifest.differsColour];
  const first = { hue: differing, fill: tint(differing, 0.75), text: "the first to differ" };
  return {
    paint(item) {
      const rows = valuesIn(item, (node) => errors.get(view.names[node]));
      if (!rows.length) return undefined;
      const agrees = rows.every((row) => row.agrees);
      const worst = rows.reduce((most, row) => Math.max(most, row.error ?? Infinity), 0);
      const figure = worst === Infinity ? "" : `, relative error ${worst && worst.toExponential(1)}`;
      if (rows.some((row) => row.isFirst)) {
        const mark = item.group === undefined ? first.text : `has ${first.text}`;
        return { ...first, text: `differs${figure}`, mark };
      }
      return { hue: agrees ? agreeing : differing, text: (agrees ? "agrees" : "differs") + figure };
    },
    legend: () => [
      { hue: agreeing, text: "agrees" },
      { hue: differing, text: "differs" },
      ...([...errors.values()].some((row) => row.isFirst) ? [first] : []),
      { text: "not recorded" },
    ],
  };
}

/** @type {[string, {title: string, make: (view: View, errors: Errors) => Colouring, applies: (view: View) => boolean}][]} */
export const COLOURINGS = [
  ["cluster", { title: "by cluster", make: byCluster, applies: () => true }],
  [
    "reason",
    {
      title: "by reason",
      make: byReason,
      applies: (view) => view.structure.reasons.values.some(Boolean),
    },
  ],
  [
    "time",
    {
      title: "by time",
      make: byTime,
      applies: ({ structure }) =>
        structure.times.values.some(Boolean) || structure.clusterFacts.some((each) => each.time),
    },
  ],
  [
    "arithmetic",
    {
      title: "by arithmetic",
      make: byArithmetic,
      applies: ({ structure }) => !!structure.model?.parts.some((part) => part.figures.arithmetic),
    },
  ],
  ["kernel", { title: "by kernel kind", make: byKernel, applies: (view) => !!view.structure.kernelKinds }],
  [
    "change",
    {
      title: "by change",
      make: byChange,
      applies: (view) => !!manifest.isDiff || view.changes.values.some(Boolean),
    },
  ],
  ["error", { title: "by error", make: byError, applies: () => manifest.errors !== null }],
];

/**
 * Returns the colouring that was asked for, or else the one with which a view opens.
 * @param {View} view
 * @param {string | undefined} wanted
 * @param {Errors} errors
 */
export function chosenColouring(view, wanted, errors) {
  const { isModule, isOneFunction, model } = view.structure;
  const plain = model?.measure ?? (isModule || isOneFunction ? "kernel" : "");
  const usual = manifest.isDiff ? "change" : errors.size ? "error" : plain;
  return COLOURINGS.find(([name, each]) => name === (wanted ?? usual) && each.applies(view)) ?? COLOURINGS[0];
}
