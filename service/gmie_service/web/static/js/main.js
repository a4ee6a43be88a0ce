// Starts the page, and shows the view that the address names: #/project/view/argument.

import { get } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { quoted } from "./format.js";
import { followUnfinishedJobs } from "./jobs.js";
import { canClassify, linkTo, loadProjects, may, onChange, refresh, state } from "./store.js";
import { setTheme, theme } from "./theme.js";
import { button, emptyState } from "./ui/parts.js";
import { newProjectButton } from "./ui/projects.js";
import { navigation } from "./ui/shell.js";
import { toast } from "./ui/tray.js";
import { signIn } from "./views/sign-in.js";
import { VIEWS } from "./views/index.js";

const LAST_PROJECT = "gmie.project";
const app = document.getElementById("app");
const header = h("header.sidebar");
const main = h("main");

let visit = new AbortController();
let isSigningIn = false;

const trouble = (error, retry) =>
  emptyState("triangle-alert", "That did not load", error.message, button("Try again", { onclick: retry }));

/** Ends the view that is shown. The signal lasts as long as the next one. */
function nextVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

async function start() {
  try {
    state.caller = await get("v1/me");
  } catch (error) {
    if (error.status !== 401) fill(app, trouble(error, start));
    return;
  }
  isSigningIn = false;
  fill(app, h(".shell", header, main));
  await route();
}

function askForKey() {
  if (isSigningIn) return;
  isSigningIn = true;
  nextVisit();
  fill(app, signIn(start)).querySelector("input").focus();
}

async function route() {
  if (isSigningIn || !state.caller) return;
  const signal = nextVisit();
  const [wanted, viewName, argument] = location.hash.slice(2).split("/");
  // What is still on screen must not act on the project that is being opened.
  main.inert = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const obstacle = await openProject(wanted, signal).catch((error) => trouble(error, route));
  if (signal.aborted) return;
  if (obstacle) {
    state.project = null;
    fill(header, navigation([]));
    fill(main, obstacle).inert = false;
    return;
  }

  const views = VIEWS.filter(({ role }) => may(role));
  const home = canClassify() || !may("teach") ? "classify" : "teach";
  const view = views.find(({ name }) => name === viewName) ?? views.find(({ name }) => name === home);
  if (view.name !== viewName) history.replaceState(null, "", linkTo(view.name));
  document.title = `${view.title} · ${state.name} · gmie`;

  refill(header, navigation(views, view, signal));
  const showView = presenter(view, argument, signal);
  if (view.followsChanges) onChange(showView, signal);
  await showView();
  if (signal.aborted) return;
  scrollTo(0, 0);
  if (!document.activeElement.matches(".switcher select")) main.querySelector("h1")?.focus({ preventScroll: true });
  if (may("teach")) await followUnfinishedJobs();
}

/** Opens the project `wanted`, or else the last one used. Resolves to what to show if there is none. */
async function openProject(wanted, signal) {
  await loadProjects();
  if (signal.aborted) return null;
  const choices = wanted ? [wanted] : [localStorage.getItem(LAST_PROJECT), "default", state.projects[0]?.name];
  state.name = choices.find((choice) => state.projects.some(({ name }) => name === choice));
  if (!state.name) {
    const text = wanted
      ? `There is none called ${quoted(wanted)}, or your key does not open it.`
      : "There is none yet.";
    return emptyState("folder", "No project", text, newProjectButton());
  }
  localStorage.setItem(LAST_PROJECT, state.name);
  await refresh();
  return null;
}

/** A function that renders the view. Of renderings that overlap, the latest is shown. */
function presenter(view, argument, visitSignal) {
  let rendering = new AbortController();
  visitSignal.addEventListener("abort", () => rendering.abort());
  return async function present() {
    rendering.abort();
    const { signal } = (rendering = new AbortController());
    main.ariaBusy = true;
    const content = await view.render({ argument, signal }).catch((error) => trouble(error, present));
    if (signal.aborted) return;
    refill(main, content);
    main.ariaBusy = main.inert = false;
  };
}

addEventListener("hashchange", route);
addEventListener("key-needed", askForKey);
addEventListener("unhandledrejection", (event) => toast(event.reason.message, "bad"));
// A file that misses its target must not replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
document.addEventListener("visibilitychange", () => !document.hidden && !isSigningIn && state.project && refresh());

setTheme(theme());
start();
