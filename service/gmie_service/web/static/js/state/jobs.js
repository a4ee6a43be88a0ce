// A project's jobs, each from its upload to its end.

import { call, get, pause } from "../api.js";
import { listed } from "../format.js";
import { signal } from "../preact.js";
import { warnWhile } from "./unsaved.js";

const FOLLOWED_OF_OTHERS = 3;
const FADE_MILLISECONDS = 5000;

/** What the page knows of one job. `place` says which view shows it; the tray floats over all. */
class Task {
  uploaded = signal(0);
  /** Null until the service has accepted it. */
  job = signal(null);
  /** Why it was refused, or could not be followed. */
  refusal = signal(null);

  constructor(title, { place = "tray", ...about }) {
    Object.assign(this, { title, place }, about);
  }

  get isBusy() {
    return !this.refusal.value && !this.job.value?.finished_at;
  }

  get hasSucceeded() {
    return this.job.value?.status === "succeeded";
  }

  get failure() {
    return this.refusal.value?.message ?? (this.job.value?.status === "failed" ? this.job.value.error : null);
  }
}

export class Jobs {
  #project;
  #tasks = signal([]);
  #followed = new Set();
  #unanswered = 0;

  constructor(project) {
    this.#project = project;
    warnWhile(() => this.#unanswered > 0);
  }

  /** Newest first. */
  at(place) {
    return this.#tasks.value.filter((task) => task.place === place);
  }

  dismiss(task) {
    this.#tasks.value = this.#tasks.value.filter((each) => each !== task);
  }

  /**
   * Shows a task at once. `request(send)` asks for the job through `send(method, path, body)`, and resolves to it.
   * The task's `accepted` resolves to whether the service took it, and `ended` when there is no more to wait for.
   */
  start(title, request, { dryRun = false, ...about } = {}) {
    const task = new Task(title, about);
    const onUpload = (fraction) => (task.uploaded.value = fraction);
    const send = (method, path, body) =>
      call(method, this.#project.path(path), { body, onUpload, query: { dry_run: dryRun || null } });
    this.#tasks.value = [task, ...this.#tasks.value];
    task.accepted = this.#ask(task, () => request(send));
    task.ended = task.accepted.then((isAccepted) => isAccepted && this.#follow(task));
    return task;
  }

  /** For dialogs: resolves to the task once the job is accepted, and throws if it is refused. */
  async submit(title, method, path, body, options) {
    const task = this.start(title, (send) => send(method, path, body), options);
    if (await task.accepted) return task;
    this.dismiss(task);
    throw task.refusal.value;
  }

  /** Shows jobs that were sent before a reload, or from elsewhere. */
  async followOthers() {
    const { items } = await get(this.#project.path("/jobs"), { unfinished: true });
    if (this.#unanswered) return; // One of them may be this page's own, whose reply is on its way.
    for (const job of items.slice(-FOLLOWED_OF_OTHERS).filter(({ id }) => !this.#followed.has(id))) {
      this.start(titleOf(this.#project, job), () => job);
    }
  }

  async #ask(task, request) {
    this.#unanswered += 1;
    try {
      const job = await request();
      this.#followed.add(job.id);
      task.job.value = { ...job, status: "queued", finished_at: null };
      return true;
    } catch (error) {
      task.refusal.value = error;
      return false;
    } finally {
      this.#unanswered -= 1;
    }
  }

  /** The end is shown only when the rest of the page shows its result too. */
  async #follow(task) {
    for (let polls = 0; task.isBusy; polls += 1) {
      await pause(Math.min(100 + 20 * polls, 1000));
      try {
        const job = await get(`v1/jobs/${task.job.value.id}`);
        if (job.finished_at) await this.#project.refresh({ hasChanged: true });
        task.job.value = job;
      } catch (error) {
        // A job outlives a restart of the service, so only a refusal ends the wait.
        if (error.status >= 400 && error.status < 500) task.refusal.value = error;
      }
    }
    const isPlainSuccess = task.hasSucceeded && !task.job.value.findings.length && !task.job.value.dry_run;
    if (task.place === "tray" && isPlainSuccess) setTimeout(() => this.dismiss(task), FADE_MILLISECONDS);
  }
}

const KINDS = { teach: "Teach", restore: "Restore", move: "Move", merge: "Merge", delete: "Delete" };

/** Jobs of earlier releases have no summary, and only their classes that still exist can be named. */
export function titleOf(project, { summary, kind, class_ids: ids }) {
  const names = ids.map((id) => project.classById(id)?.name).filter(Boolean);
  return summary ?? (names.length ? `${KINDS[kind]}: ${listed(names)}` : KINDS[kind]);
}

/** Whether it made a version that the project's loss limit kept from being served. */
export const isHeldBack = (job) => !job.dry_run && job.version != null && job.activated === false;
