// One project, and all that the page holds about it. Whatever acts on a project is given this object, so a late
// reply or a click can never reach another.

import { call, form, get, getAll } from "../api.js";
import { folded } from "../format.js";
import { batch, computed, createContext, signal, useContext } from "../preact.js";
import { Jobs } from "./jobs.js";

export const OpenProject = createContext(null);

export const useProject = () => useContext(OpenProject);

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Project {
  #info;
  #classes = signal(null);
  #classById = computed(() => new Map(this.classes.map((each) => [each.id, each])));
  #revision = signal(0);
  #kept = new Map();
  #reads = { begun: 0, applied: 0 };

  constructor(info) {
    this.name = info.name;
    this.key = Project.keyOf(info);
    this.#info = signal(info);
    this.jobs = new Jobs(this);
  }

  /** Differs for a project that was deleted and made again under its name. */
  static keyOf = ({ name, created_at }) => `${name} ${created_at}`;

  get info() {
    return this.#info.value;
  }

  get isRead() {
    return this.#classes.value !== null;
  }

  get classes() {
    return this.#classes.value ?? [];
  }

  get activeClasses() {
    return this.classes.filter(({ status }) => status === "active");
  }

  /** Grows with every change. What is loaded about the project depends on it, and so is loaded again. */
  get revision() {
    return this.#revision.value;
  }

  /** Others hold only a class's id and look it up here, so a new name shows everywhere at once. */
  classById(id) {
    return this.#classById.value.get(id);
  }

  classNamed(name) {
    return this.classes.find((each) => folded(each.name) === folded(name));
  }

  path(rest = "") {
    return `v1/projects/${encodeURIComponent(this.name)}${rest}`;
  }

  link(...parts) {
    return `#/${[this.name, ...parts].join("/")}`;
  }

  /** This project's one instance of `Kind`: what a view keeps while others are looked at. */
  kept(Kind) {
    if (!this.#kept.has(Kind)) this.#kept.set(Kind, new Kind(this));
    return this.#kept.get(Kind);
  }

  /** Reads it again. `hasChanged` tells of a change that neither its settings nor its classes need show. */
  async refresh({ hasChanged = false } = {}) {
    const number = ++this.#reads.begun;
    const [info, { items }] = await Promise.all([get(this.path()), getAll(this.path("/classes"))]);
    const classes = items.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
    batch(() => {
      const isNews = number > this.#reads.applied && !isSame([info, classes], [this.info, this.#classes.value]);
      this.#reads.applied = Math.max(number, this.#reads.applied);
      if (isNews) [this.#info.value, this.#classes.value] = [info, classes];
      if (isNews || hasChanged) this.#revision.value += 1;
    });
  }

  /** A request that changes something at once, without a job. Resolves when the page shows the change. */
  async change(method, path, body) {
    const reply = await call(method, this.path(path), { body });
    await this.refresh({ hasChanged: true });
    return reply;
  }

  /** Trying a photo here is not use in the field, so it stays out of the inbox and the daily figures. */
  async predict(file, query) {
    const options = { body: form({ images: file }), query: { ...query, capture: false } };
    const { version, results } = await call("POST", this.path("/predict"), options);
    return { version, ...results[0] };
  }
}
