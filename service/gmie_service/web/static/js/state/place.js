// Where the user is. The address says it: #/project/view/argument.

import { getAll } from "../api.js";
import { computed, signal } from "../preact.js";
import { caller, may } from "./caller.js";
import { Project } from "./project.js";

const LAST_PROJECT = "gmie.project";
const reads = { begun: 0, applied: 0 };

function readAddress() {
  const [project, view, argument] = location.hash.slice(2).split("/");
  return { project, view, argument };
}

export const address = signal(readAddress());

/** Null until they are read. */
export const projects = signal(null);

/** The one that the address names or, if it names none, the last one used. */
export const openProject = computed(() => {
  const listed = projects.value ?? [];
  const wanted = caller.value?.project ?? address.value.project;
  const choices = wanted ? [wanted] : [localStorage.getItem(LAST_PROJECT), "default", listed[0]?.name];
  return choices.map((choice) => listed.find(({ name }) => name === choice)).find(Boolean) ?? null;
});

/** Makes the address say what is shown, without a new entry in the browser's history. */
export function settleOn(project, view, argument) {
  localStorage.setItem(LAST_PROJECT, project.name);
  if (address.value.project === project.name && address.value.view === view) return;
  history.replaceState(null, "", project.link(view, ...(argument ? [argument] : [])));
  address.value = readAddress();
}

export async function readProjects() {
  const number = ++reads.begun;
  const { items } = await getAll("v1/projects");
  if (number < reads.applied) return;
  reads.applied = number;
  const known = new Map(projects.value?.map((project) => [project.key, project]));
  projects.value = items.map((info) => known.get(Project.keyOf(info)) ?? new Project(info));
}

/** Learns of what was done elsewhere. */
export async function catchUp() {
  await readProjects();
  const project = openProject.value;
  // Jobs come first: one that ends between the two requests would be missed by both.
  if (project && may("teach")) await project.jobs.followOthers();
  await project?.refresh();
}

addEventListener("hashchange", () => (address.value = readAddress()));
