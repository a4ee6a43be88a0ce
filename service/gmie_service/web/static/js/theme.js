// Light, dark, or as the system has it.

import { signal } from "./preact.js";

const ITEM = "gmie.theme";

export const theme = signal(localStorage.getItem(ITEM) ?? "system");

export function setTheme(name) {
  localStorage.setItem(ITEM, name);
  document.documentElement.dataset.theme = theme.value = name;
}

/** A colour of base.css as it is now, for drawing on a canvas. */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
