/** The panel about the selected node. */

import { button, byId, html } from "./dom.js";
import { loadErrors } from "./errors.js";
import { fragmentOf } from "./place.js";
import { chunk } from "./store.js";
import { cell } from "./view.js";
import { duration, grouped, printable } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { Counterpart, Place, Story } from "./types.js" */

const FIRST_ROWS = 12;
const MORE_ROWS = 500;

/**
 * @template T
 * @param {string} title
 * @param {T[]} entries
 * @param {(entry: T) => HTMLElement} row
 */
function section(title, entries, row) {
  const list = html("div");
  let shown = 0;
  const more = button("Show more", () => show(MORE_ROWS));
  const show = (/** @type {number} */ count) => {
    list.append(...entries.slice(shown, (shown += count)).map(row));
    more.hidden = shown >= entries.length;
  };
  show(FIRST_ROWS);
  const heading = entries.length > FIRST_ROWS ? `${title} (${grouped(entries.length)})` : title;
  return entries.length > 0 && html("section", { "aria-label": title }, html("h3", {}, heading), list, more);
}

/**
 * @param {string} title
 * @param {[string, string | Node | undefined][]} pairs
 */
function table(title, pairs) {
  const text = (/** @type {string | Node} */ value) => (typeof value === "string" ? printable(value) : value);
  const cells = pairs.flatMap(([key, value]) =>
    value === undefined ? [] : [html("dt", {}, printable(key)), html("dd", {}, text(value))],
  );
  return (
    cells.length > 0 &&
    html("section", { "aria-label": title }, html("h3", {}, title), html("dl", {}, ...cells))
  );
}

/**
 * @param {Located} here
 * @param {number} node
 * @returns {Promise<Story | undefined>}
 */
async function storyOf({ graph, view }, node) {
  /** @type {[Story[], number[]]} */
  const [stories, steps] = await Promise.all([chunk(graph.stories), chunk(view.entry.storySteps)]);
  return stories[steps.slice(0, node + 1).reduce((sum, each) => sum + each, 0)];
}

/**
 * @param {Located} here
 * @param {number} node
 * @param {(place: Place) => void} go
 */
export async function panelContent(here, node, go) {
  const { view, base, place, graph } = here;
  const [details, story, errors] = await Promise.all([view.loadDetails(), storyOf(here, node), loadErrors()]);
  const link = (/** @type {number} */ other, note = cell(view.structure.ops, other)) => {
    const href = fragmentOf({ ...base, focus: place.focus, node: view.names[other] });
    return html(
      "p",
      {},
      html("a", { href }, printable(view.labels[other])),
      " ",
      html("span", { class: "muted" }, printable(note)),
    );
  };
  const input = (/** @type {{source: number, port: number}} */ { source, port }) => {
    const notes = port < 0 ? ["control"] : [port ? `output ${port}` : "", cell(details.shapes, source)[port]];
    return link(source, [cell(view.structure.ops, source), ...notes].filter(Boolean).join(", "));
  };
  // What a node absorbed or stands for is gone from its own pass, so the link leaves the pass open.
  const member = (/** @type {string} */ name) =>
    html(
      "p",
      {},
      details.plainMembers.includes(name)
        ? printable(name)
        : html("a", { href: fragmentOf({ ...base, pass: undefined, node: name }) }, printable(name)),
    );
  const counterpart = (/** @type {Counterpart} */ [pass, name, label, note]) =>
    html(
      "p",
      {},
      html("a", { href: fragmentOf({ ...base, pass: pass ?? undefined, node: name }) }, printable(label)),
      " ",
      html("span", { class: "muted" }, printable(note)),
    );
  const counterparts = (details.counterparts.rows[node] ?? []).map((at) => details.counterparts.values[at]);
  const { isTraced } = view.structure;
  const cluster = view.clusterOf(node);
  const layer = view.structure.layers && cell(view.structure.layers, node);
  const module = graph.modules.find(([id]) => id === cluster?.id)?.[1];
  const time = cell(view.structure.times, node);
  const head = view.heads[node];
  const folded =
    head === node ? Array.from({ length: view.unitEnd(node) - node - 1 }, (_, at) => node + 1 + at) : [];
  const toggleFocus = () => go({ ...base, node: place.node, focus: place.focus ? undefined : "2" });
  return [
    button("✕", () => go({ ...base, group: String(here.group) }), {
      class: "icon",
      "aria-label": "Close the panel",
    }),
    html("h2", {}, printable(view.labels[node])),
    html("p", { class: "muted" }, printable(cell(view.structure.ops, node))),
    node === view.structure.failedNode && html("p", { class: "trouble" }, "The run failed at this node."),
    !!cluster?.trouble && html("p", { class: "trouble" }, printable(`${cluster.title} ${cluster.trouble}`)),
    head !== node &&
      !place.focus &&
      html("p", {}, `It is folded into the highlighted box, ${printable(view.labels[head])}.`),
    story && story[0] !== "kept" && html("p", {}, printable(story[0])),
    html(
      "div",
      { class: "actions" },
      button(place.focus ? "Show in its group" : "Show neighbourhood", toggleFocus),
    ),
    table(
      "Between the two runs",
      errors.get(view.names[node])?.facts ?? (errors.size ? [["result", "not recorded in both"]] : []),
    ),
    table("In this pass", [
      ["layer", layer ? html("a", { href: fragmentOf({ ...base, layer }) }, printable(layer)) : undefined],
      [
        "cluster",
        cluster &&
          html("a", { href: fragmentOf({ ...base, cluster: cluster.id }) }, printable(cluster.title)),
      ],
      [
        isTraced ? "kernels" : "module",
        module && html("a", { href: fragmentOf({ ...base, pass: module }) }, printable(module)),
      ],
      ["source", cell(details.sources, node) ?? undefined],
      [
        isTraced ? "eager" : "on the host",
        cell(view.structure.reasons, node) ?? cell(view.structure.otherReasons, node) ?? undefined,
      ],
      ["note", cell(view.structure.notes, node).join("; ") || undefined],
      ["time", time === null ? undefined : duration(time)],
      ["shapes", cell(details.shapes, node).join(", ") || undefined],
      ["device", cell(details.devices, node) || undefined],
    ]),
    section(here.step >= graph.passCount ? "Your ops" : "Kernels", counterparts, counterpart),
    graph.passCount > 1 && table("Story", story?.[1] ?? []),
    section("Absorbed", details.absorbed.find(([fused]) => fused === node)?.[1] ?? [], member),
    section("Members", details.members.find(([id]) => id === cluster?.id)?.[1] ?? [], member),
    section("Inputs", view.inputs(details, node), input),
    section("Outputs", view.consumers(details, node), (other) => link(other)),
    table(
      "Attributes",
      cell(details.attrs, node).map((at) => details.attrs.pairs[at]),
    ),
    section("Drawn as part of", head === node ? [] : [head], (other) => link(other)),
    section("Folded into its box", folded, (other) => link(other)),
  ].filter((part) => part instanceof HTMLElement);
}

/** @param {HTMLElement[]} content */
export function showPanel(content) {
  const panel = byId("panel");
  panel.hidden = !content.length;
  panel.replaceChildren(...content);
  panel.scrollTop = 0;
}
