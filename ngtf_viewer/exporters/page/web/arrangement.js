/** Whether the first view is grouped by layer or by cluster. */

/** @import { Place, ViewEntry } from "./types.js" */

/**
 * Returns "cluster" if the place asks for that, or names a cluster.
 * @param {Place} place
 */
export function arrangementFor({ by, cluster, open }) {
  const isByCluster = by === "cluster" || cluster !== undefined || /(^|,)cluster_/.test(open ?? "");
  return isByCluster ? "cluster" : undefined;
}

/**
 * @param {ViewEntry} entry
 * @param {Place} place
 */
export function entryFor(entry, place) {
  return (arrangementFor(place) && entry.byCluster) || entry;
}
