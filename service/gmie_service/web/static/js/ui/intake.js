// The ways to hand over files. Each calls `onEntries` with entries as files.js describes them.

import { PHOTO_TYPES, droppedEntries, entriesOf, mayBePhoto } from "../files.js";
import { count, quoted } from "../format.js";
import { classNames, html, useRef, useState } from "../preact.js";
import { useEvent } from "../state/hooks.js";
import { isDialogOpen } from "./dialog.js";
import { Button, Icon } from "./parts.js";
import { toast } from "./toasts.js";

export function PickButton({ onEntries, accept = PHOTO_TYPES, folder = false, ...props }) {
  const picker = useRef();
  function pick() {
    const input = (picker.current = document.createElement("input"));
    Object.assign(input, { type: "file", multiple: true, accept: folder ? "" : accept, webkitdirectory: folder });
    input.onchange = () => onEntries(entriesOf(input.files));
    input.click();
  }
  return html`<${Button} onClick=${pick} ...${props} />`;
}

/** A view that takes files which are dropped or pasted anywhere on the page. */
export function DropView({ onEntries, class: kind, children }) {
  const [isDragging, setDragging] = useState(false);
  const holdsFiles = (transfer) => transfer.types.includes("Files") && !isDialogOpen();
  useEvent("dragover", (event) => setDragging(holdsFiles(event.dataTransfer)));
  useEvent("dragleave", (event) => event.relatedTarget || setDragging(false));
  useEvent("drop", async ({ dataTransfer }) => {
    setDragging(false);
    if (holdsFiles(dataTransfer)) onEntries(await droppedEntries(dataTransfer));
  });
  useEvent("paste", ({ clipboardData }) => holdsFiles(clipboardData) && onEntries(entriesOf(clipboardData.files)));
  return html`<div class=${classNames("view", kind, isDragging && "dragging")}>${children}</div>`;
}

/** `content` takes the place of the symbol. */
export const DropZone = ({ symbol, content, title, text, children }) => html`
  <div class="drop-zone">
    ${
      content ||
      html`<span class="emblem"><${Icon} symbol=${symbol} /></span>`
    }
    <strong>${title}</strong>
    <p class="muted">${text}</p>
    <div class="actions">${children}</div>
  </div>
`;

/** The entries that may be photos. The others are named in a message. */
export function photosAmong(entries) {
  const strays = entries.filter((entry) => !mayBePhoto(entry));
  const others = strays.length > 1 ? ` and ${count(strays.length - 1, "other file")}` : "";
  if (strays.length) toast(`Left out, as not a photo: ${quoted(strays[0].path)}${others}.`, "warn");
  return entries.filter(mayBePhoto);
}
