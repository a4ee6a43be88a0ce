// Preact with its hooks and signals, and `html` to write its elements. A string in `html` only ever becomes text.

import htm from "../vendor/htm/htm.js";
import { h } from "../vendor/preact/preact.js";

export { createContext, h, render } from "../vendor/preact/preact.js";
export { useContext, useId, useLayoutEffect, useMemo, useRef, useState } from "../vendor/preact/hooks.js";
export { batch, computed, signal } from "../vendor/preact-signals/signals.js";

export const html = htm.bind(h);

/** A `class` attribute of those `names` that are not falsy. */
export const classNames = (...names) => names.filter(Boolean).join(" ");
