// Builds elements. A string only ever becomes a text node, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";

/** h("button.primary", { onclick }, "Teach"). The attributes may be left out; falsy children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, rest);
}

/** Replaces the children of `element`. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/**
 * Like fill, for what may be in use. A child that stays is not taken out and put back, which would cancel a click or a
 * half-composed character. Keyboard focus goes to the control with the same `data-key`, or else near it.
 */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const wanted = children.flat(Infinity).filter(Boolean);
  for (const child of [...element.childNodes]) if (!wanted.includes(child)) child.remove();
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
  if (focused) refocus(focused, element);
}

/** Focuses `control` or, if it was drawn anew, its successor in `container`, or else `container`. */
export function refocus(control, container) {
  const keyed = [...container.querySelectorAll("[data-key]")];
  const target = control.isConnected ? control : keyed.find(({ dataset }) => dataset.key === control.dataset.key);
  if (!target) container.tabIndex = -1;
  (target ?? container).focus({ preventScroll: true });
  if (target && target !== control && control.selectionStart != null) {
    target.setSelectionRange(control.selectionStart, control.selectionEnd, control.selectionDirection);
  }
}

export function icon(name) {
  return svg("svg.icon", { "aria-hidden": true }, svg("use", { href: `static/vendor/lucide/icons.svg#${name}` }));
}
