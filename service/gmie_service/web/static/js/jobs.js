// Sends jobs and follows them to their end, each on a card.

import { call, get } from "./api.js";
import { count, quoted } from "./format.js";
import { projectPath, refresh, state } from "./store.js";
import { JobCard } from "./ui/job-card.js";

const VERBS = { teach: "Teach", restore: "Restore", move: "Move", merge: "Merge into", delete: "Delete from" };
const followed = new Set();
let uploads = 0;

addEventListener("beforeunload", (event) => uploads && event.preventDefault());

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Resolves to the job once it has succeeded, or to null if it was refused or failed; the card says why.
 * `body` may be a promise. `host` takes the card, which otherwise floats over the page.
 */
export async function runJob(title, method, path, { body, dryRun, host, files, onAccepted } = {}) {
  const card = new JobCard(title, host, files);
  const target = projectPath(path);
  let job;
  uploads += 1;
  try {
    const onUpload = (fraction) => card.showProgress(fraction < 1 ? "Uploading" : "Checking the photos", fraction);
    job = await call(method, target, { query: { dry_run: dryRun }, body: await body, onUpload });
  } catch (error) {
    card.showFailure(error.message);
    return null;
  } finally {
    uploads -= 1;
  }
  onAccepted?.();
  return follow(job, card);
}

async function follow(job, card) {
  followed.add(job.id);
  for (let polls = 0; !job.finished_at; polls += 1) {
    card.showProgress(job.status === "queued" ? "Waiting for the worker" : "Learning", job.progress);
    await pause(Math.min(100 + 20 * polls, 1000));
    try {
      job = await get(`v1/jobs/${job.id}`);
    } catch (error) {
      // A job outlives a restart of the service, so only a refusal ends the wait.
      if (error.status >= 400 && error.status < 500) {
        card.showFailure(error.message);
        return null;
      }
    }
  }
  try {
    await refresh();
  } finally {
    card.showResult(job);
  }
  return job.status === "succeeded" ? job : null;
}

/** Shows the progress of jobs that were sent before a reload, or from elsewhere. */
export async function followUnfinishedJobs() {
  const { items } = await get(projectPath("/jobs"), { unfinished: true });
  if (uploads) return; // One of them may be this page's own, whose reply is on its way.
  for (const job of items.slice(-3).filter(({ id }) => !followed.has(id))) follow(job, new JobCard(describeJob(job)));
}

export function describeJob({ kind, class_ids: ids }) {
  if (!ids.length) return "Change the negative examples";
  if (ids.length > 3) return `${VERBS[kind]} ${count(ids.length, "class")}`;
  const names = ids.map((id) => state.classById.get(id)?.name);
  if (kind === "delete" && !names[0]) return "Delete a class, or one of its photos";
  const list = names.map((name) => (name ? quoted(name) : "a class that is gone"));
  return kind === "move" ? `Move a photo: ${list.reverse().join(" to ")}` : `${VERBS[kind]} ${list.join(", ")}`;
}
