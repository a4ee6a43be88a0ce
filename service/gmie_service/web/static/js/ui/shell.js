// The sidebar, which on a phone is a bar at the top and tabs at the bottom.

import { fill, h, icon } from "../dom.js";
import { count } from "../format.js";
import { linkTo, onChange, state } from "../store.js";
import { projectSwitcher } from "./projects.js";

export const brand = () => h(".brand", h("img", { src: "static/logo.svg", alt: "" }), h("span", "gmie"));

export function navigation(views, current, signal) {
  const link = ({ name, title, symbol }) =>
    h(
      "a",
      { href: linkTo(name), "aria-current": name === current.name && "page", "data-key": name },
      icon(symbol),
      h("span", title),
    );
  return [
    brand(),
    projectSwitcher(current?.name),
    h("nav.tabs", { "aria-label": "Views" }, views.filter(({ aside }) => !aside).map(link)),
    state.project && servedVersion(signal),
    h(
      "nav.aside",
      { "aria-label": "More" },
      views.filter(({ aside }) => aside).map(link),
      h("a", { href: "docs", target: "_blank" }, icon("code"), h("span", "API")),
    ),
  ];
}

/** Follows the project until `signal` aborts. */
function servedVersion(signal) {
  const element = h(".served");
  function draw() {
    const version = state.project.active_version;
    const classes = state.classes.filter(({ status }) => status === "active").length;
    element.classList.toggle("live", classes > 0);
    return fill(
      element,
      h("strong", version ? `Version ${version}` : "Nothing taught yet"),
      version && h("span", `Serving ${count(classes, "class")}`),
    );
  }
  onChange(draw, signal);
  return draw();
}
