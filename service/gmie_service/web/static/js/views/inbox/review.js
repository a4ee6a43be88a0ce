// What was decided about the inbox's photos. Nothing reaches the service before "Learn", so all of it can be undone.

import { count } from "../../format.js";
import { batch, computed, signal } from "../../preact.js";
import { warnWhile } from "../../state/unsaved.js";

export const REJECTED = { role: "rejected" };
export const NEGATIVE = { role: "negative" };

/** A decision is REJECTED, NEGATIVE, or a `role` with the `classId` of a class or the `name` of a new one. */
export class Review {
  order = signal("uncertain");
  /** The role that a label gives: "shot" or "test". */
  role = signal("shot");
  /** Ids that were sent, which a list that is still on screen must not offer again. */
  sent = signal(new Set());
  #steps = signal([]);
  #project;

  /** By the photo's id. One for a class that has been deleted since is dropped. */
  decisions = computed(() => {
    const latest = new Map(this.#steps.value.flat());
    const holds = ([id, { classId }]) => !this.sent.value.has(id) && (!classId || this.#project.classById(classId));
    return new Map([...latest].filter(holds));
  });

  constructor(project) {
    this.#project = project;
    warnWhile(() => this.decisions.value.size > 0);
  }

  get canUndo() {
    return this.#steps.value.length > 0;
  }

  /** The classes and new names that were given, the latest first. */
  get recent() {
    return [...this.decisions.value.values()].filter((decision) => this.nameOf(decision)).reverse();
  }

  nameOf({ classId, name }) {
    return this.#project.classById(classId)?.name ?? name;
  }

  /** The class called `name`, or else a new one. */
  labelNamed(name) {
    const classId = this.#project.classNamed(name)?.id;
    return classId ? { classId } : { name };
  }

  /** What accepting a photo or a group would call it, if anything. A till's word counts over the model's. */
  suggestionFor({ feedback, unknown, class_id }) {
    const classId = feedback ? this.#project.classNamed(feedback)?.id : !unknown && class_id;
    return this.#project.classById(classId) ? { classId } : null;
  }

  /** One step, of pairs [id, decision or label]. */
  decide(pairs) {
    const step = pairs.map(([id, decision]) => [id, { role: this.role.value, ...decision }]);
    if (step.length) this.#steps.value = [...this.#steps.value, step];
  }

  accept(items) {
    this.decide(items.map((item) => [item.id, this.suggestionFor(item)]).filter(([, label]) => label));
  }

  undo() {
    this.#steps.value = this.#steps.value.slice(0, -1);
  }

  /** `[labelled, rejected]`, each a list of [id, decision]. */
  get outcome() {
    const all = [...this.decisions.value];
    return [false, true].map((wanted) => all.filter(([, { role }]) => (role === REJECTED.role) === wanted));
  }

  /** One job for all the labels. If it is refused, every decision stays. */
  async learn() {
    const [labelled, rejected] = this.outcome;
    const project = this.#project;
    for (const task of project.jobs.at("inbox")) if (!task.isBusy) project.jobs.dismiss(task);
    if (labelled.length) {
      const title = `Learn ${count(labelled.length, "photo")}`;
      const task = project.jobs.start(title, (send) => this.#sendLabels(send, labelled), { place: "inbox" });
      if (!(await task.accepted)) return;
      this.forget(idsOf(labelled));
    }
    if (!rejected.length) return project.refresh({ hasChanged: true });
    await project.change("POST", "/inbox/erase", { ids: idsOf(rejected) });
    this.forget(idsOf(rejected));
  }

  forget(ids) {
    batch(() => {
      const sent = (this.sent.value = new Set([...this.sent.value, ...ids]));
      const steps = this.#steps.value.map((step) => step.filter(([id]) => !sent.has(id)));
      this.#steps.value = steps.filter((step) => step.length);
    });
  }

  /** Photos may have expired, or been labelled by someone else, since they were listed. The others are learned. */
  async #sendLabels(send, labelled) {
    const alike = Map.groupBy(labelled, ([, decision]) => JSON.stringify([decision.role, this.nameOf(decision)]));
    const labels = [...alike.values()].map((pairs) => {
      const [[, decision]] = pairs;
      return { ids: idsOf(pairs), name: this.nameOf(decision), role: decision.role };
    });
    try {
      return await send("POST", "/inbox/labels", { labels });
    } catch (error) {
      if (error.code !== "inbox_items_gone") throw error;
      this.forget(error.problem.ids);
      const rest = labelled.filter(([id]) => !this.sent.value.has(id));
      if (!rest.length) throw new Error("These photos have left the inbox meanwhile.", { cause: error });
      return this.#sendLabels(send, rest);
    }
  }
}

const idsOf = (pairs) => pairs.map(([id]) => id);
