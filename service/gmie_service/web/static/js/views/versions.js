// Every version, with rollback and export.

import { call, download, get, getAll } from "../api.js";
import { h } from "../dom.js";
import { accuracy, basis, bytes, count, isEstimate, moment, points } from "../format.js";
import { describeJob } from "../jobs.js";
import { projectPath, refresh, state } from "../store.js";
import { ask, openDialog } from "../ui/dialog.js";
import { findingList } from "../ui/job-card.js";
import { badge, button, facts, heading, iconButton, portioned, teachFirst } from "../ui/parts.js";
import { toast } from "../ui/tray.js";
import { lineage } from "./history-chart.js";

export async function versionsView() {
  const title = heading("Versions", "Every change makes one. Rolling back loses no photos.");
  const [{ items }, jobs] = await Promise.all([getAll(projectPath("/accuracy")), get(projectPath("/jobs"))]);
  if (!items.length) return h(".view", title, teachFirst("layers", "No versions yet", "Teaching makes the first one."));
  const jobByVersion = new Map(jobs.items.map((job) => [job.version, job]));
  const line = lineage(items);
  const render = (row) => versionRow(row, jobByVersion.get(row.version), line.has(row));
  return h(".view", title, h(".card.flush", portioned(h("ol.versions"), items.toReversed(), render)));
}

function versionRow(row, job, isAncestor) {
  const { version, parent, active, pruned, old_class_change: change } = row;
  const save = () => download(projectPath(`/versions/${version}/export`), `${state.name}-v${version}.onnx`);
  const verb = isAncestor ? "Roll back" : "Activate";
  const origin = parent && parent !== version - 1 && `from v${parent}`;
  return h(
    "li",
    { class: `${active ? "active" : ""} ${isAncestor ? "" : "aside"}`, "aria-label": `Version ${version}` },
    h("span.number", `v${version}`),
    h(
      ".what",
      h(
        "p",
        h("strong.clipped", job ? describeJob(job) : `Version ${version}`),
        job?.activated === false && !active && badge("Held back", "bad"),
        job?.findings.length && badge(count(job.findings.length, "warning"), "warn"),
      ),
      h("p.hint", [moment(row.created_at), count(row.classes, "class"), origin].filter(Boolean).join(" · ")),
    ),
    h(
      ".score",
      h("strong", accuracy(row)),
      row.accuracy != null && h("p.hint", isEstimate(row) ? "estimate" : "measured"),
      change < 0 && h("p.hint.loss", { title: "Change in the earlier classes’ accuracy" }, points(change)),
    ),
    h(
      ".actions",
      active && badge("Active", "good"),
      pruned && badge("Pruned"),
      !active &&
        !pruned &&
        button(verb, { "data-key": `activate ${version}`, onclick: () => askToActivate(row, verb) }),
      iconButton("download", `Export version ${version} as ONNX`, { disabled: pruned || !row.classes, onclick: save }),
      iconButton("info", `Details of version ${version}`, { onclick: () => openDetails(row) }),
    ),
  );
}

function askToActivate({ version, classes }, verb) {
  ask({
    title: verb === "Activate" ? `Activate version ${version}?` : `Roll back to version ${version}?`,
    text:
      `It answers from now on, with up to ${count(classes, "class")}. Classes and photos that it has not learned ` +
      "are kept, and can be restored. Deleted and merged classes do not come back.",
    confirm: verb,
    async onSubmit() {
      await call("POST", projectPath(`/versions/${version}/activate`));
      await refresh();
      toast(`Version ${version} is active.`);
    },
  });
}

async function openDetails(row) {
  const version = await get(projectPath(`/versions/${row.version}`));
  const job = await get(`v1/jobs/${version.job_id}`);
  const losses = Object.entries(version.losses)
    .filter(([, steps]) => steps.length)
    .map(([term, steps]) => [
      `Loss: ${term.replace("_", " ")}`,
      `${steps[0].toPrecision(5)} → ${steps.at(-1).toPrecision(5)}`,
    ]);
  const details = facts({
    Accuracy: row.accuracy == null ? accuracy(row) : `${accuracy(row)}, ${basis(row)}`,
    Learned: `${count(version.classes.length, "class")}, ${count(
      version.classes.reduce((sum, { images }) => sum + images, 0),
      "photo",
    )}`,
    "Built on": version.parent ? `Version ${version.parent}` : "Nothing",
    Backbone: version.backbone.name,
    Runtime: version.backbone.runtime,
    Weights: bytes(version.size),
    Seed: version.seed,
    ...Object.fromEntries(losses),
  });
  const dialog = openDialog(`Version ${row.version}`, h(".stack", details, findingList(job)));
  dialog.addEventListener("click", ({ target }) => target.closest("a") && dialog.close());
}
