/** Connects the controls and the keys, and shows the first picture. */

import { App, go, notify } from "./app.js";
import { isChartOpen, onTab, showCharts } from "./charts.js";
import { byId } from "./dom.js";
import { skipToPicture, tabToPanel } from "./focus.js";
import { placeInGraph } from "./locate.js";
import { save } from "./save.js";
import { withSideToggled } from "./side.js";
import { chosenTheme, rememberTheme, setTheme, theme } from "./theme.js";
import { menu } from "./toolbar.js";

const ZOOM = 1.25;
const PAN = 80;

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(chosenTheme() ?? prefersDark.matches);
const app = new App();

/** @param {boolean} [afresh] */
async function show(afresh) {
  try {
    const width = byId("stage").offsetWidth;
    await app.show(afresh);
    // The panel has taken a column from the picture, which moves only if that hides a box.
    const isNarrower = byId("stage").offsetWidth < width && !byId("out-of-sight").hidden;
    if (isNarrower && !app.camera.wasMoved) await app.show(true);
    if (app.here) await showCharts(app.here, go);
  } catch (error) {
    notify(`This page cannot be shown: ${error}. Is the file complete, and the browser from 2024 or later?`);
    throw error;
  }
}

/** @param {boolean} isDark */
function changeTheme(isDark) {
  setTheme(isDark);
  show();
}

function toggleTheme() {
  rememberTheme(!theme.isDark);
  changeTheme(!theme.isDark);
}

function fit() {
  for (const { picture, camera } of [app, app.side]) if (picture) camera.fit(picture.layout);
}

function toggleReport() {
  byId("report").hidden = !byId("report").hidden;
  show(true);
}

function skipToReport() {
  if (byId("report").hidden) toggleReport();
  byId("report").focus();
}

function toggleFocus() {
  const here = app.here;
  if (here?.node !== undefined)
    go({ ...here.base, node: here.place.node, focus: here.place.focus ? undefined : "2" });
}

/** @type {[button: ?string, keys: string[], action: () => void][]} */
const ACTIONS = [
  ["previous-pass", ["["], () => app.stepBy(-1)],
  ["next-pass", ["]"], () => app.stepBy(1)],
  ["zoom-in", ["+", "="], () => app.camera.zoom(ZOOM)],
  ["zoom-out", ["-"], () => app.camera.zoom(1 / ZOOM)],
  ["fit", ["f", "0"], fit],
  ["out-of-sight", [], fit],
  ["theme", ["d"], toggleTheme],
  ["sides", ["s"], () => app.here && go(withSideToggled(app.here))],
  ["toggle-report", ["r"], toggleReport],
  ["show-help", ["?"], () => /** @type {HTMLDialogElement} */ (byId("help")).showModal()],
  ["skip-to-picture", [], skipToPicture],
  ["skip-to-report", [], skipToReport],
  ["save-svg", [], () => save(app, "svg")],
  ["save-png", [], () => save(app, "png")],
  [null, ["/"], () => app.finder.input.select()],
  [null, ["n"], toggleFocus],
  [null, ["Escape", "Backspace"], () => app.close()],
  [null, ["ArrowLeft"], () => app.camera.pan(PAN, 0)],
  [null, ["ArrowRight"], () => app.camera.pan(-PAN, 0)],
  [null, ["ArrowUp"], () => app.camera.pan(0, PAN)],
  [null, ["ArrowDown"], () => app.camera.pan(0, -PAN)],
];

for (const [id, , action] of ACTIONS) if (id) byId(id).addEventListener("click", action);
addEventListener("keydown", (event) => {
  const owners = event.key.startsWith("Arrow") ? "input, dialog, select" : "input, dialog";
  const isTaken = event.target instanceof Element && event.target.closest(owners);
  // AltGr, which some keyboards need for brackets, shows as both Ctrl and Alt.
  const action = ACTIONS.find(([, keys]) => keys.includes(event.key))?.[2];
  // Arrows scroll a chart.
  if (isChartOpen() && event.key.startsWith("Arrow")) return;
  if (!action || isTaken || event.metaKey || event.ctrlKey !== event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("keydown", tabToPanel);
onTab((tab) => go({ ...app.here?.place, ...app.here?.base, tab }));
// A link to the current place changes no hash, but should still bring its node into view.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")?.href === location.href) show();
});
menu("graph").addEventListener("change", async () => {
  if (app.here) go(await placeInGraph(app.here, menu("graph").value));
});
menu("pass").addEventListener("change", () => app.stepTo(Number(menu("pass").value)));
menu("colour").addEventListener("change", () =>
  go({ ...app.here?.place, ...app.here?.base, colour: menu("colour").value }),
);
prefersDark.addEventListener("change", () => changeTheme(chosenTheme() ?? prefersDark.matches));
addEventListener("hashchange", () => show());
addEventListener("resize", () => show(true));
show();
