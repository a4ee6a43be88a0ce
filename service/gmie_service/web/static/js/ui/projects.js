// Choosing and creating projects.

import { call } from "../api.js";
import { html } from "../preact.js";
import { managesProjects } from "../state/caller.js";
import { openProject, projects, readProjects } from "../state/place.js";
import { ask } from "./dialog.js";
import { Button, Field, IconButton, Select } from "./parts.js";

export const PRESETS = {
  default: "Default: right far more often",
  accurate: "Accurate: slower and larger",
  light: "Light: quicker and smaller",
  fast: "Fast: for small machines",
};

export function ProjectSwitcher({ viewName = "" }) {
  const onChange = ({ target }) => (location.hash = `#/${target.value}/${viewName}`);
  // A dialog ends with the view that it is over, so none may start before there is one.
  const isOpening = !projects.value || openProject.value?.isRead === false;
  return html`
    <div class="switcher">
      <select aria-label="Project" value=${openProject.value?.name ?? ""} onChange=${onChange}>
        ${!openProject.value && html`<option value="" disabled>Choose a project</option>`}
        ${projects.value?.map(
          ({ name }) => html`<option key=${name} value=${name}>${name}</option>`,
        )}
      </select>
      ${
        managesProjects() &&
        html`<${IconButton} symbol="plus" label="New project" disabled=${isOpening} onClick=${askForProject} />`
      }
    </div>
  `;
}

export const NewProjectButton = () =>
  managesProjects() && html`<${Button} kind="primary" symbol="plus" onClick=${askForProject}>Create a project<//>`;

function askForProject() {
  ask({
    title: "New project",
    text: "A project is one classifier, with its own classes, photos and versions.",
    fields: html`
      <${Field} label="Name" hint="Letters, digits, dots, dashes and underscores.">
        <input name="name" required pattern=${"[A-Za-z0-9][A-Za-z0-9_.\\-]*"} maxlength="63" />
      <//>
      <${Field} label="Backbone" hint="The network that looks at the photos. Settings can change it later.">
        <${Select} name="backbone" options=${{ "": "The service’s own choice", ...PRESETS }} />
      <//>
    `,
    confirm: "Create",
    async onSubmit({ name, backbone }) {
      await call("POST", "v1/projects", { body: { name, backbone: backbone || null } });
      await readProjects();
      location.hash = `#/${name}/teach`;
    },
  });
}
