/** The report beside the graph: the verdict, the layers, and each finding as a link to its place. */

import { button, byId, html } from "./dom.js";
import { LayerTable } from "./layers.js";
import { lineElements } from "./lines.js";
import { fragmentOf } from "./place.js";
import { chunk, manifest } from "./store.js";
import { printable } from "./words.js";

/** @import { Linker } from "./lines.js" */
/** @import { Located } from "./locate.js" */
/** @import { Layers, Line } from "./types.js" */

// A longer warning is folded to its start.
const LONG_WARNING = 180;

const layerOrder = {};
/** @type {LayerTable | undefined} */
let layerTable;
/** @type {Located | undefined} */
let latest;
let shownFor = "";

/**
 * @param {Located} here
 * @returns {Linker}
 */
function reportLinker({ base, graph: shown }) {
  return ({ graph, node, cluster }) => {
    if (node === null && cluster === null && (graph === null || graph === shown.id)) return undefined;
    const target = node === null ? { cluster: cluster ?? undefined } : { node };
    return fragmentOf({ ...base, pass: undefined, graph: base.graph && (graph ?? undefined), ...target });
  };
}

/**
 * Returns a function that links a change to its node or cluster, in the pass before if it was removed.
 * @param {Located} here
 * @returns {Linker}
 */
function changeLinker({ base, graph, step, view }) {
  return ({ node, cluster }) => {
    if (node === null && cluster === null) return undefined;
    const isHere = node === null ? view.clusters.has(cluster ?? "") : view.find(node) !== undefined;
    const pass = isHere ? base.pass : graph.views[step - 1]?.name;
    return fragmentOf({ ...base, pass, ...(node === null ? { cluster: cluster ?? undefined } : { node }) });
  };
}

/** @param {Located} here */
function passChanges(here) {
  const { name, diff } = here.graph.views[here.step];
  const [summary, ...rest] = lineElements(diff, changeLinker(here));
  const list = rest.length > 0 && html("details", {}, html("summary", {}, "The nodes"), ...rest);
  const title = html("h3", {}, `What ${printable(name)} changed`);
  return summary ? [html("section", { id: "pass-changes" }, title, summary, list)] : [];
}

/** @param {string} text */
function warning(text) {
  const paragraph = (/** @type {(Node | string)[]} */ ...parts) => html("p", { class: "warning" }, ...parts);
  if (text.length <= LONG_WARNING) return paragraph(printable(text));
  const brief = text.replace(/^([^/:]*)\/[^:]+\/([^/:]+: )/, "$1/…/$2");
  const start = brief.slice(0, LONG_WARNING / 2).replace(/\W* \S*$/, "");
  const unfold = () => folded.replaceWith(paragraph(printable(text)));
  const folded = paragraph(`${printable(start)} … `, button("more", unfold, { class: "more" }));
  return folded;
}

/** @param {Located} here */
export async function showFindings(here) {
  latest = here;
  /** @type {[Line[], Layers]} */
  const [report, layers] = await Promise.all([chunk(here.graph.report), chunk(here.graph.layers)]);
  // The first picture comes first: the tables take as long to build as it does.
  if (!shownFor) await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (here !== latest) return;
  const { base } = here;
  if (shownFor !== fragmentOf(base)) {
    shownFor = fragmentOf(base);
    const lines = [...manifest.comparison, ...report];
    // The table of layers comes after the whole comparison.
    const compared = manifest.comparison.length;
    const heading = lines.findIndex((line, at) => at >= compared && line.style === "heading");
    const [verdict, rest] = heading < 0 ? [lines, []] : [lines.slice(0, heading), lines.slice(heading)];
    // Only the first picture and the final assignment are sure to have each layer and cluster.
    const isWhole = [here.graph.mainView, here.graph.finalView].includes(here.step);
    const layerBase = isWhole ? base : { ...base, pass: undefined };
    layerTable = layers.rows.length ? new LayerTable(layers, layerBase, layerOrder) : undefined;
    byId("report").replaceChildren(
      ...lineElements(verdict, reportLinker(here)),
      ...manifest.warnings.map(warning),
      ...passChanges(here),
      layerTable?.element ?? "",
      ...lineElements(rest, reportLinker(here)),
      ...manifest.omissions.map((text) => html("p", { class: "warning" }, printable(text))),
    );
  }
  layerTable?.follow(here);
}
