// What the page knows of the caller and of the open project.

import { get, getAll } from "./api.js";
import { folded } from "./format.js";

const ROLES = ["predict", "teach", "admin"];

export const state = { caller: null, projects: [], name: null, project: null, classes: [], classById: new Map() };

const changes = new EventTarget();
let [refreshesBegun, refreshApplied] = [0, 0];

export const may = (role) => ROLES.indexOf(state.caller.role) >= ROLES.indexOf(role);

export const managesProjects = () => may("admin") && state.caller.project === null;

export const projectPath = (rest = "") => `v1/projects/${encodeURIComponent(state.name)}${rest}`;

export const linkTo = (...parts) => `#/${[state.name, ...parts].join("/")}`;

export const classNamed = (name) => state.classes.find((each) => folded(each.name) === folded(name));

export const canClassify = () => state.classes.some((each) => each.status === "active");

export function onChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

export async function loadProjects() {
  state.projects = (await getAll("v1/projects")).items;
}

/** Reads the open project again, and tells the listeners if it has changed. */
export async function refresh() {
  const [name, number] = [state.name, ++refreshesBegun];
  const [project, { items }] = await Promise.all([get(projectPath()), getAll(projectPath("/classes"))]);
  if (name !== state.name || number < refreshApplied) return;
  refreshApplied = number;
  const classes = items.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  if (JSON.stringify([project, classes]) === JSON.stringify([state.project, state.classes])) return;
  Object.assign(state, { project, classes, classById: new Map(classes.map((each) => [each.id, each])) });
  changes.dispatchEvent(new Event("change"));
}

/** A function that gives the open project's own value, made by `create` on first use. */
export function perProject(create) {
  const values = new Map();
  return () => {
    const key = `${state.project.name} ${state.project.created_at}`;
    if (!values.has(key)) values.set(key, create());
    return values.get(key);
  };
}
