// Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back.

import { fill, h, refocus } from "../dom.js";
import { button, iconButton, notice, whileBusy } from "./parts.js";

export function openDialog(title, ...content) {
  const opener = document.activeElement;
  function onclose() {
    dialog.remove();
    if (!opener.isConnected) refocus(opener, document.querySelector("main"));
  }
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose },
    h(".dialog-head", h("h2", title), iconButton("x", "Close", { onclick: () => dialog.close() })),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form in a dialog. `onSubmit` gets its values; if it throws, the dialog stays and shows why. */
export function ask({ title, text, fields, confirm, danger, onSubmit }) {
  const problem = h("div", { role: "alert" });
  const submit = button(confirm, { type: "submit", kind: danger ? "danger" : "primary" });
  const cancel = button("Cancel", { onclick: () => dialog.close() });
  const form = h("form.stack", text && h("p.muted", text), fields, problem, h(".actions.end", cancel, submit));
  const dialog = openDialog(title, form);
  (form.querySelector("input") ?? (danger ? cancel : submit)).focus();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(submit, async () => {
      try {
        await onSubmit(Object.fromEntries(new FormData(form)));
        dialog.close();
      } catch (error) {
        fill(problem, notice("bad", error.message));
      }
    });
  });
}
