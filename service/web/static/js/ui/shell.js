// The sidebar, which on a phone is a bar at the top and tabs at the bottom.

import { h, icon } from "../dom.js";
import { count } from "../format.js";
import { linkTo, state } from "../store.js";
import { projectSwitcher } from "./projects.js";

export const brand = () => h(".brand", h("img", { src: "static/logo.svg", alt: "" }), h("span", "gmie"));

export function navigation(views, current) {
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
    state.project && servedVersion(),
    h(
      "nav.aside",
      { "aria-label": "More" },
      views.filter(({ aside }) => aside).map(link),
      h("a", { href: "docs", target: "_blank" }, icon("code"), h("span", "API")),
    ),
  ];
}

function servedVersion() {
  const version = state.project.active_version;
  const classes = state.classes.filter(({ status }) => status === "active").length;
  return h(
    ".served",
    { class: classes ? "live" : null },
    h("strong", version ? `Version ${version}` : "Nothing taught yet"),
    version && h("span", `Serving ${count(classes, "class")}`),
  );
}
