// The dialogs that move or delete stored photos, any number as one job.

import { count, listed, quoted } from "../../format.js";
import { html, useState } from "../../preact.js";
import { useProject } from "../../state/project.js";
import { ClassInput, existingClass } from "../../ui/class-input.js";
import { Ask } from "../../ui/dialog.js";
import { Choice, Field, Notice } from "../../ui/parts.js";

const MOST_AT_ONCE = 1000;
const ROLES = { shot: "Taught photo", test: "Test photo", negative: "Negative" };

const named = (photos) => (photos.length === 1 ? quoted(photos[0].filename) : count(photos.length, "photo"));

function idsOf(photos) {
  if (photos.length > MOST_AT_ONCE) throw new Error(`Select at most ${count(MOST_AT_ONCE, "photo")} at a time.`);
  return photos.map(({ id }) => id);
}

/** Warns of the classes that `leaving` would leave without a taught photo. */
function LastShots({ leaving }) {
  const project = useProject();
  const shots = Map.groupBy(
    leaving.filter(({ role }) => role === "shot"),
    ({ class_id }) => project.classById(class_id),
  );
  const emptied = [...shots].filter(([item, own]) => own.length >= item?.images).map(([{ name }]) => name);
  const text = `No taught photo of ${listed(emptied)} will be left, so the model will no longer know that class.`;
  return (
    emptied.length > 0 && html`<${Notice} tone="warn" text=${text} />`
  );
}

export function MovePhotos({ photos, onDone, close }) {
  const project = useProject();
  const [first] = photos;
  const isMixed = photos.some((photo) => photo.role !== first.role);
  const suggested = photos.length === 1 && project.classById(first.suspect?.suggested_class_id);
  const [role, setRole] = useState(isMixed ? "" : first.role);
  const [name, setName] = useState(suggested?.name ?? "");
  const isNegative = role === "negative";
  const staysShot = ({ class_id }) =>
    ["", "shot"].includes(role) && (!name.trim() || project.classNamed(name)?.id === class_id);

  async function onSubmit() {
    const class_id = !isNegative && name.trim() ? existingClass(project, name).id : undefined;
    const body = { ids: idsOf(photos), class_id, role: role || undefined };
    if (!class_id && !role) throw new Error("Choose a class or a use.");
    await project.jobs.submit(`Move ${named(photos)}`, "POST", "/images/move", body);
    onDone?.();
  }

  return html`
    <${Ask} title="Move ${named(photos)}" confirm="Move" onSubmit=${onSubmit} close=${close}>
      <${Field} label="Class">
        <${ClassInput}
          placeholder=${project.classById(first.class_id)?.name}
          required=${!first.class_id}
          disabled=${isNegative}
          value=${name}
          onInput=${({ target }) => setName(target.value)}
        />
      <//>
      <${Choice}
        label="Use"
        options=${{ ...(isMixed && { "": "As now" }), ...ROLES }}
        value=${role}
        onChoose=${setRole}
      />
      <${LastShots} leaving=${photos.filter((photo) => !staysShot(photo))} />
    <//>
  `;
}

export function DeletePhotos({ photos, onDone, close }) {
  const project = useProject();
  async function onSubmit() {
    await project.jobs.submit(`Delete ${named(photos)}`, "POST", "/images/delete", { ids: idsOf(photos) });
    onDone?.();
  }
  const [subject, object] = photos.length === 1 ? ["The photo is", "it"] : ["The photos are", "them"];
  const text = `${subject} erased for good, and a new version is made without ${object}.`;
  return html`
    <${Ask} title="Delete ${named(photos)}?" text=${text} confirm="Delete" danger onSubmit=${onSubmit} close=${close}>
      <${LastShots} leaving=${photos} />
    <//>
  `;
}
