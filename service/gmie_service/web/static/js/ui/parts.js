// The small pieces that views are made of.

import { h, icon } from "../dom.js";
import { linkTo, may } from "../store.js";

const PORTION = 60;
let groups = 0;

/** `kind` is "primary", "danger" or "quiet". A button is busy, and deaf, while an async `onclick` runs. */
export function button(label, { kind, symbol, onclick, ...attributes } = {}) {
  const element = h("button.button", { type: "button", class: kind, "data-key": label, ...attributes }, [
    symbol && icon(symbol),
    label,
  ]);
  if (onclick) element.addEventListener("click", () => whileBusy(element, onclick));
  return element;
}

export async function whileBusy(element, action) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = true;
  try {
    await action();
  } finally {
    element.ariaBusy = false;
  }
}

export const iconButton = (symbol, label, options) =>
  button("", { symbol, kind: "quiet square", "aria-label": label, title: label, "data-key": label, ...options });

/** `tone` is "good", "warn", "bad" or "accent". */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const notice = (tone, text, action) =>
  h(".notice", { class: tone }, icon(tone === "accent" ? "info" : "triangle-alert"), h("p", text), action);

export const heading = (title, subtitle, ...actions) =>
  h(".heading", h("div", h("h1", { tabindex: -1 }, title), h("p.muted", subtitle)), h(".actions", actions));

export const card = (title, subtitle, actions, ...content) =>
  h("section.card", h(".card-head", h("div", h("h2", title), h("p.muted", subtitle)), h(".actions", actions)), content);

export const field = (label, control, hint) =>
  h(".field", h("label", h("span", label), control), hint && h("p.hint", hint));

export const meter = (fraction) =>
  h("span.meter", { "aria-hidden": true }, h("span", { style: { width: `${fraction * 100}%` } }));

export const emptyState = (symbol, title, text, action) =>
  h(".empty", h("span.emblem", icon(symbol)), h("h2", title), h("p.muted", text), action);

/** What a view shows until there is something to see. */
export function teachFirst(symbol, title, text) {
  const link = may("teach") && h("a.button.primary", { href: linkTo("teach") }, icon("plus"), "Teach a class");
  return h(".card", emptyState(symbol, title, text, link));
}

/** One of a few `options`, given as { value: label }. They are radio buttons, so arrow keys work. */
export function choice(label, options, chosen, onChoose) {
  const name = `choice-${++groups}`;
  const option = ([value, text]) => {
    const attributes = { type: "radio", name, value, checked: value === chosen, "data-key": `${label} ${value}` };
    return h("label", h("input", { ...attributes, onchange: () => onChoose?.(value) }), text);
  };
  return h(".choice", { role: "radiogroup", "aria-label": label }, Object.entries(options).map(option));
}

/** Fills `list` a portion at a time, so that a thousand items cost no more than the first screens. */
export function portioned(list, items, render) {
  const more = button("Show more", { onclick: addPortion });
  const observer = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && addPortion());
  function addPortion() {
    list.append(...items.slice(list.childElementCount, list.childElementCount + PORTION).map(render));
    if (list.childElementCount < items.length) return;
    more.hidden = true;
    observer.disconnect();
  }
  observer.observe(more);
  addPortion();
  return h(".portioned", list, more);
}

export const facts = (pairs) =>
  h(
    "dl.facts",
    Object.entries(pairs).map(([term, value]) => h("div", h("dt", term), h("dd", String(value)))),
  );
