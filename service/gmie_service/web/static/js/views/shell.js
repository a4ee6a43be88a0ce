// The frame around the views. On a phone its sidebar is a bar at the top and tabs at the bottom.

import { count, quoted } from "../format.js";
import { classNames, html, useLayoutEffect } from "../preact.js";
import { caller, may, signOut } from "../state/caller.js";
import { outage } from "../state/connection.js";
import { useEvent, useLoad } from "../state/hooks.js";
import { address, catchUp, openProject, projects, settleOn } from "../state/place.js";
import { OpenProject } from "../state/project.js";
import { Brand } from "../ui/brand.js";
import { ClassNames } from "../ui/class-input.js";
import { DialogHost } from "../ui/dialog.js";
import { JobCard } from "../ui/job-card.js";
import { EmptyState, Icon, Notice, Trouble } from "../ui/parts.js";
import { NewProjectButton, ProjectSwitcher } from "../ui/projects.js";
import { Toasts, clearToasts } from "../ui/toasts.js";
import { VIEWS } from "./index.js";

const CATCH_UP_MILLISECONDS = 20_000;

export function Shell() {
  const project = openProject.value;
  const { error, reload } = useLoad(catchUp, [address.value, project?.key]);
  const reloadIfSeen = () => document.hidden || outage.value || reload();
  useEvent("visibilitychange", reloadIfSeen, document);
  useLayoutEffect(() => {
    const timer = setInterval(reloadIfSeen, CATCH_UP_MILLISECONDS);
    return () => clearInterval(timer);
  }, []);
  useLayoutEffect(() => void clearToasts(), [project]);

  const views = project ? VIEWS.filter(({ role }) => may(role)) : [];
  const named = (wanted) => views.find(({ name }) => name === wanted);
  const home = project?.isRead && named(project.activeClasses.length || !may("teach") ? "classify" : "teach");
  const view = named(address.value.view) ?? home;
  const { argument } = address.value;

  function content() {
    if (error?.status === 401)
      return html`<${Trouble} error=${error} onRetry=${signOut} />`;
    if (home)
      return html`<${Visit} key=${[project.key, view.name, argument].join()} ...${{ project, view, argument }} />`;
    if (error)
      return html`<${Trouble} error=${error} onRetry=${reload} />`;
    return (
      projects.value &&
      !project && html`<${NoProject} />`
    );
  }

  return html`
    <${OpenProject.Provider} value=${project}>
      <div class="shell">
        <${Sidebar} project=${project} views=${views} current=${view} />
        <main>${content()}</main>
      </div>
      <section id="tray" aria-label="Notifications">
        ${
          outage.value &&
          html`<${Notice} tone="bad" role="alert" text="${outage.value} The page goes on when it is back." />`
        }
        <${Toasts} />
        ${project?.jobs.at("tray").map(
          (task) => html`<${JobCard} key=${task} task=${task} />`,
        )}
      </section>
      ${project && html`<${ClassNames} />`}
      <${DialogHost} key=${project?.key} />
    <//>
  `;
}

/** Made anew for each project and address, so that no state of one view is left in the next. */
function Visit({ project, view, argument }) {
  useLayoutEffect(() => {
    document.title = `${view.title} · ${project.name} · gmie`;
    scrollTo(0, 0);
  }, []);
  useLayoutEffect(() => settleOn(project, view.name, argument), [address.value]);
  return html`<${view.Component} argument=${argument} />`;
}

function NoProject() {
  const wanted = caller.value.project ?? address.value.project;
  const text = wanted ? `There is none called ${quoted(wanted)}, or your key does not open it.` : "There is none yet.";
  return html`<${EmptyState} symbol="folder" title="No project" text=${text}><${NewProjectButton} /><//>`;
}

function Sidebar({ project, views, current }) {
  const link = ({ name, title, symbol }) => html`
    <a key=${name} href=${project.link(name)} aria-current=${name === current?.name ? "page" : null}>
      <${Icon} symbol=${symbol} />
      <span>${title}</span>
    </a>
  `;
  return html`
    <header class="sidebar">
      <${Brand} />
      <${ProjectSwitcher} viewName=${current?.name} />
      <nav class="tabs" aria-label="Views">${views.filter(({ aside }) => !aside).map(link)}</nav>
      ${project?.isRead && html`<${Served} project=${project} />`}
      <nav class="aside" aria-label="More">
        ${views.filter(({ aside }) => aside).map(link)}
        <a href="docs" target="_blank">
          <${Icon} symbol="code" />
          <span>API</span>
        </a>
      </nav>
    </header>
  `;
}

function Served({ project }) {
  const [version, classes] = [project.info.active_version, project.activeClasses.length];
  const doing = outage.value ? "Not answering" : version && `Serving ${count(classes, "class")}`;
  return html`
    <div class=${classNames("served", outage.value ? "down" : classes && "live")}>
      <strong>${version ? `Version ${version}` : "Nothing taught yet"}</strong>
      ${doing && html`<span>${doing}</span>`}
    </div>
  `;
}
