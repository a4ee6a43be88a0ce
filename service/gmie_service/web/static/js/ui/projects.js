// Choosing and creating projects.

import { call } from "../api.js";
import { h } from "../dom.js";
import { managesProjects, state } from "../store.js";
import { ask } from "./dialog.js";
import { button, field, iconButton } from "./parts.js";

const BACKBONES = {
  "": "The service’s default",
  fast: "Fast: for small machines",
  accurate: "Accurate: slower and larger",
};

export function projectSwitcher(viewName = "") {
  const options = state.projects.map(({ name }) => h("option", { selected: name === state.name }, name));
  const onchange = ({ target }) => (location.hash = `#/${target.value}/${viewName}`);
  return h(
    ".switcher",
    h("select", { "aria-label": "Project", "data-key": "project", onchange }, [
      !state.name && h("option", { selected: true, disabled: true }, "Choose a project"),
      options,
    ]),
    managesProjects() && iconButton("plus", "New project", { onclick: askForProject }),
  );
}

export const newProjectButton = () =>
  managesProjects() && button("Create a project", { kind: "primary", symbol: "plus", onclick: askForProject });

function askForProject() {
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*", maxlength: 63 });
  const options = Object.entries(BACKBONES).map(([value, label]) => h("option", { value }, label));
  ask({
    title: "New project",
    text: "A project is one classifier, with its own classes, photos and versions.",
    fields: [
      field("Name", name, "Letters, digits, dots, dashes and underscores."),
      field("Backbone", h("select", { name: "backbone" }, options), "It cannot be changed later."),
    ],
    confirm: "Create",
    async onSubmit({ name, backbone }) {
      await call("POST", "v1/projects", { body: { name, backbone: backbone || null } });
      location.hash = `#/${name}/teach`;
    },
  });
}
