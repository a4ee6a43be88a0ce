// The photos being tried in a project, their answers and their corrections.

import { form } from "../../api.js";
import { count, quoted } from "../../format.js";
import { computed, signal } from "../../preact.js";
import { may } from "../../state/caller.js";
import { recoveries } from "../../state/connection.js";
import { toast } from "../../ui/toasts.js";
import { FirstSteps } from "../teach/welcome.js";

const MOST_PHOTOS = 100;

class Photo {
  /** A prediction with its version, or { error }. An older one is shown until the next arrives. */
  result = signal(null);
  /** The task that stores it, moves it or takes it back. */
  correction = signal(null);
  askedOf = null;
  isExplained = false;

  constructor(file) {
    this.file = file;
  }
}

export class Desk {
  /** Newest first. */
  photos = signal([]);
  chosen = signal(null);
  role = signal("shot");
  showsHeat = signal(true);
  /** Changes whenever the same photo could get another answer. Names are looked up, so they are no part of it. */
  model = computed(() => {
    const { info, activeClasses } = this.#project;
    const classes = activeClasses.map(({ id, group }) => [id, group]);
    return JSON.stringify([info.active_version, info.strictness, classes, recoveries.value]);
  });
  isShown = false;
  #isAsking = false;
  #project;

  constructor(project) {
    this.#project = project;
  }

  add(files) {
    if (!files.length || !this.#project.activeClasses.length) return;
    if (files.length > MOST_PHOTOS) {
      toast(`The first ${count(MOST_PHOTOS, "photo")} are shown. The inbox takes any number.`, "warn");
    }
    this.photos.value = [...files.map((file) => new Photo(file)), ...this.photos.value].slice(0, MOST_PHOTOS);
    this.chosen.value = this.photos.value[0];
  }

  clear() {
    [this.photos.value, this.chosen.value] = [[], null];
  }

  retry() {
    for (const photo of this.photos.value) if (photo.result.value?.error) photo.askedOf = photo.result.value = null;
    this.askForMissing();
  }

  async askForMissing() {
    if (this.#isAsking) return;
    this.#isAsking = true;
    for (let question; (question = this.#nextQuestion());) {
      const { photo, explain } = question;
      const askedOf = this.model.value;
      try {
        photo.result.value = await this.#project.predict(photo.file, { explain });
        this.#project.kept(FirstSteps).state = "classified";
      } catch (error) {
        if (explain) toast(`No explanation: ${error.message}`, "bad", { untilRecovery: error.isPassing });
        else photo.result.value = { error: error.message };
      }
      Object.assign(photo, { askedOf, isExplained: explain });
    }
    this.#isAsking = false;
  }

  /** The chosen photo's answer comes first, then its explanation, then the other photos' answers. */
  #nextQuestion() {
    const [chosen, model] = [this.chosen.value, this.model.value];
    if (!chosen || !this.isShown || !this.#project.activeClasses.length) return null;
    if (chosen.askedOf !== model) return { photo: chosen };
    if (may("teach") && !chosen.isExplained && !chosen.result.value.error) return { photo: chosen, explain: true };
    const photo = this.photos.value.find(({ askedOf }) => askedOf !== model);
    return photo && { photo };
  }

  /** `target` is { classId } or { name } with a `role`, or has only the role "negative". */
  correct(photo, target) {
    const { classId, name, role } = target;
    function request(send) {
      const images = photo.file;
      if (role === "negative") return send("POST", "/negatives", form({ images }));
      if (!classId) return send("POST", "/corrections", form({ name, role, images }));
      return send("POST", `/classes/${classId}/images`, form({ [role === "test" ? "test_images" : "images"]: images }));
    }
    const makesClass = Boolean(name) && !this.#project.classNamed(name);
    this.#start(photo, request, { verb: "Added", target, makesClass });
  }

  /** For a photo that is stored already. Nothing can be moved to a class that is yet to be made, so it is sent anew. */
  async move(photo, imageId, target) {
    const [ids, { name, role, classId }] = [[imageId], target];
    if (!name) {
      this.#start(photo, (send) => send("POST", "/images/move", { ids, role, class_id: classId }), {
        verb: "Moved",
        target,
      });
      return;
    }
    this.#start(photo, (send) => send("POST", "/images/delete", { ids }), { verb: "Undone", target });
    await photo.correction.value.ended;
    if (photo.correction.value.hasSucceeded) this.correct(photo, target);
  }

  /** Erases what a correction stored, and the class too if that photo is all there is of it. */
  undo(photo) {
    const { job, target, makesClass } = photo.correction.value;
    const { image_ids: ids, class_ids: classIds } = job.value;
    const made = makesClass && this.#project.classById(classIds[0]);
    const isAlone = made && made.images + made.test_images === ids.length;
    const request = (send) =>
      isAlone ? send("DELETE", `/classes/${made.id}`) : send("POST", "/images/delete", { ids });
    this.#start(photo, request, { verb: "Undone", target });
  }

  /** "a photo of “Kiwi”" and the like. */
  describe({ classId, name, role }) {
    if (role === "negative") return "a negative example";
    const label = this.#project.classById(classId)?.name ?? name;
    return `a ${role === "test" ? "test " : ""}photo of ${label ? quoted(label) : "a class that is gone"}`;
  }

  #start(photo, request, about) {
    const { jobs } = this.#project;
    if (photo.correction.value?.isBusy) return;
    jobs.dismiss(photo.correction.value);
    photo.correction.value = jobs.start(photo.file.name, request, { place: "classify", ...about });
  }
}
