// What was chosen for teaching but not yet sent. It outlives a look at another view, a refusal and a dry run.

import { form } from "../../api.js";
import { filesOf, folderOf, isArchive, joined, mayBePhoto, mayHoldLabels, zip } from "../../files.js";
import { count, quoted } from "../../format.js";
import { batch, signal } from "../../preact.js";

export const MOST_PHOTOS = 1000;

const foldersOf = (entries) => [...new Set(entries.filter(mayBePhoto).map(folderOf))];
const lastPart = (path) => path.split("/").at(-1);

/** What a drop looks like: an "archive", "classes", one "folder" of photos, or loose "photos". */
export function shapeOf(entries) {
  const folders = foldersOf(entries);
  if (!folders.length) return entries.some(isArchive) ? "archive" : "photos";
  if (folders.length > 1 || mayHoldLabels(entries)) return "classes";
  if (!folders[0]) return "photos";
  return entries.length > MOST_PHOTOS ? "classes" : "folder";
}

export const folderName = (entries) => lastPart(foldersOf(entries)[0]);

export class Draft {
  /** "one" class from `name`, `shots` and `tests`; "many" from `bundle`; or "none" of the classes, from `negatives`. */
  mode = signal("one");
  name = signal("");
  shots = signal([]);
  tests = signal([]);
  negatives = signal([]);
  bundle = signal([]);
  #lists = [this.shots, this.tests, this.negatives, this.bundle];
  #namedId;
  #answers = new WeakMap();
  #project;

  constructor(project) {
    this.#project = project;
  }

  get isArchive() {
    return this.bundle.value.length === 1 && isArchive(this.bundle.value[0]);
  }

  /** Whether the one class is just a dropped folder, which can then become one of many without a question. */
  get isOneFolder() {
    const shots = this.shots.value;
    return shapeOf(shots) === "folder" && folderName(shots) === this.name.value && !this.tests.value.length;
  }

  /** On leaving the view: the class that is named may be renamed before the return. */
  close() {
    this.#namedId = this.#project.classNamed(this.name.value)?.id;
  }

  /** On opening the view. A mode is kept only while it has photos waiting. */
  open(argument) {
    const named = this.#project.classById(argument);
    const waiting = { one: true, many: this.bundle.value.length, none: this.negatives.value.length };
    this.name.value = (named ?? this.#project.classById(this.#namedId))?.name ?? this.name.value;
    if (argument === "negatives") this.mode.value = "none";
    else if (named || !waiting[this.mode.value]) this.mode.value = "one";
  }

  holds(entry) {
    return this.#lists.some((list) => list.value.some(({ file }) => file === entry.file));
  }

  remove(entries) {
    const gone = new Set(filesOf(entries));
    batch(() => this.#lists.forEach((list) => (list.value = list.value.filter(({ file }) => !gone.has(file)))));
  }

  addToBundle(entries) {
    this.bundle.value = joined(this.bundle.value, entries);
    this.mode.value = "many";
  }

  /** Starts the job, or throws what is missing. What the service accepts leaves the draft; later additions stay. */
  send(dryRun, answers) {
    const { jobs } = this.#project;
    const [mode, name] = [this.mode.value, this.name.value];
    const { title, request, sent } = { one: this.#oneClass, many: this.#many, none: this.#none }[mode].call(
      this,
      answers,
    );
    for (const task of jobs.at("teach")) if (task.refusal.value) jobs.dismiss(task);
    const resend = (more) => {
      this.mode.value = mode;
      this.send(dryRun, more);
    };
    const task = jobs.start(title, request, { place: "teach", dryRun, sent, resend });
    return task.accepted.then((isAccepted) => {
      if (!isAccepted || dryRun) return;
      this.remove(sent);
      if (mode === "one" && this.name.value === name) this.name.value = this.#namedId = "";
      this.#project.refresh();
    });
  }

  #oneClass() {
    const [name, shots, tests] = [this.name.value.trim(), this.shots.value, this.tests.value];
    const existing = this.#project.classNamed(name);
    if (!shots.length && !(existing && tests.length)) throw new Error("Add at least one photo.");
    const photos = { images: filesOf(shots), test_images: filesOf(tests) };
    function request(send) {
      const addTo = (id) => send("POST", `/classes/${id}/images`, form(photos));
      if (existing) return addTo(existing.id);
      // The class may have been made a moment ago, here or elsewhere.
      return send("POST", "/classes", form({ name, ...photos })).catch((error) =>
        error.code === "name_taken" ? addTo(error.problem.class_id) : Promise.reject(error),
      );
    }
    return { title: `Teach ${quoted(name)}`, request, sent: [...shots, ...tests] };
  }

  #none() {
    const sent = this.negatives.value;
    if (!sent.length) throw new Error("Add at least one photo.");
    const request = (send) => send("POST", "/negatives", form({ images: filesOf(sent) }));
    return { title: `Teach ${count(sent.length, "negative example")}`, request, sent };
  }

  /** What was answered about these files, say in a dry run, is not asked again. */
  #many(answers) {
    const [sent, isPacked] = [this.bundle.value, this.isArchive];
    if (!sent.length) throw new Error("Choose a folder or an archive.");
    const fields = { ...sent.map(({ file }) => this.#answers.get(file)).reduce(shared), ...answers };
    for (const { file } of sent) this.#answers.set(file, fields);
    const request = async (send) =>
      send("POST", "/sessions", form({ archive: isPacked ? sent[0].file : await zip(sent), ...fields }));
    return { title: `Teach ${this.bundleName}`, request, sent };
  }

  get bundleName() {
    const folders = new Set(foldersOf(this.bundle.value).filter(Boolean).map(lastPart));
    if (this.isArchive) return quoted(this.bundle.value[0].path);
    return folders.size ? count(folders.size, "folder") : "labelled photos";
  }
}

const shared = (a, b) => (a === b ? a : undefined);
