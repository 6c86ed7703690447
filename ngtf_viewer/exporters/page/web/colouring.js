/** What colour stands for. Every coloured box also says its value in words. */

import { byChange } from "./changes.js";
import { manifest } from "./store.js";
import { cell } from "./view.js";
import { duration, tally } from "./words.js";

/** @import { Item, Key } from "./types.js" */
/** @import { View } from "./view.js" */
/** @import { Errors } from "./errors.js" */
/** @typedef {{paint: (item: Item) => Key | undefined, legend: (shown: Key[]) => Key[], isByCluster?: boolean}} Colouring */

const RAMP = ["#f0e442", "#e69f00", "#d55e00"];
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
      const cluster = clusterOf(view, item);
      if (cluster) return { hue: cluster.hue, text: cluster.title };
      if (item.group !== undefined) {
        const isMixed =
          view.groups[item.group].isMixed && valuesIn(item, (node) => cell(clusters, node)).length;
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
function byTime(view) {
  const { times, totalTime, unattributedTime } = view.structure;
  const total = totalTime || 1;
  return {
    paint(item) {
      const group = item.group === undefined ? undefined : view.groups[item.group];
      const parts = group ? [] : valuesIn(item, (node) => cell(times, node));
      const time = parts.length ? parts.reduce((sum, each) => sum + each) : group?.time;
      if (time === undefined) return undefined;
      const share = (100 * time) / total;
      // A group's own lines give its time, and say if that is only a part.
      const isInLines = group && group.kind !== "cluster";
      return {
        hue: RAMP[Number(share >= 5) + Number(share >= 20)],
        text: isInLines ? `${share.toFixed(0)}% of the time` : `${duration(time)}, ${share.toFixed(0)}%`,
      };
    },
    legend: () => [
      ...[`under 5% of ${duration(total)}`, "5 to 20%", "20% or more"].map((text, at) => ({
        hue: RAMP[at],
        text,
      })),
      { text: "no time recorded" },
      ...(unattributedTime >= 0.5
        ? [{ text: `${duration(unattributedTime)} not attributed to a node` }]
        : []),
    ],
  };
}

/**
 * @param {View} view
 * @param {Errors} errors
 * @returns {Colouring}
 */
function byError(view, errors) {
  const [agreeing, differing] = [manifest.hues[0], RAMP[2]];
  return {
    paint(item) {
      const rows = valuesIn(item, (node) => errors.get(view.names[node]));
      if (!rows.length) return undefined;
      const agrees = rows.every((row) => row.agrees);
      const worst = rows.reduce((most, row) => Math.max(most, row.error ?? Infinity), 0);
      const figure = worst === Infinity ? "" : `, relative error ${worst && worst.toExponential(1)}`;
      return { hue: agrees ? agreeing : differing, text: (agrees ? "agrees" : "differs") + figure };
    },
    legend: () => [
      { hue: agreeing, text: "agrees" },
      { hue: differing, text: "differs" },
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
  const { isModule, isOneFunction } = view.structure;
  const usual = manifest.isDiff
    ? "change"
    : errors.size
      ? "error"
      : isModule || isOneFunction
        ? "kernel"
        : "";
  return COLOURINGS.find(([name, each]) => name === (wanted ?? usual) && each.applies(view)) ?? COLOURINGS[0];
}
