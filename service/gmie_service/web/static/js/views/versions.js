// Every version, with rollback and export.

import { download, get, getAll } from "../api.js";
import { accuracy, basis, bytes, changeOf, count, isEstimate, moment, percent, points, served } from "../format.js";
import { classNames, html } from "../preact.js";
import { useLoad } from "../state/hooks.js";
import { isHeldBack, titleOf } from "../state/jobs.js";
import { useProject } from "../state/project.js";
import { Dialog, ask, openDialog } from "../ui/dialog.js";
import { Findings } from "../ui/findings.js";
import { activate } from "../ui/job-card.js";
import { Badge, Button, Facts, Heading, IconButton, Loaded, Portioned, TeachFirst } from "../ui/parts.js";
import { toast } from "../ui/toasts.js";
import { OUTDATED, lineage } from "./accuracy/history-chart.js";

export function VersionsView() {
  const project = useProject();
  const loaded = useLoad(() => Promise.all([getAll(project.path("/accuracy")), get(project.path("/jobs"))]));
  function content([{ items }, jobs]) {
    if (!items.length)
      return html`<${TeachFirst} symbol="layers" title="No versions yet" text="Teaching makes the first one." />`;
    const jobByVersion = new Map(jobs.items.map((job) => [job.version, job]));
    const line = lineage(items);
    const row = (each) => html`
      <${Row} key=${each.version} row=${each} job=${jobByVersion.get(each.version)} isAncestor=${line.has(each)} />
    `;
    return html`
      <div class="card flush"><${Portioned} tag="ol" class="versions" items=${items.toReversed()}>${row}<//></div>
    `;
  }
  return html`
    <div class="view">
      <${Heading} title="Versions" subtitle="Every change makes one. Rolling back loses no photos." />
      <${Loaded} from=${loaded}>${content}<//>
    </div>
  `;
}

function Row({ row, job, isAncestor }) {
  const project = useProject();
  const { version, parent, active, pruned, outdated } = row;
  const save = () => download(project.path(`/versions/${version}/export`), `${project.name}-v${version}.onnx`);
  const verb = isAncestor ? "Roll back" : "Activate";
  const origin = parent && parent !== version - 1 && `from v${parent}`;
  const title = job ? titleOf(project, job) : `Version ${version}`;
  return html`
    <li class=${classNames(active && "active", !isAncestor && "aside")} aria-label="Version ${version}">
      <span class="number">v${version}</span>
      <div class="what">
        <p>
          <strong class="clamped" title=${title}>${title}</strong>
          ${
            job &&
            isHeldBack(job) &&
            !isAncestor && html`<${Badge} tone="bad">Held back<//>`
          }
          ${job?.findings.length > 0 && html`<${Badge} tone="warn">${count(job.findings.length, "warning")}<//>`}
          ${outdated && html`<${Badge} title=${OUTDATED}>Changed since<//>`}
        </p>
        <p class="hint">${[moment(row.created_at), count(row.classes, "class"), origin].filter(Boolean).join(" · ")}</p>
      </div>
      <div class="score">
        <strong>${accuracy(row)}</strong>
        ${served(row) != null && html`<p class="hint">${isEstimate(row) ? "estimate" : "measured"}</p>`}
        ${
          changeOf(row) < 0 &&
          html`<p class="hint loss" title="Change in the earlier classes’ accuracy">${points(changeOf(row))}</p>`
        }
      </div>
      <div class="actions">
        ${active && html`<${Badge} tone="good">Active<//>`}
        ${pruned && html`<${Badge}>Pruned<//>`}
        ${
          !active &&
          !pruned &&
          html`<${Button} disabled=${!row.classes} onClick=${() => askToActivate(project, row, verb)}>${verb}<//>`
        }
        <${IconButton}
          symbol="download"
          label="Export version ${version} as ONNX"
          disabled=${pruned || !row.classes}
          onClick=${save}
        />
        <${IconButton}
          symbol="info"
          label="Details of version ${version}"
          onClick=${() => openDialog(Details, { row })}
        />
      </div>
    </li>
  `;
}

function askToActivate(project, { version, classes }, verb) {
  ask({
    title: verb === "Activate" ? `Activate version ${version}?` : `Roll back to version ${version}?`,
    text:
      `It answers from now on, with up to ${count(classes, "class")} and with its own backbone and region. Classes ` +
      "and photos that it has not learned are kept, and can be restored. Deleted and merged classes do not come back.",
    confirm: verb,
    async onSubmit() {
      await activate(project, version);
      toast(`Version ${version} is active.`);
    },
  });
}

function Details({ row, close }) {
  const project = useProject();
  const loaded = useLoad(async () => {
    const version = await get(project.path(`/versions/${row.version}`));
    return { version, job: await get(`v1/jobs/${version.job_id}`) };
  });
  const content = ({ version, job }) => html`
    <div class="stack">
      <${Facts} pairs=${factsOf(project, row, version, job)} />
      <${Findings} job=${job} />
    </div>
  `;
  return html`<${Dialog} title="Version ${row.version}" close=${close}><${Loaded} from=${loaded}>${content}<//><//>`;
}

function factsOf(project, row, version, job) {
  const photos = version.classes.reduce((sum, { images }) => sum + images, 0);
  const losses = Object.entries(version.losses)
    .filter(([, steps]) => steps.length)
    .map(([term, steps]) => [
      `Loss: ${term.replace("_", " ")}`,
      `${steps[0].toPrecision(5)} → ${steps.at(-1).toPrecision(5)}`,
    ]);
  return {
    Change: titleOf(project, job),
    "Named rightly": served(row) == null ? accuracy(row) : `${accuracy(row)}, ${basis(row)}`,
    "Called unknown": percent(row.unknown_rate),
    Learned: `${count(version.classes.length, "class")}, ${count(photos, "photo")}`,
    "Built on": version.parent ? `Version ${version.parent}` : "Nothing",
    Backbone: version.backbone.name,
    Runtime: version.backbone.runtime,
    Weights: bytes(version.size),
    Seed: version.seed,
    ...Object.fromEntries(losses),
  };
}
