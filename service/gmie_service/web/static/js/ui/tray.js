// Messages that float over every view.

import { h, icon } from "../dom.js";
import { iconButton } from "./parts.js";

const SHOWN_MILLISECONDS = 5000;

export const tray = document.getElementById("tray");

export const fadeLater = (element) => setTimeout(() => element.remove(), SHOWN_MILLISECONDS);

/** Good news goes by itself; bad news stays until it is dismissed. */
export function toast(message, tone = "good") {
  if ([...tray.children].some((shown) => shown.textContent === message)) return;
  const element = h(
    ".job",
    { class: tone, role: tone === "good" ? "status" : "alert" },
    h(
      ".job-head",
      icon(tone === "good" ? "circle-check" : "circle-alert"),
      h("p", message),
      iconButton("x", "Dismiss", { onclick: () => element.remove() }),
    ),
  );
  tray.prepend(element);
  if (tone === "good") fadeLater(element);
}
