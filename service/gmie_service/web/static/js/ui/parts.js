// The small pieces that views are made of.

import icons from "../../vendor/lucide/icons.js";
import { classNames, h, html, useId, useLayoutEffect, useRef, useState } from "../preact.js";
import { may } from "../state/caller.js";
import { useBusy, useNearScreen } from "../state/hooks.js";
import { useProject } from "../state/project.js";

const PORTION = 60;

/** Drawn from the page's own code, so that it stays when the service is away. */
export const Icon = ({ symbol }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">${icons[symbol].map(([tag, shape]) => h(tag, shape))}</svg>
`;

/** `kind` is "primary", "danger" or "quiet". A button is busy, and deaf, while an async `onClick` runs. */
export function Button({ kind, symbol, onClick, busy = false, children, ...attributes }) {
  const [isBusy, run] = useBusy();
  return html`
    <button
      type="button"
      class=${classNames("button", kind)}
      aria-busy=${isBusy || busy}
      onClick=${onClick && (() => run(onClick))}
      ...${attributes}
    >
      ${symbol && html`<${Icon} symbol=${symbol} />`}${children}
    </button>
  `;
}

export const IconButton = ({ label, ...props }) => html`
  <${Button} kind="quiet square" aria-label=${label} title=${label} ...${props} />
`;

export const LinkButton = ({ kind, symbol, href, children }) => html`
  <a class=${classNames("button", kind)} href=${href}>
    ${symbol && html`<${Icon} symbol=${symbol} />`}${children}
  </a>
`;

/** `tone` is "good", "warn", "bad" or "accent". */
export const Badge = ({ tone, title, children }) => html`
  <span class=${classNames("badge", tone)} title=${title}>${children}</span>
`;

export const Notice = ({ tone, text, children, ...attributes }) => html`
  <div class="notice ${tone}" ...${attributes}>
    <${Icon} symbol=${tone === "accent" ? "info" : "triangle-alert"} />
    <p>${text}</p>
    <div class="actions">${children}</div>
  </div>
`;

/** Takes the focus when its view opens, unless the projects are being leafed through. */
export function Heading({ title, subtitle, children }) {
  const ref = useRef();
  useLayoutEffect(() => {
    if (!document.activeElement.matches(".switcher select")) ref.current.focus({ preventScroll: true });
  }, []);
  return html`
    <div class="heading">
      <div>
        <h1 ref=${ref} tabindex="-1">${title}</h1>
        <p class="muted">${subtitle}</p>
      </div>
      <div class="actions">${children}</div>
    </div>
  `;
}

export const Card = ({ title, subtitle, actions, children }) => html`
  <section class="card" aria-label=${title}>
    <div class="card-head">
      <div>
        <h2>${title}</h2>
        <p class="muted">${subtitle}</p>
      </div>
      <div class="actions">${actions}</div>
    </div>
    ${children}
  </section>
`;

export const Field = ({ label, hint, children }) => html`
  <div class="field">
    <label>
      <span>${label}</span>
      ${children}
    </label>
    ${hint && html`<p class="hint">${hint}</p>`}
  </div>
`;

/** `options` are given as { value: label }. */
export const Select = ({ options, value, onChoose, ...attributes }) => html`
  <select value=${value} onChange=${({ target }) => onChoose?.(target.value)} ...${attributes}>
    ${Object.entries(options).map(
      ([option, text]) => html`<option key=${option} value=${option}>${text}</option>`,
    )}
  </select>
`;

/** One of a few `options`, given as { value: label }. They are radio buttons, so arrow keys work. */
export function Choice({ label, options, value, onChoose }) {
  const name = useId();
  const option = ([each, text]) => html`
    <label key=${each}>
      <input type="radio" name=${name} checked=${each === value} onChange=${() => onChoose(each)} />
      ${text}
    </label>
  `;
  return html`<div class="choice" role="radiogroup" aria-label=${label}>${Object.entries(options).map(option)}</div>`;
}

export const Setting = ({ title, text, children }) => html`
  <div class="setting">
    <div>
      <strong>${title}</strong>
      <p class="muted">${text}</p>
    </div>
    <div>${children}</div>
  </div>
`;

export const Meter = ({ fraction }) => html`
  <span class="meter" aria-hidden="true"><span style=${{ width: `${fraction * 100}%` }} /></span>
`;

export const Figure = ({ label, value, note, children }) => html`
  <li class="card">
    <p class="muted">${label}${children}</p>
    <strong>${value}</strong>
    <p class="hint">${note}</p>
  </li>
`;

/** `pairs` is { term: value }. A value that is not text is written as JSON. */
export function Facts({ pairs }) {
  const row = ([term, value]) => html`
    <div key=${term}>
      <dt>${term}</dt>
      <dd>${typeof value === "string" ? value : JSON.stringify(value)}</dd>
    </div>
  `;
  return html`<dl class="facts">${Object.entries(pairs).map(row)}</dl>`;
}

export const EmptyState = ({ symbol, title, text, children }) => html`
  <div class="empty">
    <span class="emblem"><${Icon} symbol=${symbol} /></span>
    <h2>${title}</h2>
    <p class="muted">${text}</p>
    ${children}
  </div>
`;

/** What a view shows until there is something to see. */
export function TeachFirst(props) {
  const link = html`<${LinkButton} kind="primary" symbol="plus" href=${useProject().link("teach")}>Teach a class<//>`;
  return html`<div class="card"><${EmptyState} ...${props}>${may("teach") && link}<//></div>`;
}

export const Trouble = ({ error, onRetry }) => html`
  <${EmptyState} symbol="triangle-alert" title="That did not load" text=${error.message}>
    <${Button} onClick=${onRetry}>Try again<//>
  <//>
`;

/** `children(data)` once `from`, a result of useLoad, has any. With `keep`, that of earlier inputs stays meanwhile. */
export function Loaded({ from: { data, latest, error, reload }, keep = false, children }) {
  const shown = keep && !error ? latest : data;
  // The shell tells of an outage, and what was loaded before it is still worth reading.
  if (error && !(error.isPassing && shown !== undefined))
    return html`<${Trouble} error=${error} onRetry=${reload} />`;
  if (shown !== undefined) return children(shown);
  return html`
    <p class="muted waiting loading" aria-busy="true">
      <${Icon} symbol="loader-circle" />
      Loading
    </p>
  `;
}

/** Lists `items` a portion at a time, so that a thousand cost no more than the first screens. */
export function Portioned({ tag = "ul", items, children: renderItem, ...attributes }) {
  const [shown, setShown] = useState(PORTION);
  return html`
    <div class="portioned">
      <${tag} ...${attributes}>${items.slice(0, shown).map(renderItem)}<//>
      ${items.length > shown && html`<${More} key=${shown} onMore=${() => setShown(shown + PORTION)} />`}
    </div>
  `;
}

function More({ onMore }) {
  const ref = useRef();
  const isNear = useNearScreen(ref);
  useLayoutEffect(() => void (isNear && onMore()), [isNear]);
  return html`<button ref=${ref} type="button" class="button" onClick=${onMore}>Show more</button>`;
}
