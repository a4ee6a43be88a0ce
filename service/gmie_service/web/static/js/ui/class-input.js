// Naming a class, and linking to one.

import { quoted } from "../format.js";
import { html } from "../preact.js";
import { useProject } from "../state/project.js";

const LIST = "class-names";

/** The suggestions of every ClassInput. */
export function ClassNames() {
  const option = ({ id, name }) => html`<option key=${id} value=${name} />`;
  return html`<datalist id=${LIST}>${useProject().classes.map(option)}</datalist>`;
}

export const ClassInput = (attributes) => html`<input name="name" list=${LIST} autocomplete="off" ...${attributes} />`;

export const ClassSearch = ({ label, value, onSearch }) => html`
  <${ClassInput}
    type="search"
    placeholder=${label}
    aria-label=${label}
    value=${value}
    onInput=${({ target }) => onSearch(target.value)}
  />
`;

export function existingClass(project, name) {
  const found = project.classNamed(name);
  if (!found) throw new Error(`There is no class called ${quoted(name)}. Choose one from the list.`);
  return found;
}

/** `name` is what it was called, for one that has been deleted or merged since. */
export function ClassLink({ id, name }) {
  const project = useProject();
  const found = project.classById(id);
  if (!found)
    return html`<span class="clipped gone" title="Deleted or merged since">${name} (gone)</span>`;
  return html`<a class="clipped" href=${project.link("classes", id)} title=${found.name}>${found.name}</a>`;
}
