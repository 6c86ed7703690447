/** Connects the controls and the keys, and shows the first picture. */

import { App, go, notify } from "./app.js";
import { byId } from "./dom.js";
import { save } from "./save.js";
import { manifest } from "./store.js";
import { setTheme, theme } from "./theme.js";
import { menu } from "./toolbar.js";

const ZOOM = 1.25;
const PAN = 80;

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(prefersDark.matches);
const app = new App();

/** @param {boolean} [afresh] */
async function show(afresh) {
  try {
    await app.show(afresh);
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

/** @param {"svg" | "png"} format */
function saveView(format) {
  const drawn = app.camera.layer.firstElementChild;
  if (app.picture && drawn) save(app.picture, drawn, `${manifest.title}-${app.here?.base.pass}`, format);
}

function toggleReport() {
  byId("report").hidden = !byId("report").hidden;
  show(true);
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
  ["fit", ["f", "0"], () => app.picture && app.camera.fit(app.picture.layout)],
  ["theme", ["d"], () => changeTheme(!theme.isDark)],
  ["toggle-report", ["r"], toggleReport],
  ["show-help", ["?"], () => /** @type {HTMLDialogElement} */ (byId("help")).showModal()],
  ["save-svg", [], () => saveView("svg")],
  ["save-png", [], () => saveView("png")],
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
  if (!action || isTaken || event.metaKey || event.ctrlKey !== event.altKey) return;
  event.preventDefault();
  action();
});
menu("graph").addEventListener("change", () => {
  go({ graph: menu("graph").value, colour: app.here?.place.colour, node: app.here?.place.node });
});
menu("pass").addEventListener("change", () => app.stepTo(Number(menu("pass").value)));
menu("colour").addEventListener("change", () =>
  go({ ...app.here?.place, ...app.here?.base, colour: menu("colour").value }),
);
prefersDark.addEventListener("change", () => changeTheme(prefersDark.matches));
addEventListener("hashchange", () => show());
addEventListener("resize", () => show(true));
show();
