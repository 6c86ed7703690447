/** One pass of one graph: its nodes, its outline and its links. Nodes and groups are numbers. */

import { chunk } from "./store.js";

/** @import { Column, Details, Group, Groups, Structure, ViewEntry } from "./types.js" */

/**
 * @template T
 * @param {Column<T>} column
 * @param {number} row
 */
export function cell(column, row) {
  return column.values[column.rows[row] ?? 0];
}

/**
 * @param {Groups} columns
 * @returns {Group[]}
 */
function groupsOf({ titles, parents, starts, sizes, looks }) {
  let start = 0;
  return titles.map((title, at) => {
    const [kind, until, lines, cluster, isMixed, isTroubled, differs, time] = cell(looks, at);
    start += starts[at];
    const [parent, end] = [parents[at], start + sizes[at]];
    return {
      kind,
      title,
      until,
      parent,
      lines,
      cluster,
      start,
      end,
      isMixed,
      isTroubled,
      differs,
      time: time ?? undefined,
    };
  });
}

export class View {
  /** @type {Map<string, number> | undefined} */
  #numbers;
  /** @type {number[][] | undefined} */
  #consumers;
  /** @type {number[] | undefined} */
  #firstInputs;

  /**
   * @param {ViewEntry} entry
   * @param {Structure} structure
   * @param {Column<?string>} changes
   */
  constructor(entry, structure, changes) {
    this.entry = entry;
    this.structure = structure;
    this.names = typeof structure.names === "string" ? structure.names.split(" ") : structure.names;
    const { ops, clusters, placements, layers } = structure;
    for (const column of [ops, clusters, placements, layers])
      if (column && !column.rows.length) column.rows = Array(this.names.length).fill(0);
    this.labels = structure.labels.length
      ? structure.labels.map((label, node) => label || this.names[node])
      : this.names;
    this.groups = groupsOf(structure.groups);
    this.changes = changes;
    this.clusters = new Map(structure.clusterFacts.map((cluster) => [cluster.id, cluster]));
    this.fused = new Set(structure.fused);

    /** The head of each node's unit. */
    this.heads = new Int32Array(this.names.length);
    /** The innermost group of each node. */
    this.parents = new Int32Array(this.names.length);
    let head = 0;
    for (const size of structure.unitSizes) this.heads.fill(head, head, (head += size));
    this.groups.forEach((group, number) => this.parents.fill(number, group.start, group.end));

    const parts = structure.model?.parts ?? [];
    this.groupParts = new Map(parts.map((part) => [part.group, part]));
    this.nodeParts = new Map(parts.map((part) => [part.node, part]));
    this.scopes = new Map(structure.model?.scopes);

    let target = 0;
    this.linkTargets = Int32Array.from(structure.linkTargets).map((step) => (target += step));
    this.linkSources = this.linkTargets.map((end, link) => end - structure.linkSpans[link]);
  }

  /** @returns {Promise<Details>} */
  loadDetails() {
    return chunk(this.entry.details);
  }

  /** @param {string} name */
  find(name) {
    if (!this.#numbers) {
      const numbers = (this.#numbers = new Map());
      this.names.forEach((each, node) => numbers.set(each, node));
    }
    return this.#numbers.get(name);
  }

  /** @param {number} node */
  clusterOf(node) {
    const id = cell(this.structure.clusters, node);
    return id === null ? undefined : this.clusters.get(id);
  }

  /** @param {string} cluster */
  membersOf(cluster) {
    const { values, rows } = this.structure.clusters;
    const wanted = values.indexOf(cluster);
    return [...rows.keys()].filter((node) => rows[node] === wanted);
  }

  /** @param {string} [layer] A name that ends in "/" or "." stands for all the layers in that scope. */
  opsOf(layer) {
    if (layer === undefined || !this.structure.layers) return [];
    const { values, rows } = this.structure.layers;
    const wanted = values.indexOf(layer);
    if (wanted < 0 && /[/.]$/.test(layer)) {
      const isInside = values.map((name) => `${name}${layer.at(-1)}`.startsWith(layer));
      return [...rows.keys()].filter((node) => isInside[rows[node]]);
    }
    if (wanted < 0) return this.structure.fusedLayers?.find(([name]) => name === layer)?.[1] ?? [];
    return [...rows.keys()].filter((node) => rows[node] === wanted);
  }

  /** @param {number} head */
  unitEnd(head) {
    let end = head + 1;
    while (this.heads[end] === head) end++;
    return end;
  }

  /**
   * The groups from the overview down to this one.
   * @param {number} group
   */
  path(group) {
    const path = [];
    for (let each = group; each >= 0; each = this.groups[each].parent) path.unshift(each);
    return path;
  }

  /**
   * The innermost group that holds all the nodes from `first` to `last`.
   * @param {number} first
   * @param {number} last
   */
  groupAround(first, last) {
    return this.path(this.parents[first]).findLast((group) => last < this.groups[group].end) ?? 0;
  }

  /**
   * @param {Details} details
   * @param {number} node
   */
  inputs(details, node) {
    let total = 0;
    this.#firstInputs ??= details.inputCounts.map((count) => (total += count) - count);
    const first = this.#firstInputs[node];
    return Array.from({ length: details.inputCounts[node] }, (_, at) => ({
      source: node - details.inputSpans[first + at],
      port: cell(details.inputPorts, first + at),
    }));
  }

  /**
   * @param {Details} details
   * @param {number} node
   */
  consumers(details, node) {
    if (!this.#consumers) {
      /** @type {number[][]} */
      const found = (this.#consumers = this.names.map(() => []));
      let input = 0;
      details.inputCounts.forEach((count, user) => {
        for (let left = count; left > 0; left--) found[user - details.inputSpans[input++]].push(user);
      });
    }
    return [...new Set(this.#consumers[node])];
  }
}
