/** The menus and the breadcrumbs, which show where the reader is. */

import { groupName, groupSize } from "./cards.js";
import { COLOURINGS } from "./colouring.js";
import { button, byId, html } from "./dom.js";
import { fragmentOf } from "./place.js";
import { manifest } from "./store.js";
import { plural, shorten } from "./words.js";

/** @import { Located } from "./locate.js" */
/** @import { GraphEntry, Place } from "./types.js" */

/** @param {string} id */
export function menu(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * @param {string} id
 * @param {{value: string | number, text: string, isOff?: boolean}[]} choices
 * @param {string | number} chosen
 */
function fill(id, choices, chosen) {
  menu(id).replaceChildren(
    ...choices.map(({ value, text, isOff }) =>
      html("option", { value, disabled: isOff ? "" : undefined }, shorten(text, 70)),
    ),
  );
  menu(id).value = String(chosen);
}

/**
 * What follows a view's name if it is the user's own graph.
 * @param {GraphEntry} graph
 * @param {number} step
 */
export function ownGraphNote({ mainView, finalView }, step) {
  return step === mainView && step !== finalView ? " (your graph)" : "";
}

/**
 * @param {Located} here
 * @param {string} colour
 */
export function showMenus({ graph, step, view }, colour) {
  fill(
    "graph",
    manifest.graphs.map(({ id, purpose }) => ({ value: id, text: `Graph ${id}: ${purpose}` })),
    graph.id,
  );
  const passText = (/** @type {string} */ name, /** @type {number} */ at) =>
    at < graph.passCount
      ? `${at + 1}/${graph.passCount} ${name}${ownGraphNote(graph, at)}`
      : graph.modules.length
        ? name +
          (graph.modules.some(([, last]) => last === name) && !name.endsWith("kernels") ? " (kernels)" : "")
        : `${name}, as compiled`;
  fill(
    "pass",
    graph.views.map(({ name }, at) => ({ value: at, text: passText(name, at) })),
    step,
  );
  fill(
    "colour",
    COLOURINGS.map(([value, each]) => ({ value, text: each.title, isOff: !each.applies(view) })),
    colour,
  );
  byId("graph").hidden = manifest.graphs.length < 2;
  byId("stepper").hidden = graph.views.length < 2;
  byId("previous-pass").toggleAttribute("disabled", step === 0);
  byId("next-pass").toggleAttribute("disabled", step === graph.views.length - 1);
}

/**
 * @param {Located} here
 * @param {number | undefined} radius
 * @param {{scope: string, shownOfMore: number}} shown `shownOfMore` counts the boxes if some had no room.
 * @param {(place: Place) => void} go
 */
export function showBreadcrumbs(here, radius, { scope, shownOfMore }, go) {
  const { graph, step, view, group, base, place, node } = here;
  const crumbs = view.path(radius === undefined ? group : 0).map((each) => {
    const text = each ? shorten(groupName(view.groups[each]), 48) : "Overview";
    const isLast = each === group && radius === undefined;
    return isLast
      ? html("b", {}, text)
      : html("a", { href: fragmentOf({ ...base, group: String(each) }) }, text);
  });
  const parts = crumbs.flatMap((crumb, at) =>
    at ? [html("span", { class: "muted" }, "›"), crumb] : [crumb],
  );
  if (radius === undefined) {
    parts.push(html("span", { class: "muted about" }, `· ${groupSize(view.groups[group])}`));
  } else {
    const resize = (/** @type {number} */ by) => () =>
      go({ ...place, focus: String(Math.max(1, radius + by)) });
    const title = `Within ${plural(radius, "edge")} of ${shorten(view.labels[node ?? 0], 48)}`;
    parts.push(
      html("span", { class: "muted" }, "›"),
      html("b", {}, title),
      button("Less", resize(-1)),
      button("More", resize(1)),
    );
  }
  if (shownOfMore) parts.push(html("b", {}, `· only the nearest ${shownOfMore} nodes are shown`));
  if (scope) parts.push(html("span", { class: "muted about" }, `· names leave out ${shorten(scope, 48)}`));
  const { byCluster } = graph.views[step];
  if (byCluster || (view.structure.model && view.clusters.size && !view.structure.isOneFunction)) {
    const by = byCluster && base.by ? undefined : "cluster";
    const pass = byCluster ? base.pass : graph.views[graph.finalView].name;
    const href = fragmentOf({ ...base, pass, by, open: undefined, node: place.node });
    parts.push(
      html(
        "a",
        { id: "regroup", href },
        !by ? "Group by layer" : view.clusters.size ? "Group by cluster" : "Show the ops",
      ),
    );
  }
  byId("breadcrumbs").replaceChildren(...parts);
}
