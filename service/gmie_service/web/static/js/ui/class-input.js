// A text field that suggests the project's classes.

import { fill, h } from "../dom.js";
import { quoted } from "../format.js";
import { classNamed, state } from "../store.js";

const suggestions = document.body.appendChild(h("datalist", { id: "class-names" }));
let suggested = null;

function suggestClasses() {
  if (suggested === state.classes) return;
  suggested = state.classes;
  fill(
    suggestions,
    suggested.map(({ name }) => h("option", { value: name })),
  );
}

export const classInput = (attributes) =>
  h("input", { name: "name", list: suggestions.id, autocomplete: "off", onfocus: suggestClasses, ...attributes });

export function existingClass(name) {
  const found = classNamed(name);
  if (!found) throw new Error(`There is no class called ${quoted(name)}. Choose one from the list.`);
  return found;
}
