/** Which groups are open in place. A link names them by title, so they stay open from pass to pass. */

/** @import { Frame, Item, Level } from "./types.js" */
/** @import { View } from "./view.js" */

/** @type {WeakMap<View, string[]>} */
const known = new WeakMap();

/** @param {string} title */
function linkName(title) {
  return title.replace(/[ ,~]/g, "_");
}

/**
 * What a link calls each group: its title, with a number if an earlier group has the same.
 * @param {View} view
 */
function linkNames(view) {
  const counts = new Map();
  const names =
    known.get(view) ??
    view.groups.map(({ title }) => {
      const name = linkName(title);
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return counts.get(name) > 1 ? `${name}~${counts.get(name)}` : name;
    });
  known.set(view, names);
  return names;
}

/**
 * @param {View} view
 * @param {string} [open] As in a link.
 */
export function openGroups(view, open) {
  const wanted = new Set(open?.split(","));
  return new Set(open ? linkNames(view).flatMap((name, at) => (at && wanted.has(name) ? at : [])) : []);
}

/**
 * The link's text after some groups are opened or closed.
 * @param {View} view
 * @param {string | undefined} open
 * @param {Iterable<number>} groups
 * @param {boolean} isOpen
 */
export function withOpen(view, open, groups, isOpen) {
  const names = new Set(open ? open.split(",") : []);
  for (const group of groups) names[isOpen ? "add" : "delete"](linkNames(view)[group]);
  return [...names].sort().join() || undefined;
}

/**
 * An open group is shown among its neighbours, so the level to show is the first closed one around it.
 * @param {View} view
 * @param {number} group
 * @param {Set<number>} open
 */
export function levelAround(view, group, open) {
  return view.path(group).findLast((each) => !open.has(each)) ?? 0;
}

/**
 * A frame for each open group of a level, outermost first.
 * @param {View} view
 * @param {Item[]} items
 * @param {number[]} groups
 * @returns {Frame[]}
 */
export function framesOf(view, items, groups) {
  return groups.map((group) => {
    const { start, end, title, until, cluster } = view.groups[group];
    const boxes = [...items.keys()].filter(
      (box) => !items[box].isNeighbour && start <= items[box].start && items[box].start < end,
    );
    return { group, title: until ? `${title} to ${until}` : title, cluster, boxes };
  });
}

/**
 * Frames the clusters of a graph that is too small to have groups: all, or those that were opened in another pass.
 * @param {View} view
 * @param {Level} level
 * @param {boolean} framesAll
 * @param {string} [open] As in a link.
 * @returns {Level}
 */
export function withClusterFrames(view, level, framesAll, open) {
  if (view.groups.length > 1 || view.structure.isOneFunction || view.structure.isModule) return level;
  const wanted = new Set(open?.split(","));
  const framed = [...view.clusters.values()].filter(({ title }) => framesAll || wanted.has(linkName(title)));
  const frames = framed.map(({ id, title }) => ({
    title,
    cluster: id,
    boxes: [...level.items.keys()].filter((box) => view.clusterOf(level.items[box].start)?.id === id),
  }));
  return { ...level, frames: frames.filter((frame) => frame.boxes.length) };
}
