// The dialogs that change a class.

import { count, quoted } from "../../format.js";
import { html } from "../../preact.js";
import { ClassInput, existingClass } from "../../ui/class-input.js";
import { ask } from "../../ui/dialog.js";
import { Field } from "../../ui/parts.js";

export function askToRename(project, { id, name }) {
  ask({
    title: "Rename the class",
    text: "Every version answers with the new name at once.",
    fields: html`
      <${Field} label="Name">
        <input name="name" required defaultValue=${name} onFocus=${({ target }) => target.select()} />
      <//>
    `,
    confirm: "Rename",
    onSubmit: (body) => project.change("PATCH", `/classes/${id}`, body),
  });
}

export function askForDetails(project, { id, name, description, group, metadata }) {
  const hasMetadata = Object.keys(metadata ?? {}).length > 0;
  const shown = {
    description: description ?? "",
    group: group ?? "",
    metadata: hasMetadata ? JSON.stringify(metadata, null, 2) : "",
  };
  const groups = [...new Set(project.classes.map((each) => each.group).filter(Boolean))];
  ask({
    title: `Details of ${quoted(name)}`,
    fields: html`
      <${Field}
        label="Description"
        hint="What it looks like, in a few English words. It helps where the name is a code, from the next version on."
      >
        <input name="description" defaultValue=${shown.description} placeholder="a brown, furry kiwi fruit" />
      <//>
      <${Field} label="Group" hint="Predictions also name the likeliest group.">
        <input name="group" list="groups" autocomplete="off" defaultValue=${shown.group} placeholder="Fruit" />
      <//>
      <datalist id="groups">
        ${groups.map(
          (each) => html`<option key=${each} value=${each} />`,
        )}
      </datalist>
      <${Field} label="Metadata" hint="A JSON object that predictions of this class return.">
        <textarea
          name="metadata"
          rows="4"
          defaultValue=${shown.metadata}
          placeholder=${'{"sku": "4711", "price": 0.59}'}
        />
      <//>
    `,
    confirm: "Save",
    onSubmit(values) {
      // Only what was edited is sent, so that a change made elsewhere to another field stays.
      const edited = Object.entries(values).filter(([field, text]) => text !== shown[field]);
      const parsed = ([field, text]) => [field, field === "metadata" ? metadataOf(text) : text.trim() || null];
      return project.change("PATCH", `/classes/${id}`, Object.fromEntries(edited.map(parsed)));
    },
  });
}

function metadataOf(text) {
  if (!text.trim()) return null;
  const advice = 'Write the metadata as a JSON object, such as {"sku": "4711"}.';
  let metadata;
  try {
    metadata = JSON.parse(text);
  } catch (cause) {
    throw new Error(advice, { cause });
  }
  if (typeof metadata !== "object" || Array.isArray(metadata)) throw new Error(advice);
  return metadata;
}

export function askToMerge(project, { id, name }) {
  ask({
    title: `Merge ${quoted(name)}`,
    text: "Its photos go to the other class. Its name and its details are gone. A rollback does not undo this.",
    fields: html`<${Field} label="Into"><${ClassInput} required /><//>`,
    confirm: "Merge",
    danger: true,
    async onSubmit(values) {
      const target = existingClass(project, values.name);
      if (target.id === id) throw new Error("Choose another class than this one.");
      const title = `Merge ${quoted(name)} into ${quoted(target.name)}`;
      await project.jobs.submit(title, "POST", `/classes/${id}/merge`, { into: target.id });
      location.hash = project.link("classes", target.id);
    },
  });
}

export function askToDelete(project, { id, name, images, test_images }) {
  const isLast = project.activeClasses.length === 1 && project.activeClasses[0].id === id;
  ask({
    title: `Delete ${quoted(name)}?`,
    text:
      `The class and its ${count(images + test_images, "photo")} are erased for good. A rollback does not bring ` +
      `them back.${isLast ? " It is the last class, so nothing can be classified afterwards." : ""}`,
    confirm: "Delete",
    danger: true,
    async onSubmit() {
      await project.jobs.submit(`Delete ${quoted(name)}`, "DELETE", `/classes/${id}`);
      location.hash = project.link("classes");
    },
  });
}
