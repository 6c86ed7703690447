/** Light and dark. The picture takes its colours from here and not from CSS, so that it can be saved. */

export const FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif';

const LIGHT = {
  surface: "#ffffff",
  canvas: "#f6f7f9",
  hover: "#eceff3",
  rule: "#d5d9e0",
  edge: "#78808c",
  muted: "#565e6a",
  text: "#1a1e24",
  accent: "#1558c0",
  good: "#009e73",
  bad: "#d55e00",
};
const DARK = {
  surface: "#22262c",
  canvas: "#181b20",
  hover: "#30353d",
  rule: "#414751",
  edge: "#8790a0",
  muted: "#b0b8c4",
  text: "#edf0f4",
  accent: "#84b6ff",
  good: "#35c49a",
  bad: "#f5843c",
};

export const theme = { ...LIGHT, isDark: false };

const STORAGE_KEY = "ngtf-viewer theme";

/** Returns whether the reader last chose dark, or undefined without a choice. */
export function chosenTheme() {
  try {
    const name = localStorage.getItem(STORAGE_KEY);
    return name === null ? undefined : name === "dark";
  } catch {
    return undefined;
  }
}

/** @param {boolean} isDark */
export function rememberTheme(isDark) {
  try {
    localStorage.setItem(STORAGE_KEY, isDark ? "dark" : "light");
  } catch {
    // The browser forbids storage, so the choice lasts until the page is closed.
  }
}

/** @param {boolean} isDark */
export function setTheme(isDark) {
  const colours = isDark ? DARK : LIGHT;
  Object.assign(theme, colours, { isDark });
  const style = document.documentElement.style;
  style.colorScheme = isDark ? "dark" : "light";
  for (const [name, value] of Object.entries({ ...colours, font: FONT }))
    style.setProperty(`--${name}`, value);
}

/**
 * A hue, faded into the background far enough for text to stand on it.
 * @param {string} hue
 * @param {number} strength
 */
export function tint(hue, strength) {
  return mix(hue, theme.surface, theme.isDark ? strength * 0.8 : strength);
}

/**
 * Returns a hue mixed with the text's colour, so that even a yellow line is visible.
 * @param {string} hue
 */
export function ink(hue) {
  return mix(hue, theme.text, 0.78);
}

/**
 * Returns a colour with this share of `hue`.
 * @param {string} hue
 * @param {string} other
 * @param {number} share
 */
export function mix(hue, other, share) {
  const channels = [1, 3, 5].map((at) => {
    const [ours, behind] = [hue, other].map((colour) => parseInt(colour.slice(at, at + 2), 16));
    return Math.round(behind + (ours - behind) * share)
      .toString(16)
      .padStart(2, "0");
  });
  return `#${channels.join("")}`;
}
