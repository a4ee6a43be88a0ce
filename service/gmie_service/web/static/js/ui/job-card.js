// A job from its upload to its report.

import { call } from "../api.js";
import { accuracy, basis, count, changeOf, points, served } from "../format.js";
import { html, useLayoutEffect, useRef } from "../preact.js";
import { outage } from "../state/connection.js";
import { isHeldBack } from "../state/jobs.js";
import { useProject } from "../state/project.js";
import { Findings } from "./findings.js";
import { Badge, Button, Icon, IconButton, Portioned } from "./parts.js";
import { toast } from "./toasts.js";

const CLASSES_UNFOLDED = 8;

/** The cards of the jobs at `place`. */
export function Activity({ place, ...props }) {
  const card = (task) => html`<${JobCard} key=${task} task=${task} ...${props} />`;
  return html`<div class="activity">${useProject().jobs.at(place).map(card)}</div>`;
}

/** `Remedy`, if given, is shown under a refusal. `draft` lets a dry run's warnings take their photo out of it. */
export function JobCard({ task, Remedy, draft }) {
  const project = useProject();
  const ref = useRef();
  useLayoutEffect(() => {
    if (task.isBusy) ref.current.scrollIntoView({ block: "nearest" });
  }, []);
  const job = task.job.value;

  function look() {
    if (task.isBusy) return { tone: "busy", symbol: "loader-circle", status: stepOf(task) };
    if (job?.error_code === "cancelled") return { tone: "warn", symbol: "ban", status: "Cancelled" };
    if (task.failure) return { tone: "bad", symbol: "circle-alert", status: "Not done" };
    const status = outcome(job, project.info.active_version);
    if (job.findings.length) return { tone: "warn", symbol: "triangle-alert", status };
    return { tone: "good", symbol: "circle-check", status };
  }

  function body() {
    if (task.isBusy)
      return html`<${Progress} task=${task} />`;
    if (task.failure)
      return html`
        <p role="alert">${task.failure}</p>
        ${Remedy && html`<${Remedy} task=${task} />`}
      `;
    return html`
      ${
        job.report &&
        served(job.report) != null && html`<${Report} job=${job} />`
      }
      <${Findings} job=${job} sent=${task.sent} draft=${draft} />
      ${job.classes_found.length > 0 && html`<${ClassesFound} classes=${job.classes_found} />`}
      <${ActivateAnyway} job=${job} />
    `;
  }

  const { tone, symbol, status } = look();
  return html`
    <article ref=${ref} class="job ${tone}" aria-label=${task.title}>
      <div class="job-head">
        <span class="symbol"><${Icon} symbol=${symbol} /></span>
        <div>
          <strong>${task.title}</strong>
          <p class="muted" role="status">${status}</p>
        </div>
        <${IconButton} symbol="x" label="Dismiss" onClick=${() => project.jobs.dismiss(task)} />
      </div>
      <div class="job-body">${body()}</div>
    </article>
  `;
}

export function stepOf(task) {
  const job = task.job.value;
  if (outage.value) return "Waiting for the service";
  if (!job) return task.uploaded.value < 1 ? "Sending" : "Checking the photos";
  if (job.status === "queued") return job.error ?? "Waiting for the worker";
  return job.kind === "inbox" ? "Looking at the photos" : "Learning";
}

function Progress({ task }) {
  const job = task.job.value;
  const fraction = job ? job.progress : task.uploaded.value;
  // That it ended by itself a moment ago is no fault: the card is about to say so.
  const cancel = () =>
    call("POST", `v1/jobs/${job.id}/cancel`).catch((error) => error.code === "job_ended" || Promise.reject(error));
  return html`
    <div class="joined">
      <progress aria-label="Progress" value=${fraction > 0 && fraction < 1 ? fraction : null} />
      <${Button} kind="small" disabled=${!job} onClick=${cancel}>Cancel job<//>
    </div>
  `;
}

function outcome({ kind, dry_run, activated, version }, activeVersion) {
  if (dry_run) return "Dry run: nothing was changed";
  if (kind === "inbox") return "They are in the inbox";
  if (version == null) return "Nothing had to change";
  if (version === activeVersion) return `Version ${version} is active`;
  return activated ? `Made version ${version}` : `Version ${version} is saved, but not active`;
}

function Report({ job: { kind, dry_run, report, report_before: before } }) {
  const isComparison = ["backbone", "region"].includes(kind) && before && served(before) != null;
  const change = changeOf(report);
  const against = isComparison
    ? `; ${dry_run ? "now" : "before"} ${accuracy(before)}`
    : change && `; earlier classes ${points(change)}`;
  return html`
    <p class="report">
      <strong>${accuracy(report)}</strong>
      <span class="muted">${basis(report)}${against || ""}</span>
    </p>
  `;
}

function ClassesFound({ classes }) {
  const row = ({ name, images, test_images: tests, new: isNew }) => html`
    <li key=${name}>
      <span class="clipped" title=${name}>${name}</span>
      ${isNew && html`<${Badge} tone="accent">New<//>`}
      <span class="figure">${count(images, "photo")}${tests > 0 && ` · ${count(tests, "test")}`}</span>
    </li>
  `;
  return html`
    <details open=${classes.length <= CLASSES_UNFOLDED}>
      <summary>${count(classes.length, "class")} found</summary>
      <${Portioned} class="found" items=${classes}>${row}<//>
    </details>
  `;
}

/** Tells of any class that the model loses by it. */
export async function activate(project, version) {
  const { warnings } = await project.change("POST", `/versions/${version}/activate`);
  for (const warning of warnings) toast(warning, "warn");
}

/** Offered only while no later version has been served: activating it then would roll that one back. */
export function ActivateAnyway({ job }) {
  const project = useProject();
  if (!isHeldBack(job) || project.info.active_version >= job.version) return null;
  return html`<div class="actions"><${Button} onClick=${() => activate(project, job.version)}>Activate<//></div>`;
}
