// Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back.

import { classNames, html, signal, useLayoutEffect, useRef, useState } from "../preact.js";
import { useBusy } from "../state/hooks.js";
import { address } from "../state/place.js";
import { Button, Field, IconButton, Notice } from "./parts.js";

const open = signal(null);
let opened = 0;

/** Shows `Component`, which gets `close` beside `props`, in place of any other. It ends with the view it is over. */
export function openDialog(Component, props) {
  const key = ++opened;
  const close = () => open.value?.key === key && (open.value = null);
  open.value = { key, Component, props: { ...props, close }, over: address.value };
}

export const isDialogOpen = () => open.value?.over === address.value;

export function DialogHost() {
  return (
    isDialogOpen() && html`<${open.value.Component} key=${open.value.key} ...${open.value.props} />`
  );
}

/** While it is `locked`, nothing closes it. */
export function Dialog({ title, wide, locked = false, close, children, ...attributes }) {
  const ref = useRef();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog.showModal();
    dialog.querySelector("[data-first], input:enabled, select, textarea")?.focus();
    return () => dialog.close();
  }, []);
  // The browser sends `close` only with its next frame. Until then the camera would run on, and keys be ignored.
  function onCancel(event) {
    if (locked) event.preventDefault();
    else if (event.target === ref.current) close();
  }
  return html`
    <dialog
      ref=${ref}
      class=${classNames(wide && "wide")}
      aria-label=${title}
      closedby=${locked ? "none" : "closerequest"}
      onCancel=${onCancel}
      onClose=${close}
      ...${attributes}
    >
      <div class="dialog-head">
        <h2>${title}</h2>
        <${IconButton} symbol="x" label="Close" disabled=${locked} onClick=${close} />
      </div>
      ${children}
    </dialog>
  `;
}

/** A form in a dialog. `onSubmit` gets its values; if it throws, the dialog stays and shows why. */
export function Ask({ text, confirm, danger, onSubmit, close, children, ...dialog }) {
  const [isBusy, run] = useBusy();
  const [problem, setProblem] = useState(null);
  async function submit(form) {
    try {
      await onSubmit(Object.fromEntries(new FormData(form)));
      close();
    } catch (error) {
      setProblem(error.message);
    }
  }
  function onFormSubmit(event) {
    event.preventDefault();
    run(() => submit(event.target));
  }
  return html`
    <${Dialog} locked=${isBusy} close=${close} ...${dialog}>
      <form class="stack" onSubmit=${onFormSubmit}>
        ${text && html`<p class="muted">${text}</p>`}
        ${children}
        ${problem && html`<${Notice} tone="bad" role="alert" text=${problem} />`}
        <div class="actions end">
          <${Button} disabled=${isBusy} data-first=${danger || null} onClick=${close}>Cancel<//>
          <${Button} type="submit" kind=${danger ? "danger" : "primary"} busy=${isBusy} data-first>${confirm}<//>
        </div>
      </form>
    <//>
  `;
}

/** Opens an `Ask` whose `fields` need no state of their own. */
export const ask = ({ fields, ...props }) => openDialog(Ask, { ...props, children: fields });

/** A key or a signing secret, which the service shows once. */
export function Secret({ title, label, secret, close }) {
  const input = useRef();
  const [isCopied, setCopied] = useState(false);
  function copy() {
    // Unlike navigator.clipboard, this also works on a plain HTTP address in the local network.
    input.current.select();
    setCopied(document.execCommand("copy"));
  }
  return html`
    <${Dialog} title=${title} close=${close}>
      <div class="stack">
        <${Field} label=${label} hint="The service cannot show it again.">
          <input ref=${input} class="secret" value=${secret} readonly onFocus=${({ target }) => target.select()} />
        <//>
        <div class="actions end">
          <${Button} kind="primary" symbol=${isCopied ? "check" : "copy"} onClick=${copy}>
            ${isCopied ? "Copied" : "Copy"}
          <//>
        </div>
      </div>
    <//>
  `;
}
