/** The report beside the graph, each finding a link to its place. */

import { byId, html } from "./dom.js";
import { fragmentOf } from "./place.js";
import { manifest } from "./store.js";
import { printable } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { Line, Place } from "./types.js" */

/**
 * @param {Line} line
 * @param {Place} base
 */
function lineElement({ style, text, graph, node, cluster }, base) {
  const shown = printable(text);
  if (style === "heading") return html("h3", {}, shown);
  if (node === null && cluster === null)
    return html("p", { class: style, title: style === "detail" ? shown : undefined }, shown);
  const target = node === null ? { cluster: cluster ?? undefined } : { node };
  const href = fragmentOf({
    ...base,
    ...(graph !== null && manifest.graphs.length > 1 && { graph }),
    ...target,
  });
  const [, lead, rest] = /^(.*?)((?:: |, with | \().*)?$/.exec(shown) ?? [];
  return html("a", { class: style, href }, html("b", {}, lead), rest);
}

/** @param {Located} here */
export function showFindings({ base, graph, step }) {
  const lines = manifest.report.map((line) => lineElement(line, { colour: base.colour }));
  const { name, diff } = graph.views[step];
  const warnings = manifest.warnings.map((text) => html("p", { class: "warning" }, printable(text)));
  const [summary, ...rest] = diff.map((line) => lineElement(line, base));
  const list = rest.length > 0 && html("details", {}, html("summary", {}, "The nodes"), ...rest);
  const title = html("h3", {}, `What ${printable(name)} changed`);
  const changes = summary ? [html("section", { id: "pass-changes" }, title, summary, list)] : [];
  const afterVerdict = manifest.report.findIndex((line) => line.style === "heading");
  lines.splice(afterVerdict < 0 ? lines.length : afterVerdict, 0, ...warnings, ...changes);
  byId("report").replaceChildren(...lines);
}
