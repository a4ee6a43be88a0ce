// The ways to hand over files. Each calls `onEntries` with entries as files.js describes them.

import { h, icon } from "../dom.js";
import { PHOTO_TYPES, droppedEntries, entriesOf, mayBePhoto } from "../files.js";
import { count, quoted } from "../format.js";
import { button } from "./parts.js";
import { toast } from "./tray.js";

export function pickButton(label, onEntries, { accept = PHOTO_TYPES, folder = false, ...options } = {}) {
  const input = h("input", { type: "file", multiple: true, accept: !folder && accept, webkitdirectory: folder });
  input.addEventListener("change", () => {
    onEntries(entriesOf(input.files));
    input.value = "";
  });
  return button(label, { ...options, onclick: () => input.click() });
}

/** Takes files that are dropped or pasted anywhere on the page, until `signal` aborts. `element` lights up. */
export function acceptFiles(element, onEntries, signal) {
  const highlight = (on) => element.classList.toggle("dragging", on);
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => highlight(holdsFiles(event)), { signal });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false), { signal });
  addEventListener(
    "drop",
    async (event) => {
      highlight(false);
      if (holdsFiles(event)) onEntries(await droppedEntries(event.dataTransfer));
    },
    { signal },
  );
  addEventListener("paste", ({ clipboardData: { files } }) => files.length && onEntries(entriesOf(files)), { signal });
  return element;
}

export const dropZone = (symbol, title, text, ...buttons) =>
  h(".drop-zone", h("span.emblem", icon(symbol)), h("strong", title), h("p.muted", text), h(".actions", buttons));

/** The files among `entries` that may be photos. The others are named in a message. */
export function photosAmong(entries) {
  const strays = entries.filter((entry) => !mayBePhoto(entry));
  const others = strays.length > 1 ? ` and ${count(strays.length - 1, "other file")}` : "";
  if (strays.length) toast(`Left out, as not a photo: ${quoted(strays[0].path)}${others}.`, "warn");
  return entries.filter(mayBePhoto).map(({ file }) => file);
}
